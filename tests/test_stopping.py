"""However pbdebug ends: no later task, no process left, and a recording that opens."""

import contextlib
import os
import resource
import shutil
import signal
import subprocess
import textwrap
import time
from pathlib import Path

import lab
import pytest

from pbdebug.console import Console, execute
from pbdebug.model import Engine
from pbdebug.runners.options import Options
from pbdebug.session.api import Scope
from pbdebug.session.live import LiveSession
from pbdebug.session.recorded import RecordedSession

SLOW = """
    - {name: First, debug: }
    - name: Slow
      shell: touch @SCRATCH@/began; until test -e @SCRATCH@/go; do sleep 0.1; done; touch @SCRATCH@/ended
    - {name: Later, shell: touch @SCRATCH@/later}
"""


def processes(project):
    """Process id to command line, for all that were started with this project's HOME."""
    if not Path("/proc/self/environ").exists():
        lab.lacking("needs /proc")
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            command = (folder / "cmdline").read_bytes()
            if (
                f"HOME={project.home}\0".encode() in (folder / "environ").read_bytes()
                or bytes(project.tmp) in command
            ):
                found[int(folder.name)] = command
    return found


@contextlib.contextmanager
def started(project, *arguments, prepare=lambda: None):
    def in_the_child():
        signal.signal(signal.SIGHUP, signal.SIG_DFL)  # under nohup, it would inherit "ignore"
        prepare()

    command = project.command("--record", project.root / "run.pbd", *arguments)
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        command,
        cwd=project.dir,
        env=project.env,
        text=True,
        start_new_session=True,
        **pipes,
        preexec_fn=in_the_child,
    ) as running:
        try:
            yield running
        finally:
            (project.scratch / "go").touch()
            running.terminate()


def _trials():
    quick = {
        (lab.NEWEST, "SIGKILL"),
        (lab.DEFAULT, "SIGINT"),
        (lab.OLDEST, "SIGTERM"),
    }
    for stack in (lab.OLDEST, lab.DEFAULT, lab.NEWEST):
        for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGKILL"):
            for engine in ("vanilla", "mitogen"):
                yield pytest.param(
                    stack,
                    name,
                    engine,
                    marks=([pytest.mark.matrix] if (stack, name) not in quick else []),
                )


@pytest.mark.parametrize(("stack", "name", "engine"), list(_trials()))
def test_a_signal_while_a_task_runs(project, stack, name, engine):
    project.stack = stack
    project.play(SLOW)
    with started(project, "--engine", engine) as running:
        lab.until((project.scratch / "began").exists)
        time.sleep(1.2)
        running.send_signal(signal.Signals[name])
        time.sleep(0.5)
        (project.scratch / "go").touch()
        assert running.wait(60) == (-9 if name == "SIGKILL" else 130)
    lab.until(lambda: not processes(project))
    assert (project.scratch / "ended").exists(), "the running task is let finish"
    assert not (project.scratch / "later").exists()
    shutil.copy(project.root / "run.pbd", project.root / "copy.pbd")
    with RecordedSession.open(project.root / "copy.pbd") as session:
        assert [step.name for step in session.summary.steps] == ["First", "Slow"]
        assert session.cell(0, 0, engine == "mitogen").status == "ok"
        slow = session.summary.behaviour(1, 0).statuses[engine == "mitogen"]
        assert slow == "running" if name == "SIGKILL" else slow in ("changed", "running")
    if name == "SIGKILL":
        report = project.pbdebug("report", "../copy.pbd", "--format", "junit").out
        assert "Cut off: it may have taken effect" in report and "No problems" not in report


def test_a_kill_while_paused_and_the_next_run_clears_up(project):
    project.play(SLOW)
    editor = project.write("../editor", "#!/bin/sh\nkill -9 $PPID\n")
    editor.chmod(0o755)
    assert project.run("--compare", "twin", script="next\nedit\n", EDITOR=str(editor)).code == -9
    lab.until(lambda: not processes(project))
    assert not (project.scratch / "began").exists()
    assert list(project.tmp.glob("pbdebug-run-*"))
    project.play("- debug:")
    assert project.run().code == 0
    assert not list(project.tmp.glob("pbdebug-run-*"))


@pytest.mark.parametrize("engine", [lab.rest("vanilla"), "mitogen"])
def test_a_second_ctrl_c_interrupts_and_lists_async_jobs(project, engine):
    project.play("- {command: sleep 4, async: 60, poll: 0}\n" + textwrap.dedent(SLOW))
    with started(project, "--engine", engine) as running:
        lab.until((project.scratch / "began").exists)
        for _ in range(2):
            running.send_signal(signal.SIGINT)
            time.sleep(0.5)
        _, errors = running.communicate(timeout=60)
        assert not (project.scratch / "ended").exists()
    assert running.returncode == 130
    assert "1 cut off, and may have taken effect" in errors
    assert f"web1: {project.home}/.ansible_async/" in errors
    lab.until(lambda: not processes(project))


@pytest.mark.parametrize(
    ("victim", "message"), [("main", "killed by SIGKILL"), ("worker", "dead state")]
)
def test_when_ansible_dies(project, victim, message):
    project.play(SLOW)
    with started(project) as running:
        lab.until((project.scratch / "began").exists)
        ours = sorted(
            pid for pid, command in processes(project).items() if b"pbdebug-probe-" in command
        )
        os.kill(ours[0 if victim == "main" else -1], signal.SIGKILL)
        _, errors = running.communicate(timeout=60)
    assert running.returncode not in (0, 10)
    assert message in errors
    lab.until(lambda: not processes(project))
    assert not (project.scratch / "later").exists()


def test_a_recording_that_cannot_grow_stops_the_play(project):
    project.play("""
        - shell: head -c 600000 /dev/urandom | base64
        - pause: {seconds: 2}
        - shell: touch @SCRATCH@/later
    """)
    with started(
        project, prepare=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (400_000,) * 2)
    ) as running:
        _, errors = running.communicate(timeout=60)
    assert running.returncode == 70
    assert "Cannot write the recording" in errors
    assert not (project.scratch / "later").exists()
    assert project.pbdebug("report", "../run.pbd").code == 0


@pytest.mark.matrix
def test_two_runs_at_once_and_a_pause_that_loses_nothing(project):
    project.play("- {ping: }\n- {ping: }")
    options = Options(
        ["site.yml", "-i", "inventory.yml"],
        engine=Engine.MITOGEN,
        interactive=True,
        cwd=project.dir,
        env={**project.env, "ANSIBLE_TIMEOUT": "30"},
        record=project.root / "run.pbd",
    )
    with LiveSession.start(options) as session:
        console = Console(session)
        session.wait(lambda status: status.state == "paused", 60)
        execute(console, "next")
        session.wait(lambda status: status.state == "paused", 60)
        assert project.run("--compare", "twin").code == 0
        assert '"ok"' in project.pbdebug("report", "../run.pbd", "--format", "json").out
        execute(console, "continue")
        session.wait(lambda status: status.state == "ended", 60)
        assert session.summary.run.sides[1].recap["web1"]["ok"] == 2


def test_a_running_host_says_what_it_waits_for(project):
    project.play(
        "- {shell: 'sleep 0.5; test -e @SCRATCH@/go', register: r, until: r.rc == 0, retries: 50, delay: 0}"
    )
    options = Options(
        ["site.yml", "-i", "inventory.yml"],
        phases=True,
        cwd=project.dir,
        env=project.env,
        record=project.root / "run.pbd",
    )
    with LiveSession.start(options) as session:
        try:
            assert lab.until(
                lambda: (
                    session.summary.steps
                    and getattr(session.activity(Scope(0, 0)), "phase", "")
                    == "executing, retry 2 of 50"
                )
            )
        finally:
            (project.scratch / "go").touch()
