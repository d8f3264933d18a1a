"""Reports a task from its worker: each loop item, the result, and why it failed."""

from __future__ import annotations

import time
from typing import Any

from .. import compat
from ..context import ItemContext, TaskContext, no_side_effects
from ..faults import shielded
from ..feature import Feature
from ..protocol import Explanation
from ..secrets import no_log, values
from . import conditions, steps, template_errors, tracebacks

_REPEATED = ("stdout_lines", "stderr_lines")


class _FirstFailure:
    explanation: Explanation | None = None


def _shown(task: Any, result: dict[str, Any], drop: tuple[str, ...] = ()) -> Any:
    if result.get("_ansible_no_log") or task.no_log is True:
        return no_log.censor(result, bool(task.register), "".join(compat.registered(task)[:1]))
    # The *_lines keys are made from stdout and stderr, and would store each twice.
    drop += tuple(key for key in _REPEATED if key[:-6] in result)
    # Only some versions have put the loop's own variables in an item's result by now.
    loop = ("ansible_loop_var", "ansible_index_var")
    drop += (*loop, *(result[key] for key in loop if key in result))
    drop += ("ansible_loop", "ansible_parsed")
    return values.plain(
        {k: v for k, v in result.items() if not str(k).startswith("_ansible") and k not in drop}
    )


def _explanation(context: TaskContext, data: dict[str, Any]) -> Explanation | None:
    executor = context.executor
    task, variables = executor._task, compat.executor_variables(executor)
    found = tracebacks.explain(task, data) or conditions.explain(
        task, executor._loader, variables, data
    )
    if found or "rc" in data:
        return found
    parts = [data.get(key) for key in ("msg", "failed_when_result", "changed_when_result")]
    parts.append(compat.event_text(data.get("exception")))
    message = " ".join(part for part in parts if isinstance(part, str))
    return template_errors.explain(context, task, message)


def _explain(context: TaskContext, data: dict[str, Any]) -> None:
    if context[_FirstFailure].explanation is None and data.get("failed"):
        with shielded("explaining an error"):
            context[_FirstFailure].explanation = _explanation(context, data)


class TaskReport(Feature):
    def task_began(self, task: TaskContext) -> None:
        queued = task.queued
        task.about = {"key": queued.step["key"], "host": steps.host_name(queued.host.name)}

    def item_began(self, item: ItemContext) -> None:
        if item.task.items is not None:
            item.label = "?"
            with no_side_effects():
                item.label = (
                    no_log.HIDDEN if item.executor._task.no_log else steps.label(item.value)
                )

    def item_ended(self, item: ItemContext) -> None:
        task, looped = item.executor._task, item.label is not None
        if looped:
            _explain(item.task, item.result)
        whole = isinstance(item.value, (dict, list)) and not task.no_log
        item.report = {
            "t": "item",
            **item.task.about,
            "label": item.label,
            "status": item.status,
            "result": _shown(task, item.result) if looped else None,
            "value": values.plain(item.value) if whole else None,
            "traces": {},
        }

    def task_ended(self, task: TaskContext, result: dict[str, Any]) -> None:
        now = time.time()
        _explain(task, result)
        drop = () if task.items is None else ("results",)
        task.outbox.append(
            {
                "t": "result",
                **task.about,
                "result": _shown(task.executor._task, result, drop),
                "explanation": task[_FirstFailure].explanation,
                "began": task.queued.began,
                "ended": now,
                "idle": task.idle,
            }
        )
