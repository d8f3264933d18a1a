"""A failure in the Result tab: its cause, what Ansible said, and what the module was given."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from pbdebug.console import wording
from pbdebug.model import Cell, Certainty, failures
from pbdebug.model.causes import Cause, Link
from pbdebug.tui import marks
from pbdebug.tui.lines import Line, Span, labelled, plural, tail
from pbdebug.tui.rows import Entry
from pbdebug.tui.values import brief
from pbdebug.tui.view import View

_LABEL = 12
_MOST_REASONS = 8


def _field(label: str, text: str, width: int, tone: str = "", mark: str = " ") -> list[Line]:
    return labelled(Span(f"{mark} {label}".ljust(_LABEL), "dim"), text, width, tone)


def _entries(lines: Iterable[Line], subject: Any = None, ground: str = "") -> Iterator[Entry]:
    return (Entry(line, subject, ground) for line in lines)


def _reasons(view: View) -> Iterator[Entry]:
    """Where hosts have failed for several: a row for each, which stands for one of its hosts."""
    groups = [each for each in view.failure_groups if each.side == view.failure_groups[0].side]
    for group in groups[:_MOST_REASONS] if len(groups) > 1 else ():
        chosen = view.shown.host in group.hosts
        host = view.shown.host if chosen else group.hosts.first
        cell = view.session.cell(view.shown.step, host, group.side) or Cell(None)
        line = [
            Span("▶ " if chosen else "  ", "key"),
            Span(plural(len(group.hosts), "host").ljust(_LABEL - 2), "bold" if chosen else ""),
            Span(failures.headline(failures.first_failed(cell)[1]), "bad" if chosen else "dim"),
        ]
        yield Entry([span._replace(click=f"host({host})") for span in line], host)
    if len(groups) > _MOST_REASONS:
        more = plural(len(groups) - _MOST_REASONS, "more reason")
        yield Entry([Span(f"  {more}: [ and ] go through the hosts", "dim")])


def _link(link: Link, is_origin: bool, column: int, width: int) -> Iterator[Entry]:
    place = f"  {'›' if is_origin else ' '} {tail(link.place, column):{column}}  "
    lead = Span(place, "key" if is_origin else "accent")
    return _entries(labelled(lead, link.text, width, "" if is_origin else "dim"), link)


def _cause(found: Cause, width: int) -> Iterator[Entry]:
    label = "Likely" if found.certainty is Certainty.LIKELY else "Cause"
    yield from _entries(_field(label, found.summary, width, "problem", "!"), found.origin, "alarm")
    if found.fix:
        yield from _entries(_field("Fix", found.fix, width, "good"), found.origin, "alarm")
    column = min(max((len(link.place) for link in found.chain), default=0), width * 2 // 5)
    for link in found.chain if len(found.chain) > 1 else ():
        yield from _link(link, link == found.origin, column, width)


def _said(view: View, cell: Cell, result: Any, width: int, room: int) -> Iterator[Entry]:
    why, is_explained = cell.explanation, view.cause is not None
    text = failures.ending(failures.of_result(result) or "failed", room)
    mark, ground = (" ", "") if is_explained else ("!", "alarm")
    if rest := failures.beyond(text, view.cause.summary) if view.cause else text:
        yield from _entries(_field("Ansible", rest, width, "bad", mark), text, ground)
    for line in failures.details(result):
        yield from _entries(_field("", failures.ending(line, room), width, "dim"), line)
    if why and " ".join(why.problem.split()) not in " ".join(text.split()) and not is_explained:
        yield from _entries(_field("Error", why.problem, width, "problem"))
    if why and (why.expression or why.where):
        where = " at ".join(filter(None, (why.expression, why.where)))
        yield from _entries(_field("In", where, width, "violet"), Link("", why.where))
    if why and why.values:
        yield from _entries(_field("With", "\n".join(why.values), width, "cyan"))
    for number, (name, value) in enumerate(view.session.sent(view.shown).items()):
        label = "" if number else "Arguments"
        yield from _entries(_field(label, f"{name}: {brief(value)}", width), [value])


def _at_risk(view: View, width: int) -> Iterator[Entry]:
    if view.held and (text := wording.handlers_at_risk(view.summary)):
        yield from _entries(labelled(Span("~ ", "warn"), text, width, "warn"))


def _look(view: View, width: int) -> Iterator[Entry]:
    """The latest at this task and host, if it was stuck."""
    key, host = view.summary.steps[view.shown.step].key, view.host
    for found in [each for each in view.session.looks() if each[:2] == (key, host)][-1:]:
        if view.cause is None:
            lines = _field(f"After {found.seconds} s", found.text, width, "warn")
            yield from _entries(lines, found.text, "caution")
        for line in wording.process_tree(found):
            yield from _entries(labelled(Span(" " * _LABEL), line, width, "dim"))


def rows(view: View, width: int, room: int) -> Iterator[Entry]:
    """`room` is how many lines a message may take."""
    yield from _reasons(view)
    if view.cause:
        yield from _cause(view.cause, width)
    for cell in view.failures[:1]:
        part = view.part_of(cell)
        yield from _at_risk(view, width)
        yield from _said(
            view, cell, (part if marks.failed(part.status) else cell).result, width, room
        )
    yield from _look(view, width)
