"""A working project whose names, values and order of tasks come from a seed."""

from __future__ import annotations

import random
import sys

Files = dict[str, str]
_ROLES = "mailer billing search gateway reports archive catalog ledger".split()
_NOUNS = "upstream backend mirror channel cluster replica broker tenant".split()


def _role(role: str, rng: random.Random) -> Files:
    noun, port = rng.choice(_NOUNS), rng.randrange(2000, 9000)
    folder = f"{{{{ {role}_folder }}}}"
    #: Each is a few tasks that belong together.
    parts = [
        f"""
- name: Write the settings of {role}
  template:
    src: {role}.conf.j2
    dest: "{folder}/{role}.conf"
    mode: "0644"
  notify: Reload {role}
""",
        f"""
- name: Read the release of {role}
  command: echo {rng.randrange(2, 9)}.{rng.randrange(9)}
  register: {role}_release
  changed_when: false

- name: Remember the major release of {role}
  set_fact:
    {role}_major: "{{{{ {role}_release.stdout.split('.')[0] }}}}"

- name: Check the release of {role}
  assert:
    that: {role}_major | int > 1
""",
        f"""
- name: Install the script of {role}
  copy:
    content: "#!/bin/sh\\n"
    dest: "{folder}/check.sh"
    mode: "0755"

- name: Run the script of {role}
  command: "{folder}/check.sh"
  changed_when: false
""",
        f"""
- name: Check the schema of {role}
  assert:
    that: {role}_schema == '{rng.randrange(1, 5)}.10'
""",
        f"""
- name: List the accounts of {role}
  debug:
    msg: "{{{{ item.login }}}} has {{{{ item.quota + 1 }}}}"
  loop: "{{{{ {role}_accounts }}}}"
""",
        f"""
- name: Refuse maintenance of {role}
  fail:
    msg: It is in maintenance.
  when: {role}_maintenance
""",
    ]
    schema = parts[3].split("'")[1]
    rng.shuffle(parts)
    return {
        f"shared/{role}/defaults/main.yml": f"""---
{role}_folder: "{{{{ output_folder }}}}/{role}"
{role}_{noun}:
  address: {noun}.example
  port: {port}
  timeout: {rng.randrange(5, 60)}
{role}_workers: {rng.randrange(2, 9)}
{role}_schema: "{schema}"
{role}_maintenance: false
{role}_accounts:
  - login: backup
    quota: 5
""",
        f"shared/{role}/tasks/main.yml": f"""---
- name: Make the folder of {role}
  file:
    path: "{folder}"
    state: directory
    mode: "0755"
{"".join(parts)}""",
        f"shared/{role}/handlers/main.yml": f"---\n- name: Reload {role}\n  debug:\n    msg: reloaded\n",
        f"shared/{role}/templates/{role}.conf.j2": f"""[{role}]
environment = {{{{ environment_label }}}}
{noun} = {{{{ {role}_{noun}.address }}}}:{{{{ {role}_{noun}.port }}}}
timeout = {{{{ {role}_{noun}.timeout }}}}
threads = {{{{ {role}_workers * 2 }}}}
system = {{{{ ansible_facts.system }}}}
database = {{{{ hostvars[groups.db[0]].ansible_facts.hostname }}}}
""",
    }


def generated(rng: random.Random) -> Files:
    roles = rng.sample(_ROLES, 2)
    facts = "  gather_facts: true\n  gather_subset: ['!all', '!min', platform]\n"
    return {
        "ansible.cfg": "[defaults]\nroles_path = shared\ninventory = hosts\n",
        "hosts": f"[web]\nweb1\n[db]\ndb1\n[all:vars]\nansible_connection=local\nansible_python_interpreter={sys.executable}\n",
        "group_vars/web.yml": f'---\noutput_folder: "{{{{ playbook_dir }}}}/out"\nenvironment_label: staging\n{roles[0]}_workers: 12\n',
        "site.yml": f"---\n- hosts: db\n{facts}\n- hosts: web\n{facts}  roles:\n"
        + "".join(f"    - role: {role}\n" for role in roles),
        **_role(roles[0], rng),
        **_role(roles[1], rng),
    }
