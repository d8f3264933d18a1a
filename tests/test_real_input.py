"""Whatever ansible-playbook accepts: odd files, hostile text, and values past every limit."""

import json
import resource
import subprocess

import lab
import pytest

from pbdebug.session.recorded import RecordedSession

PLAIN = "- hosts: all\n  gather_facts: false\n  tasks:\n    - name: One\n      debug:\n\n    - name: Two\n      ping:\n"
ANCHORS = "- hosts: all\n  gather_facts: false\n  tasks:\n    - &a\n      name: One\n      debug:\n    - <<: *a\n      name: Two\n"
AS_JSON = '[{"hosts": "all",\n"gather_facts": false,\n"tasks": [\n  {"name": "One", "debug": {}},\n\n\n  {"name": "Two", "ping": {}}]}]'
FILES = {
    "crlf": PLAIN.replace("\n", "\r\n").encode(),
    "bom": PLAIN.encode("utf-8-sig"),
    "anchors": ANCHORS.encode(),
    "json": AS_JSON.encode(),
}


@pytest.mark.parametrize("kind", FILES)
def test_line_numbers_are_right(project, any_stack, kind):
    name = "a pläy book.json" if kind == "json" else "a pläy book.yml"
    (project.dir / name).write_bytes(FILES[kind])
    project.dir.chmod(0o555)
    done = project.run(
        "--record", "../run.pbd", "--break", f"{name}:7", playbook=name, script="continue\n"
    )
    project.dir.chmod(0o755)
    assert [step["path"] for step in done.report["steps"]] == [f"{name}:4", f"{name}:7"]
    assert "Paused before 'Two'" in done.err
    with RecordedSession.open(project.root / "run.pbd") as session:
        assert "Two" in "".join(session.source(name).split("\n")[6:8])


def test_other_places_for_playbooks_roles_and_hosts(project):
    project.write(
        "../elsewhere/tasks/main.yml",
        project.encrypt("\n- name: Encrypted\n  debug: {msg: Canary-task-file}\n"),
    )
    (project.dir / "roles").mkdir()
    (project.dir / "roles/linked").symlink_to(project.root / "elsewhere")
    project.write(
        "../collections/ansible_collections/acme/shop/playbooks/deploy.yml",
        "- {hosts: all, gather_facts: false, roles: [linked]}\n",
    )
    project.write("hosts.ini", "[web]\nfrom_ini ansible_connection=local\n")
    listing = json.dumps({"all": {"hosts": ["from_script"]}, "_meta": {"hostvars": {}}})
    project.write("hosts.sh", f"#!/bin/sh\necho '{listing}'\n").chmod(0o755)
    done = project.run(
        "-i",
        "hosts.ini",
        "-i",
        "hosts.sh",
        "--vault-password-file",
        "../vault-pass.txt",
        playbook="acme.shop.deploy",
        ANSIBLE_COLLECTIONS_PATH=str(project.root / "collections"),
        ANSIBLE_ROLES_PATH=str(project.dir / "roles"),
        LANG="C",
    )
    assert {step["host"] for step in done.report["steps"]} == {"web1", "from_ini", "from_script"}
    assert all(step["path"].endswith("tasks/main.yml:2") for step in done.report["steps"])
    assert lab.leaks(project, "Canary-") == []


def test_a_locale_that_ansible_refuses_keeps_its_message(project):
    project.play("- debug:")
    plain, done = project.plain(LC_ALL="C"), project.run(LC_ALL="C")
    assert done.code == plain.code
    assert plain.err.strip() in done.err


def test_hostile_text_stays_text(project):
    project.play(r"""
        - name: "[bold]\e]0;title\a \u202e <b>`x` 漢字"
          shell: printf '\033[K\033[2J[/x] \377\000 <script>'; exit 1
          ignore_errors: true
        - debug: {msg: "\e[Ke30=\e[4D\e[K still here"}
    """)
    done = project.pbdebug("run", "site.yml", "-i", "inventory.yml", "--record", "../run.pbd", "-v")
    assert done.code == 0
    assert not set("\x1b\x07\x00\u202e") & set(done.out + done.err)
    assert "[bold]\\x1b]0;title\\x07 \\u202e <b>`x` 漢字" in done.err
    with RecordedSession.open(project.root / "run.pbd") as session:
        assert "still here" in "".join(session.output(0, 0, 100))


def _capped(project, *arguments):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2 << 30,) * 2)

    command = project.command("--record", "../run.pbd", *arguments)
    done = subprocess.run(
        command, cwd=project.dir, env=project.env, capture_output=True, text=True, preexec_fn=cap
    )
    assert "probe failed" not in done.stderr, done.stderr
    return lab.Done(done.returncode, done.stdout, done.stderr)


@pytest.mark.parametrize("size", [3_000_000, lab.rest(50_000_000)])
def test_a_huge_result_is_cut_but_still_compared(project, size):
    project.play(f"""
        - shell: head -c {size} /dev/zero | tr '\\0' x; echo $LAST
          register: big
        - assert: {{that: big.stdout | length == {size + 1}}}
    """)
    for last in "ab":
        project.env["LAST"] = last
        assert _capped(project).code == 0
        assert (project.root / "run.pbd").rename(
            project.root / f"{last}.pbd"
        ).stat().st_size < 2_000_000
    (problem,) = project.pbdebug("diff", "../a.pbd", "../b.pbd", "--format", "json").problems
    assert (problem["rule"], problem["field"]) == ("value-differs", "stdout")
    assert f"[cut: {size + 1:,} characters, digest" in problem["values"]["a"]


@pytest.mark.matrix
def test_a_loop_of_5000_items(project):
    project.play("- {debug: {msg: '{{ item }}'}, loop: '{{ range(5000) | list }}'}")
    assert _capped(project).code == 0
    with RecordedSession.open(project.root / "run.pbd") as session:
        assert [item.label for item in session.cell(0, 0, 0).items] == [str(n) for n in range(5000)]


@pytest.mark.parametrize("stack", [lab.OLDEST, lab.DEFAULT])
def test_deep_and_self_referring_values(project, stack):
    project.stack = stack
    project.write(
        "vars_plugins/odd.py",
        """
        from ansible.plugins.vars import BaseVarsPlugin

        class VarsModule(BaseVarsPlugin):
            def get_vars(self, loader, path, entities, cache=True):
                deep = "bottom"
                for _ in range(1000):
                    deep = [deep]
                ring = []
                ring.append(ring)
                return {"deep": deep, "ring": ring}
    """,
    )
    project.local_hosts("web1", itself="{{ itself }}")
    project.play("- debug:\n- debug:")
    done = _capped(project, "--commands", project.write("../script", "vars\nwhy itself\nnext\n"))
    assert done.code == project.plain().code == 0, done.err
    assert "[cut: deeper than 100 levels, digest" in done.err
    assert "[cut: refers to itself]" in done.err
