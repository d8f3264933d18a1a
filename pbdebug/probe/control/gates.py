"""Holds the strategy at a gate before each task, until pbdebug lets it go.

Under a lockstep strategy there is one gate for all hosts; under any other, one for each host.
"""

from __future__ import annotations

import sys
import threading
import time
from typing import Any, Literal, NoReturn

from .. import compat
from ..describe import sources, steps
from ..describe.variables import changes, learn_secrets
from ..engines import choice
from ..patching import hook, wrap
from ..protocol import Go, Play, ReplayPlan, StepData
from ..replay import fingerprints, task_replay
from ..secrets import learning, values
from ..secrets.masking import masker
from ..speedups import polling, preload
from ..transport import link, no_side_effects, shielded
from . import edits, overrides, reloading
from .state import here, poll, wait

STRATEGY = "ansible.plugins.strategy:StrategyBase"
_STOPPED = 130


class _Round:
    """The hosts that a lockstep strategy has picked for its next task."""

    def __init__(self) -> None:
        self.lockstep = False
        self.pairs: list[tuple[Any, Any]] = []
        #: By task id: when it flushes handlers, 2.14 can put two tasks in one round.
        self.steps: dict[str, StepData] = {}
        self.names: dict[str, str] = {}  # as templated for the banner


current = _Round()


def halt() -> NoReturn:
    """Let the running task end, then leave through Ansible's own clean-up."""
    strategy = here.strategy
    while strategy and any(map(polling.is_alive, strategy._workers)):
        polling.serve_workers(strategy)
        time.sleep(0.02)
    raise SystemExit(_STOPPED)


def give_up() -> None:
    """A vital hook has failed. Only the main thread can leave; any other leaves that to it."""
    if link.settings["passive"]:
        return
    here.stopping = True
    if link.queue is None and threading.current_thread() is threading.main_thread():
        halt()


def gate(kind: Literal["before", "failed"], hosts: list[str]) -> Go:
    if link.settings["passive"]:
        preload.before_fork(here.strategy._loader)
        return {"t": "go", "by_item": [], "verdicts": {}, "plans": {}}
    link.send(
        {
            "t": "gate",
            "kind": kind,
            "side": link.settings["side"],
            "key": here.step["key"],
            "hosts": [steps.host_name(host) for host in hosts],
            "together": current.lockstep,
            "item": "",
        }
    )
    if kind == "before":
        preload.before_fork(here.strategy._loader)  # while the user reads the screen
    order = wait(link.channel)
    here.variables = {}
    return order or halt()


@hook(STRATEGY + ".__init__", "stepping", vital=True)
def _new_strategy(original: Any, strategy: Any, *args: Any, **kwargs: Any) -> None:
    choice.confirm(strategy)
    original(strategy, *args, **kwargs)
    here.strategy = strategy
    current.lockstep = hasattr(strategy, "_get_next_task_lockstep")
    if current.lockstep:
        wrap(strategy, "_get_next_task_lockstep", _new_round, "stepping")


def _new_round(original: Any, *args: Any, **kwargs: Any) -> Any:
    current.pairs, current.steps, current.names = original(*args, **kwargs), {}, {}
    here.plans.clear()
    return current.pairs


@hook("ansible.executor.play_iterator:PlayIterator.__init__", "stepping", vital=True)
def _new_play(original: Any, iterator: Any, *args: Any, **kwargs: Any) -> None:
    original(iterator, *args, **kwargs)
    here.iterator, here.sequence = iterator, steps.Sequence(iterator)
    _unplanned[:] = iterator._blocks
    fingerprints.note_blocks(iterator._blocks)


@hook("ansible.executor.play_iterator:PlayIterator.add_tasks", "stepping")
def _included(original: Any, iterator: Any, host: Any, blocks: Any) -> Any:
    here.sequence.add(blocks)
    fingerprints.note_blocks(block for block in blocks if block._uuid not in _planned)
    _unplanned.extend(block for block in blocks if block._uuid not in _planned)
    _planned.update(block._uuid for block in blocks)
    return original(iterator, host, blocks)


_unplanned: list[Any] = []
_planned: set[str] = set()


def _arrive(host: Any, task: Any, variables: Any) -> StepData:
    """Wait at the step's gate if this host is the first to come to it."""
    if current.lockstep and task._uuid in current.steps:
        return current.steps[task._uuid]
    steps.study_new_tasks()
    with shielded("looking for secrets in variables"):
        learn_secrets(host.name, variables or {})
    if not here.visited:  # only now is it known which of the arguments are secret
        link.send(
            {
                "t": "arguments",
                "words": [values.text(masker.mask_source(word)) for word in sys.argv[1:]],
            }
        )
    hosts = [
        each.name
        for each, next_task in current.pairs
        if next_task and next_task._uuid == task._uuid
    ]
    hosts = hosts if current.lockstep and hosts else [host.name]
    current.steps[task._uuid] = here.step = here.sequence.next(
        task, variables, current.names.get(task._uuid), None if current.lockstep else host.name
    )
    if link.settings["tape"] != "off":
        with shielded("marking a task for a later resume"):
            here.step["fingerprint"] = fingerprints.of(
                here.latest(task), here.step, variables, current.lockstep
            )
    for name in [
        *compat.registered(task),
        *(task.args if task.action.endswith("set_fact") else ()),
    ]:
        here.setters.setdefault(name, []).append(task)
    here.play = here.iterator._play
    here.visited[here.step["key"]] = (here.play, task)
    here.task = task
    here.variables = {host.name: variables} if variables and not edits.is_edited(task) else {}
    if link.settings["interactive"]:
        with shielded("noting the task's files"), no_side_effects():
            reloading.watch(task)
    if _unplanned and link.settings["interactive"]:
        with shielded("listing the tasks"):
            link.send({"t": "plan", "steps": here.sequence.plan(_unplanned)})
    _unplanned.clear()
    names = [steps.host_name(each) for each in hosts]
    link.send_with_next({"t": "step", "step": here.step, "hosts": names, "engine": choice.live})
    order = gate("before", hosts)
    here.by_item[here.step["key"]] = set(map(steps.real_host_name, order["by_item"]))
    here.plans.update(
        {(here.step["key"], k): ReplayPlan._make(v) for k, v in order["plans"].items()}
    )
    return here.step


def _announce(step: StepData, host: Any, variables: Any) -> None:
    changed = {}
    with shielded("recording variables"):
        changed = changes(host.name, variables)
    name = steps.host_name(host.name)
    link.send({"t": "start", "key": step["key"], "host": name, "variables": changed})


def launch(queue: Any, step: StepData, host: Any, task: Any, variables: Any, context: Any) -> Any:
    """Give the strategy a task as the user has mended it."""
    mended = overrides.task_for(step["key"], host.name, task)
    here.queued[host.name, task._uuid] = step
    originals[host.name, task._uuid] = (queue, task, context)
    _announce(step, host, variables)
    polling.until_a_worker_is_free(here.strategy)
    task_replay.plan = here.plans.pop((step["key"], steps.host_name(host.name)), None)
    try:
        return queue(here.strategy, host, mended, variables, context)
    finally:
        task_replay.plan = None


#: What is needed to run a task again, for each one that is running or held.
originals: dict[tuple[str, str], tuple[Any, Any, Any]] = {}


def no_log_is_running() -> bool:
    return any(task.no_log for _, task, _ in list(originals.values()))


@hook(STRATEGY + "._queue_task", "stepping", vital=True)
def _queue_task(
    original: Any, strategy: Any, host: Any, task: Any, task_vars: Any, play_context: Any
) -> Any:
    version, here.context = overrides.version(), play_context
    step = _arrive(host, task, task_vars)
    if version != overrides.version() or edits.is_edited(task):
        now = here.latest(task)
        task_vars = compat.variables_for(strategy, here.iterator._play, host, now, delegated=True)
    return launch(original, step, host, task, task_vars, play_context)


@hook(STRATEGY + "._execute_meta", "stepping", vital=True)
def _execute_meta(
    original: Any, strategy: Any, task: Any, play_context: Any, iterator: Any, target_host: Any
) -> Any:
    if task.implicit:
        return original(strategy, task, play_context, iterator, target_host)
    step = _arrive(target_host, task, None)
    task = overrides.task_for(step["key"], target_host.name, task)
    plan = here.plans.pop((step["key"], steps.host_name(target_host.name)), None)
    replayed = link.settings["tape"] == "offline" or bool(plan and plan.how == "replay")
    if step["resets"] and replayed:  # it would run ssh
        task, parent = task.copy(exclude_parent=True, exclude_tasks=True), task._parent
        task._parent, task.args = parent, {"_raw_params": "noop"}
    results = original(strategy, task, play_context, iterator, target_host)
    status = compat.Result(results[0]).outcome if results else "ok"
    if step["resets"] and not replayed and status == "ok" and link.compares("rehearse"):
        with shielded("resetting the rehearsal's connection"):
            from ..engines.rehearse import lifetime, rehearsal

            variables = compat.variables_for(strategy, iterator._play, target_host, task)
            python = rehearsal.interpreter_variable(variables, strategy._loader)
            lifetime.reset_connection(target_host.name, python)
    link.send(
        {
            "t": "status",
            "key": step["key"],
            "host": steps.host_name(target_host.name),
            "status": status,
        }
    )
    return results


def before_worker() -> None:
    """The last moment to stop: the strategy may have waited long for a free worker."""
    poll()
    if here.stopping:
        halt()
    here.began = time.time()


def announce_play(play: Any) -> None:
    choice.force(play)
    edits.mend_play(play)
    with shielded("naming the play"):
        link.send({"t": "play", "where": sources.where(steps.position(play))})


def announce_playbook(playbook: Any) -> None:
    steps.study_new_tasks()
    with shielded("listing the plays"):
        for play in playbook.get_plays():  # a later play's variables stand in the same source
            learning.learn_from_variables(play.vars, play.vars)
        listed = link.settings["interactive"]
        plays = [
            Play(
                sources.where(steps.position(play)),
                values.text(play.get_name()),
                steps.of_play(play) if listed and number else [],
            )
            for number, play in enumerate(playbook.get_plays())
        ]
        link.send({"t": "plays", "plays": plays})
