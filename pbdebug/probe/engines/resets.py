"""Compares `meta: reset_connection`, which runs in the main process. Mitogen may log in for it."""

from __future__ import annotations

import functools
import time
from typing import Any

from .. import compat
from ..context import QueuedTask, run
from ..describe import steps
from ..feature import Feature, Proceed
from ..hooks import stand_ins
from ..protocol import OnHost
from ..rows import Fault, TraceData
from ..secrets import values
from ..transport import link
from . import choice
from .rehearse import lifetime
from .rehearse.child import Child, Lost
from .rehearse.rehearsal import interpreter_variable

_SECONDS = 60


def _reset_under_mitogen(queued: QueuedTask) -> str:
    """In a child. It gives Mitogen's error, or ""."""
    from ansible_mitogen.strategy import AnsibleWrappers, StrategyMixin

    lifetime.use_mitogen()
    AnsibleWrappers().install()
    context, arguments = queued.play_context, (run.iterator, queued.host)
    if smuggle := getattr(StrategyMixin, "_smuggle_to_connection_reset", None):
        context = smuggle(run.strategy, queued.task, context, *arguments)
    try:
        stand_ins.unheard_meta(run.strategy, queued.task, context, *arguments)
    except Exception as error:
        is_mitogens = "AnsibleConnectionFailure" in str(type(error).__mro__)
        return f"{type(error).__name__}: {error}" if is_mitogens else ""
    return ""


def _other_side(queued: QueuedTask) -> TraceData:
    trace: TraceData = {"engine": choice.other(run.engine), "predicted": True}
    if run.engine == "mitogen":  # vanilla only closes a socket on the controller
        return trace
    if not run.compares("rehearse") or choice.load_mitogen():
        why = "what Mitogen does for reset_connection shows only with --compare rehearse"
        return {**trace, "unknown": {"all": why}}
    try:
        error = Child(functools.partial(_reset_under_mitogen, queued), _SECONDS).result()
    except Lost as lost:
        return {**trace, "unknown": {"all": f"the reset could not be rehearsed: {lost}"}}
    fault = Fault("connection", values.text(error), False) if error else None
    return {**trace, "rehearsed": True, "fault": fault}


class Resets(Feature):
    """For the modes that predict the other engine."""

    def around_meta(self, queued: QueuedTask, proceed: Proceed) -> Any:
        began, results = time.time(), proceed()
        is_done = not results or compat.Result(results[0]).outcome == "ok"
        if not (queued.step["resets"] and is_done) or run.offline:
            return results
        ended, strategy, host = time.time(), run.strategy, queued.host
        if run.compares("rehearse"):
            variables = compat.variables_for(strategy, run.iterator._play, host, queued.task)
            lifetime.reset_connection(host.name, interpreter_variable(variables, strategy._loader))
        other = _other_side(queued)
        traces = {run.engine: {"engine": run.engine}, other["engine"]: other}
        about: OnHost = {"key": queued.step["key"], "host": steps.host_name(host.name)}
        link.send_with_next(
            {"t": "start", **about, "variables": {}},
            {
                "t": "item",
                **about,
                "label": None,
                "value": None,
                "status": "ok",
                "result": None,
                "traces": traces,
            },
            {
                "t": "result",
                **about,
                "result": {},
                "explanation": None,
                "began": began,
                "ended": ended,
                "idle": 0.0,
            },
        )
        return results
