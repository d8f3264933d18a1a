"""A rehearsal is harmless, proves its causes, and leaves nothing."""

import collections
import re
import signal
import textwrap

import known_cases
import lab
import pytest
from test_stopping import processes, started

REHEARSE = ("--compare", "rehearse")
LIAR = """
    #!/usr/bin/python
    from ansible.module_utils.basic import AnsibleModule
    module = AnsibleModule({}, supports_check_mode=True)
    with open("@SCRATCH@/count", "a") as file:
        file.write("check\\n" if module.check_mode else "liar\\n")
    module.exit_json()
"""


def counted(name, value):
    return f"{{{{ lookup('pipe', 'echo {name} >> @SCRATCH@/count; echo {value}') }}}}"


@pytest.mark.parametrize(
    ("stack", "engine", "strategy"),
    [
        lab.rest(lab.OLDEST, "vanilla", "linear"),
        (lab.NEWEST, "vanilla", "free"),
        lab.rest(lab.DEFAULT, "mitogen", "linear"),
        lab.rest(lab.OLDEST, "mitogen", "free"),
        lab.rest(lab.NEWEST, "mitogen", "linear"),
    ],
)
def test_each_effect_and_lookup_happens_as_often_as_without_us(
    remote, accounts, stack, engine, strategy
):
    remote.stack = stack
    remote.ssh_hosts(
        "web1", "web2", ansible_pipelining=True, ansible_python_interpreter="/usr/bin/python3"
    )
    remote.write("../scratch/count", "").chmod(0o666)
    remote.write("library/liar.py", LIAR)
    remote.write("note.j2", counted("template", "text"))
    remote.write("run.sh", "#!/bin/sh\necho script >> @SCRATCH@/count\n")
    own = "@SCRATCH@/{{ inventory_hostname }}"
    tasks = f"""
        - shell: echo {counted("argument", "shell")} >> @SCRATCH@/count
          environment: {{A: "{counted("environment", "y")}"}}
          check_mode: false
          notify: Handle
        - raw: echo raw >> @SCRATCH@/count
        - script: run.sh
        - {{shell: echo async >> @SCRATCH@/count, async: 30, poll: 1}}
        - liar:
        - {{template: {{src: note.j2, dest: "{own}"}}, become: true, timeout: 60}}
        - {{lineinfile: {{path: "{own}", line: "{{{{ item }}}}"}}, loop: [a, b], become: true, check_mode: false}}
        - {{stat: {{path: "{own}"}}, delegate_to: localhost}}
        - fetch: {{src: "{own}", dest: "{own}.back", flat: true}}
    """
    handlers = [{"name": "Handle", "shell": "echo handler >> @SCRATCH@/count"}]
    chosen = (
        {}
        if strategy == "linear"
        else {"strategy": ("mitogen_" if engine == "mitogen" else "") + strategy}
    )
    remote.play(tasks, handlers=handlers, serial=1 if strategy == "linear" else 2, **chosen)
    plain = remote.plain(engine=engine)
    expected = collections.Counter(remote.lines("count"))
    remote.reset_hosts()
    remote.write("../scratch/count", "").chmod(0o666)
    done = remote.run(
        *REHEARSE, "--engine", engine, **(remote.mitogen_settings if engine == "mitogen" else {})
    )
    assert collections.Counter(remote.lines("count")) == expected and len(expected) == 9
    recap = dict(re.findall(r"(\w+)=(\d+)", plain.out.rpartition("web1 ")[2].partition("\n")[0]))
    assert {name: str(count) for name, count in done.recap["web1"].items()} == recap
    assert (done.problems, done.report["coverage"]["gaps"]) == ([], [])
    assert done.report["coverage"]["results_compared"] >= 2


def test_pbdebug_toml_says_how_far_a_module_is_trusted(project):
    project.write("library/liar.py", LIAR)
    project.play("- liar:")
    project.write("pbdebug.toml", '[rehearse]\n"li*" = "check"\n')
    assert project.run(*REHEARSE).report["coverage"]["results_compared"] == 1
    assert project.lines("count") == ["check", "liar"]
    project.write("pbdebug.toml", '[rehearse]\nliar = "run"\n')
    assert project.run(*REHEARSE).code == 64


@pytest.mark.matrix
def test_a_rehearsal_that_cannot_connect_or_hangs_is_a_gap_and_the_play_goes_on(project):
    module = LIAR.replace(
        "    with open", "    __import__('time').sleep(600 * module.check_mode)\n    with open"
    )
    project.write("library/liar.py", module)
    project.write("pbdebug.toml", '[rehearse]\nliar = "check"\n')
    project.play("- {liar: , timeout: 15}\n- ping:")
    done = project.run(*REHEARSE, ANSIBLE_TIMEOUT="5")
    assert (done.code, done.recap["web1"]["ok"], project.lines("count")) == (0, 2, ["liar"])
    first, second = (gap["reason"] for gap in done.report["coverage"]["gaps"])
    assert "took more than" in first and "given up" in second
    lab.until(lambda: not processes(project))


@pytest.mark.parametrize("engine", ["vanilla", lab.rest("mitogen")])
@pytest.mark.parametrize("killed", [False, True], ids=["ended", "killed"])
def test_nothing_is_left_on_the_host(remote, engine, killed):
    remote.env["ANSIBLE_REMOTE_TMP"] = f"{remote.scratch}/made/tmp"
    remote.ssh_hosts("web1", ansible_pipelining=True, ansible_python_interpreter="/usr/bin/python3")
    remote.play(
        "- ping:\n- raw: touch @SCRATCH@/began; until test -e @SCRATCH@/go; do sleep 0.1; done"
    )
    with started(remote, *REHEARSE, "--engine", engine) as running:
        lab.until((remote.scratch / "began").exists)
        assert list(remote.tmp.glob("pbd*/ssh-*")) or (remote.scratch / "made/tmp").exists()
        if killed:
            running.send_signal(signal.SIGKILL)
        (remote.scratch / "go").touch()
        running.wait(60)
    remote.close()  # vanilla's own ssh master, which ansible-playbook leaves too
    lab.until(lambda: not processes(remote) and not list(remote.tmp.glob("pbd[!e]*/ssh-*")))
    lab.until(lambda: engine == "mitogen" or not (remote.scratch / "made").exists())


def _paste(project, finding):
    """Do as the fix says, with its own YAML and at its own line."""
    sentence, _, yaml = finding["fix"].partition("\n\n")
    site = project.dir / "site.yml"
    lines, at = site.read_text().splitlines(True), int(re.search(r"site\.yml:(\d+)", sentence)[1])
    if "give that task" in sentence:
        yaml = yaml.replace("/usr/local/bin", str(project.scratch))
        lines.insert(
            at,
            f"      vars: {{ansible_python_interpreter: {project.scratch}/python-for-ansible}}\n",
        )
    before = "Put this before" in sentence
    lines.insert(
        at - before,
        textwrap.indent(yaml + "\n", " " * (lines[at - 1].index("-") + (0 if before else 2))),
    )
    site.write_text("".join(lines))


@pytest.mark.parametrize(
    "name",
    [
        lab.rest("new-group-not-seen"),
        lab.rest("library-installed-mid-play"),
        lab.rest("task-pythonpath-ignored"),
        "result-cwd-drifts",
        lab.rest("remote-tmp-removed"),
        lab.rest("account-still-in-use"),
    ],
)
def test_the_proposed_fix_makes_the_finding_go(remote, accounts, name):
    spec = known_cases.load(remote, name)
    (finding,) = known_cases.run(remote, spec, "rehearse").problems
    assert finding["certainty"] == "shown" or name == "account-still-in-use"
    _paste(remote, finding)
    assert known_cases.run(remote, spec, "rehearse").problems == []
    remote.reset_hosts()
    assert remote.plain(engine="mitogen").code == 0


def test_one_experiment_for_a_cause_on_many_hosts(project):
    python = project.write(
        "../python",
        '#!/bin/sh\ncase "$*" in *codecs*|*binascii*) echo x >> @SCRATCH@/starts;; esac\nexec /usr/bin/python3 "$@"\n',
    )
    python.chmod(0o755)
    project.local_hosts("a", "b", "c", ansible_python_interpreter=str(python))
    project.env["ANSIBLE_REMOTE_TMP"] = f"{project.scratch}/tmp"
    project.play(
        "- ping:\n- {file: {path: '@SCRATCH@/tmp', state: absent}, run_once: true}\n- stat: {path: /}"
    )
    (finding,) = project.run(*REHEARSE, ANSIBLE_PIPELINING="True").problems
    assert (finding["hosts"], finding["certainty"]) == (["a", "b", "c"], "shown")
    assert len(project.lines("starts")) == 2, (
        "local hosts share one interpreter, and one more is tried"
    )


@pytest.mark.parametrize(
    ("name", "how", "words"),
    [
        ("remote-tmp-removed", "--fresh", "reset_connection"),
        ("module-import-style", "--engine vanilla", "strategy: linear"),
    ],
)
def test_a_retry_in_another_way_mends_it_and_says_what_to_keep(remote, accounts, name, how, words):
    known_cases.load(remote, name)
    done = remote.run("--engine", "mitogen", script=f"continue\nretry {how}\ncontinue\n")
    assert done.recap["web"]["failed"] == 0
    assert "That worked" in done.err and words in done.err
    assert done.problems[0]["certainty"] != "unknown", (
        "the failure is diagnosed from that side alone"
    )


def test_a_retry_in_a_fork(project):
    project.write(
        "library/once.py",
        """
        #!/usr/bin/python
        import sys
        from ansible.module_utils.basic import AnsibleModule
        module = AnsibleModule({})
        if hasattr(sys, "spoiled"):
            module.fail_json(msg="spoiled")
        sys.spoiled = True
        module.exit_json()
    """,
    )
    project.play("- once:\n- once:")
    done = project.run("--engine", "mitogen", script="continue\nretry\nretry --fork\ncontinue\n")
    assert done.recap["web1"]["failed"] == 0 and "mitogen_task_isolation: fork" in done.err
