"""What ansible-playbook printed, read a page at a time."""

from __future__ import annotations

from pbdebug.console import wording
from pbdebug.model import failed
from pbdebug.tui.lines import Line, Span
from pbdebug.tui.rows import Rows
from pbdebug.tui.view import View

_PAGE = 256
_MOST_HELD = 5
_TONES = {
    "title": ("PLAY", "TASK", "RUNNING HANDLER"),
    "good": ("ok:",),
    "warn": ("changed:", "FAILED - RETRYING", "ASYNC"),
    "bad": ("fatal:", "failed:", "ERROR", "[ERROR]", "An exception"),
    "cyan": ("skipping:", "included:", "...ignoring"),
    "violet": ("[WARNING]", "[DEPRECATION"),
}


class Output(Rows):
    HINT = "`G` follows the end  `←→` scroll  `Enter` the other side's output  `/` search"

    def __init__(self, view: View) -> None:
        super().__init__("output")
        self.view = view
        self.side = 0
        self._length = self._stored = 0
        self._held: list[str] = []
        self._pages: dict[int, list[str]] = {}
        self._shift = 0
        self._read: object = None

    def sides(self) -> list[int]:
        session = self.view.session
        return [side for side in (0, 1) if session.output_length(side)] or [0]

    def rebuild(self) -> None:
        session, sides = self.view.session, self.sides()
        self.side = self.side if self.side in sides else sides[0]
        self._stored, self._held = session.output_length(self.side), self._held_failures()
        length = self._stored + len(self._held)
        if (self.side, length, self.view.status.state) != self._read:
            self._read = (self.side, length, self.view.status.state)
            following = self.top + self.page >= self._length
            self._length, self._pages = length, {}
            if following:
                self.cursor = max(length - 1, 0)
                self.scroll_row(length)

    def _held_failures(self) -> list[str]:
        """Ansible prints a failure only once it is let through."""
        view, lines = self.view, []
        pause = view.status.held if view.held else None
        for host in pause.hosts[:_MOST_HELD] if pause else ():
            cell = view.session.cell(pause.step, host, self.side) if pause else None
            if cell and failed(cell.status):
                lines += [
                    f"fatal: [{view.summary.hosts[host]}]: (held)",
                    *wording.failure(cell, lines=500).split("\n"),
                ]
        return lines

    def count(self) -> int:
        return self._length

    def searched(self, index: int) -> str:
        if index >= self._stored:
            return "".join(self._held[index - self._stored :][:1])
        number, offset = divmod(index, _PAGE)
        if number not in self._pages:
            if len(self._pages) > 8:
                self._pages.clear()
            self._pages[number] = self.view.session.output(self.side, number * _PAGE, _PAGE)
        page = self._pages[number]
        return page[offset] if offset < len(page) else ""

    def row(self, index: int, width: int) -> Line:
        text = self.searched(index)
        tone = next((tone for tone, starts in _TONES.items() if text.startswith(starts)), "")
        return [Span(" " + text[self._shift : self._shift + width * 2], tone)]

    def action_sideways(self, by: int) -> None:
        self._shift = max(self._shift + by * (self.columns // 2), 0)
        self.sync()

    def action_choose(self) -> None:
        self.side = 1 - self.side
        self.sync()
