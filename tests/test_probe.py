"""The probe changes nothing about how a task ends, and its switches and log work."""

import re
import stat

import lab
import pytest
from test_resume import GATE, mend

STACKS = pytest.mark.parametrize("stack", [lab.rest(lab.OLDEST), lab.DEFAULT, lab.rest(lab.NEWEST)])


@STACKS
@pytest.mark.parametrize(
    ("owner", "link"),
    [("", "v%d"), lab.rest("hostvars.web1.", "v%d"), lab.rest("", "lookup('vars', 'v%d')")],
)
def test_a_chain_of_variables_may_be_exactly_as_long_as_without_pbdebug(
    project, stack, owner, link
):
    project.stack = stack
    chain = {f"v{n}": "{{ %s }}" % (link % (n - 1)) for n in range(1, 201)}
    project.local_hosts("web1", v0="x", **chain)
    lengths = [*range(10, 76), *range(80, 201, 5)]
    project.play(
        "".join(f"- {{name: n{n}, debug: {{msg: '{{{{ {owner}v{n} }}}}'}}}}\n" for n in lengths),
        ignore_errors=True,
    )
    plain = project.plain()
    passed = plain.out.count('"msg": "x"')
    assert 0 < passed < len(lengths), "the limit lies among these lengths"
    done = project.run()
    assert [status for _, _, status in done.statuses("vanilla")].count("ok") == passed


def test_a_task_after_a_timeout_ends_as_it_does_without_pbdebug(remote):
    remote.play(
        """
        - ping:
        - block:
            - {command: sleep 15, timeout: 2}
          rescue:
            - {name: Fallback, command: "true", timeout: 4}
        """
    )
    done = remote.run("--engine", "mitogen")
    assert done.statuses("mitogen")[-1] == ("Fallback", "web1", "failed"), "Mitogen is still busy"
    assert [each["rc"] for each in done.report["runs"] if each["live"]] == [2]


COUNTER = """
    import gc
    from ansible.plugins.callback import CallbackBase

    class CallbackModule(CallbackBase):
        CALLBACK_VERSION, CALLBACK_TYPE, CALLBACK_NAME = 2.0, "aggregate", "collector"

        def v2_playbook_on_stats(self, stats):
            with open("@SCRATCH@/collector", "a") as file:
                print(gc.isenabled() and gc.get_threshold()[0] < 10_000, file=file)
"""


def test_the_speedups_can_be_turned_off_and_change_no_result(project):
    project.write("callback_plugins/collector.py", COUNTER)
    project.play("- {command: 'true'}\n- {fail: , ignore_errors: true}")
    fast, slow = project.run(), project.run(PBDEBUG_SPEEDUPS="0")
    assert project.lines("collector") == ["False", "True"], "Python's own settings are back"
    assert fast.recap == slow.recap and fast.recap["web1"]["ok"] == 2


def test_a_run_without_a_tape_cannot_be_resumed(project):
    project.local_hosts("a")
    project.play("- {copy: {content: Canary-content, dest: '@SCRATCH@/file'}}\n" + GATE)
    assert project.run("--record", "../first.pbd", PBDEBUG_TAPE="0").code == 2
    with lab.opened(project.root / "first.pbd") as session:
        assert session.recording.tape.recorded_items(0, 0) == []
    mend(project)
    refused = project.run("--resume", "../first.pbd")
    assert refused.code == 64 and "resume" in refused.err


def test_the_log_has_every_process_and_no_secret(project):
    project.write(
        "callback_plugins/sabotage.py",
        """
        import sys
        from ansible.plugins.callback import CallbackBase

        def broken(task):
            raise AttributeError("Canary-password-1")

        sys.modules["_pbdebug_probe.dataflow.paths"].of = broken

        class CallbackModule(CallbackBase):
            CALLBACK_VERSION, CALLBACK_TYPE, CALLBACK_NAME = 2.0, "aggregate", "sabotage"
        """,
    )
    project.play("- ping:", vars={"db_password": "Canary-password-1"})
    done = project.call(*project.command(), PBDEBUG_LOG="../own.log", PBDEBUG_TRACEBACK="")
    text = (project.root / "own.log").read_text()
    assert done.code == 0 and "Canary" not in text
    assert set(re.findall(r"(?m)^\S+ \S+ (\w+)\[\d+\]", text)) == {"pbdebug", "ansible", "worker"}
    for wanted in (
        r"ansible-core 2\.\d+",
        r"Mitogen 0\.3",
        r"patched \S+\._queue_task",
        r"the command run took \d",
        r"failed while in Flows.item_ended: AttributeError: <secret:\w+>\n.*dispatch.py",
    ):
        assert re.search(wanted, text), wanted
    assert stat.S_IMODE((project.root / "own.log").stat().st_mode) == 0o600
    refused = project.run(PBDEBUG_LOG="/dev/null/log")
    assert (refused.code, "PBDEBUG_LOG" in refused.err) == (64, True)


def test_a_second_wrapper_on_one_target_is_an_error():
    from pbdebug.probe.hooks import catalogue, connection, patching

    assert catalogue
    with pytest.raises(TypeError, match="has a wrapper already"):
        patching.hook("ansible.plugins.strategy:StrategyBase._queue_task", "", "")(print)

    class Plugin:
        def _bare_run(self):
            return "ran"

    connection._ssh.attach(plugin := Plugin())
    connection._ssh.attach(plugin)
    with pytest.raises(TypeError, match="has a wrapper already"):
        patching.Hook("other:Plugin._bare_run", "", "", print, "instance").attach(plugin)


def test_a_watch_can_be_dropped_and_a_breakpoint_turned_back_on(project):
    project.play("".join(f"- {{name: T{n}, set_fact: {{n: {n}}}}}\n" for n in range(6)))
    script = """
        break T4
        disable all
        watch n
        continue
        print 'first ' ~ n
        unwatch n
        enable all
        continue
        print 'second ' ~ n
        continue
    """
    done = project.run(script=script)
    assert re.findall(r"(?:first|second) \d", done.err) == ["first 0", "second 3"], done.err
