"""Reports each result as it reaches the strategy, and holds failures back so they can be mended.

A held result has not touched the recap, the host's state or a rescue block, so a retry leaves the
play as if the task had gone right the first time.
"""

from __future__ import annotations

import collections
from typing import Any, Callable

from .. import compat
from ..describe import steps
from ..engines import choice
from ..patching import hook
from ..secrets.masking import masker
from ..speedups import polling
from ..transport import link, shielded
from . import gates, overrides
from .gates import STRATEGY
from .state import here, poll

_FINAL = (
    "v2_runner_on_ok",
    "v2_runner_on_failed",
    "v2_runner_on_skipped",
    "v2_runner_on_unreachable",
)
_held: collections.deque[compat.Result] = collections.deque()
_reported: dict[tuple[str, str], str] = {}
_nearby: dict[tuple[str, str], tuple[str, ...]] = {}
_ignored: dict[int, compat.Result] = {}
_draining = False
#: Each is given Ansible's stats before its callbacks are.
on_stats: list[Callable[[Any], None]] = []

link.listeners["nearby"] = _nearby.__setitem__
link.listeners["abandoned"] = lambda: setattr(here, "abandoned", True)


def _identity(result: compat.Result) -> tuple[str, str]:
    return result.host.name, result.task._uuid


def _report(result: compat.Result, status: str) -> None:
    _reported[_identity(result)] = status.partition(":")[0]
    key = here.queued[_identity(result)]["key"]
    link.send(
        {"t": "status", "key": key, "host": steps.host_name(result.host.name), "status": status}
    )


def _status(result: compat.Result) -> str:
    outcome = result.outcome
    if outcome in ("failed", "unreachable") and result.ignored:
        return outcome + ":ignored"
    if outcome == "failed" and compat.will_be_rescued(here.iterator, result.host):
        return "failed:rescued"
    return outcome


class _Inbox(collections.deque):  # type: ignore[type-arg]
    """Stands in for the strategy's queue of results. Its results thread calls `append`."""

    def append(self, raw: Any) -> None:
        with shielded("reading a result"):
            result = compat.Result(raw)
            status = _status(result)
            _report(result, status)
            if status in ("failed", "unreachable") and link.settings["interactive"]:
                _held.append(result)
                polling.result_arrived.set()
                return
        super().append(raw)
        polling.result_arrived.set()


@hook(STRATEGY + ".__init__", "stepping", vital=True)
def _new_strategy(original: Any, strategy: Any, *args: Any, **kwargs: Any) -> None:
    original(strategy, *args, **kwargs)
    strategy._results = _Inbox(strategy._results)


@hook(STRATEGY + "._wait_on_pending_results", "stepping", vital=True)
def _wait(original: Any, *args: Any, **kwargs: Any) -> Any:
    global _draining
    _draining = True
    try:
        return original(*args, **kwargs)
    finally:
        _draining = False


@hook(STRATEGY + "._process_pending_results", "stepping", vital=True)
def _process(original: Any, strategy: Any, *args: Any, **kwargs: Any) -> Any:
    if _draining and strategy._pending_results > len(_held):
        polling.until_a_result_arrives(strategy)
    if link.settings["interactive"]:
        poll()
    if here.abandoned:  # its result will never come
        gates.halt()
    # In lockstep, the task ends on every host first, so that one pause shows all its failures.
    all_in = _draining and strategy._pending_results == len(_held)
    if _held and (all_in or not gates.current.lockstep):
        _offer(strategy)
    processed = original(strategy, *args, **kwargs)
    # The strategy decided on any_errors_fatal and run_once before the user chose to ignore these.
    return [raw for raw in processed if id(raw) not in _ignored] if _ignored else processed


def _offer(strategy: Any) -> None:
    here.step = here.queued[_identity(_held[0])]
    failed = [
        result
        for result in list(_held)
        if here.queued[_identity(result)]["key"] == here.step["key"]
    ]
    started = list(gates.originals)
    failed.sort(key=lambda result: started.index(_identity(result)))  # not in the order of a race
    here.task, here.variables = gates.originals[_identity(failed[0])][1], {}
    here.failures = {result.host.name: result for result in failed}
    order = gates.gate("failed", [result.host.name for result in failed])
    here.failures = {}
    verdicts = {steps.real_host_name(host): how for host, how in order["verdicts"].items()}
    for result in failed:
        verdict = verdicts.get(result.host.name, "hold" if verdicts else "stand")
        if verdict == "hold":
            continue
        _held.remove(result)
        if verdict not in ("stand", "ignore"):
            _run_again(strategy, result, verdict)
            continue
        if verdict == "ignore":
            result.ignore()
            _ignored[id(result.raw)] = result
            _report(result, _status(result))
        with strategy._results_lock:
            collections.deque.append(strategy._results, result.raw)


def _run_again(strategy: Any, result: compat.Result, verdict: str) -> None:
    queue, task, context = gates.originals[_identity(result)]
    key, host = here.step["key"], result.host
    if verdict == "skip":
        overrides.skip_on(key, host.name)
    here.by_item.pop(key, None)
    variables = compat.variables_for(
        strategy, here.iterator._play, host, here.latest(task), delegated=True
    )
    strategy._pending_results -= 1
    # set_fact changes nothing outside, and its later items may build on the one that failed.
    done = [] if task.action.endswith("set_fact") else result.items()
    here.done_items = [pair for pair in done if compat.outcome(pair[1]) in ("ok", "changed")]
    here.way = verdict if choice.live == "mitogen" else ""
    if here.way == "fork":
        variables["mitogen_task_isolation"] = "fork"
    try:
        gates.launch(queue, here.step, host, task, variables, context)
    finally:
        here.done_items, here.way = [], ""


@hook("ansible.executor.task_queue_manager:TaskQueueManager.send_callback", "stepping", vital=True)
def _callback(original: Any, manager: Any, name: str, *args: Any, **kwargs: Any) -> Any:
    if name == "v2_runner_on_start":
        gates.before_worker()
    elif name == "v2_playbook_on_play_start":
        gates.announce_play(args[0])
    elif name == "v2_playbook_on_start":
        gates.announce_playbook(args[0])
    elif name in ("v2_playbook_on_task_start", "v2_playbook_on_handler_task_start"):
        gates.current.names[args[0]._uuid] = args[0].name
    elif name == "v2_playbook_on_stats":
        with shielded("reading the recap"):
            hosts = sorted(args[0].processed)
            recap = {steps.host_name(host): args[0].summarize(host) for host in hosts}
            link.send({"t": "recap", "recap": recap})
            for tell in on_stats:
                tell(args[0])
    elif name.startswith("v2_runner_") and args:
        with shielded("reading a result"):
            _follow(name, compat.Result(args[0]))
    try:
        return original(manager, name, *args, **kwargs)
    finally:
        masker.nearby = ()


def _follow(callback: str, result: compat.Result) -> None:
    identity = _identity(result)
    masker.nearby = _nearby.get(identity, ())
    if identity not in here.queued:
        return
    if callback == "v2_runner_retry":
        data = compat.as_dict(result.data)
        attempt = data["attempts"] - (not isinstance(result.data, dict))
        retry = f"retry {attempt} of {data['retries'] - 1}"
        host = steps.host_name(identity[0])
        link.send(
            {
                "t": "phase",
                "key": here.queued[identity]["key"],
                "host": host,
                "phase": "waiting",
                "item": "",
                "retry": retry,
            }
        )
    elif callback in _FINAL:
        gates.originals.pop(identity, None)
        # The strategy has the last word on add_host, and on an include that does not load.
        if _reported.get(identity) != result.outcome:
            _report(result, result.outcome)
