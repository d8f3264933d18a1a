"""Follows one task in its worker: each loop item's trace, the other engine's, and the result."""

from __future__ import annotations

import os
import time
from typing import Any

from .. import compat
from ..describe import conditions, steps, template_errors, tracebacks
from ..engines import choice
from ..engines.observe import mitogen_side, tracing
from ..patching import hook
from ..protocol import Explanation, ItemEnded, ItemRecorded, OnHost, ResultMade
from ..replay import task_replay
from ..secrets import learning, no_log, values
from ..secrets.masking import masker
from ..secrets.walking import leaves
from ..transport import link, no_side_effects, shielded
from . import overrides, prompts, side_tasks
from .state import here, wait

EXECUTOR = "ansible.executor.task_executor:TaskExecutor"
_REPEATED = ("stdout_lines", "stderr_lines")


class _Task:
    def __init__(self, executor: Any) -> None:
        self.host = executor._host.name
        self.identity = (self.host, executor._task._uuid)
        self.step = here.queued[self.identity]
        self.about: OnHost = {"key": self.step["key"], "host": steps.host_name(self.host)}
        self.by_item = self.host in here.by_item.get(self.step["key"], ())
        self.items: list[Any] | None = None
        self.done = 0
        self.explanation: Explanation | None = None
        #: Seconds spent paused or replaying, which are not the task's own.
        self.idle = 0.0
        self.unsent: list[ItemEnded | ItemRecorded] = []


_task: _Task | None = None


@hook(EXECUTOR + ".run", "stepping")
def _run(original: Any, executor: Any) -> Any:
    global _task
    link.queue, _task = executor._final_q, None
    if here.side_task:
        return side_tasks.carry_out(original, executor)
    with shielded("starting to follow a task"):
        _task = _Task(executor)
        tracing.about = _task.about
        _note_short_secrets(_task, compat.executor_variables(executor))
        _change_way()
        if link.settings["tape"] != "off" and not link.settings["second"]:
            task_replay.current = task_replay.TaskReplay(_task.about)
    result = original(executor)
    if _task:
        with shielded("recording a result"), no_side_effects():
            _finish(_task, executor, result)
    return result


def _change_way() -> None:
    """For `retry --fresh` and `retry --engine vanilla`. It lasts as long as this worker."""
    if here.way == "fresh":
        from ..engines.rehearse.lifetime import login_of, reset

        mitogen_side.before_connecting.append(lambda own, hops: reset(own.binding, login_of(hops)))
    elif here.way == "vanilla":
        from ansible_mitogen.strategy import AnsibleWrappers

        AnsibleWrappers().remove()


def _note_short_secrets(task: _Task, variables: Any) -> None:
    masker.nearby = ()
    for name in masker.names.intersection(task.step["uses"]):
        for _, leaf in leaves(variables.get(name)):
            if isinstance(leaf, (str, int)):
                masker.add_nearby(str(leaf))


def _shown(executor: Any, result: dict[str, Any], drop: tuple[str, ...] = ()) -> Any:
    task = executor._task
    if result.get("_ansible_no_log") or task.no_log is True:
        return no_log.censor(result, kept=bool(task.register))
    no_log.learn_from_invocation(task, result)
    # The *_lines keys are made from stdout and stderr, and would store each twice.
    drop += tuple(key for key in _REPEATED if key[:-6] in result)
    # Only some versions have put the loop's own variables in an item's result by now.
    loop = ("ansible_loop_var", "ansible_index_var")
    drop += (
        *loop,
        *(result[key] for key in loop if key in result),
        "ansible_loop",
        "ansible_parsed",
    )
    return values.plain(
        {k: v for k, v in result.items() if not str(k).startswith("_ansible") and k not in drop}
    )


def _explain(task: _Task, executor: Any, data: dict[str, Any]) -> None:
    if task.explanation is None and data.get("failed"):
        with shielded("explaining an error"):
            own, variables = executor._task, compat.executor_variables(executor)
            task.explanation = tracebacks.explain(own, data) or conditions.explain(
                own, executor._loader, variables, data
            )
            if task.explanation or "rc" in data:
                return
            parts = [data.get(key) for key in ("msg", "failed_when_result", "changed_when_result")]
            message = " ".join(
                [
                    *(part for part in parts if isinstance(part, str)),
                    compat.event_text(data.get("exception")) or "",
                ]
            )
            task.explanation = template_errors.explain(own, variables, message)


def _finish(task: _Task, executor: Any, result: Any) -> None:
    now, data = time.time(), compat.as_dict(result)
    _explain(task, executor, data)
    message: ResultMade = {
        "t": "result",
        **task.about,
        "result": _shown(executor, data, ("results",) if task.items is not None else ()),
        "explanation": task.explanation,
        "began": here.began,
        "ended": now,
        "idle": task.idle,
    }
    if link.settings["interactive"] and data.get("ansible_included_var_files"):
        link.tell("included", [str(path) for path in data["ansible_included_var_files"]])
    _share_short_secrets(task)
    link.send_with_next(*task.unsent, message)


def _share_short_secrets(task: _Task) -> None:
    if masker.nearby:
        link.tell("nearby", task.identity, masker.nearby)


@hook(EXECUTOR + "._get_loop_items", "stepping")
def _loop_items(original: Any, executor: Any) -> Any:
    items = original(executor)
    if _task and items is not None:
        _task.items = list(items)
        learning.learn_passwords(items)
        if recorded_items := _takes(executor, "ok"):
            link.send_with_next(*recorded_items)
    return items


@hook(EXECUTOR + "._execute", "stepping")
def _execute(original: Any, executor: Any, *args: Any, **kwargs: Any) -> Any:
    """Runs once for a task without a loop, and otherwise once for each item."""
    task = _task
    if task is None:
        return original(executor, *args, **kwargs)
    link.end_if_orphaned()
    label = None
    if task.items is not None:
        item = task.items[task.done]
        task.done += 1
        label = no_log.HIDDEN if executor._task.no_log else _label(item)
        for index, (earlier, result) in enumerate(here.done_items):
            if earlier == item:
                del here.done_items[index]
                link.send({"t": "kept", **task.about, "label": label})
                return compat.reuse(result)
        if task.by_item:
            _pause_at_item(task, executor, label)
        if executor._task.when != [False]:
            overrides.mend_item(executor._task, task.host)
        tracing.item = f"item {task.done} of {len(task.items)}"
    if task_replay.current:
        begun, task_replay.current = (
            task_replay.current,
            None,
        )  # so that after a fault, nothing finished runs again
        begun.begin(max(task.done - 1, 0), label, lambda: list(map(_label, task.items or ())))
        task_replay.current = begun
    trace = tracing.begin(choice.live, executor)
    if here.way == "vanilla":
        trace.unknown["all"] = "it was retried under vanilla"
    try:
        result = original(executor, *args, **kwargs)
    except Exception as error:
        _record(task, executor, trace, label, {"failed": True, "msg": str(error)})
        raise
    _record(task, executor, trace, label, result)
    return result


def _takes(executor: Any, status: str, hidden: bool = False) -> list[ItemRecorded]:
    with shielded("keeping what a resume needs"), no_side_effects():
        own = executor._task
        return (
            task_replay.current.end(status, own, hidden or bool(own.no_log))
            if task_replay.current
            else []
        )
    return []


def _label(item: Any) -> str:
    with shielded("naming a loop item"), no_side_effects():
        return steps.label(item)
    return "?"


def _whole_item(task: _Task) -> Any:
    item = task.items[task.done - 1] if task.items else None
    return values.plain(item) if isinstance(item, (dict, list)) else None


def _pause_at_item(task: _Task, executor: Any, label: str) -> None:
    began = time.time()
    here.task, here.step = executor._task, task.step
    here.variables = {task.host: compat.executor_variables(executor)}
    item = f"item {task.done} of {len(task.items or ())}: {label}"
    channel = link.dial(
        {
            "t": "gate",
            "kind": "item",
            "side": link.settings["side"],
            "key": task.step["key"],
            "hosts": [task.about["host"]],
            "together": False,
            "item": item,
        }
    )
    order = wait(channel)
    channel.close()
    if order is None:  # stopped: the rest of the loop was never asked for
        link.tell("abandoned")
        compat.flush(link.queue)
        os._exit(0)
    task.by_item = bool(order["by_item"])
    _note_short_secrets(task, here.variables[task.host])
    task.idle += time.time() - began


def _compare(live: tracing.Trace, failed: bool) -> list[tracing.Trace]:
    """Finish the live trace, and return the other engine's where this process makes it."""
    from ..engines.predict import hazards, predictor
    from ..engines.rehearse import rehearsal

    if failed and link.compares("shadow"):
        rehearsal.after_failure(live)
    others = [] if link.compares("twin") else [predictor.predict(live, failed)]
    for trace in (live, *others):
        if "all" not in trace.unknown:
            with trace.watching("target"):
                hazards.note(trace, live)
        if live.rehearsal:
            with trace.watching("target"):
                live.rehearsal.fill(trace)
    return others


def _record(
    task: _Task, executor: Any, trace: tracing.Trace, label: str | None, result: Any
) -> None:
    tracing.current = None
    began = time.time() - trace.idle
    with shielded("recording a task"), no_side_effects():
        status, shown = compat.outcome(result), None
        if status in ("ok", "changed") and trace.fault and trace.fault.stage != "payload":
            trace.fault = None  # the action tried again and got through
        if label is not None:
            data = compat.as_dict(result)
            _explain(task, executor, data)
            shown = _shown(executor, data)
        elif trace.connection is not None:
            no_log.learn_from_invocation(executor._task, compat.as_dict(result))
        traces = [trace]
        if trace.used and not link.compares("off"):
            traces += _compare(trace, failed=status in ("failed", "unreachable"))
        hidden = bool(executor._task.no_log)
        found = {each.engine: each.report(hidden) for each in traces} if trace.used else {}
        message: ItemEnded = {
            "t": "item",
            **task.about,
            "label": label,
            "value": None if hidden else _whole_item(task),
            "status": status,
            "result": shown,
            "traces": found,
        }
        recorded_items = _takes(
            executor, status, bool(compat.as_dict(result).get("_ansible_no_log"))
        )
        if label is not None:
            _share_short_secrets(task)
            link.send(*recorded_items, message)
        else:
            task.unsent += [*recorded_items, message] if found else recorded_items
    task.idle += time.time() - began


@hook(EXECUTOR + "._get_action_handler_with_module_context", "prompts", optional=True)
def _handler(original: Any, *args: Any, **kwargs: Any) -> Any:
    found = original(*args, **kwargs)
    with shielded("preparing a prompt"):
        prompts.answer_old_pause(found[0])
    return found
