"""Runs a task beside the play, in a worker with a queue of its own: no recap, handler or callback hears of it."""

from __future__ import annotations

import contextlib
import inspect
import os
import signal
import time
from typing import Any

from ansible import context
from ansible.errors import AnsibleError
from ansible.executor.process.worker import WorkerProcess
from ansible.executor.task_queue_manager import FinalQueue
from ansible.playbook.block import Block
from ansible.playbook.task import Task
from ansible.plugins import loader as plugin_loader

from .. import compat
from ..context import READING, looking, no_side_effects, run
from ..describe import check_mode, modules, steps
from ..faults import intended, shielded
from ..feature import Feature, Proceed
from ..secrets import learning, no_log, values
from ..transport import is_ours, link
from . import edits, evaluation, overrides
from .pause import Pause, Refusal

#: Seconds. pbdebug waits a little longer for an answer.
_LONGEST = 100
#: These steer the play, or ask, instead of doing something on a host.
_STEERING = (
    "add_host",
    "group_by",
    "meta",
    "pause",
    "set_stats",
    "include_tasks",
    "include_role",
    "import_tasks",
    "import_role",
)
#: Actions of ansible-core that change nothing themselves. Each module that they send is judged.
_PREVIEWABLE = ("copy", "template", "package", "debug", "assert", "set_fact", "fail")
#: Modules that those send along the way, and whose check mode only reads.
_HELPERS = ("copy", "setup")
_AS_THE_TASK = (
    "become",
    "become_user",
    "become_method",
    "become_flags",
    "become_exe",
    "connection",
    "delegate_to",
    "environment",
    "port",
    "remote_user",
    "check_mode",
)


class _Outcome(list[Any]):
    """What the side task's worker has sent: its status, its result twice, and why it was refused."""


class _Refused:
    why = ""


def _why_not(module: modules.Module | None, name: str, arguments: Any) -> str:
    """Why that module may not run in a preview, or ""."""
    if module and check_mode.level(module, arguments) == "check":
        return ""
    if module and (argument := check_mode.writing_argument(module, arguments)):
        return f"With `{argument}`, {name} changes the host even in check mode, so it was not run."
    if name in ("command", "shell", "raw", "script"):
        return (
            f"What {name} would change is unknown: it has no check mode. `args` shows the command."
        )
    return f'The check mode of {name} is not known to be harmless. To trust it, put "{module.name if module else name}" = "check" under [rehearse] in pbdebug.toml.'


@link.listener
def _note_outcome(*outcome: Any) -> None:
    run[_Outcome][:] = outcome


class SideTasks(Feature):
    def around_side_task(self, executor: Any, proceed: Proceed) -> Any:
        careful = run.side_task == "preview"
        with no_side_effects(READING) if careful else contextlib.nullcontext():
            result = proceed()
            if careful and looking.lookup:
                run[
                    _Refused
                ].why = f"It runs lookup('{looking.lookup}'), which could have an effect. `preview --lookups` allows that."
        data = compat.as_dict(result)
        kept = {k: v for k, v in data.items() if not str(k).startswith("_ansible")}
        hidden = data.get("_ansible_no_log") or executor._task.no_log is True
        shown = no_log.censor(data, kept=True) if hidden else values.plain(_tidy(kept))
        raw = values.plain(kept, reveal=True) if run.side_task == "rerun" else None
        link.tell(_note_outcome, compat.outcome(data), shown, raw, run[_Refused].why)
        link.end_worker()

    def module_arguments_ready(self, action: Any, module: str, arguments: dict[str, Any]) -> None:
        """Only here is it known which module `package` or `service` has picked, and with what."""
        if not run.side_task.startswith("preview"):
            return
        why = "pbdebug could not tell what the module would do."
        with shielded("judging a module"):
            found, name = modules.find(module, action._task), module.rpartition(".")[2]
            is_helper = found and found.core and name in _HELPERS
            why = "" if is_helper else _why_not(found, name, arguments)
        if why:
            run[_Refused].why = why
            raise intended(AnsibleError(why))


def _tidy(result: dict[str, Any]) -> dict[str, Any]:
    left_out = ("invocation", "stdout_lines", "stderr_lines")
    kept = {
        k: v for k, v in result.items() if k not in left_out and not str(k).startswith("_ansible")
    }
    if isinstance(kept.get("results"), list):
        kept["results"] = [
            _tidy(each) if isinstance(each, dict) else each for each in kept["results"]
        ]
    return kept


def _run(kind: str, host: Any, task: Any, variables: Any) -> tuple[str, Any, Any]:
    strategy, queue = run.strategy, FinalQueue()
    offered = {
        "final_q": queue,
        "task_vars": variables,
        "host": host,
        "task": task,
        "play_context": run[Pause].play_context,
        "loader": strategy._loader,
        "variable_manager": strategy._variable_manager,
        "shared_loader_obj": getattr(
            plugin_loader, "get_plugin_loader_namespace", lambda: plugin_loader
        )(),
        "worker_id": 0,
        "cliargs": context.CLIARGS,
    }
    wanted = inspect.signature(WorkerProcess.__init__).parameters
    worker = WorkerProcess(**{name: value for name, value in offered.items() if name in wanted})
    run.side_task, deadline = kind, time.monotonic() + _LONGEST
    try:
        worker.start()
        while time.monotonic() < deadline:
            alive = worker.is_alive()
            if not queue._reader.poll(0.05):
                if not alive:
                    raise Refusal(f"Its worker died with status {worker.exitcode}.")
            elif is_ours(item := inspect.unwrap(FinalQueue.get)(queue)):
                link.deliver(item)
                if not run[_Outcome]:
                    continue
                status, shown, raw, refused = run[_Outcome]
                if refused:
                    raise Refusal(refused)
                return status, shown, raw
        raise Refusal(f"It had not ended after {_LONGEST} s, and was interrupted.")
    finally:
        run.side_task = ""
        run[_Outcome].clear()
        if worker.is_alive():
            os.kill(worker.pid, signal.SIGKILL)
        worker.join()


def _prepare(host: str, key: str) -> tuple[Any, Any, Any]:
    """The host, a copy of the step's task as it now stands, and its variables."""
    if run.in_worker:
        raise Refusal("That cannot be done in the middle of a loop. `finish` first.")
    play, task = run[Pause].visited[key]
    if play is not run.iterator._play or run[Pause].play_context is None:
        raise Refusal("That task is of an earlier play.")
    found = run[Pause].host(host)
    mended = overrides.task_for(key, found.name, task)
    copy = compat.copy_task(mended)
    with no_side_effects(READING):
        return found, copy, compat.variables_for(run.strategy, play, found, copy, delegated=True)


def _refuse_steering(task: Any) -> None:
    if (name := modules.short_name(task)) in _STEERING:
        raise Refusal(f"{name} controls the flow of the play, so it cannot be run by itself.")


def preview(host: str, key: str, lookups: bool) -> tuple[str, Any]:
    found, task, variables = _prepare(host, key)
    _refuse_steering(task)
    module, name = modules.find(task.action, task), modules.short_name(task)
    if not (module and module.core and name in _PREVIEWABLE) and (
        why := _why_not(module, name, {})
    ):
        raise Refusal(why)
    task.check_mode, task.diff, task.async_val, task.until, task.retries = True, True, 0, [], 0
    # In a fork, or it would leave its mark on Mitogen's interpreter.
    variables.update(ansible_check_mode=True, ansible_diff_mode=True, mitogen_task_isolation="fork")
    return _run("preview with lookups" if lookups else "preview", found, task, variables)[:2]


def adhoc(host: str, key: str, module: str, arguments: str) -> tuple[str, Any]:
    found, held, variables = _prepare(host, key)
    learning.learn_passwords(arguments)
    manager, loader = run.strategy._variable_manager, run.strategy._loader
    with steps.reloading():
        task = Task.load(
            compat.trust({module: arguments or None}),
            block=held._parent,
            role=held._role,
            variable_manager=manager,
            loader=loader,
        )
    _refuse_steering(task)
    for name in _AS_THE_TASK:
        setattr(task, name, getattr(held, name))
    # In a block of its own, or it would inherit a `when`.
    task._parent, task._role = Block(play=run.iterator._play), None
    task._parent.set_loader(loader)
    return _run("adhoc", found, task, variables)[:2]


def rerun(host: str, key: str) -> tuple[str, Any]:
    """Run an earlier task now, and keep what it registers and the facts that it sets."""
    found, task, variables = _prepare(host, key)
    _refuse_steering(task)
    status, shown, raw = _run("rerun", found, task, variables)
    manager, result = run.strategy._variable_manager, compat.untrusted(raw)
    manager.set_nonpersistent_facts(found.name, dict.fromkeys(compat.registered(task), result))
    for each in result.get("results") or [result] if status in ("ok", "changed") else ():
        facts = each.get("ansible_facts") or {}
        if modules.short_name(task) == "include_vars":
            for name, value in compat.trust(
                raw["ansible_facts"] if each is result else facts
            ).items():
                manager.set_host_variable(found.name, name, value)
        elif modules.short_name(task) == "set_fact":
            manager.set_nonpersistent_facts(found.name, facts)
        elif facts:
            manager.set_host_facts(found.name, facts)
    overrides.note_change()
    return status, shown


def render(host: str, key: str, file: str) -> str:
    with run[Pause].at(key):
        task, variables = edits.latest(run[Pause].task), evaluation.variables_at(host)
    if task.no_log:
        raise Refusal("This task has no_log.")
    if not (file or (modules.short_name(task) == "template" and task.args.get("src"))):
        raise Refusal("This task has no template. Name one: `render FILE`.")
    items = evaluation.loop_items(task, variables)[:1]
    scope = {**variables, **{steps.loop_var(task): item for item in items}}
    loader = run.strategy._loader
    with no_side_effects(READING):
        try:
            name = file or compat.render(
                loader,
                scope,
                {**task.args, **overrides.arguments_for(key, run[Pause].host(host).name)}["src"],
            )
            options = "" if compat.TAGGED else ", convert_data=false"
            text = compat.evaluate(
                loader,
                {**scope, "_file": name},
                f"lookup('ansible.builtin.template', _file{options})",
            )
        except Exception:
            if looking.lookup:
                raise Refusal(
                    f"It runs lookup('{looking.lookup}'). `preview --lookups` allows that."
                ) from None
            raise
    return values.text(text)
