"""In a worker: has a stuck task looked at, or gives it up. A signal asks for each.

Ansible's `timeout` keyword ends a task in the same way, by an exception from a signal's handler.
"""

from __future__ import annotations

import contextlib
import os
import re
import signal
import subprocess
import threading
import time
import traceback
from typing import Any

from ansible.errors import AnsibleError

from ...context import GIVE_UP_SIGNAL, LOOK_SIGNAL, ItemContext, TaskContext, looking, run
from ...events import EngineCall
from ...faults import intended, shielded
from ...feature import Feature, Proceed
from ...rows import Look
from ...transport import link
from ..observe.boundary import Live
from ..observe.tracing import Trace
from .looking import Looking, Seen
from .processes import Clues

#: Seconds after which an action's clean-up is interrupted too.
_AGAIN = 3.0


class _GivenUp(BaseException):
    """Not an Exception, or the ssh plugin would try again."""


class _Watched:
    """Of a loop item, or of a task without a loop."""

    def __init__(self) -> None:
        #: When it began, and when its latest call to the host did.
        self.began = self.called = time.monotonic()
        self.command = ""
        self.seen: Seen | None = None
        self.is_looking = self.is_given_up = self.is_over = False


def _send_soon(number: int, seconds: float) -> threading.Timer:
    timer = threading.Timer(seconds, signal.pthread_kill, (threading.main_thread().ident, number))
    timer.daemon = True
    timer.start()
    return timer


def _is_local(live: Trace) -> bool:
    return str(live.connection.transport).endswith("local")


def _clues(item: ItemContext, live: Trace) -> Clues:
    watched, now = item[_Watched], time.monotonic()
    if hasattr(live.connection, "get_chain"):
        return Clues(now - (watched.began if live.started else watched.called), is_mitogen=True)
    if live.started:  # an async job, which has left its connection
        return Clues(now - watched.began, str(live.started[-1].id).partition(".")[0] + " ")
    # The shell and become quote the command, so take its longest stretch without a quote.
    mark = max(re.split(r"""['"\\]""", watched.command), key=len)[:300]
    return Clues(now - watched.called, mark, os.getpid() if _is_local(live) else 0)


def _start_looking(item: ItemContext) -> Looking | Seen:
    live = item[Live].trace
    if not (live and live.used and live.before):
        text = "The task has not contacted its host. It waits on the controller, as in a lookup, a pause or a delay."
        return Seen("unknown", text, [])
    if getattr(live.connection, "force_persistence", False) or not hasattr(
        live.connection, "exec_command"
    ):
        return Seen("unknown", "pbdebug cannot look through a persistent connection.", [])
    return Looking.at_the_task(live, _clues(item, live))


def _report(item: ItemContext, started: Looking | Seen) -> None:
    watched, about = item[_Watched], item.task.about
    seconds = round(time.time() - item.task.queued.began - item.task.idle)
    with shielded("looking at a stuck task"):
        seen = watched.seen = started if isinstance(started, Seen) else started.result()
        if not watched.is_over:
            link.send({"t": "look", "look": Look(about["key"], about["host"], seconds, *seen)})
    watched.is_looking = False


def _look(*_: Any) -> None:
    if (item := run.item) and not (item[_Watched].is_looking or looking.active):
        with shielded("looking at a stuck task"):
            started, item[_Watched].is_looking = _start_looking(item), True
            threading.Thread(target=_report, args=(item, started), daemon=True).start()


def _give_up(*_: Any) -> None:
    if (item := run.item) is None or item[_Watched].is_over:
        return
    watched = item[_Watched]
    if not watched.is_given_up:
        watched.is_given_up = True
        with shielded("looking at a stuck task"):
            if watched.seen is None or watched.seen.processes:  # they may be others by now
                _report(item, _start_looking(item))
    _send_soon(GIVE_UP_SIGNAL, _AGAIN)
    raise _GivenUp


def _close_connection(error: BaseException | None) -> None:
    """End the ssh, or the like, that the task was waiting for."""
    while error:
        for frame, _ in traceback.walk_tb(error.__traceback__):
            for value in list(frame.f_locals.values()):
                with contextlib.suppress(OSError):
                    if issubclass(type(value), subprocess.Popen):
                        value.terminate()
        error = error.__context__


def _what_became_of_it(item: ItemContext, error: _GivenUp) -> str:
    live, seen = item[Live].trace, item[_Watched].seen
    if not (live and live.used):
        return "It had started no process on the host."
    if not _is_local(live):
        _close_connection(error)
    own = [p.pid for p in seen.processes if "Mitogen's" not in p.command] if seen else []
    is_mitogen = hasattr(live.connection, "get_chain")
    busy = " Until it ends, Mitogen runs nothing else as that user there." if is_mitogen else ""
    if not own:
        return f"Whatever it has started on the host may still be running.{busy}"
    time.sleep(0.5)  # for the hang-up to reach them
    left = Looking.for_survivors(live, own).result()
    if left.text:
        return f"Its processes on the host may still be running.{busy}"
    if not left.processes:
        return "Its processes on the host have ended with its connection."
    last, pids = left.processes[-1], " ".join(str(each.pid) for each in left.processes)
    return f"{last.command} is still running on the host, as pbdebug kills nothing there: `kill {pids}` ends it.{busy}"


class Stuck(Feature):
    def started(self) -> None:
        """Workers inherit the handlers, so that no signal can come before them."""
        signal.signal(LOOK_SIGNAL, _look)
        signal.signal(GIVE_UP_SIGNAL, _give_up)

    def task_began(self, task: TaskContext) -> None:
        if seconds := run.settings["stuck_after"]:
            _send_soon(LOOK_SIGNAL, seconds)

    def around_item(self, item: ItemContext, proceed: Proceed) -> Any:
        watched = item[_Watched]
        try:
            return proceed()
        except _GivenUp as error:
            watched.is_over, fate = True, ""
            with shielded("giving up a task"):
                fate = _what_became_of_it(item, error)
            raise intended(AnsibleError(f"You gave up on this task in pbdebug. {fate}")) from None
        finally:
            watched.is_over = True

    def around_engine_call(self, call: EngineCall, proceed: Proceed) -> Any:
        if run.item and not looking.active:
            watched = run.item[_Watched]
            watched.called, watched.command = time.monotonic(), str(call.given.get("cmd") or "")
        return proceed()
