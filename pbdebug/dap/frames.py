"""A host's stack, and the scopes of a frame."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from pbdebug.dap.values import Container, Rows, Shown
from pbdebug.model import Cell, failed
from pbdebug.panes import Pane, panes
from pbdebug.session.api import Scope, Session, Variable

_MARKS = {"problem": "! ", "differs": "~ ", "unknown": "? ", "equal": ""}


def _cell(session: Session, at: Scope) -> Cell | None:
    ran = [cell for cell in session.cells(at.step, at.host) if cell and cell.status]
    return next((cell for cell in ran if failed(cell.status)), ran[0] if ran else None)


def stack(session: Session, cursor: Scope, host: int) -> Iterator[tuple[str, str, Scope]]:
    """Name, FILE:LINE and scope, innermost first. A host that has left the play stands at its last task."""
    summary, pause = session.summary, session.status().pause
    waits = pause is not None and pause.step == cursor.step and host in pause.hosts
    ran = (n for n in range(cursor.step, -1, -1) if any(summary.behaviour(n, host).statuses))
    at = Scope(cursor.step if waits else next(ran, cursor.step), host)
    step, cell = summary.steps[at.step], _cell(session, at)
    if pause and waits and pause.item:
        yield pause.item, step.where, at
    elif cell:
        broken = (
            (n, item)
            for n, item in enumerate(cell.items)
            if item.label is not None and failed(item.status)
        )
        if found := next(broken, None):
            yield (
                f"item {found[0] + 1} of {len(cell.items)}: {found[1].label}",
                step.where,
                at._replace(item=found[0]),
            )
    yield step.name, step.where, at
    where = step.where
    for frame in reversed(step.stack):
        where = frame.where or where  # a role has no line of its own
        name = frame.name if frame.kind == "handlers" else f"{frame.kind} {frame.name}"
        yield name + (f" (item {frame.item})" if frame.item else ""), where, at


def _variables(found: list[Variable]) -> Rows:
    """The user's own come first."""
    ordered = sorted(found, key=lambda each: each.name.startswith(("ansible_", "inventory_")))
    return [
        (v.name, Shown(f"{v.raw}  ({v.note})"[:500], v.raw) if v.note else v.rendered)
        for v in ordered
    ]


def _arguments(session: Session, at: Scope) -> Rows:
    found = session.arguments(at)
    if len(found) == 1 and found[0].label is None:
        return _variables(found[0].values)
    return [(f"item {label}", {v.name: v.rendered for v in rows}) for label, rows in found]


def _result(session: Session, at: Scope) -> Rows:
    cells = [
        (side, cell)
        for side, cell in zip(
            session.summary.run.sides, session.cells(at.step, at.host), strict=True
        )
        if cell and cell.status
    ]
    whole = []
    for _, cell in cells:
        items = [
            {"item": i.label, "status": i.status, **(i.result or {})}
            for i in cell.items
            if i.label is not None
        ]
        whole.append(
            {"status": cell.status, **(cell.result or {}), **({"results": items} if items else {})}
        )
    if len(whole) < 2:
        return [row for each in whole for row in each.items()]
    differing = session.differing(at, *whole)
    labels = [side.label for side, _ in cells]
    return [
        (f"~ {key}", {label: each.get(key) for label, each in zip(labels, whole, strict=True)})
        if key in differing
        else (key, whole[0].get(key))
        for key in {**whole[0], **whole[1]}
    ]


def _pane(pane: Pane, labels: list[str]) -> Rows:
    names = [
        label + (" (predicted)" if predicted else "")
        for label, predicted in zip(labels, pane.predicted, strict=True)
    ]
    rows: Rows = [("note", Shown(pane.note))] if pane.note else []
    for row in pane.rows:
        both = dict(zip(names, row.values, strict=True))
        text = (
            row.values[0]
            if row.values[0] == row.values[1]
            else "  |  ".join(f"{name}: {value}" for name, value in both.items())
        )
        rows.append(
            (
                f"{_MARKS[row.mark]}{'· ' * row.depth}{row.label}",
                Shown(text, None if row.mark == "equal" else both),
            )
        )
    return rows


def scopes(session: Session, at: Scope) -> Iterator[tuple[str, Container]]:
    summary, pause = session.summary, session.status().held
    here = pause is not None and pause.step == at.step
    if here:
        yield "Arguments", Container(partial(_arguments, session, at), settable=("arg", at))
    yield (
        "Variables",
        Container(
            lambda: _variables(session.variables(at)), settable=("set", at) if pause else None
        ),
    )
    if not here and summary.run.compare != "diff" and _cell(session, at):
        yield "Arguments", Container(partial(_arguments, session, at))
    # Before a task has run, there is only the one before it to show.
    ran = (n for n in range(at.step, -1, -1) if _cell(session, Scope(n, at.host)))
    if (step := next(ran, None)) is None:
        return
    shown, of = (
        (at, "") if step == at.step else (Scope(step, at.host), f" of '{summary.steps[step].name}'")
    )
    yield "Result" + of, Container(partial(_result, session, shown))
    labels = [side.label for side in summary.run.sides]
    for pane in panes(session, *shown) if summary.run.compare != "off" else ():
        mark = " !" if any(row.mark == "problem" for row in pane.rows) else ""
        yield pane.title + of + mark, Container(partial(_pane, pane, labels))
