"""The replay has no effect, and no fault in it reaches the live task."""

import collections

import lab
import pytest

from pbdebug.session.recorded import RecordedSession

ENGINES = pytest.mark.parametrize("engine", ["vanilla", "mitogen"])


@ENGINES
# Mitogen 0.3.7 renders no ssh setting.
@pytest.mark.parametrize("stack", [lab.rest("2.16.7-0.3.16"), lab.NEWEST])
def test_lookups_and_fetch_happen_as_often_as_without_us(remote, stack, engine):
    remote.stack = stack

    def counted(name, value):
        return f"{{{{ lookup('pipe', 'echo {name} >> @SCRATCH@/count; echo {value}') }}}}"

    remote.ssh_hosts(
        "web1",
        ansible_ssh_common_args=counted("connection", "-F @SSH_CONFIG@"),
        ansible_python_interpreter=counted("interpreter", "/usr/bin/python3"),
    )
    remote.write("note.j2", counted("template", "text"))
    remote.play(f"""
        - command: echo {counted("argument", "x")}
          environment: {{A: "{counted("environment", "y")}"}}
        - template: {{src: note.j2, dest: "@SCRATCH@/note"}}
        - fetch: {{src: "@SCRATCH@/note", dest: "@SCRATCH@/fetched", flat: true}}
          register: fetched
        - assert: {{that: fetched is changed}}
    """)
    assert remote.plain(engine=engine).code == 0
    expected = collections.Counter(remote.lines("count"))
    remote.reset_hosts()
    done = remote.run("--engine", engine)
    assert collections.Counter(remote.lines("count")) == expected
    assert len(expected) == 5
    assert done.recap["web1"]["failed"] == 0
    assert done.report["coverage"]["gaps"] == []


def test_the_prediction_logs_in_nowhere(remote):
    remote.play("- ping:")
    wrapper = remote.write("ssh", '#!/bin/sh\necho x >> @SCRATCH@/logins\nexec /usr/bin/ssh "$@"\n')
    wrapper.chmod(0o755)
    remote.env["ANSIBLE_SSH_EXECUTABLE"] = str(wrapper)
    remote.plain(engine="mitogen")
    expected = remote.lines("logins")
    remote.reset_hosts()
    assert remote.run("--engine", "mitogen").code == 0
    assert remote.lines("logins") == expected != []


def test_random_settings_agree(remote):
    remote.ssh_hosts(
        "web1", ansible_ssh_extra_args="-o ConnectionAttempts={{ 1 + 100000 | random }}"
    )
    remote.play("- ping:")
    done = remote.run()
    assert (done.code, done.problems, done.report["coverage"]["gaps"]) == (0, [], [])
    with remote.recorded() as session:
        lines = [session.cell(0, 0, side).items[0].trace.connection.argv for side in (0, 1)]
    drawn = [[word for word in line if word.startswith("ConnectionAttempts=")] for line in lines]
    assert drawn[0] == drawn[1] != []


SABOTAGE = """
    import os, socket, subprocess
    from ansible.plugins.callback import CallbackBase

    class CallbackModule(CallbackBase):
        CALLBACK_VERSION = 2.0
        CALLBACK_TYPE = "aggregate"
        CALLBACK_NAME = "sabotage"

        def v2_runner_on_start(self, host, task):
            import ansible_mitogen.planner

            def invoke(invocation):
                invocation.module_args.clear()
                invocation.task_vars["ansible_facts"]["spoiled"] = True
                ACTS[task.name]()

            ansible_mitogen.planner.invoke = invoke

    def swallowed():
        try:
            os.mkdir("@SCRATCH@/made")
        except BaseException:
            raise ValueError("later")

    ACTS = {
        "raise": lambda: 1 / 0,
        "exit": lambda: exit(3),
        "write": lambda: open("@SCRATCH@/made", "w"),
        "spawn": lambda: subprocess.run(["touch", "@SCRATCH@/made"]),
        "fork": os.fork,
        "connect": lambda: socket.socket(socket.AF_UNIX).connect("@SCRATCH@/socket"),
        "swallow": swallowed,
    }
"""
REASONS = {
    "raise": "ZeroDivisionError",
    "exit": "SystemExit",
    "write": "writing a file",
    "spawn": "subprocess.Popen",
    "fork": "os.fork",
    "connect": "socket.connect",
    "swallow": "the prediction",
}


def test_faults_and_effects_in_the_other_engine_are_contained(project):
    project.write("callback_plugins/sabotage.py", SABOTAGE)
    task = "- {name: %s, shell: 'echo x >> @SCRATCH@/ran', failed_when: ansible_facts.spoiled is defined}"
    project.play("\n".join(task % name for name in REASONS))
    done = project.run()
    assert (done.code, done.recap["web1"]["changed"]) == (0, len(REASONS))
    assert len(project.lines("ran")) == len(REASONS)
    assert not (project.scratch / "made").exists()
    gaps = {gap["task"]: gap["reason"] for gap in done.report["coverage"]["gaps"]}
    assert gaps.keys() == REASONS.keys()
    assert {name: reason for name, reason in gaps.items() if REASONS[name] not in reason} == {}


@pytest.mark.matrix
def test_a_failing_hook_turns_its_pane_unknown(project):
    project.write(
        "callback_plugins/sabotage.py",
        SABOTAGE.partition("import ansible_mitogen")[0]
        + """import sys
            sys.modules["_pbdebug_probe.engines.observe.payload"].nodes = None
    """,
    )
    project.play("- {name: Ping, ping: }")
    done = project.run("--engine", "mitogen")
    assert done.statuses("mitogen") == [("Ping", "web1", "ok")]
    assert "hook failed" in done.report["coverage"]["gaps"][0]["reason"]


@ENGINES
def test_a_transport_that_mitogen_lacks_has_nothing_to_compare(project, engine):
    project.write(
        "connection_plugins/other.py",
        """
        from ansible.plugins.connection.local import DOCUMENTATION, Connection as Local

        DOCUMENTATION = DOCUMENTATION.replace("name: local", "name: other")

        class Connection(Local):
            transport = "other"
    """,
    )
    project.local_hosts("web1", ansible_connection="other")
    project.play("- {name: Ping, ping: }")
    done = project.run("--engine", engine)
    assert (done.code, done.statuses(engine)) == (0, [("Ping", "web1", "ok")])
    assert "nothing to compare" in done.report["coverage"]["gaps"][0]["reason"]


@ENGINES
def test_the_other_side_is_known_when_the_live_one_cannot_connect(remote, engine):
    remote.ssh_hosts("web1", ansible_port=lab.free_ports()[0])
    remote.play(
        "- {copy: {content: x, dest: /nowhere}, become: true, become_method: su, become_flags: --login}"
    )
    done = remote.run("--engine", engine, "--record", remote.root / "run.pbd")
    assert done.recap["web1"]["unreachable"] == 1
    with RecordedSession.open(remote.root / "run.pbd") as session:
        trace = session.cell(0, 0, engine == "vanilla").items[0].trace
    assert trace.predicted and trace.connection.argv[-1] == "127.0.0.1"
    assert trace.become.argv[0] == "su"


@pytest.mark.matrix
def test_each_play_keeps_its_own_engine(project):
    project.env["ANSIBLE_STRATEGY_PLUGINS"] = project.mitogen_settings["ANSIBLE_STRATEGY_PLUGINS"]
    play = "- {hosts: all, gather_facts: false, strategy: %s, tasks: [{name: Ping, ping: }]}\n"
    project.write("site.yml", play % "linear" + play % "mitogen_linear" + play % "linear")
    done = project.run()
    assert [step["status"]["mitogen"] for step in done.report["steps"]] == [None, "ok", None]
    assert done.report["coverage"]["compared"] == 3
