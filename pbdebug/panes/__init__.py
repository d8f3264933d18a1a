"""The rows of the panes, for any front end. Text is raw: pass it through `printable`."""

from __future__ import annotations

from collections.abc import Iterator

from pbdebug.panes import async_paths, connection, payload, target
from pbdebug.panes.rows import Pane, Row
from pbdebug.session.api import Session

__all__ = ["Pane", "Row", "panes"]


def panes(session: Session, step: int, host: int, item: int = 0) -> tuple[Pane, ...]:
    summary, cells = session.summary, session.cells(step, host)
    traces = [cell.items[item].trace if cell and item < len(cell.items) else None for cell in cells]
    predicted = (bool(traces[0] and traces[0].predicted), bool(traces[1] and traces[1].predicted))
    statuses, found, _, depth = summary.behaviour(step, host)
    problems = [
        summary.findings[number] for number in found if summary.severity([number]) == "problem"
    ]
    flagged = {(finding.kind, finding.field) for finding in problems}
    idle = "This task ran on the controller, so there is nothing to compare."
    if not any(cells):
        idle = "Running." if "running" in statuses else "This task has not run on this host."
    elif summary.run.sealed:
        idle = "This is sealed. The line at the top says how to read it."
    elif depth == "replayed":
        idle = "This result was replayed from a recording, so there is nothing to compare."
    elif all(cell is None or cell.status == "skipped" for cell in cells):
        idle = "The task was skipped."
    elif any(cell and cell.explanation for cell in cells):
        idle = "The task failed before it connected."

    looked = any(trace and trace.target for trace in traces)

    def pane(title: str, name: str, rows: Iterator[Row], empty: str) -> Pane:
        if not any(traces):
            return Pane(title, [], idle, predicted)
        listed = list(rows)
        reasons = [
            trace.unknown[key]
            for trace in traces
            if trace
            for key in ("all", name)
            if key in trace.unknown
        ]
        if name == "target":  # what was seen on the host is no prediction
            note = f"Not seen: {reasons[0]}." if reasons else "" if looked else empty
            return Pane(title, listed, note, (False, False))
        note = f"{reasons[0][0].upper()}{reasons[0][1:]}." if reasons else "" if listed else empty
        return Pane(title, listed, note, predicted)

    return (
        pane("Connection", "connection", connection.rows(traces, flagged), ""),
        pane("Payload types", "payload", payload.rows(traces), "Nothing was sent."),
        pane(
            "Async paths",
            "async",
            async_paths.rows(session, step, host, traces, flagged),
            "No async job is started or looked for.",
        ),
        pane(
            "Target",
            "target",
            target.rows(summary, traces, problems),
            "Not seen: this mode does not look at the host. --compare rehearse does.",
        ),
    )
