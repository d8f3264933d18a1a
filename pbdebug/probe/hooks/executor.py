"""Hooks on the executor, which runs one task for one host in a worker."""

from __future__ import annotations

import time
from typing import Any

from .. import compat
from ..context import ItemContext, TaskContext, no_side_effects, run
from ..dispatch import tell
from ..faults import shielded
from ..log import logger
from ..terms import ON_THE_CONTROLLER
from ..transport import link
from .patching import hook

EXECUTOR = "ansible.executor.task_executor:TaskExecutor"
_MOST_WAITING = 200


class _Begun:
    items = 0


def _send(task: TaskContext, now: bool) -> None:
    """Without `now`, the message that Ansible's own result leads to takes these along."""
    messages, task.outbox = task.outbox, []
    if messages:
        (link.send if now else link.send_with_next)(*messages)


@hook(EXECUTOR + ".run", "stepping", "Follow a task in its worker")
def _run(original: Any, executor: Any) -> Any:
    run.in_worker, link.queue = True, executor._final_q
    if run.side_task:
        return tell.around_side_task(executor, lambda: original(executor))
    queued = run.running[executor._host.name, executor._task._uuid]
    task = run.task = TaskContext(queued, executor)
    tell.task_began(task)
    result = original(executor)
    with no_side_effects():
        tell.task_ended(task, compat.as_dict(result))
    _send(task, now=False)
    took = time.time() - queued.began
    logger.debug("step %s took %.3f s, %.3f s of it ours", queued.step["key"], took, task.idle)
    return result


@hook(EXECUTOR + "._get_loop_items", "stepping", "List a loop's items")
def _loop_items(original: Any, executor: Any) -> Any:
    items = original(executor)
    if run.task and items is not None:
        run.task.items = list(items)
        tell.loop_listed(run.task)
        _send(run.task, now=False)
    return items


@hook(EXECUTOR + "._execute", "stepping", "Follow each loop item, and pause before it")
def _execute(original: Any, executor: Any, *args: Any, **kwargs: Any) -> Any:
    """Runs once for a task without a loop, and otherwise once for each item."""
    if (task := run.task) is None:
        return original(executor, *args, **kwargs)
    link.end_if_orphaned()
    item = task.item = ItemContext(task, task[_Begun].items)
    task[_Begun].items += 1

    def execute() -> Any:
        try:
            result = original(executor, *args, **kwargs)
        except Exception as error:
            _end(item, {"failed": True, "msg": str(error)})
            raise
        _end(item, result)
        return result

    try:
        tell.item_began(item)
        return tell.around_item(item, execute)
    finally:
        task.item = None


def _can_wait(task: TaskContext) -> bool:
    """An item that has touched no host is no loss if the worker is killed, and nobody is watching for it."""
    is_harmless = str(task.executor._task.action).rpartition(".")[2] in ON_THE_CONTROLLER
    return is_harmless and not run.settings["interactive"] and len(task.outbox) < _MOST_WAITING


def _end(item: ItemContext, result: Any) -> None:
    began, task = time.time(), item.task
    with shielded("recording a task"), no_side_effects():
        item.status, item.result = compat.outcome(result), compat.as_dict(result)
        tell.item_ended(item)
        if item.report and (task.items is not None or item.report["traces"]):
            task.outbox.append(item.report)
        if task.items is not None and not _can_wait(task):
            _send(task, now=True)
    task.idle += time.time() - began
