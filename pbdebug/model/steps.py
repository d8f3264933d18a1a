"""A run is a table: steps down, hosts across, and a cell for each side."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from pbdebug.model.kinds import Depth
from pbdebug.model.text import without_tokens
from pbdebug.model.traces import Trace
from pbdebug.probe.rows import Explanation, Flow, Frame, TaskFingerprint, Trial


def outcome(status: str | None) -> str | None:
    """A status is ok, changed, skipped, failed or unreachable; `:ignored` or `:rescued` may follow."""
    return status and status.partition(":")[0]


def failed(status: str | None) -> bool:
    return outcome(status) in ("failed", "unreachable")


def as_registered(result: Any, status: str | None) -> Any:
    """With what a recording leaves out of a result."""
    if not isinstance(result, dict):
        return result
    lines = {
        f"{key}_lines": result[key].splitlines()
        for key in ("stdout", "stderr")
        if isinstance(result.get(key), str)
    }
    return {"failed": failed(status), "changed": status == "changed", **lines, **result}


class Identity(NamedTuple):
    """What a task is known by in another run. It holds no line number."""

    #: The kind, name and loop item of its play, and of each role and include above it.
    place: tuple[tuple[str, str, str], ...]
    #: As in `TaskFingerprint`.
    name: str
    shape: str


@dataclass(frozen=True, slots=True)
class Step:
    """One task, the one time it is run across its hosts."""

    #: Equal on both sides of a run. Empty for a task that is only planned.
    key: str
    #: The same for every time that this task is run from the same place.
    site: str
    name: str
    action: str
    path: str
    line: int
    end: int
    #: The name under which the recording holds the file's text.
    source: str
    stack: tuple[Frame, ...]
    #: Sorts steps as the playbook does.
    order: tuple[int, ...] = ()
    tags: tuple[str, ...] = ()
    loop_var: str | None = None
    register: str | None = None
    #: What it notifies, as written. None in format 1, which does not know.
    notifies: tuple[str, ...] | None = None
    #: For a handler, the names that it answers to.
    listens: tuple[str, ...] = ()
    #: Whether it is `meta: reset_connection`.
    resets: bool = False
    #: None for a task that is only planned, and in format 1.
    fingerprint: TaskFingerprint | None = None

    @property
    def where(self) -> str:
        return f"{self.path}:{self.line}" if self.path else ""

    @property
    def module(self) -> str:
        return self.action.rpartition(".")[2]

    @property
    def handler(self) -> bool:
        return any(frame.kind == "handlers" for frame in self.stack)

    @property
    def identity(self) -> Identity:
        place = tuple((f.kind, without_tokens(f.name), without_tokens(f.item)) for f in self.stack)
        name, shape = self.fingerprint[:2] if self.fingerprint else ("", self.site)
        return Identity(place, name, shape)

    def answers(self, notice: str) -> bool:
        """Whether it is a handler that `notify` reaches by that name, or by `role : name`."""
        names = (self.name, *self.listens) if self.handler else ()
        return notice in names or notice.rpartition(" : ")[2] in names


@dataclass(frozen=True, slots=True)
class Item:
    """One loop item, or the whole of a task that has no loop (then without label or result)."""

    label: str | None
    status: str | None
    result: Any
    trace: Trace | None
    #: The loop item itself, unless it is a short text, which the label holds.
    value: Any = None


@dataclass(frozen=True, slots=True)
class Cell:
    #: None where this side is predicted.
    status: str | None
    seconds: float = 0.0
    result: Any = None
    items: tuple[Item, ...] = ()
    explanation: Explanation | None = None
    #: None if it has read no variable and named no path.
    flow: Flow | None = None


class HostSet(int):
    """Host numbers as the bits of an integer, so that a thousand hosts cost 125 bytes."""

    def __iter__(self) -> Iterator[int]:
        return (number for number, bit in enumerate(bin(self)[:1:-1]) if bit == "1")

    def __len__(self) -> int:
        return self.bit_count()

    def __contains__(self, number: int) -> bool:
        return bool(self >> number & 1)

    @property
    def first(self) -> int:
        return (self & -self).bit_length() - 1


#: In `Behaviour.coverage`.
COMPARED = "compared"


class Behaviour(NamedTuple):
    """How one step went on one host."""

    #: For each side: a status, "running", "predicted", or None where it has nothing.
    statuses: tuple[str | None, str | None] = (None, None)
    findings: tuple[int, ...] = ()
    #: COMPARED, "" where there is nothing to compare, or the reason why it could not be.
    coverage: str = ""
    depth: Depth = Depth.CONTROLLER


class Group(NamedTuple):
    """The hosts that behaved alike on one step. The other fields are those of `Behaviour`."""

    statuses: tuple[str | None, str | None]
    findings: tuple[int, ...]
    coverage: str
    depth: Depth
    hosts: HostSet

    @property
    def behaviour(self) -> Behaviour:
        return Behaviour(self.statuses, self.findings, self.coverage, self.depth)

    @property
    def status(self) -> str | None:
        """On the live side; in a twin run, vanilla's, which met the hosts as they were."""
        return next((each for each in self.statuses if each not in (None, "predicted")), None)


def depth_of(cells: Sequence[Cell | None], coverage: str) -> Depth:
    """`cells` are one step's on one host, for each side."""
    traces = [[item.trace for item in cell.items if item.trace] if cell else [] for cell in cells]
    if not any(traces):
        lost = any(cell and cell.status == "running" for cell in cells)
        return Depth.UNSEEN if lost else Depth.CONTROLLER
    every = [trace for side in traces for trace in side]
    unknown = {pane: why for trace in every for pane, why in trace.unknown.items()}
    only_target = coverage in (t.unknown.get("target") for t in every) and len(unknown) == 1
    if not (all(traces) and (coverage == COMPARED or only_target)):
        return Depth.UNSEEN
    if only_target or any(trace.fault for trace in every):
        return Depth.SETTINGS
    if predicted := [trace for trace in every if trace.predicted]:
        ran = all(trace.trials and all(map(_ran, trace.trials)) for trace in predicted)
    else:
        ran = all(cell and outcome(cell.status) in ("ok", "changed", "failed") for cell in cells)
    return Depth.RESULTS if ran else Depth.SETTINGS


def _ran(trial: Trial) -> bool:
    return trial.how != "load" and trial.status != "skipped"
