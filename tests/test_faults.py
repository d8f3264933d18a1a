"""A fault of ours is never Ansible's."""

import lab
import pytest

from pbdebug.runners.options import Options
from pbdebug.session.api import Resume
from pbdebug.session.live import LiveSession

# Each hook raises, on its odd calls before it has called what it patches, and on the even ones after.
SABOTAGE = """
    import itertools, os, sys
    from ansible.plugins.callback import CallbackBase

    def broken(calls, skipped):
        def around(original, *args, **kwargs):
            if next(calls) % 2:
                original(*args[skipped:], **kwargs)
            raise RuntimeError("injected")
        return around

    hooks = sys.modules["_pbdebug_probe.hooks.patching"].HOOKS.values()
    wanted = os.environ["BREAK"]
    for hook in hooks:
        if wanted in (hook.need, "any") and not hook.vital or hook.target.endswith(wanted):
            hook.around = broken(itertools.count(), int(hook.kind == "instance"))

    def broken_feature(calls, proceeds):
        def event(*args):
            if proceeds and next(calls) % 2:
                args[-1]()
            raise RuntimeError("injected")
        return event

    for name, told in vars(sys.modules["_pbdebug_probe.dispatch"].tell).items():
        listeners = told.args[0]
        for at, (culprit, _) in enumerate(listeners):
            vital = culprit.vital or culprit.name.startswith(("RunReport.", "TaskReport.task_began"))
            if wanted == "features" and not vital or wanted == culprit.name:
                listeners[at] = (culprit, broken_feature(itertools.count(), "around_" in name))

    class CallbackModule(CallbackBase):
        CALLBACK_VERSION, CALLBACK_TYPE, CALLBACK_NAME = 2.0, "aggregate", "sabotage"
"""
TASKS = """
    - {shell: "echo {{ item }} >> @SCRATCH@/ran", loop: [a, b], become: false}
    - {copy: {content: x, dest: "@SCRATCH@/file"}}
    - {command: "false", ignore_errors: true}
    - {command: "true", async: 30, poll: 1}
    - include_tasks: more.yml
"""


@pytest.fixture
def sabotaged(project):
    project.write("callback_plugins/sabotage.py", SABOTAGE)
    project.write("more.yml", "- set_fact: {a: 1}")
    project.env["ANSIBLE_ASYNC_DIR"] = f"{project.home}/.ansible_async"
    project.play(TASKS)
    return project


def run(project, broken, *arguments):
    done = project.call(*project.command(*arguments), BREAK=broken, PBDEBUG_TRACEBACK="")
    assert "injected" not in str(done.report["failures"])
    return done


@pytest.mark.parametrize("engine", ["vanilla", "mitogen"])
@pytest.mark.parametrize("broken", ["any", "features", lab.rest("connection"), lab.rest("payload")])
def test_the_recap_is_the_same_whatever_hook_fails(sabotaged, broken, engine):
    done = run(
        sabotaged,
        broken,
        "--engine",
        engine,
        "--compare",
        "rehearse" if broken == "payload" else "shadow",
    )
    assert done.report["error"] is None, done.err
    assert sabotaged.lines("ran") == ["a", "b"]
    assert done.recap["web1"] == {
        "ok": 6,
        "changed": 4,
        "unreachable": 0,
        "failed": 0,
        "skipped": 0,
        "rescued": 0,
        "ignored": 1,
    }
    assert (done.code, done.report["verdict"]["clean"]) == (0, False)
    assert done.report["coverage"]["gaps"]


@pytest.mark.parametrize(
    "target",
    [
        "._queue_task",
        "._process_pending_results",
        "._wait_on_pending_results",
        ".send_callback",
        "PlayIterator.__init__",
        "StrategyBase.__init__",
        "Gates.at_gate",
        "RunReport.step_reached",
    ],
)
def test_when_pausing_fails_the_play_stops_and_pbdebug_takes_the_blame(sabotaged, target):
    done = run(sabotaged, target)
    assert (done.code, "The probe failed" in done.report["error"]) == (70, True)
    assert not (sabotaged.scratch / "file").exists()


def test_a_loop_variable_that_is_no_name(project):
    project.write("more.yml", "- debug:")
    project.play("- {include_tasks: more.yml, vars: {ansible_loop_var: [a]}}")
    assert project.run().code == project.plain().code


def test_a_slow_condition_does_not_hold_up_a_stop(project):
    project.play("- debug:\n- {name: Later, shell: touch @SCRATCH@/later}")
    slow = "lookup('pipe', 'touch @SCRATCH@/asked; sleep 600')"
    options = Options(
        ["site.yml", "-i", "inventory.yml"],
        interactive=True,
        cwd=project.dir,
        env=project.env,
        record=project.root / "run.pbd",
        breakpoints=[project.fill(f"Later if {slow}")],
    )
    with LiveSession.start(options) as session:
        session.wait(lambda status: status.at_rest, 60)
        session.debugger.resume(Resume.CONTINUE)
        lab.until((project.scratch / "asked").exists)
        assert session.status().evaluating and session.cell(0, 0, 0).status == "ok"
        session.stop(interrupt=True)
        assert session.wait(lambda status: status.state == "ended", 60)
    assert not (project.scratch / "later").exists()
