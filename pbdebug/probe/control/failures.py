"""Reports each result as it reaches the strategy, and holds failures back so they can be mended.

A held result has not touched the recap, the host's state or a rescue block, so a retry leaves the
play as if the task had gone right the first time.
"""

from __future__ import annotations

import collections
from typing import Any

from .. import compat
from ..compat import Result
from ..context import Identity, QueuedTask, run
from ..describe import errors, steps
from ..events import Message
from ..faults import shielded
from ..feature import Feature, Proceed
from ..protocol import TaskEnded
from ..transport import Abandoned, link
from . import gates, overrides
from .items import Finished
from .pause import Pause
from .requests import poll


def _status(result: Result) -> str:
    outcome = result.outcome
    if outcome in ("failed", "unreachable") and result.ignored:
        return outcome + ":ignored"
    if outcome == "failed" and compat.will_be_rescued(run.iterator, result.host):
        return "failed:rescued"
    return outcome


def _is_held(result: Result) -> bool:
    return run.settings["interactive"] and result.task.debugger != "never"


def _run_again(result: Result, action: str) -> None:
    queued = run.running[result.identity]
    if action == "skip":
        overrides.skip_on(queued.step["key"], result.host.name)
    queued.order["by_item"].clear()
    run.strategy._pending_results -= 1
    # set_fact changes nothing outside, and its later items may build on the one that failed.
    done = [] if queued.original.action.endswith("set_fact") else result.items()
    queued[Finished][:] = [pair for pair in done if compat.outcome(pair[1]) in ("ok", "changed")]
    queued.way = action if run.engine == "mitogen" else ""
    queued.launch()


class Failures(Feature):
    vital = True

    def __init__(self) -> None:
        self._reported: dict[Identity, str] = {}
        #: The failures that the user has dealt with, so that `debugger:` need not pause again.
        self._shown: set[Identity] = set()
        self._error: BaseException | None = None
        self._ignored: dict[int, Result] = {}
        #: The latest results of include_role, and the last warning or error that was printed as text.
        self._roles: list[Result] = []
        self._said = ""

    def _report(self, result: Result, status: str, is_late: bool = False, reason: str = "") -> None:
        self._reported[result.identity] = status.partition(":")[0]
        key, host = run.steps[result.identity]["key"], steps.host_name(result.host.name)
        ended: TaskEnded = {"t": "status", "key": key, "host": host, "status": status}
        if is_late and status == "failed":
            ended["result"] = errors.late_failure(result, self._error, reason)
        link.send(ended)

    def error_shown(self, error: BaseException) -> None:
        self._error = error

    def around_includes(self, results: list[Result], proceed: Proceed) -> Any:
        self._roles = [each for each in results if each.task.action.endswith("include_role")]
        return proceed()

    def _report_unloaded_roles(self) -> None:
        """Up to 2.16, Ansible prints the error, marks the result as failed, and tells no callback."""
        for result in self._roles:
            if result.outcome == "failed" and self._reported.get(result.identity) == "ok":
                self._report(result, "failed", is_late=True, reason=self._said)

    def warning_made(self, message: Message) -> None:
        self._report_unloaded_roles()
        self._said = message.text

    def host_marked_failed(self) -> None:
        self._report_unloaded_roles()

    def task_queued(self, queued: QueuedTask) -> None:
        """Ansible would spin here while every fork is busy, and no request would be answered."""
        if run.settings["interactive"]:
            throttle = queued.task.throttle if run.strategy.ALLOW_BASE_THROTTLING else 0
            most = throttle if isinstance(throttle, int) else 0
            compat.wait_for_a_worker(run.strategy, 0.02, poll, most)

    def around_built_in_debugger(self, debugger: Any, proceed: Proceed) -> Any:
        """Where the user gives commands, pbdebug pauses in its place."""
        if not run.settings["interactive"]:
            return proceed()
        task, host = debugger.scope["task"], debugger.scope["host"]
        if (host.name, task._uuid) not in self._shown:
            link.send({"t": "debugger", "value": str(task.debugger or "on_failed")})
        debugger.next_action.result = debugger.next_action.CONTINUE
        return None

    def around_result(self, result: Result, proceed: Proceed) -> Any:
        with shielded("reading a result"):
            self._report(result, status := _status(result))
            self._shown.discard(result.identity)
            if result.identity in run.given_up:
                run.given_up.remove(result.identity)
                self._shown.add(result.identity)
            elif status in ("failed", "unreachable") and _is_held(result):
                self._shown.add(result.identity)
                return run.held.append(result)
        return proceed()

    def around_processing(self, draining: bool, proceed: Proceed) -> Any:
        if run.settings["interactive"]:
            poll()
        if run[Abandoned].happened:  # its result will never come
            gates.halt()
        # In lockstep, the task ends on every host first, so that one pause shows all its failures.
        all_in = draining and run.strategy._pending_results == len(run.held)
        if run.held and (all_in or not run.lockstep):
            self._offer()
        # The strategy decided on any_errors_fatal and run_once before the user chose to ignore these.
        return [raw for raw in proceed() if id(raw) not in self._ignored]

    def _offer(self) -> None:
        pause, started = run[Pause], list(run.running)
        pause.step = run.steps[run.held[0].identity]
        failed = [r for r in list(run.held) if run.steps[r.identity]["key"] == pause.step["key"]]
        failed.sort(key=lambda result: started.index(result.identity))  # not in the order of a race
        pause.task, pause.variables = run.running[failed[0].identity].original, {}
        pause.failures = {result.host.name: result for result in failed}
        order = gates.gate("failed", [result.host.name for result in failed])
        pause.failures = {}
        actions = {steps.real_host_name(host): how for host, how in order["verdicts"].items()}
        for result in failed:
            action = actions.get(result.host.name, "hold" if actions else "stand")
            if action == "hold":
                continue
            run.held.remove(result)
            if action not in ("stand", "ignore"):
                _run_again(result, action)
                continue
            if action == "ignore":
                result.ignore()
                self._ignored[id(result.raw)] = result
                self._report(result, _status(result))
            with run.strategy._results_lock:
                collections.deque.append(run.strategy._results, result.raw)

    def around_callback(self, name: str, result: Result, proceed: Proceed) -> Any:
        # The strategy has the last word on add_host, and on an include that does not load.
        if name in compat.FINAL_CALLBACKS and result.identity in run.steps:
            with shielded("reading a result"):
                if self._reported.get(result.identity) != result.outcome:
                    self._report(result, result.outcome, is_late=True)
        return proceed()
