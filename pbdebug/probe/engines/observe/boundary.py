"""The calls that an action makes into its engine. Both engines implement this same surface."""

from __future__ import annotations

import copy
import os
from typing import Any, NamedTuple

from ... import compat
from ...context import ItemContext, run
from ...events import EngineCall
from ...feature import Feature, Proceed
from ...secrets.masking import masker
from . import jobs, payload, tracing
from .faults import note_fault
from .tracing import Trace


class KeptCall(NamedTuple):
    """One outermost call, kept for the prediction, with copies of all that the live engine goes on to change."""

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


class Live:
    trace: Trace | None = None


def snapshot(variables: Any) -> dict[str, Any]:
    """A copy in which interpreter discovery can leave its facts."""
    found = dict(variables, ansible_facts=dict(variables.get("ansible_facts") or {}))
    if delegated := variables.get("ansible_delegated_vars"):
        found["ansible_delegated_vars"] = {host: snapshot(each) for host, each in delegated.items()}
    return found


def _remember(trace: Trace, executor: Any, variables: Any, templar: Any) -> None:
    with trace.watching("connection"):
        trace.variables, trace.templar = variables, templar
        trace.connection_name = str(executor._play_context.connection)
        if (run.may_look or not run.compares("off")) and not trace.predicted:
            whole = snapshot(compat.executor_variables(executor))
            own = whole.get("ansible_delegated_vars", {}).get(executor._task.delegate_to, whole)
            trace.before = Before(copy.copy(executor._play_context), whole, own)


def _note_connection(trace: Trace, executor: Any) -> None:
    trace.connection = executor._connection
    # A loop keeps its connection, while Ansible rewrites the name to the qualified one.
    kept = vars(trace.connection).setdefault("_pbdebug_name", trace.connection_name)
    first = vars(executor).setdefault("_pbdebug_name", kept)  # 2.22 does so for a new one too
    trace.connection_name = first if kept == f"ansible.builtin.{first}" else kept


def _keep(trace: Trace, call: EngineCall) -> KeptCall:
    task, given = copy.copy(call.task), call.given
    task.environment = copy.copy(task.environment)
    source = given.get("local_path") or (
        given.get("in_path") if call.method == "put_file" else None
    )
    stat = os.stat(source) if source and os.path.exists(source) else None
    kept = KeptCall(call.method, given, task, bool(trace.connection.become), [], stat)
    trace.engine_calls.append(kept)
    return kept


def _begin(trace: Trace, call: EngineCall) -> KeptCall | None:
    trace.used, given = True, call.given
    if trace.inputs is None and run.compares("twin"):
        own = trace.executor._task
        trace.inputs = masker.nameless_token(repr((own.args, own.environment)))
    if call.method == "_execute_module":
        with trace.watching("payload"):
            given["module_name"] = given.get("module_name") or call.task.action
            given["module_args"] = dict(
                call.task.args if given.get("module_args") is None else given["module_args"]
            )
            payload.note_arguments(trace, given["module_name"], given["module_args"])
        with trace.watching("async"):
            jobs.note_look(trace, given)
    trace.makes_temp = trace.makes_temp or call.method == "_make_tmp_path"
    with trace.watching("connection"):
        if call.method in ("put_file", "fetch_file", "_transfer_data"):
            trace.phase("transferring")
        if not (trace.within or trace.predicted) and run.compares("shadow", "rehearse"):
            return _keep(trace, call)
    return None


class Boundary(Feature):
    """It comes before the features that add to a call, and `InsideCalls` comes after them."""

    def fault_met(self, where: str, vital: bool) -> None:
        if trace := tracing.current():
            trace.unknown.setdefault("all", f"pbdebug failed in {where}")

    def around_item(self, item: ItemContext, proceed: Proceed) -> Any:
        trace = item[Live].trace = Trace(run.engine, item.executor)
        if item.task.queued.way == "vanilla":
            trace.unknown["all"] = "it was retried under vanilla"
        tracing.follow(trace)
        return proceed()

    def around_new_connection(
        self, executor: Any, variables: Any, templar: Any, proceed: Proceed
    ) -> Any:
        try:
            return proceed()
        except Exception as error:
            if trace := tracing.current():
                _remember(trace, executor, variables, templar)
                trace.used = True
                note_fault(trace, error, {})
            raise

    def around_connection_options(
        self, executor: Any, variables: Any, templar: Any, proceed: Proceed
    ) -> Any:
        if (trace := tracing.current()) is None:
            return proceed()
        _remember(trace, executor, variables, templar)
        trace.within.append("_set_connection_options")
        try:
            return proceed()
        finally:
            trace.within.pop()
            with trace.watching("connection"):
                _note_connection(trace, executor)

    def around_engine_call(self, call: EngineCall, proceed: Proceed) -> Any:
        if (trace := tracing.current()) is None:
            return proceed()
        # Every action's clean-up comes here, whether or not it has connected.
        idle = call.method == "_remove_tmp_path" and not trace.used
        if idle or call.connection is not trace.connection:
            if not idle:
                trace.used = True
                trace.unknown.setdefault("all", "the action opens a connection of its own")
            tracing.follow(None)
            try:
                return proceed()
            finally:
                tracing.follow(trace)
        kept = _begin(trace, call)
        answer = proceed()
        if kept:
            kept.answer.append(answer if isinstance(answer, str) else jobs.job_id(answer))
        if call.method == "_execute_module":
            with trace.watching("async"):
                jobs.note_job(trace, call.given, answer)
        return answer

    def around_discovery(self, proceed: Proceed) -> Any:
        if (trace := tracing.current()) is None:
            return proceed()
        trace.discovered = True
        if trace.predicted and not trace.looking:
            return tracing.UNDISCOVERED
        before, trace.discovering = trace.discovering, True
        try:
            return proceed()
        finally:
            trace.discovering = before


class InsideCalls(Feature):
    """Keeps `Trace.within`, so that the features before it can tell an outermost call."""

    def around_engine_call(self, call: EngineCall, proceed: Proceed) -> Any:
        if (trace := tracing.current()) is None:
            return proceed()
        trace.within.append(call.method)
        try:
            return proceed()
        except BaseException as error:  # in some versions, a timeout is no Exception
            trace.timed_out |= type(error).__name__ == "TaskTimeoutError"
            if len(trace.within) == 1 and isinstance(error, Exception):
                note_fault(trace, error, {**call.given, "environment": call.task.environment})
            raise
        finally:
            trace.within.pop()
