"""What a run is made of: frozen dataclasses and pure functions, with no I/O."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pbdebug.model.errors import Failure, UsageError
    from pbdebug.model.findings import KINDS, Finding
    from pbdebug.model.runs import ENGINES, Event, Run, Side
    from pbdebug.model.steps import Cell, Explanation, Frame, Group, HostSet, Item, Step, outcome
    from pbdebug.model.text import printable
    from pbdebug.model.traces import Become, Call, Connection, Fault, Interpreter, Job, Node, Trace
else:

    def __getattr__(name: str) -> object:
        # On demand: making the dataclasses takes 30 ms, and Ansible is started before they are needed.
        for part in ("errors", "text", "traces", "steps", "findings", "runs") * (name in __all__):
            if found := vars(importlib.import_module(f"{__name__}.{part}")).get(name):
                globals()[name] = found
                return found
        raise AttributeError(name)


__all__ = [
    "ENGINES",
    "KINDS",
    "Become",
    "Call",
    "Cell",
    "Connection",
    "Event",
    "Explanation",
    "Failure",
    "Fault",
    "Finding",
    "Frame",
    "Group",
    "HostSet",
    "Interpreter",
    "Item",
    "Job",
    "Node",
    "Run",
    "Side",
    "Step",
    "Trace",
    "UsageError",
    "outcome",
    "printable",
]
