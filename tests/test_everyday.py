"""Find out why, mend a file, and go on: through the console, under both engines."""

import json
import re
import textwrap

import lab
import pytest
from test_stopping import started

WAYS = pytest.mark.parametrize(
    ("stack", "engine"),
    [
        (lab.DEFAULT, "vanilla"),
        (lab.NEWEST, "mitogen"),
        lab.rest(lab.OLDEST, "mitogen"),
        lab.rest(lab.OLDEST, "vanilla"),
        lab.rest(lab.DEFAULT, "mitogen"),
        lab.rest(lab.NEWEST, "vanilla"),
    ],
)
RAISES = """
    #!/usr/bin/python
    from ansible.module_utils.basic import AnsibleModule
    def main():
        module = AnsibleModule({})
        module.exit_json(share=1 / 0)
    main()
"""


def run(project, stack, engine, script, *more, edits=()):
    """Each `edit` in the script runs the next of `edits`, a shell command."""
    project.stack = stack
    steps = "".join(f"{number}) {command};;\n" for number, command in enumerate(edits))
    editor = f"#!/bin/sh\nn=$(cat ../edits 2>/dev/null || echo 0)\necho $((n + 1)) > ../edits\ncase $n in\n{steps}esac\n"
    project.write("../editor", editor).chmod(0o755)
    return project.run(
        "--engine", engine, *more, script=textwrap.dedent(script), EDITOR=f"{project.root}/editor"
    )


@WAYS
def test_retry_uses_the_files_as_they_are_saved(project, stack, engine):
    for name in ("group_vars/all", "roles/app/defaults/main", "roles/app/vars/main", "more"):
        project.write(f"{name}.yml", f"{name.split('/')[-2:][0]}: old\nshadowed: old\n")
    project.write("library/share.py", RAISES)
    project.write(
        "roles/app/tasks/main.yml",
        """
        - set_fact: {shadowed: fact}
        - name: Checks
          assert:
            that: "[group_vars, host_vars, defaults, role_vars, more, own, shadowed] | join(' ') == 'new new new new new new fact'"
        - share:
        - name: Later
          shell: echo old >> @SCRATCH@/ran
        - name: Removed
          shell: echo removed >> @SCRATCH@/ran
    """,
    )
    project.write("roles/app/vars/main.yml", "role_vars: old\n")
    project.write(
        "site.yml",
        "- hosts: all\n  gather_facts: false\n  vars: {own: old}\n  vars_files: [more.yml]\n  roles: [app]\n",
    )
    everything = "sed -i s/old/new/ site.yml more.yml group_vars/* roles/app/*/main.yml; mkdir host_vars; echo host_vars: new > host_vars/web1.yml"
    tasks = "sed -i '/Removed/,$d; 1i # moved' roles/app/tasks/main.yml; sed -i '2i - {name: Added, debug: }' roles/app/tasks/main.yml; echo >> inventory.yml"
    done = run(
        project,
        stack,
        engine,
        "continue\nedit\nretry\ncontinue\nedit\nretry\n",
        edits=[f"{everything}; {tasks}", "sed -i 's,1 / 0,1 / 2,' library/share.py"],
    )
    assert (done.recap["web1"]["failed"], project.lines("ran")) == (0, ["new"]), done.err
    assert re.search(r"Read again: .*group_vars/all.yml, host_vars/web1.yml, more.yml", done.err)
    assert "No effect in this run: inventory.yml" in done.err and "this task is new" in done.err
    assert re.search(r"library/share.py:5: ZeroDivisionError", done.err), done.err
    assert {step["task"]: step["path"] for step in done.report["steps"]}["Later"].endswith(":8")


def test_a_yaml_error_gives_its_line_and_changes_nothing(project):
    project.play("- fail:")
    done = run(
        project,
        None,
        "vanilla",
        "continue\nedit\n",
        edits=["printf '    - debug: [\\n  x: : y\\n' >> site.yml"],
    )
    assert done.code == 64 and re.search(r"site.yml:6: .*Nothing was read again", done.err), (
        done.err
    )


@WAYS
def test_a_failure_leads_with_what_explains_it(project, stack, engine):
    project.write("templates/outer.j2", "a\n{% include 'inner.j2' %}\n")
    project.write("templates/inner.j2", "one\ntwo\n{{ prot }}\n")
    tasks = """
        - template: {src: outer.j2, dest: "@SCRATCH@/out"}
        - shell: seq 200 >&2; echo the real error >&2; exit 3
        - {command: echo starting, register: r, until: "r.rc == 0 and 'ready' in r.stdout", retries: 1, delay: 0}
        - {command: echo bad, register: r, failed_when: "r.rc != 0 or r.stdout == 'bad'"}
        - assert: {that: [port > 1, port > 1024]}
        - fail: {msg: "'NoneType' object has no attribute 'port'"}
        - debug: {msg: on purpose}
        - copy: {content: "new\\n", dest: "@SCRATCH@/file"}
    """
    project.play(tasks, vars={"port": 80}, ignore_errors=True)
    done = run(project, stack, engine, "", "--diff")
    template, command, until, failed_when, assertion, pythons = done.report["failures"]
    assert not pythons.get("explanation"), "an AttributeError is no fault of a template"
    assert (template["explanation"]["where"], template["explanation"]["near"][0]) == (
        "templates/inner.j2:3",
        "port",
    )
    said = [
        (each["explanation"]["expression"], each["explanation"]["values"])
        for each in (until, failed_when, assertion)
    ]
    assert said == [
        ("'ready' in r.stdout", ['r.stdout = "starting"']),
        ("r.stdout == 'bad'", ['r.stdout = "bad"']),
        ("port > 1024", ["port = 80"]),
    ]
    text = project.pbdebug("report").out
    assert "exit status 3" in text and "the real error" in text and "    100\n" not in text
    assert "100" in command["message"]
    assert "web1: on purpose" in done.err and "+new" in done.err


@WAYS
def test_questions_leave_no_mark(remote, accounts, stack, engine):
    remote.write("../scratch/conf", "port 1\n").chmod(0o666)
    remote.write("conf.j2", "port {{ port }}\n")
    tasks = """
        - when: wanted is defined and (wanted or port > 100)
          block:
            - {name: Skipped, shell: echo once >> @SCRATCH@/ran; echo kept, register: out}
        - {name: Notifies, command: "true", notify: Restart}
        - {name: Writes, template: {src: conf.j2, dest: "@SCRATCH@/conf"}, become: true, environment: {WORD: "{{ port }}"}, check_mode: false, when: port > 0}
        - {name: Fails, fail: }
    """
    remote.play(
        tasks, vars={"port": 80, "wanted": False}, handlers=[{"name": "Restart", "debug": None}]
    )
    script = """
        until Writes
        handlers
        render
        preview
        adhoc shell id -un; echo $WORD; cat @SCRATCH@/conf
        back
        back
        explain
        set wanted=true
        rerun
        print out.stdout
        time
        continue
    """
    done = run(remote, stack, engine, script)
    for text in (
        "pending Restart on web1, notified by 'Notifies'",
        "> render\nport 80\n",
        "-port 1\n+port 80\n",
        "root\n80\nport 1\n",
        "-> false  (site.yml:6, inherited)",
        "port > 100  -> false\n",
        "wanted = false",
        '"kept"',
        "By host",
        "the pending handler Restart will not run",
    ):
        assert text in done.err, done.err
    assert remote.lines("ran") == ["once"]
    assert [done.recap["web1"][name] for name in ("ok", "changed", "skipped", "failed")] == [
        2,
        2,
        1,
        1,
    ]
    assert [(each["handler"], each["task"]) for each in done.report["lost_handlers"]] == [
        ("Restart", "Notifies")
    ]


@pytest.mark.parametrize(
    ("task", "words"),
    [
        ("shell: touch @SCRATCH@/ran", "is unknown"),
        ("add_host: {name: x}", "controls the flow of the play"),
        (
            """copy: {content: "{{ lookup('pipe', 'touch @SCRATCH@/ran') }}", dest: "@SCRATCH@/x"}""",
            "lookup('pipe')",
        ),
        ("share:", "pbdebug.toml"),
    ],
)
def test_what_cannot_be_previewed_harmlessly_is_refused(project, task, words):
    project.write("library/share.py", RAISES)
    project.play(f"- {task}")
    done = project.run(script="preview\n")
    assert (done.code, words in done.err, list(project.scratch.iterdir())) == (64, True, []), (
        done.err
    )


def test_set_says_whom_it_changes(project):
    project.local_hosts("a", "b")
    project.play("- assert: {that: ready | default(false)}")
    done = project.run(script="continue\nset ready=true\nset --all ready=true\nretry\n")
    assert "for a only. `set --all` also changes the 1 other failed host" in done.err
    assert done.code == 0


@pytest.mark.parametrize("pipelining", [True, lab.rest(False)])
@WAYS
def test_live_output(remote, accounts, stack, engine, pipelining):
    remote.stack = stack
    remote.ssh_hosts("web1", ansible_pipelining=pipelining, db_password="Canary-live")
    remote.play("""
        - shell: echo early; printf Canary-; sleep 0.3; echo live >&1; until test -e @SCRATCH@/go; do sleep 0.1; done; seq 3000 >&2; printf end
          become: true
          register: r
        - {shell: echo hush-hush, no_log: true, delegate_to: localhost}
        - {shell: echo local, delegate_to: localhost}
        - assert: {that: ["r.stdout == 'early\\n' ~ db_password ~ '\\nend'", "r.stderr_lines | length == 3000"]}
    """)
    with started(remote, "--engine", engine, "--live-output") as running:
        early = [next(line for line in running.stderr if " | " in line) for _ in range(2)]
        (remote.scratch / "go").touch()
        rest = running.stderr.read()
        report = json.loads(running.stdout.read())
    assert early[0] == "  web1 | early\n" and re.fullmatch(r"  web1 \| <secret:\w+>\n", early[1])
    assert "no more than 2,000 lines" in rest and "web1 | local" in rest and "hush" not in rest
    assert (report["failures"], report["coverage"]["gaps"], report["notices"]) == ([], [], [])


def test_show_output(project):
    project.play(
        "- {name: Shown, debug: {msg: '{{ db_password }}'}}", vars={"db_password": "Canary-shown"}
    )
    done = project.run("--show-output")
    assert "TASK [Shown]" in done.err and "PLAY RECAP" in done.err and "Canary" not in done.err
