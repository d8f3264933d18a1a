"""Everyday failures from public reports, each rebuilt small. Only the mechanism is the report's."""

from lab.broken import Broken, play

CORE = "https://github.com/ansible/ansible/issues/"
HUB = "https://github.com/"
OUT = "@SCRATCH@/out"

REPORTED = [
    Broken(
        "group_vars beside another inventory",
        play('- debug: {msg: "{{ admin_group }}"}'),
        "beside the inventory",
        {"inventories/test/group_vars/all.yml": "admin_group: wheel  # <-\n"},
        source=CORE + "46096",
    ),
    Broken(
        "a misspelt name in a role",
        "- hosts: web\n  gather_facts: false\n  roles: [aliases]\n",
        "root_mail_alias\\b",
        {
            "group_vars/all.yml": "root_mail_alias: ops\n",
            "roles/aliases/tasks/main.yml": '- debug:\n    msg: "root: {{ root_mail_aliase }}"  # <-\n',
        },
        source=CORE + "16927",
    ),
    Broken(
        "a variable that is made from a fact",
        play('- debug: {msg: "{{ key_file }}"}', "gather_facts: false  # <-"),
        "gather_facts",
        {"group_vars/all.yml": 'key_file: "{{ ansible_user_dir }}/.ssh/id.pub"\n'},
        source=CORE + "28213",
    ),
    Broken(
        "the facts of a host that no play has run on",
        "- hosts: web  # <-\n  gather_subset: [min]\n  tasks:\n    - debug: {msg: \"{{ hostvars['db1'].ansible_hostname }}\"}  # <-\n",
        "db1",
        source=CORE + "16721",
    ),
    Broken(
        "a module that check mode skips",
        play("""
            - name: Ask the version  # <-
              script: version.sh  # <-
              register: version  # <-
            - set_fact: {major: "{{ version.stdout.split('.')[0] }}"}
        """),
        "check",
        {"version.sh": "#!/bin/sh\necho 2.4\n"},
        "--check",
        option="--check",
        source=HUB + "elastic/ansible-elasticsearch/issues/525",
    ),
    Broken(
        "a command that check mode skips",
        play("""
            - name: Ask the version  # <-
              command: echo Server version Web/2.4  # <-
              register: banner  # <-
            - set_fact: {version: "{{ banner.stdout.split()[2].split('/')[1] }}"}
        """),
        "check",
        arguments="--check",
        option="--check",
        source=HUB + "geerlingguy/ansible-role-apache/issues/20",
    ),
    Broken(
        "rc of a loop",
        play("""
            - command: test -e /{{ item }}
              loop: [etc, usr]  # <-
              register: present  # <-
              failed_when: false
            - debug: {msg: missing}
              when: present.rc != 0  # <-
        """),
        "results",
        source=CORE + "41011",
    ),
    Broken(
        "a skipped task is still defined",
        play("""
            - name: Look  # <-
              stat: {path: /srv}
              register: folder  # <-
              when: false  # <-
            - debug: {msg: there}
              when: folder is defined and folder.stat.exists  # <-
        """),
        "skipped",
        source=CORE + "22729",
    ),
    Broken(
        "remove and add on every run",
        play(f"""
            - copy: {{content: "A=1\\n", dest: {OUT}, force: false}}
            - name: Remove the old values  # <-
              lineinfile: {{path: {OUT}, regexp: ^A=, state: absent}}  # <-
            - name: Set the values
              lineinfile: {{path: {OUT}, line: A=1}}
        """),
        "Remove the old values",
        ask=("--changed", "Set the values"),
        runs=2,
        source=HUB + "weareinteractive/ansible-environment/pull/15",
    ),
    Broken(
        "a regexp that misses its own line",
        play(f"""
            - name: Add the address  # <-
              lineinfile:
                path: {OUT}
                create: true
                regexp: ^<Address>.  # <-
                line: <Address lang="en">here</Address>  # <-
                insertbefore: BOF
            - name: Sort  # <-
              replace: {{path: {OUT}, regexp: 'lang="en"', replace: "lang='en'"}}  # <-
        """),
        "Sort|regexp",
        ask=("--changed", "Add the address"),
        runs=2,
        source=HUB + "AAROC/DevOps/issues/185",
    ),
    Broken(
        "a command always changes",
        play("- name: List the keys  # <-\n  command: ls /  # <-"),
        "changed_when",
        ask=("--changed", "List the keys"),
        source=HUB + "freedomofpress/securedrop/issues/1023",
    ),
    Broken(
        "touch always changes",
        play(f"- name: Make the file\n  file:\n    path: {OUT}\n    state: touch  # <-"),
        "touch",
        ask=("--changed", "Make the file"),
        runs=2,
        source=HUB + "ComplianceAsCode/content/pull/13958",
    ),
    Broken(
        "several lines in lineinfile",
        play(f"""
            - name: Allow all
              lineinfile:
                path: {OUT}
                create: true
                line: |-  # <-
                  pass in
                  pass out
        """),
        "blockinfile",
        ask=("--changed", "Allow all"),
        runs=2,
        source=CORE + "20413",
    ),
    Broken(
        "false on the command line",
        play(
            "- {name: Direct, debug: {msg: direct}, when: not use_proxy}",
            "vars: {use_proxy: false}",
        ),
        "string",
        arguments="-e use_proxy=false",
        ask=("--ran", "Direct"),
        option="-e",
        source=CORE + "15636",
    ),
    Broken(
        "false in an INI inventory",
        play("- {name: Plain, debug: {msg: plain}, when: not use_tls}"),
        "INI",
        {"hosts": "[web]\nweb1\n[web:vars]\nuse_tls=false  # <-\n"},
        ask=("--ran", "Plain"),
        source=CORE + "34591",
    ),
    Broken(
        "a condition that gives text",
        play("- debug: {msg: set}\n  when: proxy_url  # <-", "vars: {proxy_url: http://proxy}"),
        "boolean",
        source=CORE + "85775",
    ),
    Broken(
        "a condition kept in a variable",
        play("- debug: {msg: old}\n  when: is_old  # <-"),
        "boolean|string",
        {"group_vars/all.yml": "release: 13\nis_old: release == 10  # <-\n"},
        source=CORE + "3331",
    ),
    Broken(
        "the vars of a role that is skipped",
        """
            - hosts: web
              gather_facts: false
              roles:
                - role: one
                - role: two
                  tags: two
              tasks:
                - {name: Show, debug: {var: port}}
        """,
        "two",
        {
            "group_vars/web.yml": "port: 80\n",
            "roles/one/tasks/main.yml": "- debug: {msg: one}\n",
            "roles/two/vars/main.yml": "port: 8080  # <-\n",
        },
        "--skip-tags two",
        ("--value", "port", "--at", "Show"),
        source=CORE + "55834",
    ),
    Broken(
        "a handler of a role that tags leave out",
        "- hosts: web\n  gather_facts: false\n  roles:\n    - {role: control, tags: control}\n    - {role: compute, tags: compute}\n",
        "same name",
        {
            "roles/control/tasks/main.yml": "- {command: 'true', notify: Restart the agent}\n",
            "roles/control/handlers/main.yml": "- {name: Restart the agent, debug: {msg: control}}\n",
            "roles/compute/handlers/main.yml": "- {name: Restart the agent, debug: {msg: compute}}  # <-\n",
        },
        "--tags control",
        ("--ran", "control : Restart the agent"),
        source=CORE + "20972",
    ),
    Broken(
        "skip-tags takes the include_vars",
        play("""
            - name: Load the platform's variables  # <-
              include_vars: "{{ item }}"
              with_first_found: [vars/Linux.yml]
              tags: [package, template]  # <-
            - debug: {msg: "{{ conf_folder }}"}
              tags: template
        """),
        "skip-tags",
        {"vars/Linux.yml": "conf_folder: /etc/app\n"},
        "--skip-tags package",
        option="--skip-tags",
        source=HUB + "bluebanquise/bluebanquise/issues/532",
    ),
    Broken(
        "tags leave out what a handler needs",
        "- hosts: web\n  gather_facts: false\n  roles: [php]\n  tasks:\n    - {command: 'true', notify: Restart, tags: app}\n",
        "always",
        {
            "roles/php/tasks/main.yml": "- name: Name the daemon  # <-\n  set_fact: {daemon: fpm}\n",
            "roles/php/handlers/main.yml": "- {name: Restart, debug: {msg: '{{ daemon }}'}}\n",
        },
        "--tags app",
        option="--tags",
        source=HUB + "geerlingguy/ansible-role-php/issues/348",
    ),
    Broken(
        "a notifier that changes nothing",
        play(
            "- {name: Look, stat: {path: /}, notify: Restart}",
            "handlers: [{name: Restart, debug: {msg: x}}]",
        ),
        "no change",
        ask=("--ran", "Restart"),
        source=CORE + "11994",
    ),
    Broken(
        "a handler that inherits a condition",
        play("""
            - import_role: {name: web}
              when: false  # <-
            - {command: "true", notify: Reload}
        """),
        "false",
        {"roles/web/handlers/main.yml": "- {name: Reload, debug: {msg: x}}\n"},
        ask=("--ran", "Reload"),
        source=CORE + "43355",
    ),
]
