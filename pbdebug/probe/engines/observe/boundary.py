"""The calls that an action makes into its engine. Both engines implement this same surface."""

from __future__ import annotations

import contextlib
import copy
import os
from typing import Any, Callable, NamedTuple

from ... import compat
from ...patching import arguments, hook, wrap
from ...secrets import learning
from ...secrets.masking import masker
from ...transport import link
from . import jobs, payload, tracing
from .faults import note_fault
from .tracing import Trace

_EXECUTOR = "ansible.executor.task_executor:TaskExecutor"
_ACTION_METHODS = (
    "_execute_module",
    "_low_level_execute_command",
    "_transfer_data",
    "_transfer_file",
    "_fixup_perms2",
    "_make_tmp_path",
    "_remove_tmp_path",
    "_remote_expand_user",
    "_remote_file_exists",
    "_remote_chmod",
    "_remote_chown",
)
_CONNECTION_METHODS = ("exec_command", "put_file", "fetch_file")

#: Engines add functions here, to be called with the trace once its connection is set up.
on_connection: list[Callable[[Trace], None]] = []


class EngineCall(NamedTuple):
    """One outermost call, with copies of all that the live engine goes on to change."""

    method: str
    given: dict[str, Any]
    task: Any
    become: bool
    #: What the live engine answered, once it has.
    answer: list[Any]
    #: For a file to send, its os.stat: a temporary one is gone by the time of the prediction.
    stat: Any


class Before(NamedTuple):
    play_context: Any
    task_variables: dict[str, Any]
    variables: dict[str, Any]


def snapshot(variables: Any) -> dict[str, Any]:
    """A copy in which interpreter discovery can leave its facts."""
    found = dict(variables, ansible_facts=dict(variables.get("ansible_facts") or {}))
    if delegated := variables.get("ansible_delegated_vars"):
        found["ansible_delegated_vars"] = {host: snapshot(each) for host, each in delegated.items()}
    return found


@hook(_EXECUTOR + "._get_connection", "connection")
def _get_connection(original: Any, executor: Any, variables: Any, templar: Any, *args: Any) -> Any:
    trace = tracing.current
    try:
        return original(executor, variables, templar, *args)
    except Exception as error:
        if trace:
            _remember(trace, executor, variables, templar)
            trace.used = True
            note_fault(trace, error, {})
        raise


def _remember(trace: Trace, executor: Any, variables: Any, templar: Any) -> None:
    with trace.watching("connection"):
        trace.variables, trace.templar = variables, templar
        trace.connection_name = str(executor._play_context.connection)
        if not (link.compares("off") or trace.predicted):
            whole = snapshot(compat.executor_variables(executor))
            own = whole.get("ansible_delegated_vars", {}).get(executor._task.delegate_to, whole)
            trace.before = Before(copy.copy(executor._play_context), whole, own)


@hook(_EXECUTOR + "._set_connection_options", "connection")
def _set_connection_options(original: Any, executor: Any, variables: Any, templar: Any) -> Any:
    trace = tracing.current
    if trace is None:
        return original(executor, variables, templar)
    _remember(trace, executor, variables, templar)
    trace.within.append("_set_connection_options")
    try:
        return original(executor, variables, templar)
    finally:
        trace.within.pop()
        with trace.watching("connection"):
            trace.connection = executor._connection
            # A loop keeps its connection, while Ansible rewrites the name to the qualified one.
            kept = vars(trace.connection).setdefault("_pbdebug_name", trace.connection_name)
            first = vars(executor).setdefault(
                "_pbdebug_name", kept
            )  # 2.22 does so for a new one too
            trace.connection_name = first if kept == f"ansible.builtin.{first}" else kept
            _learn_passwords(trace, executor._play_context)
            if not trace.predicted:  # they are rendered by now
                learning.learn_passwords([executor._task.args, executor._task.environment])
            _watch_connection(trace)


def _learn_passwords(trace: Trace, play_context: Any) -> None:
    found = [play_context.password, play_context.become_pass]
    for plugin in filter(None, (trace.connection, trace.connection.become)):
        found += [
            value
            for name, value in plugin._options.items()
            if "pass" in name and name.endswith(("pass", "password", "passphrase"))
        ]
    for password in filter(None, found):
        learning.learn(str(password) if compat.ciphertext(password) else password, password=True)


def _watch_connection(trace: Trace) -> None:
    connection = trace.connection
    for prepare in on_connection:
        prepare(trace)
    if not vars(connection).get("_pbdebug_watched"):  # a loop may keep its connection
        connection._pbdebug_watched = True
        for name in _CONNECTION_METHODS:
            wrap(connection, name, _around_connection(name))


def _around_connection(name: str) -> Callable[..., Any]:
    def around(original: Any, *args: Any, **kwargs: Any) -> Any:
        trace = tracing.current
        if trace is None:
            return original(*args, **kwargs)
        names = (
            ("cmd", "in_data", "sudoable") if name == "exec_command" else ("in_path", "out_path")
        )
        given = dict(zip(names, args), **kwargs)
        return _cross(trace, name, given, trace.executor._task, lambda: original(*args, **kwargs))

    return around


def _around_action(name: str) -> Callable[..., Any]:
    def around(original: Any, action: Any, *args: Any, **kwargs: Any) -> Any:
        trace = tracing.current
        if trace is None:
            return original(action, *args, **kwargs)
        # Every action's clean-up comes here, whether or not it has connected.
        if name == "_remove_tmp_path" and not trace.used:
            return original(action, *args, **kwargs)
        if action._connection is not trace.connection:
            trace.used = True
            trace.unknown.setdefault("all", "the action opens a connection of its own")
            tracing.current = None
            try:
                return original(action, *args, **kwargs)
            finally:
                tracing.current = trace
        given: dict[str, Any] = {}
        with trace.watching("all"):
            given = arguments(original, args, kwargs)
        return _cross(trace, name, given, action._task, lambda: original(action, *args, **kwargs))

    return around


for _name in _ACTION_METHODS:
    _feature = "payload" if _name == "_execute_module" else "connection"
    hook(f"ansible.plugins.action:ActionBase.{_name}", _feature)(_around_action(_name))
    if _name != "_transfer_file":  # the one that Mitogen inherits
        hook(f"ansible_mitogen.mixins:ActionModuleMixin.{_name}", _feature)(_around_action(_name))

#: Engines add functions here, to be called with the trace, the method and its arguments.
on_engine_call: list[Callable[[Trace, str, dict[str, Any]], None]] = []
#: Each makes a context for an outermost call, from those, the task and a list that gets the answer.
surround: list[Callable[..., contextlib.AbstractContextManager[None]]] = []


def _cross(
    trace: Trace, method: str, given: dict[str, Any], task: Any, call: Callable[[], Any]
) -> Any:
    trace.used = True
    outermost = not trace.within
    if trace.inputs is None and link.compares("twin"):
        own = trace.executor._task
        trace.inputs = masker.token(repr((own.args, own.environment)))
    engine_call = None
    if method == "_execute_module":
        with trace.watching("payload"):
            given["module_name"] = given.get("module_name") or task.action
            given["module_args"] = dict(
                task.args if given.get("module_args") is None else given["module_args"]
            )
            payload.note_arguments(trace, given["module_name"], given["module_args"])
        with trace.watching("async"):
            jobs.note_look(trace, given)
    with trace.watching("connection"):
        if outermost and link.compares("shadow", "rehearse") and not trace.predicted:
            engine_call = _keep(trace, method, given, task)
        if method in ("put_file", "fetch_file", "_transfer_data"):
            trace.phase("transferring")
        for observe in on_engine_call:
            observe(trace, method, given)
    trace.makes_temp = trace.makes_temp or method == "_make_tmp_path"
    answers: list[Any] = []
    with contextlib.ExitStack() as stack:
        for around in surround if outermost and not trace.predicted else ():
            stack.enter_context(around(trace, method, given, task, answers))
        trace.within.append(method)
        try:
            answers.append(answer := call())
        except Exception as error:
            if outermost:
                note_fault(trace, error, {**given, "environment": task.environment})
            raise
        finally:
            trace.within.pop()
    if engine_call:
        engine_call.answer.append(answer if isinstance(answer, str) else jobs.job_id(answer))
    if method == "_execute_module":
        with trace.watching("async"):
            jobs.note_job(trace, given, answer)
    return answer


def _keep(trace: Trace, method: str, given: dict[str, Any], task: Any) -> EngineCall:
    task = copy.copy(task)
    task.environment = copy.copy(task.environment)
    source = given.get("local_path") or (given.get("in_path") if method == "put_file" else None)
    stat = os.stat(source) if source and os.path.exists(source) else None
    trace.engine_calls.append(
        EngineCall(method, given, task, bool(trace.connection.become), [], stat)
    )
    return trace.engine_calls[-1]  # type: ignore[no-any-return]


@hook("ansible.plugins.action:discover_interpreter", "connection", optional=True)
@hook("ansible.executor.interpreter_discovery:discover_interpreter", "connection")
@hook("ansible_mitogen.transport_config:discover_interpreter", "connection", optional=True)
def _discover(original: Any, *args: Any, **kwargs: Any) -> Any:
    trace = tracing.current
    if trace is None:
        return original(*args, **kwargs)
    trace.discovered = True
    if trace.predicted and not trace.looking:
        return tracing.UNDISCOVERED
    before, trace.discovering = trace.discovering, True
    try:
        return original(*args, **kwargs)
    finally:
        trace.discovering = before
