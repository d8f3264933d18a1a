"""One engine's visit to the host: its process's state, and a call that changes nothing.

It runs in a child of the worker, on a connection of its own.
"""

from __future__ import annotations

import base64
import contextlib
import copy
import functools
import json
import os
import shlex
import zlib
from dataclasses import dataclass
from typing import Any, Callable, NamedTuple, TypeVar

from ansible.executor import interpreter_discovery, module_common
from ansible.plugins.loader import module_loader

from ... import compat
from ...context import looking, run
from ...hooks import stand_ins
from ...rows import Fault, Trial
from ...secrets import values
from ..observe import tracing
from ..observe.faults import note_fault
from ..observe.tracing import Trace
from ..predict import hazards, predictor
from . import lifetime

T = TypeVar("T")
_MARK = "pbdebug-state:"
_LARGEST_FETCH = 1 << 24


class Call(NamedTuple):
    how: Any  # as in `Trial`
    #: The module's name; or, to load, its stand-in's path; or the file to fetch.
    subject: str
    module: str
    arguments: dict[str, Any]
    task: Any
    #: What the action has chosen, where it picks its own.
    python: Any = None


@dataclass
class Seen:
    #: What `on_target.look` returned.
    looked: dict[str, Any] | None = None
    trial: Trial | None = None
    fault: Fault | None = None
    temp_dir: str | None = None
    stack: Any = None
    #: Why something that was asked for is missing.
    problem: str = ""
    hung: bool = False


@functools.cache
def source() -> str:
    with open(os.path.join(os.path.dirname(__file__), "on_target.py"), encoding="utf-8") as file:
        return file.read()


def visit(
    live: Trace, engine: str, ask: dict[str, Any] | None, call: Call | None, change: str = ""
) -> Seen:
    """`change` is an experiment's: fresh, fork or environment."""
    trace, seen = Trace(engine, live.executor, predicted=True), Seen()
    trace.looking = True
    tracing.follow(trace)
    try:
        with contextlib.ExitStack() as stack:
            _use(engine)
            action, variables = predictor.bare_action(live, trace, stack, lambda *_: None)
            _prepare(live, action, variables, change, stack)
            action.work = lambda: _work(action, variables, seen, ask, call)
            action.run(task_vars=variables)
    except Exception as error:
        said = values.text(" ".join(str(error).split())[:300])
        if engine == "mitogen":
            note_fault(trace, error, {})
        if not (trace.fault and trace.fault.stage == "engine"):
            seen.problem = f"{type(error).__name__}: {said}"
    if looking.lookup:
        return Seen(problem=f"it would run lookup('{looking.lookup}')")
    seen.fault, seen.temp_dir = trace.fault, trace.temp_dir
    return seen


def on_a_second_connection(live: Trace, work: Callable[[Any], T]) -> T:
    """Give `work` an action with the live one's engine, settings and become. Only in a child."""
    trace = Trace(live.engine, live.executor, predicted=True)
    trace.looking = True
    tracing.follow(trace)
    with contextlib.ExitStack() as stack:
        is_mitogen = _is_mitogen(live.connection)
        if is_mitogen:
            lifetime.use_mitogen()
        action, variables = predictor.bare_action(live, trace, stack, lambda *_: None)
        action._connection.become = action._connection.become if live.connection.become else None
        if is_mitogen:
            _connect_anew(action._connection, {}, stack)
        action.work = lambda: work(action)
        answer: T = action.run(task_vars=variables)
        return answer


def _use(engine: str) -> None:
    if engine == "mitogen":
        lifetime.use_mitogen()
    if engine != run.engine:
        from ansible_mitogen.strategy import AnsibleWrappers

        AnsibleWrappers().install() if engine == "mitogen" else AnsibleWrappers().remove()


def _is_mitogen(connection: Any) -> bool:
    return hasattr(connection, "get_chain")


def _prepare(
    live: Trace, action: Any, variables: Any, change: str, stack: contextlib.ExitStack
) -> None:
    connection = action._connection
    connection.become = connection.become if live.connection.become else None
    if hasattr(connection, "_bare_run") and run.engine == "mitogen":
        # A master of our own, so that it can be ended with the run.
        settings = [connection.get_option(name) for name in ("host", "port", "remote_user")]
        path = lifetime.control_path(
            live.executor._task.delegate_to or live.executor._host.name, settings
        )
        own = shlex.join(["-o", f'ControlPath="{path}"'])
        connection.set_option("ssh_args", f"{own} {connection.get_option('ssh_args') or ''}")
    if change == "fork":
        variables["mitogen_task_isolation"] = "fork"
    elif change:
        start_up = hazards.start_up(action._task) if change == "environment" else {}
        _connect_anew(connection, start_up, stack)


def _connect_anew(
    connection: Any, environment: dict[str, str], stack: contextlib.ExitStack
) -> None:
    used = []

    def apart(hops: Any) -> Any:
        hops = [dict(hop) for hop in hops]
        lifetime.login_of(hops)[-1]["pbdebug"] = os.getpid()  # Mitogen shares only equal stacks
        if environment:
            python = hops[-1]["kwargs"]["python_path"]
            words = ["env", *map("=".join, environment.items()), *python]
            hops[-1]["kwargs"] = {**hops[-1]["kwargs"], "python_path": words}
        used.append(lifetime.login_of(hops))
        return hops

    def end() -> None:
        connection._put_connection()
        for hops in used:
            lifetime.reset(connection.binding, hops)

    stand_ins.other_hops(connection, apart)
    stack.callback(end)


def _work(
    action: Any, variables: Any, seen: Seen, ask: dict[str, Any] | None, call: Call | None
) -> None:
    connection, trace = action._connection, tracing.current()
    assert trace
    if _is_mitogen(connection):
        try:
            connection._connect()
        except Exception as error:
            note_fault(trace, error, {})
            raise
        seen.stack = connection._build_stack()[1]
    if ask:
        look = _look_as_mitogen if _is_mitogen(connection) else _look_as_vanilla
        seen.looked = json.loads(look(action, variables, ask))
    if call:
        seen.trial = _try(action, variables, call)


def _look_as_mitogen(action: Any, variables: Any, ask: dict[str, Any]) -> str:
    connection = action._connection
    own = {
        "mitogen": True,
        "cwd": connection.get_default_cwd(),
        "temp": connection.get_good_temp_dir(),
        "environment": {**(connection.get_default_env() or {}), **ask["environment"]},
    }
    text = json.dumps({**ask, **own})
    code = f"(lambda names: (exec({source()!r}, names), names['look']({text!r}))[1])({{}})"
    trace = tracing.current()
    tracing.follow(None)  # our call is no payload to examine
    try:
        if not hazards.forks(action._task, variables):
            return str(connection.context.call(eval, code))
        child = connection.spawn_isolated_child()
        try:
            return str(child.call(eval, code))
        finally:
            child.shutdown()
    finally:
        tracing.follow(trace)


def _look_as_vanilla(action: Any, variables: Any, ask: dict[str, Any]) -> str:
    temp = action.get_shell_option("remote_tmp", default="")
    text = json.dumps({**ask, "mitogen": False, "cwd": None, "temp": str(temp), "environment": {}})
    packed = base64.b64encode(
        zlib.compress(f"{source()}\nprint({_MARK!r} + look({text!r}))".encode())
    )
    # Without the working folder on sys.path, as for a module.
    code = f'import sys; sys.path[:] = filter(None, sys.path); import base64, zlib; exec(zlib.decompress(base64.b64decode("{packed.decode()}")))'
    prefix = action._compute_environment_string() if ask["environment"] else ""
    done = action._low_level_execute_command(
        f"{prefix} {_python(action, variables)} -c {shlex.quote(code)}"
    )
    if _MARK not in done["stdout"]:
        last = (done["stderr"] + done["stdout"]).strip().splitlines()[-1:]
        raise RuntimeError(f"Python did not start: {' '.join(last)}")
    return str(done["stdout"].partition(_MARK)[2].splitlines()[0])


def _python(action: Any, variables: Any) -> str:
    own = variables.get("ansible_delegated_vars", {}).get(action._task.delegate_to, variables)
    local = bool(getattr(action._connection, "_remote_is_local", False))
    try:
        return str(
            module_common._get_shebang("/usr/bin/python", own, action._templar, (), local)[1]
        )
    except interpreter_discovery.InterpreterDiscoveryRequiredError as needed:
        found = interpreter_discovery.discover_interpreter(
            action, "python", needed.discovery_mode, own
        )
        own["ansible_facts"]["discovered_interpreter_python"] = found
        return str(found)


def _try(action: Any, variables: Any, call: Call) -> Trial:
    try:
        result = (
            _fetch(action._connection, call.subject)
            if call.how == "fetch"
            else _check(action, variables, call)
        )
    except Exception as error:
        result = {"failed": True, "msg": f"{type(error).__name__}: {error}"}
    return trial_of(call.module, call.how, result)


def trial_of(module: str, how: Any, result: Any) -> Trial:
    data = compat.as_dict(result)
    left_out = ("invocation", "warnings", "deprecations", "diff", "stdout_lines", "stderr_lines")
    kept = {
        k: v for k, v in data.items() if not str(k).startswith("_ansible") and k not in left_out
    }
    plain = values.plain(kept, reveal=True)
    facts = plain.pop("ansible_facts", None) or {}
    facts.pop("discovered_interpreter_python", None)
    return Trial(
        module, how, compat.outcome(data), {**plain, **({"ansible_facts": facts} if facts else {})}
    )


def _check(action: Any, variables: Any, call: Call) -> Any:
    task = action._task = copy.copy(call.task)
    task.check_mode, task.diff, task.async_val, name = True, False, 0, call.subject
    stand_ins.only_check_mode(action)
    if call.how == "load":
        module_loader.add_directory(os.path.dirname(name))
        name, task.collections = os.path.basename(name)[:-3], None
    if call.python is not None:
        variables["ansible_python_interpreter"] = call.python
    try:
        return action._execute_module(name, dict(call.arguments), task_vars=variables)
    finally:
        with contextlib.suppress(Exception):
            action.cleanup(force=True)


def _fetch(connection: Any, path: str) -> dict[str, Any]:
    if connection.context.call(os.path.getsize, path) > _LARGEST_FETCH:
        return {"skipped": True}
    scratch = os.path.join(lifetime.folder(), f"fetched-{os.getpid()}")
    connection.fetch_file(path, scratch)
    os.remove(scratch)
    return {}
