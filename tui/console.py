"""The console's log, and the input line that it shares with search."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.widgets import Input

from pbdebug.model import printable
from pbdebug.tui.lines import Line, Span, hint, wrap
from pbdebug.tui.rows import Rows

_MOST_LINES = 5000
_WELCOME = "  Try `print EXPR`, `why VAR`, `set VAR=YAML` or `help`. `Tab` completes."


class Log(Rows):
    HINT = "`:` type a command  `↑↓` scroll  `z` zoom"

    def __init__(self) -> None:
        super().__init__("console")
        self.written: list[Span] = []
        self._lines: list[Span] = []
        self._wrapped = self._width = 0

    def write(self, text: str, tone: str = "") -> None:
        lines = text.split("\n")
        self.written += [Span(line, tone) for line in lines[:_MOST_LINES]]
        if len(lines) > _MOST_LINES:
            self.written.append(Span(f"… {len(lines) - _MOST_LINES:,} more lines", "dim"))

    def rebuild(self) -> None:
        if self._width != self.columns:
            self._width, self._wrapped, self._lines = self.columns, 0, []
        if self._wrapped < len(self.written):
            for span in self.written[self._wrapped :]:
                self._lines += [Span(f" {t}", span.tone) for t in wrap(span.text, self._width - 1)]
            self._wrapped, self.cursor = len(self.written), len(self._lines) - 1
            self.scroll_row(self.cursor)

    def on_resize(self) -> None:
        self.scroll_row(self.count())

    def count(self) -> int:
        return len(self._lines) or 1

    def row(self, index: int, width: int) -> Line:
        return [self._lines[index]] if self._lines else hint(_WELCOME, "dim")


class Typed(Input):
    """Refuses pasted control characters, which Input would hand to the terminal."""

    def __init__(self, id: str, password: bool = False) -> None:
        restrict = None if password else r"[^\x00-\x1f\x7f-\x9f]*"
        super().__init__(
            id=id, password=password, restrict=restrict, compact=True, select_on_focus=False
        )
        self.cursor_blink = False


class CommandLine(Typed):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "recall(-1)"),
        Binding("down", "recall(1)"),
        Binding("tab", "complete"),
    ]

    def __init__(
        self,
        complete: Callable[[str], list[str]],
        edited: Callable[[int], None],
        entered: Callable[[str], None],
    ) -> None:
        """`edited` gets 0, or 1 or -1 for an arrow in a search. Calls, to keep the keys' order."""
        self._edited, self._entered = edited, entered
        super().__init__("line")
        self.searching = False
        #: Completions on offer, for the line under this one.
        self.offers: list[str] = []
        self._complete = complete
        # In memory only: a line may hold a secret.
        self._history: list[str] = []
        self._recalled = 0

    def put(self, text: str) -> None:
        self.value = text
        self.cursor_position = len(text)

    def watch_value(self) -> None:
        if self.is_mounted:
            self._edited(0)

    async def action_submit(self) -> None:
        self._entered(self.value.strip() if self.searching else self.value.strip().lstrip(":"))

    def remember(self, line: str) -> None:
        if self._history[-1:] != [line]:
            self._history.append(line)
        self._recalled = len(self._history)

    def action_recall(self, by: int) -> None:
        if self.searching:
            self._edited(by)
            return
        self._recalled = max(min(self._recalled + by, len(self._history)), 0)
        self.put([*self._history, ""][self._recalled])

    def offer(self) -> None:
        if self.searching or not self.value:
            self.offers = []
        elif len(self.offers) < 2 or self.value not in self.offers:
            self.offers = [e for e in self._complete(self.value) if e == printable(e, True)]

    def action_complete(self) -> None:
        """Fill in what all completions share; after that, go through them."""
        self.offer()
        if not self.offers:
            return
        shared = os.path.commonprefix(self.offers)  # noqa: RUF071
        if len(self.offers) == 1:
            self.put(shared + (" " if " " not in shared else ""))
        elif len(shared) > len(self.value):
            self.put(shared)
        else:
            at = self.offers.index(self.value) + 1 if self.value in self.offers else 0
            self.put(self.offers[at % len(self.offers)])
