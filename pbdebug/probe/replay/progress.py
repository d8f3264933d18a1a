"""Gives each task its fingerprint and its plan, and sends what a later resume needs."""

from __future__ import annotations

from typing import Any

from .. import compat
from ..context import ItemContext, QueuedTask, TaskContext, no_side_effects, run
from ..describe import steps
from ..feature import Feature, Proceed
from ..hooks import stand_ins
from ..rows import ReplayPlan
from . import fingerprints, keeping, task_replay
from .task_replay import Begun, Planned, TaskReplay


def _plan_for(queued: QueuedTask) -> ReplayPlan | None:
    """Only once: a retry is live."""
    plan = queued.order["plans"].pop(steps.host_name(queued.host.name), None)
    return ReplayPlan(*plan) if plan else None


def _waits() -> bool:
    replay = task_replay.current()
    return replay is None or replay.waits


def _keep(task: TaskContext, status: str, hidden: bool = False) -> None:
    if replay := task[Begun].replay:
        own = task.executor._task
        with no_side_effects():
            task.outbox += replay.end(status, own, hidden or bool(own.no_log))


class Replay(Feature):
    def started(self) -> None:
        if run.replays:
            stand_ins.executor_clock(_waits)

    def around_run(self, executor: Any, proceed: Proceed) -> Any:
        if run.offline:
            stand_ins.facts_in_memory(executor)
            stand_ins.no_callbacks(executor._tqm)
        keeping.start(executor._loader)
        return proceed()

    def batch_began(self, iterator: Any) -> None:
        fingerprints.note_blocks(iterator._blocks)

    def blocks_included(self, blocks: list[Any]) -> None:
        fingerprints.note_blocks(blocks)

    def step_reached(self, queued: QueuedTask) -> None:
        queued.step["fingerprint"] = fingerprints.of(queued.task, queued.variables)

    def task_queued(self, queued: QueuedTask) -> None:
        queued[Planned].plan = _plan_for(queued)

    def around_meta(self, queued: QueuedTask, proceed: Proceed) -> Any:
        plan = _plan_for(queued)
        if queued.step["resets"] and (run.offline or (plan and plan.how == "replay")):
            queued.task = compat.copy_task(queued.task)
            queued.task.args = {"_raw_params": "noop"}  # or it would run ssh
        return proceed()

    def task_began(self, task: TaskContext) -> None:
        if not run.settings["second"]:
            task[Begun].replay = TaskReplay(task.about, task.queued[Planned].plan)

    def loop_listed(self, task: TaskContext) -> None:
        _keep(task, "ok")

    def around_item(self, item: ItemContext, proceed: Proceed) -> Any:
        def labels() -> list[str]:
            with no_side_effects():
                return list(map(steps.label, item.task.items or ()))

        if replay := item.task[Begun].replay:
            item.task[Begun].replay = None
            replay.begin(item.number, item.label, labels)
            item.task[Begun].replay = replay
        return proceed()

    def item_ended(self, item: ItemContext) -> None:
        _keep(item.task, item.status, bool(item.result.get("_ansible_no_log")))

    def task_ended(self, task: TaskContext, result: dict[str, Any]) -> None:
        _keep(task, "ok")
