"""What a run is made of: frozen dataclasses and pure functions, with no I/O."""

from pbdebug.model.errors import Failure, UsageError
from pbdebug.model.findings import KINDS, Finding
from pbdebug.model.runs import ENGINES, Event, Run, Side
from pbdebug.model.steps import Cell, Explanation, Frame, Group, HostSet, Item, Step, outcome
from pbdebug.model.text import printable
from pbdebug.model.traces import Become, Call, Connection, Fault, Interpreter, Job, Node, Trace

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
