"""The file of the selected task, with its breakpoints."""

from __future__ import annotations

import re

from pbdebug.model import Step
from pbdebug.tui.lines import Line, Span, rule, tail
from pbdebug.tui.rows import Rows
from pbdebug.tui.tasks import breakpoint_mark
from pbdebug.tui.view import Place, View

# Line by line, so that colouring costs the same in any size of file.
_KEY = re.compile(r"""(\s*(?:- +)*)((?:[\w.\-/]+|"[^"]*"):(?=\s|$))?""")
_TOKEN = re.compile(r"(\{\{.*?\}\}|\{%.*?%\}|(?<!\S)#.*)")
_CONSTANT = re.compile(r"\s*(true|false|yes|no|null|~|-?[\d.]+|[|>][-+]?)\s*", re.IGNORECASE)


def colour(text: str) -> list[Span]:
    found = _KEY.match(text)
    assert found  # every part of the pattern is optional
    key, rest = found[2] or "", text[found.end() :]
    spans = [Span(found[1], "dim"), Span(key, "accent")]
    plain = "warn" if _CONSTANT.fullmatch(rest) else "bold" if key == "name:" else ""
    for number, part in enumerate(_TOKEN.split(rest)):
        token = "dim italic" if part.startswith("#") else "violet"
        spans.append(Span(part, token if number % 2 else plain))
    return spans


class Source(Rows):
    HINT = "`b` or a click in the margin sets a breakpoint  `←→` scroll  `e` edit"
    BESIDE = True

    def __init__(self, view: View) -> None:
        super().__init__("source")
        self.view = view
        self._place: Place | None = None
        self._text: str | None = None
        self._lines: list[str] = []
        self._read: object = None
        self._shift = 0
        self._starts: dict[tuple[str, int], Step] = {}
        self._indexed = 0

    def heading(self, width: int) -> Line:
        place = self._place
        title = f"{place.path}:{place.line}" if place and place.path else "Source"
        return rule([Span(f" {tail(title, width - 4)} ", self.title_tone())], [], width)

    def rebuild(self) -> None:
        view, place = self.view, self.view.place
        steps = view.summary.steps[self._indexed :]
        self._indexed += len(steps)
        for step in (*steps, *view.status.upcoming, *view.status.later):
            self._starts[step.source, step.line] = step
        # The text changes when a task is edited, and when more of it turns out to be secret.
        live = (self._indexed, view.commands, view.status.state) if view.session.debugger else ()
        read = (place and place.source, live)
        if read != self._read or self._text is None:
            self._read = read
            text = view.session.source(place.source) if place and place.source else None
            if text != self._text:
                self._text = text
                whole = (text or "").removeprefix("\ufeff").replace("\r\n", "\n")
                self._lines = whole.removesuffix("\n").split("\n") if text else []
        if place and place != self._place:
            self._place, self.cursor, self._shift = place, max(place.line - 1, 0), 0
            spare = self.page - (place.end - place.line + 1)
            self.scroll_row(self.cursor - max(spare // 2, min(1, self.page // 4)))

    def on_resize(self) -> None:
        self._place = None  # so that the task is centred again

    def count(self) -> int:
        return len(self._lines) or 1

    def ground(self, index: int) -> str:
        place = self._place
        return "here" if place and self._lines and place.line <= index + 1 <= place.end else ""

    def row(self, index: int, width: int) -> Line:
        place = self._place
        if not place or not self._lines:
            return [Span(" No source for this task." if place else "", "dim")]
        step = self._starts.get((place.source, index + 1))
        mark = breakpoint_mark(self.view, step) if step else Span(" ")
        here = index + 1 == place.line
        number = f"{index + 1:>{len(str(len(self._lines)))}} "
        return [
            mark._replace(click="breakpoint"),
            Span(("›" if self.view.peek else "▶") if here else " ", "key", "breakpoint"),
            Span(number, "key" if here else "dim", "breakpoint"),
            *colour(self._lines[index][self._shift : self._shift + width * 2]),
        ]

    def action_sideways(self, by: int) -> None:
        self._shift = max(self._shift + by * 8, 0)
        self.sync()

    @property
    def where(self) -> str:
        """The cursor's line, as `toggle` takes it."""
        return f"{self._place.path}:{self.cursor + 1}" if self._place else ""
