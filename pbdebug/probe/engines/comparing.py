"""Ends the live engine's trace of a task, and adds the other engine's."""

from __future__ import annotations

from typing import Any

from ..context import ItemContext, looking, run
from ..feature import Feature, Proceed
from .observe import tracing
from .observe.boundary import Live
from .observe.tracing import Trace
from .predict import hazards, predictor
from .rehearse import lifetime, rehearsal


def _compare(live: Trace, failed: bool) -> list[Trace]:
    """Finish the live trace, and return the other engine's where this process makes it."""
    if failed and run.compares("shadow"):
        rehearsal.after_failure(live)
    others = [] if run.compares("twin") else [predictor.predict(live, failed)]
    for trace in (live, *others):
        if "all" not in trace.unknown:
            with trace.watching("target"):
                hazards.note(trace, live)
        if live.rehearsal:
            with trace.watching("target"):
                live.rehearsal.fill(trace)
    return others


class _Fresh:
    done = False


class Comparing(Feature):
    def waiting(self) -> None:
        if run.compares("shadow", "rehearse") or run.settings["second"]:
            predictor.preload()

    def around_mitogen_connect(self, connection: Any, stack: Any, proceed: Proceed) -> Any:
        """For `retry --fresh`."""
        task = run.task
        if task and task.queued.way == "fresh" and not (looking.active or task[_Fresh].done):
            task[_Fresh].done = True
            lifetime.reset(connection.binding, lifetime.login_of(stack))
        return proceed()

    def action_made(self, action: Any) -> None:
        owner = next(each for each in type(action).__mro__ if "_configure_module" in vars(each))
        trace = tracing.current()
        if (
            trace
            and not trace.predicted
            and owner.__name__ not in ("ActionBase", "ActionModuleMixin")
        ):
            trace.configuring_action = owner.__module__.rpartition(".")[2]

    def item_ended(self, item: ItemContext) -> None:
        tracing.follow(None)
        if not ((live := item[Live].trace) and live.used and item.report):
            return
        item.task.idle += live.idle
        if item.status in ("ok", "changed") and live.fault and live.fault.stage != "payload":
            live.fault = None  # the action tried again and got through
        failed = item.status in ("failed", "unreachable")
        if run.settings["keeps_strategies"] and live.engine == "mitogen":  # for a trial's remedies
            with live.watching("target"):
                hazards.note(live, live)
        traces = [live] if run.compares("off") else [live, *_compare(live, failed)]
        hidden = bool(item.executor._task.no_log)
        item.report["traces"] = {each.engine: each.report(hidden) for each in traces}
