"""Matches what a task has read with the names that earlier tasks have set."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator

from pbdebug.model import Cell
from pbdebug.probe.rows import Read

#: Gives a host's number, if the run has that host.
HostNumber = Callable[[str], int | None]


def _names(read: Read, known: Collection[str]) -> Iterable[str]:
    """A result holds a fact under either name."""
    if read.name == "*":
        return known
    if read.name != "ansible_facts":
        return [read.name]
    if read.path:
        return [read.name, str(read.path[0]), f"ansible_{read.path[0]}"]
    return [name for name in known if name.startswith("ansible_")]


def read_among(
    known: Collection[str], cells: Iterable[Cell | None], host: int, number_of: HostNumber
) -> Iterator[tuple[str, int]]:
    """Each of the `known` names that either side has read, with the host whose variable it is."""
    for flow in (cell.flow for cell in cells if cell and cell.flow) if known else ():
        for read in flow.reads:
            if (whose := number_of(read.host) if read.host else host) is not None:
                yield from ((name, whose) for name in _names(read, known) if name in known)
