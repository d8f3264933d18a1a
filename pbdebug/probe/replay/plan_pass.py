"""Before a resume touches a host, a fork of Ansible goes through the playbook with no hosts.

The fork has the inventory, the passwords and the extra variables already, so nothing is read or
asked for twice. pbdebug works out the plan from what the fork reports.
"""

from __future__ import annotations

import os
import traceback
from typing import Any, Callable, NoReturn

from .. import compat, log
from ..channel import Channel
from ..context import QueuedTask, run
from ..feature import Feature, Proceed
from ..protocol import encode
from ..secrets import values
from ..terms import Clear
from ..transport import link
from .task_replay import Planned

_STOPPED = 130


def _answer(channel: Channel) -> str | None:
    """The fork may have left an order unread."""
    while (message := channel.receive()) and message["t"] != "answer":
        pass
    return message["answer"] if message else None


class Planning(Feature):
    """The features before it have begun the run by the time of the fork; those after it, not."""

    vital = True

    def __init__(self, choose_features: Callable[[], None]) -> None:
        self._choose_features = choose_features

    def around_run(self, executor: Any, proceed: Proceed) -> Any:
        channel = link.dial({"t": "planning", "error": ""})
        while (answer := _answer(channel)) == "pass":
            if not (pid := os.fork()):
                self._go_through(channel, executor, proceed)
            status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
            error = f"its process ended with status {status}" if status else ""
            channel.send(b"\n" + encode({"t": "planning", "error": error}))
        channel.close()
        if answer != "go":
            raise SystemExit(_STOPPED)
        return proceed()

    def _go_through(self, channel: Channel, executor: Any, proceed: Proceed) -> NoReturn:
        status = 1
        try:
            nowhere = os.open(os.devnull, os.O_WRONLY)
            for stream in (1, 2):
                os.dup2(nowhere, stream)
            run.main_pid = os.getpid()
            link.use(channel)
            run.settings.update(
                {
                    "tape": "plan",
                    "compare": "off",
                    "engine": "vanilla",
                    "interactive": False,
                    "phases": False,
                    "live_output": False,
                    "stuck_after": 0,
                    "keeping_key": Clear(""),
                }
            )
            compat.take_over(executor._tqm)
            self._choose_features()
            status = 0
            proceed()
        except Exception as error:
            log.logger.debug("the plan's pass has ended early: %s", traceback.format_exc())
            link.send({"t": "end", "rc": 1, "error": values.text(error)})
        finally:
            link.send()
            os._exit(status)


class PlanPass(Feature):
    """In the fork. No task fails there but as it did in the recording, as most results are made up."""

    def __init__(self) -> None:
        self._ignored: dict[int, compat.Result] = {}

    def around_result(self, result: compat.Result, proceed: Proceed) -> Any:
        queued: QueuedTask = run.running[result.identity]
        plan = queued[Planned].plan
        if result.outcome in ("failed", "unreachable") and not (plan and plan.rescued):
            result.ignore()
            self._ignored[id(result.raw)] = result
        return proceed()

    def around_processing(self, draining: bool, proceed: Proceed) -> Any:
        # The strategy has decided on any_errors_fatal and run_once before the task ran.
        return [raw for raw in proceed() if id(raw) not in self._ignored]
