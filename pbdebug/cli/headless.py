"""Runs a play without the TUI: progress, prompts and scripted commands on the terminal."""

from __future__ import annotations

import contextlib
import dataclasses
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from pbdebug.cli import resuming
from pbdebug.cli.messages import say
from pbdebug.model.errors import UsageError
from pbdebug.runners.launch import Launch
from pbdebug.runners.options import Options

if TYPE_CHECKING:
    from pbdebug.cli.progress import Progress
    from pbdebug.console import Console
    from pbdebug.session.api import Prompt, Status
    from pbdebug.session.live import LiveSession
    from pbdebug.session.resume.asking import OnChange
    from pbdebug.session.resume.resuming import Resumption

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
#: Seconds after which a start that has not got further may be reading the terminal.
_STUCK = 2.0
_TWIN = "Twin mode: both engines are live, so each task is applied twice."


def play(
    options: Options,
    script: Sequence[str] | None = None,
    *,
    quiet: bool = False,
    script_name: str = "script",
    show_output: bool = False,
    resumption: Resumption | None = None,
    on_change: OnChange | None = None,
) -> LiveSession:
    """Run to the end, and return the session for its report. The caller closes it."""
    lines = (
        None
        if script is None
        else ((f"{script_name}:{n}", line) for n, line in enumerate(script, 1))
    )
    while True:
        session, spec = _play(options, lines, quiet, show_output, resumption)
        if spec is None:
            return session
        options, resumption = resuming.rewound(session, options, spec, on_change)


def _play(
    options: Options,
    script: Iterator[tuple[str, str]] | None,
    quiet: bool,
    show_output: bool,
    resumption: Resumption | None,
) -> tuple[LiveSession, str | None]:
    """With the task to rewind to, if the script asks for that."""
    launch = Launch.begin(
        dataclasses.replace(options, interactive=script is not None, phases=sys.stderr.isatty())
    )
    from pbdebug.cli.progress import Progress
    from pbdebug.console import Console
    from pbdebug.session.api import Resume
    from pbdebug.session.live import LiveSession

    session = LiveSession.attach(launch, resumption)
    console = Console(session)
    progress = Progress(console, quiet, show_output)
    if options.compare == "twin" and not quiet:
        say(_TWIN)
    try:
        with signals_interrupt():
            if script and (spec := _run_script(session, console, progress, script)):
                return session, spec
            session.debugger.resume(Resume.FREE)
            _wait(session, progress, lambda status: status.state == "ended")
    except KeyboardInterrupt:
        progress.clear()
        say(
            "Stopping: no further task will start. Press Ctrl-C again to interrupt the running one."
        )
        with signals_interrupt(lambda *_: session.stop(interrupt=True)):
            session.finish()
        if quiet:
            session.close()
            raise
    except BaseException:
        progress.clear()
        session.close()
        raise
    progress.update()
    return session, None


@contextlib.contextmanager
def signals_interrupt(handler: object = signal.default_int_handler) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    # Under nohup, a hang-up is not meant to stop anything.
    wanted = [n for n in _SIGNALS if n != signal.SIGHUP or signal.getsignal(n) != signal.SIG_IGN]
    before = {number: signal.signal(number, handler) for number in wanted}  # type: ignore[arg-type]
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)


def wait_until_loaded(session: LiveSession) -> None:
    _wait(session, None, lambda status: status.loaded)


def _wait(session: LiveSession, progress: Progress | None, until: Callable[[Status], bool]) -> None:
    began = time.monotonic()
    while True:
        session.wait(lambda status: until(status) or status.prompts or status.terminal_wanted, 0.2)
        status = session.status()
        if progress:
            progress.update()
            if until(status) or status.prompts or status.terminal_wanted:
                progress.clear()
        if status.terminal_wanted:
            session.lend_terminal()
        elif status.prompts:
            session.answer(status.prompts[0], _ask(status.prompts[0]))
        elif until(status):
            return
        elif not status.loaded and time.monotonic() - began > _STUCK:
            session.pass_typing()


def _ask(prompt: Prompt) -> str | None:
    """With the functions that Ansible uses, so that without a terminal it behaves as Ansible does."""
    import getpass

    from pbdebug.model.text import printable

    try:
        if prompt.private:
            return getpass.getpass(printable(prompt.text))
        print(printable(prompt.text), end="", file=sys.stderr, flush=True)
        return input()
    except EOFError:
        return None


def _run_script(
    session: LiveSession, console: Console, progress: Progress, script: Iterator[tuple[str, str]]
) -> str | None:
    from pbdebug.console import execute

    ran = False
    for place, line in script:
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        _wait(session, progress, lambda status: status.at_rest)
        if not session.summary.steps or session.failed:
            return None
        ran = True
        progress.show_pause()
        try:
            say(f"> {session.debugger.mask(line.strip())}")
            reply = execute(console, line)
        except UsageError as error:
            raise UsageError(f"{place}: {error}") from None
        if reply.text:
            say(reply.text)
        if reply.action == "quit":
            session.finish()
            return None
        if reply.action == "rewind":
            return reply.spec
    if ran:
        _wait(session, progress, lambda status: status.at_rest)
        progress.show_pause()
    return None


def last_words(session: LiveSession) -> None:
    """What the user must not miss, whether or not they read the report."""
    run = session.summary.run
    if session.refusal:
        raise UsageError(session.refusal)
    if not session.summary.steps and not run.error and run.state == "finished":
        say(session.last_output())  # no host matched, most likely
        say("pbdebug: no task ran.")
    elif run.error:
        say(f"pbdebug: {run.error}" if session.failed else run.error)
    if jobs := session.unfinished_jobs() if run.state != "finished" else []:
        say("These async jobs were started and not seen to finish, so they may still be running:")
        say("\n".join(f"  {host}: {path}" for host, path in jobs))
