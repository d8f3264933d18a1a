"""The rows of the three panes, for any front end. Text is raw: pass it through `printable`."""

from __future__ import annotations

import itertools
import shlex
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pbdebug.compare import ssh
from pbdebug.compare.rules import become, connection, interpreter
from pbdebug.model import Call, Job, Node, Trace
from pbdebug.session.base import Session

Traces = Sequence[Trace | None]
_UNKNOWN = "unknown"
_ORDER = {"problem": 0, "unknown": 1, "differs": 2, "equal": 3}


class Row(NamedTuple):
    label: str
    #: One for each side.
    values: tuple[str, str]
    #: problem, differs (but harmless), unknown, or equal (which a front end may fold away).
    mark: str
    #: For the payload tree.
    depth: int = 0
    #: The variable behind the row, for `why`.
    variable: str | None = None


class Pane(NamedTuple):
    title: str  # Connection, Payload types or Async paths
    #: In reading order: problems first.
    rows: list[Row]
    #: Why there are no rows, or why some are unknown; else "".
    note: str
    #: Whether each side is predicted for this task.
    predicted: tuple[bool, bool]


def panes(session: Session, step: int, host: int, item: int = 0) -> tuple[Pane, Pane, Pane]:
    board, cells = session.board, session.cells(step, host)
    traces = [cell.items[item].trace if cell and item < len(cell.items) else None for cell in cells]
    predicted = (bool(traces[0] and traces[0].predicted), bool(traces[1] and traces[1].predicted))
    statuses, found, _ = board.behaviour(step, host)
    problems = [board.findings[number] for number in found if board.severity([number]) == "problem"]
    flagged = {(finding.kind, finding.field) for finding in problems}
    idle = "This task uses no connection, so neither engine takes part."
    if not any(cells):
        idle = "Running." if "running" in statuses else "This task has not run on this host."
    elif all(cell is None or cell.status == "skipped" for cell in cells):
        idle = "The task was skipped."
    elif any(cell and cell.explanation for cell in cells):
        idle = "The task failed before it connected."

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
        note = f"{reasons[0][0].upper()}{reasons[0][1:]}." if reasons else "" if listed else empty
        return Pane(title, listed, note, predicted)

    return (
        pane("Connection", "connection", _connection(traces, flagged), ""),
        pane("Payload types", "payload", _payload(traces), "Nothing was sent."),
        pane(
            "Async paths",
            "async",
            _async(session, step, host, traces, flagged),
            "No async job is started or looked for.",
        ),
    )


def _settings(trace: Trace, options: dict[str, str]) -> dict[str, str]:
    """What is known of one side, by row label. A label that is left out is unknown."""
    link, found = trace.connection, {"delegate": trace.delegate or "none"}
    if link:
        found["transport"] = link.transport
    if link and link.argv:
        for name, setting in connection.CORE.items():
            found[setting.field] = options.get(name, "ssh's default")
        found.update(
            {
                ssh.spelled(name): value
                for name, value in options.items()
                if name not in (*connection.CORE, "host")
            }
        )
        found["password"] = link.password or "none"
        found["timeout"] = f"{link.timeout} s"
        found["retries"] = str(link.retries or 0) if trace.engine == "vanilla" else "0"
        found["route"] = " > ".join(link.via) or "direct"
        found["command line"] = shlex.join(link.argv)
    if trace.interpreter:
        found["interpreter"] = interpreter.text(trace.interpreter) or "found by discovery"
        found["interpreter from"] = trace.interpreter.source
    elif trace.command and not trace.arguments:
        found["interpreter"] = found["interpreter from"] = "none"
    if escalation := trace.become:
        found["become"] = escalation.method or "none"
        if escalation.method:
            found["become user"] = escalation.user or "root"
            found["become flags"] = " ".join(become.flags(escalation)) or "none"
            found["become password"] = escalation.password or "none"
            found["become command"] = shlex.join(escalation.argv)
    if trace.command:
        found["runs on target"] = trace.command
    if trace.fault and trace.fault.stage != "payload":
        found["error"] = trace.fault.text
    return found


#: The findings, by kind and field, that make a row a problem, beside those named like the row.
_FLAGS = {
    "become": [("become", "become"), ("become", "method")],
    "become user": [("become", "user")],
    "become flags": [("become", "flags")],
    "become password": [("become", "password")],
    "become command": [("become", "executable")],
    "interpreter": [("interpreter", "interpreter")],
    "error": [("connection", "connection"), ("connection", "timeout"), ("become", "become")],
}
_VARIABLES = {
    **{setting.field: setting.variables for setting in connection.CORE.values()},
    **{f"become {field}": (name,) for field, name in become.VARIABLES.items()},
    "transport": ("ansible_connection",),
    "password": ("ansible_ssh_password", "ansible_ssh_pass", "ansible_password"),
    "timeout": ("ansible_ssh_timeout", "ansible_timeout"),
    "retries": ("ansible_ssh_retries",),
    "route": ("mitogen_via",),
    "delegate": ("inventory_hostname",),
    "become": ("ansible_become_method", "ansible_become"),
    "become command": ("ansible_become_exe",),
    **dict.fromkeys(("interpreter", "interpreter from", "runs on target"), (interpreter.VARIABLE,)),
}
_FIRST = (
    "transport",
    "delegate",
    "host",
    "port",
    "user",
    "key",
    "interpreter",
    "become",
    "become user",
    "become flags",
    "error",
    "command line",
)


def _connection(traces: Traces, flagged: set[tuple[str, str]]) -> Iterator[Row]:
    known = [
        trace if trace and not (trace.predicted and "all" in trace.unknown) else None
        for trace in traces
    ]
    links = [
        trace.connection for trace in known if trace and trace.connection and trace.connection.argv
    ]
    # Of ssh's eighty options, only those that an engine or the user named.
    named = {name for link in links for name in (*ssh.parse(link.argv), *connection.CORE)} - {
        "configfile"
    }
    resolved = iter(ssh.effective(*links))
    sides = []
    for trace in known:
        options = next(resolved) if trace and trace.connection and trace.connection.argv else {}
        wanted = {
            k: v
            for k, v in options.items()
            if k in named or ("connection", ssh.spelled(k)) in flagged
        }
        sides.append(_settings(trace, wanted) if trace else {})
    origins = {name for trace in traces if trace for name in trace.origins}
    rows = []
    for label in dict.fromkeys(
        (*(each for each in _FIRST if any(each in side for side in sides)), *sides[0], *sides[1])
    ):
        values = []
        for trace, side in zip(traces, sides, strict=True):
            # An ssh option that one side leaves out, an error that it lacks, become that it does without.
            absent = (
                (label[0].isupper() and "host" in side)
                or (label == "error" and side)
                or (side.get("become") == "none" and label.startswith("become"))
            )
            values.append(side.get(label, "" if trace is None else "none" if absent else _UNKNOWN))
        shown = [value for value in values if value]
        mark = "unknown" if _UNKNOWN in values else "differs" if len(set(shown)) > 1 else "equal"
        if flagged.intersection(_FLAGS.get(label, [("connection", label)])) and mark != "equal":
            mark = "problem"
        names = _VARIABLES.get(label, connection.SSH_ARGS)
        rows.append(
            Row(
                label,
                (values[0], values[1]),
                mark,
                variable=next((n for n in names if n in origins), names[-1]),
            )
        )
    yield from sorted(rows, key=lambda row: _ORDER[row.mark])


def _size(size: int) -> str:
    return (
        f"{size} B"
        if size < 1000
        else f"{size / 1000:.1f} kB"
        if size < 1e6
        else f"{size / 1e6:.1f} MB"
    )


def _type(node: Node | None) -> str:
    if node is None:
        return ""
    return (
        node.cls
        + ("" if node.size is None else f" ({node.size:,})")
        + ("  refused" if node.refused else "")
    )


def _call_rows(
    label: str, calls: Sequence[Call | None], heads: list[str], absent: list[str]
) -> list[Row]:
    nodes = [{node.path: node for node in call.nodes} if call else {} for call in calls]
    rows = []
    for path in {**nodes[0], **nodes[1]}:
        found = [side.get(path) for side in nodes]
        values = [_type(node) or absent[side] for side, node in enumerate(found)]
        classes = {node.cls for node in found if node}
        mark = (
            "problem"
            if any(node and node.refused for node in found)
            else "differs"
            if len(classes) > 1
            else "equal"
        )
        rows.append(Row(path, (values[0], values[1]), mark, 1 + path.count(".") + path.count("[")))
    worst = min((row.mark for row in rows), key=_ORDER.__getitem__, default="equal")
    # The calls that carry the task stay in view; the rest fold away.
    mark = (
        "differs"
        if worst == "equal" and label.endswith((" arguments", "run_module", "exec_command"))
        else worst
    )
    return [Row(label, (heads[0], heads[1]), mark), *rows]


def _payload(traces: Traces) -> Iterator[Row]:
    absent = [
        "not sent" if trace and "all" not in trace.unknown else _UNKNOWN if trace else ""
        for trace in traces
    ]
    blocks = []
    for pair in itertools.zip_longest(*(trace.arguments if trace else () for trace in traces)):
        name = next(call.name for call in pair if call)
        heads = ["JSON" if call else absent[side] for side, call in enumerate(pair)]
        blocks.append(
            _call_rows(f"{name.removeprefix('ansible.legacy.')} arguments", pair, heads, absent)
        )
    for pair in itertools.zip_longest(*(trace.calls if trace else () for trace in traces)):
        first = next(call for call in pair if call)
        heads = [
            absent[side] if not call else call.error or f"pickle, {_size(call.size or 0)}"
            for side, call in enumerate(pair)
        ]
        blocks.append(
            _call_rows(
                first.name + (f" x{first.count}" if first.count > 1 else ""), pair, heads, absent
            )
        )
    for block in sorted(blocks, key=lambda rows: _ORDER[rows[0].mark]):
        yield from block


def _start_of(
    session: Session, step: int, host: int, side: int, job: str
) -> tuple[int, Job] | None:
    """Search back: a job is seldom started long before it is looked for."""
    for number in range(step, -1, -1):
        groups = session.board.groups(number)
        own = any(host in group.hosts for group in groups)
        cell = session.cell(number, host if own or not groups else groups[0].hosts.first, side)
        for item in cell.items if cell else ():
            for started in item.trace.started if item.trace else ():
                if started.id == job:
                    return number, started
    return None


def _async(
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
            start[1].folder + own.format(start[1].id) if start else _UNKNOWN if trace else ""
        )
        looked.append(look.folder + own.format(look.id) if look else "not yet" if trace else "")
    mark = "problem" if ("async", "async_dir") in flagged else "differs"
    folders = [trace.async_dir or _UNKNOWN if trace else "" for trace in traces]
    yield Row(label, (written[0], written[1]), mark)
    yield Row("looked for in", (looked[0], looked[1]), mark)
    yield Row("configured", (folders[0], folders[1]), "differs", variable="ansible_async_dir")
