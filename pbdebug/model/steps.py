"""A run is a table: steps down, hosts across, and a cell for each side."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from pbdebug.model.reading import with_tuples
from pbdebug.model.traces import Trace


def outcome(status: str | None) -> str | None:
    """A status is ok, changed, skipped, failed or unreachable; `:ignored` or `:rescued` may follow."""
    return status and status.partition(":")[0]


class Frame(NamedTuple):
    kind: str  # play, role, import, include or handlers
    name: str
    where: str  # file:line, or ""
    #: For a dynamic include, the `site` of its own step.
    site: str
    item: str = ""  # the loop item of an include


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
    #: The variables that it reads, directly or through other variables.
    uses: tuple[str, ...] = ()

    @property
    def where(self) -> str:
        return f"{self.path}:{self.line}" if self.path else ""

    @property
    def module(self) -> str:
        return self.action.rpartition(".")[2]

    @property
    def handler(self) -> bool:
        return any(frame.kind == "handlers" for frame in self.stack)

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Step:
        fields = with_tuples(data)
        fields["stack"] = tuple(map(Frame._make, data["stack"]))
        return cls(**fields)


@dataclass(frozen=True, slots=True)
class Item:
    """One loop item, or the whole of a task that has no loop (then without label or result)."""

    label: str | None
    status: str | None
    result: Any
    trace: Trace | None


class Explanation(NamedTuple):
    """Why a template failed."""

    problem: str
    where: str
    expression: str
    near: list[str]


@dataclass(frozen=True, slots=True)
class Cell:
    #: None where this side is predicted.
    status: str | None
    seconds: float = 0.0
    result: Any = None
    items: tuple[Item, ...] = ()
    explanation: Explanation | None = None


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


class Group(NamedTuple):
    """The hosts that behaved alike on one step."""

    #: For each side: a status, "running", "predicted", or None where it has nothing.
    statuses: tuple[str | None, str | None]
    findings: tuple[int, ...]
    #: "compared", "" where there is nothing to compare, or the reason why it could not be.
    coverage: str
    hosts: HostSet
