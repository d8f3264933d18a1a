"""The Async paths pane: where a job was written, and where it is looked for."""

from __future__ import annotations

from collections.abc import Iterator

from pbdebug.model import Job
from pbdebug.panes.rows import UNKNOWN, Row, Traces
from pbdebug.session.api import Session


def _start_of(
    session: Session, step: int, host: int, side: int, job: str
) -> tuple[int, Job] | None:
    """Search back: a job is seldom started long before it is looked for."""
    for number in range(step, -1, -1):
        groups = session.summary.groups(number)
        own = any(host in group.hosts for group in groups)
        cell = session.cell(number, host if own or not groups else groups[0].hosts.first, side)
        for item in cell.items if cell else ():
            for started in item.trace.started if item.trace else ():
                if started.id == job:
                    return number, started
    return None


def rows(
    session: Session, step: int, host: int, traces: Traces, flagged: set[tuple[str, str]]
) -> Iterator[Row]:
    if not any(trace and (trace.started or trace.looked) for trace in traces):
        return
    written, looked, label = [], [], "written in"
    for side, trace in enumerate(traces):
        look = trace.looked[0] if trace and trace.looked else None
        start = (
            (step, trace.started[0])
            if trace and trace.started
            else look and _start_of(session, step, host, side, look.id)
        )
        if start and start[0] != step:
            label = f"written by task {start[0] + 1}"
        # A prediction borrows the live job's id to join the tasks; the real one would differ.
        own = "" if trace and trace.predicted else "/{}"
        written.append(
            start[1].folder + own.format(start[1].id) if start else UNKNOWN if trace else ""
        )
        looked.append(look.folder + own.format(look.id) if look else "not yet" if trace else "")
    mark = "problem" if ("async", "async_dir") in flagged else "differs"
    folders = [trace.async_dir or UNKNOWN if trace else "" for trace in traces]
    yield Row(label, (written[0], written[1]), mark)
    yield Row("looked for in", (looked[0], looked[1]), mark)
    yield Row("configured", (folders[0], folders[1]), "differs", variable="ansible_async_dir")
