"""Hooks on the strategy, which hands out tasks and takes in their results."""

from __future__ import annotations

import collections
import time
from typing import Any

from ..compat import FINAL_CALLBACKS, Result
from ..context import QueuedTask, looking, run
from ..dispatch import tell
from ..faults import shielded
from ..transport import is_ours, link
from .patching import hook, instance_hook, stand_in

_STRATEGY = "ansible.plugins.strategy:StrategyBase"
_MANAGER = "ansible.executor.task_queue_manager"


class _Round:
    """The hosts that a lockstep strategy has picked for its next task."""

    def __init__(self) -> None:
        self.pairs: list[tuple[Any, Any]] = []
        #: By task id: when it flushes handlers, 2.14 can put two tasks in one round.
        self.first: dict[str, QueuedTask] = {}
        self.names: dict[str, str] = {}


class Processing:
    """What the strategy is doing with its results."""

    draining = False
    #: The one that it has taken last.
    raw: Any = None


@stand_in(_STRATEGY + "._results", "Report each result as it arrives, and hold failures back")
class _Inbox(collections.deque):  # type: ignore[type-arg]
    def append(self, raw: Any) -> None:
        """In the results thread."""
        result = None
        with shielded("reading a result"):
            result = Result(raw)
        if result:
            tell.around_result(result, lambda: collections.deque.append(self, raw))
        else:
            super().append(raw)
        tell.result_arrived()

    def popleft(self) -> Any:
        run[Processing].raw = None
        run[Processing].raw = super().popleft()
        return run[Processing].raw


@hook(_STRATEGY + ".__init__", "stepping", "Confirm the engine", vital=True)
def _new_strategy(original: Any, strategy: Any, *args: Any, **kwargs: Any) -> None:
    tell.strategy_chosen(strategy)
    original(strategy, *args, **kwargs)
    strategy._results = _Inbox(strategy._results)
    run.strategy, run.lockstep = strategy, hasattr(strategy, "_get_next_task_lockstep")
    if run.lockstep:
        _new_round.attach(strategy)


@instance_hook(
    "ansible.plugins.strategy.linear:StrategyModule._get_next_task_lockstep",
    "stepping",
    "See which hosts run a task together",
)
def _new_round(original: Any, strategy: Any, *args: Any, **kwargs: Any) -> Any:
    now = run[_Round]
    now.pairs, now.first, now.names = original(*args, **kwargs), {}, {}
    return now.pairs


def _arrive(queued: QueuedTask) -> None:
    """Only the first host that comes to a step waits at its gate."""
    now, task = run[_Round], queued.original._uuid
    if run.lockstep and (first := now.first.get(task)):
        queued.step, queued.order, queued.hosts = first.step, first.order, first.hosts
        return
    if run.lockstep:
        together = [host.name for host, its in now.pairs if its and its._uuid == task]
        queued.hosts = together or queued.hosts
    queued.name = now.names.get(task)
    tell.step_reached(queued)
    tell.at_gate(queued)
    now.first[task] = queued


@hook(_STRATEGY + "._queue_task", "stepping", "Pause before a task", vital=True)
def _queue_task(
    original: Any, strategy: Any, host: Any, task: Any, task_vars: Any, play_context: Any
) -> Any:
    queued = QueuedTask(host, task, task_vars, play_context)

    def launch() -> Any:
        run.running[queued.identity], run.steps[queued.identity] = queued, queued.step
        tell.task_queued(queued)
        try:
            return original(strategy, host, queued.task, queued.variables, play_context)
        finally:
            queued.variables = None

    _arrive(queued)
    queued.launch = launch
    return launch()


@hook(_STRATEGY + "._execute_meta", "stepping", "Pause before a meta task", vital=True)
def _execute_meta(
    original: Any, strategy: Any, task: Any, play_context: Any, iterator: Any, target_host: Any
) -> Any:
    if task.implicit:
        return original(strategy, task, play_context, iterator, target_host)
    _arrive(queued := QueuedTask(target_host, task, None, play_context))
    return tell.around_meta(
        queued, lambda: original(strategy, queued.task, play_context, iterator, target_host)
    )


@hook(
    _STRATEGY + "._wait_on_pending_results",
    "stepping",
    "Know when the strategy only waits",
    vital=True,
)
def _wait(original: Any, *args: Any, **kwargs: Any) -> Any:
    run[Processing].draining = True
    try:
        return original(*args, **kwargs)
    finally:
        run[Processing].draining = False


@hook(_STRATEGY + "._process_pending_results", "stepping", "Pause at a failure", vital=True)
def _process(original: Any, *args: Any, **kwargs: Any) -> Any:
    try:
        return tell.around_processing(run[Processing].draining, lambda: original(*args, **kwargs))
    finally:
        run[Processing].raw = None


@hook(
    _MANAGER + ":TaskQueueManager.send_callback",
    "stepping",
    "Follow plays, names, retries and the recap",
    vital=True,
)
def _callback(original: Any, manager: Any, name: str, *args: Any, **kwargs: Any) -> Any:
    result = None
    if name == "v2_runner_on_start":
        tell.worker_starting()
        if queued := run.running.get((args[0].name, args[1]._uuid)):
            queued.began = time.time()
    elif name == "v2_playbook_on_play_start":
        tell.play_began(args[0])
    elif name == "v2_playbook_on_start":
        tell.playbook_loaded(args[0])
    elif name in ("v2_playbook_on_task_start", "v2_playbook_on_handler_task_start"):
        run[_Round].names[args[0]._uuid] = args[0].name
    elif name == "v2_playbook_on_stats":
        tell.stats_ready(args[0])
    elif name.startswith("v2_runner_") and len(args) == 1:  # 2.21.0 skips a meta task with three
        with shielded("reading a result"):
            result = Result(args[0])
    if result is None:
        return original(manager, name, *args, **kwargs)
    if name in FINAL_CALLBACKS:
        run.running.pop(result.identity, None)
    return tell.around_callback(name, result, lambda: original(manager, name, *args, **kwargs))


@hook(_MANAGER + ":FinalQueue.put", "stepping", "End a worker whose main process has gone")
def _put(original: Any, queue: Any, item: Any, *args: Any, **kwargs: Any) -> None:
    link.end_if_orphaned()  # nobody reads the queue any more, so a large item would block for ever
    if is_ours(item) or not looking.active:
        link.before_sending()
        original(queue, item, *args, **kwargs)


@hook(_MANAGER + ":FinalQueue.get", "stepping", "Carry the workers' messages", vital=True)
def _get(original: Any, queue: Any, *args: Any, **kwargs: Any) -> Any:
    while is_ours(item := original(queue, *args, **kwargs)):
        with shielded("forwarding"):
            link.deliver(item)
    return item
