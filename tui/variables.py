"""The selected host's variables, raw and rendered. Looking at them runs no lookup."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from functools import partial
from typing import ClassVar

from textual.binding import Binding, BindingType

from pbdebug.console import wording
from pbdebug.session.api import Variable
from pbdebug.tui.lines import Line, Span, clip, labelled, pad, plural
from pbdebug.tui.messages import Run
from pbdebug.tui.rows import Entry, Listing
from pbdebug.tui.values import brief, outline
from pbdebug.tui.view import View
from pbdebug.tui.worker import Fetched, Worker

_FOLD = object()
_MAGIC = ("ansible_", "inventory_", "role_", "discovered_interpreter_")


def _is_ansibles(variable: Variable) -> bool:
    own = ("group_names", "playbook_dir", "gather_subset", "module_setup")
    return variable.name.startswith(_MAGIC) or variable.name in own


def _summary(variable: Variable, column: int, width: int) -> Line:
    line = [
        Span("+ " if variable.changed else "  ", "warn bold"),
        Span(pad(variable.name, column) + " ", "warn" if variable.changed else "accent"),
    ]
    raw = brief(variable.raw, width)
    if variable.note:
        return [*line, Span(clip(raw, width // 3), "violet"), Span(f"  {variable.note}", "warn")]
    if variable.raw != variable.rendered:
        rendered = Span(brief(variable.rendered, width))
        return [*line, Span(clip(raw, width // 3), "violet"), Span(" → ", "dim"), rendered]
    return [*line, Span(raw)]


def _details(variable: Variable, width: int) -> Iterator[Line]:
    parts = {"raw": variable.raw, "rendered": variable.rendered}
    if variable.raw == variable.rendered:
        parts = {"value": variable.raw}
    for label, value in parts.items():
        for number, text in enumerate(outline(value, width - 14, 5000)):
            yield [Span(f"    {'' if number else label:10}", "dim"), Span(text)]
    if variable.note:
        yield from labelled(Span("    note      ", "dim"), variable.note, width, "warn")


class Variables(Listing):
    HINT = "`/` filter  `Enter` unfold  `w` why  `y` copy  `P` print, with lookups  `R` reveal"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("w", "ask('why')"),
        Binding("P", "ask('print')"),
        Binding("R", "ask('reveal')"),
    ]

    def __init__(self, view: View, worker: Worker) -> None:
        super().__init__("variables")
        self.view = view
        self._fetched: Fetched[list[Variable]] = Fetched(worker, self.sync)
        self._filter = ""
        self._opened: str | None = None
        self._unfolded = False

    def inputs(self) -> Hashable:
        return self._fetched.key, self._filter, self._opened, self._unfolded

    def rebuild(self) -> None:
        view, session = self.view, self.view.session
        if view.step:
            key = (view.cursor[:2], view.status.state, view.status.pause, view.commands)
            self._fetched.want(key, partial(session.variables, view.cursor._replace(item=0)))
        super().rebuild()

    def build(self, width: int) -> list[Entry]:
        fetched, wanted = self._fetched, self._filter.lower()
        if fetched.value is None:
            return [
                Entry(line) for line in labelled(Span("  "), fetched.error or "…", width, "dim")
            ]
        found = [each for each in fetched.value if wanted in each.name.lower()]
        found.sort(key=lambda each: (_is_ansibles(each), not each.changed))
        magic = 0 if wanted or self._unfolded else sum(map(_is_ansibles, found))
        column = min(max((len(each.name) for each in found), default=0), width // 3)
        entries = []
        for each in found[: len(found) - magic]:
            entries.append(Entry(partial(_summary, each, column), each.name))
            if each.name == self._opened:
                entries += [Entry(line, each.name) for line in _details(each, width)]
        if magic:
            entries.append(
                Entry([Span(f"  ▸ +{magic:,} of Ansible's own, and facts", "dim")], _FOLD)
            )
        count = f"  {plural(len(found), 'variable')} on {self.view.host}"
        if wanted:
            count += f" with “{self._filter}” in the name, of {len(fetched.value):,}"
        return [*entries, Entry([Span(count, "dim")])]

    def search(self, text: str, by: int) -> bool:
        if text != self._filter:
            self._filter, self.cursor = text, 0
            self.rebuild()
        self.go(self.cursor + by)
        return len(self.entries) > 1

    def action_choose(self) -> None:
        name = self.subject
        if name is _FOLD:
            self._unfolded = True
            self.sync()
            return
        self._opened = None if name == self._opened else name
        self.rebuild()
        self.go(self.index_of(name) or 0)
        if self._opened:
            self.scroll_row(self.cursor)

    @property
    def value(self) -> str | None:
        found = [each.rendered for each in self._fetched.value or () if each.name == self.subject]
        return (
            None if not found else found[0] if isinstance(found[0], str) else wording.show(found[0])
        )

    def action_ask(self, command: str) -> None:
        if isinstance(self.subject, str):
            self.post_message(Run(f"{command} {self.subject}"))
