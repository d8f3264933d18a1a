"""What a run is made of: frozen dataclasses and pure functions, with no I/O."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pbdebug.model.errors import Failure, UsageError
    from pbdebug.model.findings import Finding
    from pbdebug.model.kinds import Certainty, Depth, Engine, Mode, RunState, Severity
    from pbdebug.model.runs import LogEntry, Run, Side
    from pbdebug.model.steps import Behaviour, Cell, Group, HostSet, Item, Step, failed, outcome
    from pbdebug.model.text import printable
    from pbdebug.model.traces import Become, Call, Connection, Interpreter, Target, Trace
    from pbdebug.probe.rows import Experiment, Explanation, Fault, Frame, Hazard, Job, Node, Trial
else:
    _PARTS = ("errors", "kinds", "text", "traces", "steps", "findings", "runs")

    def __getattr__(name: str) -> object:
        # On demand: making the dataclasses takes 30 ms, and Ansible is started before they are needed.
        for part in _PARTS if name in __all__ else ():
            if found := vars(importlib.import_module(f"{__name__}.{part}")).get(name):
                globals()[name] = found
                return found
        raise AttributeError(name)


__all__ = [
    "Become",
    "Behaviour",
    "Call",
    "Cell",
    "Certainty",
    "Connection",
    "Depth",
    "Engine",
    "Experiment",
    "Explanation",
    "Failure",
    "Fault",
    "Finding",
    "Frame",
    "Group",
    "Hazard",
    "HostSet",
    "Interpreter",
    "Item",
    "Job",
    "LogEntry",
    "Mode",
    "Node",
    "Run",
    "RunState",
    "Severity",
    "Side",
    "Step",
    "Target",
    "Trace",
    "Trial",
    "UsageError",
    "failed",
    "outcome",
    "printable",
]
