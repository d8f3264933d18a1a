"""Makes the live action's calls again for the other engine. Running the action again would repeat its lookups and effects."""

from __future__ import annotations

import contextlib
import copy
import functools
import importlib
import traceback
from collections.abc import Iterator
from typing import Any, Callable

from ansible.plugins.action import ActionBase
from ansible.plugins.loader import connection_loader

from ... import compat, log
from ...context import PROBE_FOLDER, looking, no_side_effects
from ...hooks import stand_ins
from .. import choice
from ..observe import tracing, vanilla_side
from ..observe.boundary import KeptCall
from ..observe.tracing import Trace
from . import guard

#: Is given a new connection before the hooks wrap it.
Prepare = Callable[[Any, contextlib.ExitStack], None]


def _stand_in(engine: str) -> Any:
    return importlib.import_module(f"...hooks.as_{engine}", __package__)


@functools.cache
def preload() -> None:
    """Import the other engine before workers fork, or every task would pay for it."""
    if choice.load_mitogen() is None:
        with no_side_effects():
            _stand_in("mitogen"), _stand_in("vanilla")
            connection_loader.add_directory(choice.mitogen_plugins("connection"))
            for name in ("mitogen_ssh", "mitogen_local"):
                connection_loader.get(name, class_only=True)


def _name(live: Trace) -> str:
    return live.connection_name.removeprefix("mitogen_")


def why_not(live: Trace, engine: str) -> str:
    """Why the other engine cannot take this task's connection, or ""."""
    if reason := live.unknown.get("all") or choice.load_mitogen():
        return reason
    if _stand_in(engine).handles(name := _name(live)):
        return ""
    return (
        vanilla_side.unhandled(name)
        if engine == "mitogen"
        else f"only Mitogen has the {name} connection"
    )


def predict(live: Trace, failed: bool) -> Trace:
    """Never raises: what goes wrong becomes the reason why the prediction is unknown."""
    trace = Trace(choice.other(live.engine), live.executor, predicted=True)
    try:
        reason: str | None = why_not(live, trace.engine)
        if not reason:
            looking.lookup = None
            with guard.guarded(), _stand_in(trace.engine).engine(), contextlib.ExitStack() as stack:
                _predict(live, trace, failed, stack)
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        reason = _why_not(trace, error)
    finally:
        tracing.follow(None)
    if reason:
        trace.fault = None
        trace.unknown["all"] = reason
    elif live.fault and live.fault.stage != "payload":
        trace.unknown.setdefault(
            "payload", "the live task failed to connect, so its later calls are unknown"
        )
    return trace


def _why_not(trace: Trace, error: BaseException) -> str | None:
    """None if the error is the other engine's own, and so a prediction."""
    if looking.lookup:
        return f"predicting it would run lookup('{looking.lookup}')"
    if isinstance(error, guard.Refused):
        return str(error)
    ours = traceback.extract_tb(error.__traceback__)[-1].filename.startswith(PROBE_FOLDER)
    if trace.fault and trace.fault.early and not ours:
        return None
    log.fault("predicting", error)
    return f"the prediction failed: {type(error).__name__}: {error}"


def _connect(live: Trace, trace: Trace, stack: contextlib.ExitStack, prepare: Prepare) -> Any:
    """Take the executor's own steps on a copy: a hand-built connection would miss their bugs."""
    executor, before, templar = copy.copy(live.executor), live.before, live.templar
    executor._play_context = copy.copy(before.play_context)
    stack.callback(setattr, templar, "available_variables", templar.available_variables)
    templar.available_variables = before.variables
    connection = executor._connection = executor._get_connection(
        before.variables, templar, _name(live)
    )
    prepare(connection, stack)
    stack.callback(connection.close)
    stack.callback(tracing.follow, None)
    executor._set_connection_options(before.variables, templar)
    variables = dict(before.task_variables)
    connection.update_vars(variables)
    templar.available_variables = variables
    connection._play_context = executor._play_context.set_task_and_variable_override(
        task=executor._task, variables=variables, templar=templar
    )
    return executor, variables


class _BareAction(ActionBase):  # type: ignore[misc]
    """Mitogen walks the stack for an action's `run`, so the calls are made from inside one."""

    work: Any

    def run(self, tmp: Any = None, task_vars: Any = None) -> Any:
        return self.work()


def bare_action(
    live: Trace, trace: Trace, stack: contextlib.ExitStack, prepare: Prepare
) -> tuple[Any, Any]:
    """An action of the trace's engine on a new connection, and its variables. Give it its `work`."""
    executor, variables = _connect(live, trace, stack, prepare)
    mixins = _stand_in("mitogen").MIXINS if hasattr(trace.connection, "get_chain") else ()
    cls = type("Prediction", (*mixins, _BareAction), {})
    action = cls(
        copy.copy(executor._task),
        trace.connection,
        executor._play_context,
        executor._loader,
        compat.action_templar(live.templar),
        executor._shared_loader_obj,
    )
    return action, variables


def _predict(live: Trace, trace: Trace, failed: bool, stack: contextlib.ExitStack) -> None:
    tracing.follow(trace)
    disconnect = functools.partial(_stand_in(trace.engine).disconnect, trace.within)
    action, variables = bare_action(live, trace, stack, disconnect)
    if trace.engine == "vanilla":
        _stand_in("vanilla").transfer_nothing(action)

    def work() -> None:
        answers: dict[Any, Any] = {}
        become = trace.connection.become
        for engine_call in _distinct(live.engine_calls):
            trace.connection.become = become if engine_call.become else None
            _make(engine_call, action, trace, variables, answers)
        trace.connection.become = become
        if failed and live.fault and (trace.become is None or trace.interpreter is None):
            # The live side never got as far as a command. Any will show the settings.
            calls = list(trace.calls)
            action._low_level_execute_command("true", sudoable=True)
            trace.calls, trace.command = calls, None

    action.work = work
    action.run(task_vars=variables)


def _distinct(engine_calls: list[KeptCall]) -> Iterator[KeptCall]:
    """Polling and `until` repeat a call, and the other engine would treat each alike."""
    recent: list[Any] = []
    for engine_call in engine_calls:
        key = (engine_call.method, {k: v for k, v in engine_call.given.items() if k != "task_vars"})
        if key not in recent:
            recent = [*recent[-15:], key]
            yield engine_call


def _make(
    engine_call: KeptCall, action: Any, trace: Trace, variables: Any, answers: dict[Any, Any]
) -> None:
    given = dict(engine_call.given)
    action._task = engine_call.task
    if engine_call.method == "_execute_module":
        chosen = (given.get("task_vars") or {}).get("ansible_python_interpreter")
        if chosen is not None:  # an action may pick its own
            variables["ansible_python_interpreter"] = chosen
        given["task_vars"], given["module_args"] = variables, dict(given["module_args"])
        if folder := given["module_args"].get("_async_dir"):  # the live engine expanded this
            given["module_args"]["_async_dir"] = answers.get(folder, folder)
    owner = action if engine_call.method.startswith("_") else trace.connection
    with stand_ins.vanished_file(given.get("local_path") or given.get("in_path"), engine_call.stat):
        answer = getattr(owner, engine_call.method)(**given)
    if engine_call.answer and engine_call.method == "_remote_expand_user":
        answers[engine_call.answer[0]] = answer
    if given.get("wrap_async") and trace.started:
        job = engine_call.answer[0] if engine_call.answer else "?"
        trace.started[-1] = trace.started[-1]._replace(id=job)
