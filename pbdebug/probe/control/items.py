"""In a worker: pauses before a loop item, and keeps the items that a retry need not run again."""

from __future__ import annotations

import time
from typing import Any

from .. import compat
from ..context import ItemContext, run
from ..feature import Feature, Proceed
from ..transport import abandon_task, link
from . import overrides
from .pause import Pause
from .requests import wait


class Finished(list[tuple[Any, Any]]):
    """For a retried loop: the items that need not run again, with their results."""


def _pause(item: ItemContext) -> None:
    began, task, pause = time.time(), item.task, run[Pause]
    pause.task, pause.step = item.executor._task, task.queued.step
    pause.variables = {task.queued.host.name: compat.executor_variables(item.executor)}
    channel = link.dial(
        {
            "t": "gate",
            "kind": "item",
            "side": run.settings["side"],
            "key": task.about["key"],
            "hosts": [task.about["host"]],
            "together": False,
            "item": f"{item.progress}: {item.label}",
        }
    )
    order = wait(channel)
    channel.close()
    if order is None:  # stopped: the rest of the loop was never asked for
        abandon_task()
    if not order["by_item"]:
        task.queued.order["by_item"].clear()
    task.idle += time.time() - began


class Items(Feature):
    def around_item(self, item: ItemContext, proceed: Proceed) -> Any:
        task, finished = item.task, item.task.queued[Finished]
        if item.label is None:
            return proceed()
        for index, (earlier, result) in enumerate(finished):
            if earlier == item.value:
                del finished[index]
                link.send({"t": "kept", **task.about, "label": item.label, "item": item.number})
                return compat.reuse(result)
        if task.about["host"] in task.queued.order["by_item"]:
            _pause(item)
        if item.executor._task.when != [False]:
            overrides.mend_item(item.executor._task, task.about["key"], task.queued.host.name)
        return proceed()
