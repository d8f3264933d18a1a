"""Reports a task from its worker: each loop item, the result, and why it failed."""

from __future__ import annotations

import time
from typing import Any

from .. import compat
from ..context import ItemContext, TaskContext, no_side_effects, run
from ..faults import shielded
from ..feature import Feature
from ..rows import Explanation
from ..secrets import no_log, values
from . import conditions, errors, steps, template_errors, tracebacks

_REPEATED = ("stdout_lines", "stderr_lines")


class FirstFailure:
    """Of a task's loop items, or of the task."""

    explanation: Explanation | None = None
    #: The expression that has failed, or the condition that has made the task fail.
    found: template_errors.Found | None = None
    decided: conditions.Decided | None = None


class _Acted:
    happened = False


def _shown(task: Any, result: dict[str, Any], drop: tuple[str, ...] = ()) -> Any:
    if result.get("_ansible_no_log") or task.no_log is True:
        return no_log.censor(result, bool(task.register), "".join(compat.registered(task)[:1]))
    # The *_lines keys are made from stdout and stderr, and would store each twice.
    drop += tuple(key for key in _REPEATED if key[:-6] in result)
    # Only some versions have put the loop's own variables in an item's result by now.
    loop = ("ansible_loop_var", "ansible_index_var")
    drop += (*loop, *(result[key] for key in loop if key in result))
    drop += ("ansible_loop", "ansible_parsed")
    if compat.event_text(result.get("exception")):
        result = {**result, "exception": errors.chain(task, result["exception"]) or "Task failed."}
    return values.plain(
        {k: v for k, v in result.items() if not str(k).startswith("_ansible") and k not in drop}
    )


def _look_into(context: TaskContext, data: dict[str, Any], failure: FirstFailure) -> None:
    executor = context.executor
    task, variables = executor._task, compat.executor_variables(executor)
    if explanation := tracebacks.explain(task, data):
        failure.explanation = explanation
        return
    has_acted = context[_Acted].happened
    if decided := conditions.explain(task, executor._loader, variables, data, has_acted):
        failure.explanation, failure.decided = decided.explanation, decided
        return
    # What a command has written is no error of a template's.
    parts = [data.get(key) for key in ("failed_when_result", "changed_when_result")]
    if "rc" not in data:
        parts += [data.get("msg"), compat.event_text(data.get("exception"))]
    elif any(each.error for each in template_errors.renderings(context)):
        parts += [compat.event_text(data.get("exception")), data.get("msg")]
    message = " ".join(part for part in parts if isinstance(part, str))
    if message.strip() and (found := template_errors.find(context, task, message)):
        failure.explanation, failure.found = template_errors.explain(found, task), found


def _explain(context: TaskContext, data: dict[str, Any]) -> None:
    if context[FirstFailure].explanation is None and data.get("failed"):
        with shielded("explaining an error"):
            _look_into(context, data, context[FirstFailure])


class TaskReport(Feature):
    def task_began(self, task: TaskContext) -> None:
        queued = task.queued
        task.about = {"key": queued.step["key"], "host": steps.host_name(queued.host.name)}

    def action_made(self, action: Any) -> None:
        if run.task:
            run.task[_Acted].happened = True

    def item_began(self, item: ItemContext) -> None:
        item.task[_Acted].happened = False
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
        whole = (
            looped
            and not task.no_log
            and not (isinstance(item.value, str) and len(item.value) <= 200)
        )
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
                "explanation": task[FirstFailure].explanation,
                "began": task.queued.began,
                "ended": now,
                "idle": task.idle,
            }
        )
