"""What the task returned on each side; before it runs, the arguments that it will get."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from functools import partial
from typing import Any

from pbdebug.console import wording
from pbdebug.model import Cell, diffs
from pbdebug.model.causes import Link
from pbdebug.session.api import Arguments
from pbdebug.tui import failure, marks
from pbdebug.tui.lines import Line, Span, fit, labelled, wrap
from pbdebug.tui.rows import Entry, Listing
from pbdebug.tui.table import Table
from pbdebug.tui.values import brief, duration, outline
from pbdebug.tui.view import View
from pbdebug.tui.worker import Fetched, Worker

_FIRST = ("msg", "stderr", "stdout", "rc")
_MOST_ITEMS = 100
_MOST_KEYS = 500


def _fields(result: Any) -> dict[str, Any]:
    if not isinstance(result, dict):
        return {} if result is None else {"result": result}
    repeats = [f"{name}_lines" for name in ("stdout", "stderr") if name in result]
    return {str(name): value for name, value in result.items() if name not in repeats}


class Result(Listing):
    HINT = "`↑↓` move  `z` zoom, with more of each long value  `y` copy  `/` search"

    def __init__(self, view: View, worker: Worker) -> None:
        super().__init__("result")
        self.view = view
        self._arguments: Fetched[list[Arguments]] = Fetched(worker, self.sync)
        self._seen: object = None

    def _asked(self) -> Hashable:
        view = self.view
        pause = view.status.held
        ahead = pause and pause.kind in ("before", "item") and pause.step == view.cursor.step
        return (view.cursor[:2], pause, view.commands) if ahead else None

    def inputs(self) -> Hashable:
        return self.view.version, self._asked(), self._arguments.key

    def rebuild(self) -> None:
        view = self.view
        if asked := self._asked():
            self._arguments.want(
                asked, partial(view.session.arguments, view.cursor._replace(item=0))
            )
        super().rebuild()
        if view.cursor != self._seen:
            self._seen, self.cursor = view.cursor, 0
            self.scroll_row(0)

    def build(self, width: int) -> list[Entry]:
        view = self.view
        if view.step is None:
            return []
        entries = [Entry(line) for line in self._ahead(width)] if self._asked() else []
        cells = {n: cell for n, cell in enumerate(view.cells) if cell and cell.status}
        if cells and entries:
            name = view.summary.steps[view.shown.step].name
            entries.append(
                Entry([Span(f"  Result of task {view.shown.step + 1}, {name}", "title")])
            )
        entries += self._lead(cells, width)
        # One side's failure has been shown whole, and a table would only repeat it.
        if len(cells) == 2 or (cells and (self.zoomed or not view.failures)):
            entries += self._results(cells, width)
        running = "running" in view.summary.behaviour(*view.shown[:2])[0]
        text = f"  {'Still running' if running else 'No result'} on {view.host}."
        return entries or [Entry([Span(text, "dim")])]

    def _ahead(self, width: int) -> Iterator[Line]:
        view, fetched = self.view, self._arguments
        assert view.step
        yield [
            Span(f"  {view.step.action} ", "title"),
            Span(f"has not run yet. Its arguments on {view.host}:", "dim"),
        ]
        if fetched.key != self._asked():
            yield [Span("    …", "dim")]
            return
        if fetched.error or not any(arguments for _, arguments in fetched.value or ()):
            yield from labelled(Span("    "), fetched.error or "none", width, "dim")
        items = fetched.value or []
        for label, arguments in items[:_MOST_ITEMS]:
            if label is not None:
                yield [Span("    item ", "violet"), Span(label)]
            for each in arguments:
                name = Span(
                    f"{('  ' if label is not None else '')}    {each.name[:40]}: ", "accent"
                )
                text = "\n".join(outline(each.rendered, width - len(name.text), self._limit))
                yield from labelled(name, text, width)
                indent = Span(" " * len(name.text))
                if each.note:
                    yield from labelled(indent, f"not rendered: {each.note}", width, "warn")
                elif each.raw != each.rendered:
                    yield [indent, Span(f"from {brief(each.raw)}", "dim")]
        if len(items) > _MOST_ITEMS:
            yield [Span(f"    … {len(items) - _MOST_ITEMS:,} more items; `args` lists all", "dim")]

    @property
    def _limit(self) -> int:
        return 5000 if self.zoomed else 100

    def _lead(self, cells: dict[int, Cell], width: int) -> Iterator[Entry]:
        """What failed and why; or the diff of a change."""
        view = self.view
        yield from failure.rows(view, width, 400 if self.zoomed else max(self.page - 3, 5))
        for cell in list(cells.values())[:1]:
            for text in diffs.unified(view.part_of(cell).result)[: self._limit]:
                yield Entry([Span(f"  {text}", marks.diff_tone(text))])

    def moved(self) -> None:
        if isinstance(self.subject, Link):
            self.view.peek_at(self.subject.where)
            self.view.console.on_change()

    def action_choose(self) -> None:
        if isinstance(self.subject, int):
            self.view.select(host=self.subject)

    @property
    def value(self) -> str | None:
        whole = [cell.result for cell in self.view.cells if cell and cell.status]
        if isinstance(self.subject, str | Link):
            return self.subject.text if isinstance(self.subject, Link) else self.subject
        chosen = self.subject if isinstance(self.subject, list) else whole
        found = [each for each in chosen if each is not None]
        return (
            None if not found else found[0] if isinstance(found[0], str) else wording.show(found[0])
        )

    def _results(self, cells: dict[int, Cell], width: int) -> Iterator[Entry]:
        view = self.view
        table = Table.across(width, list(cells), widest=22)
        line, fields = [Span(" " * table.label)], [_fields(None), _fields(None)]
        label = None
        for side, cell in cells.items():
            status, result = cell.status, cell.result
            item = cell.items[view.shown.item] if view.shown.item < len(cell.items) else None
            if item and item.label is not None:
                status, result = item.status, item.result
                label = f"{view.shown.item + 1} of {len(cell.items):,}: {item.label}"
            fields[side] = _fields(result)
            summary = [
                Span("│ ", "rule"),
                Span(f"{view.summary.run.sides[side].label}  ", "title"),
                Span(status or "", marks.tone(status)),
                Span(f"  {duration(cell.seconds)}" if cell.seconds else "", "dim"),
            ]
            line += fit(summary, table.column + 2)
        line[:1] = fit([Span(f"  {view.host}", "title")], table.label)
        yield Entry(line)
        if label:
            yield Entry(
                [Span("  item".ljust(table.label), "violet"), Span("│ ", "rule"), Span(label)]
            )
        names = sorted(
            {*fields[0], *fields[1]},
            key=lambda name: (
                name in ("invocation", "diff"),
                all(each.get(name) in ("", None, [], {}) for each in fields),
                _FIRST.index(name) if name in _FIRST else len(_FIRST),
                name,
            ),
        )
        differing = view.session.differing(view.shown, *fields) if len(cells) == 2 else set()
        for name in names[:_MOST_KEYS]:
            differs = name in differing
            values = [
                outline(each[name], table.column, self._limit) if name in each else ["(absent)"]
                for each in fields
            ]
            mark = Span("~" if differs else " ", "warn")
            failure = name == "msg" and any(marks.failed(cell.status) for cell in cells.values())
            lines = table.lines(
                mark, wrap(name, table.label - 3), values, ("bad" if failure else "")
            )
            yield from (Entry(line, [each.get(name) for each in fields]) for line in lines)
        if len(names) > _MOST_KEYS:
            yield Entry([Span(f"  … {len(names) - _MOST_KEYS:,} more keys", "dim")])
