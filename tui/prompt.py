"""The input line at the foot of the screen, as the console or as a search."""

from __future__ import annotations

from textual.app import ComposeResult
from textual.containers import Horizontal

from pbdebug.console import COMMANDS
from pbdebug.tui import hosts
from pbdebug.tui.commander import Commander
from pbdebug.tui.console import CommandLine
from pbdebug.tui.lines import Line, Span, hint
from pbdebug.tui.panels import Panels
from pbdebug.tui.rows import Bar, Rows


class PromptLine(Horizontal):
    def __init__(self, panels: Panels, commander: Commander) -> None:
        super().__init__()
        self._panels, self._commander = panels, commander
        self.line = CommandLine(commander.complete, self._edited, self._entered)
        self._sign = Bar(lambda _: [Span(" /" if self.line.searching else " :", "key")], "band")
        self._origin: Rows = panels.tasks
        self._found = True
        self._last_search = ""
        self.display = False

    def compose(self) -> ComposeResult:
        yield self._sign
        yield self.line

    def open(self, searching: bool, text: str = "") -> None:
        if isinstance(self.screen.focused, Rows):
            self._origin = self.screen.focused
        self._origin.set_class(searching, "searched", update=False)
        self.line.searching = False
        self.line.put(text)
        self.line.searching, self.display, self._found = searching, True, True
        self.line.offer()
        self._sign.sync()
        self.screen.set_focus(self.line)
        if not searching:
            self._commander.learn_names()
        self._panels.view.console.on_change()

    def close(self, refocus: bool = True) -> None:
        self._origin.remove_class("searched", update=False)
        if refocus:
            panels = self._panels
            origin = self._origin if self._origin.display else panels.zoom or panels.tasks
            self.screen.set_focus(origin)
        self.display = False
        self._panels.view.console.on_change()

    def cancel(self) -> None:
        if self.line.searching:
            self._origin.search("", 0)
        self.close()

    def on_descendant_blur(self) -> None:
        if self.display and isinstance(self.screen.focused, Rows):
            self.close(refocus=False)

    def _search(self, text: str, by: int) -> None:
        panels = self._panels
        self._found = self._origin.search(text, by)
        if not self._found and self._origin is panels.tasks:
            self._found = hosts.search(panels.view, text, by)
        panels.view.console.on_change()

    def _edited(self, by: int) -> None:
        if self.line.searching:
            self._search(self.line.value, by)
        self.line.offer()
        self._panels.view.console.on_change()

    def _entered(self, text: str) -> None:
        if self.line.searching:
            if not text:
                filters = self._origin is self._panels.variables
                self._search("" if filters else self._last_search, int(not filters))
            self._last_search = text or self._last_search
            self.close()
        elif text:
            self.line.remember(text)
            self.line.put("")
            self._panels.bring(self._panels.console)
            self._commander.run(text)
            self._commander.learn_names()
        else:
            self.close()

    def footer(self) -> Line:
        """What goes under the input line, in place of the keys."""
        line = self.line
        if line.searching:
            missing = Span("" if self._found else " Not found. ", "bad")
            where = (
                f" Searching {'this pane' if 'pane' in str(self._origin.id) else self._origin.id}."
            )
            return [
                missing,
                *hint(f"{where}  `↑↓` other matches  `Enter` stays  `Esc` leaves", "dim"),
            ]
        name, space, _ = line.value.lstrip().partition(" ")
        if line.offers and not line.value.endswith(" ") and line.offers != [line.value]:
            start = line.value.rfind(" ") + 1
            return [Span(" Tab ", "key")] + [
                Span(f" {each[start:]} ", "reverse" if each == line.value else "")
                for each in line.offers[:40]
            ]
        if name in COMMANDS and (space or line.offers):
            command = COMMANDS[name]
            return [Span(f" {name} {command.usage}  ", "key"), Span(command.help, "dim")]
        return hint(
            " `Enter` runs  `Tab` completes  `↑↓` history  `PgUp` scrolls  `Esc` leaves", "dim"
        )
