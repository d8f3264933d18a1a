"""The two widgets that everything is drawn with. Both paint only lines that have changed."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, ClassVar, NamedTuple

from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Region, Size
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widget import Widget

from pbdebug.tui.lines import Line, Span, fit, measure
from pbdebug.tui.theme import paint

Painted = tuple[tuple[Span, ...], str]


def _action_at(line: Line, x: int) -> str:
    for span in line:
        x -= measure([span])
        if x < 0:
            return span.click
    return ""


class Bar(Widget):
    """One line, drawn by a function of the width."""

    ALLOW_SELECT = False

    def __init__(self, draw: Callable[[int], Line], ground: str = "", id: str = "") -> None:
        super().__init__(id=id or None)
        self._draw, self._ground = draw, ground
        self._drawn: tuple[Span, ...] = ()

    def _compose_line(self) -> tuple[Span, ...]:
        return tuple(fit(self._draw(self.size.width), self.size.width))

    def sync(self) -> None:
        if self._compose_line() != self._drawn:
            self.refresh()

    def render_line(self, y: int) -> Strip:
        self._drawn = self._compose_line()
        return paint(self._drawn, self._ground, self.app.current_theme.dark)

    async def on_click(self, event: events.Click) -> None:
        if action := _action_at(self._drawn, event.x):
            await self.screen.run_action(action)


class Rows(ScrollView, can_focus=True, inherit_bindings=False):
    """A fixed heading over any number of rows, each of which is made only when it is on screen."""

    ALLOW_SELECT = False
    ALLOW_MAXIMIZE = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down,j", "move(1)"),
        Binding("up,k", "move(-1)"),
        Binding("pagedown", "page(1)"),
        Binding("pageup", "page(-1)"),
        Binding("home,g", "edge(False)"),
        Binding("end,G", "edge(True)"),
        Binding("right,l", "sideways(1)"),
        Binding("left,h", "sideways(-1)"),
        Binding("enter,space", "choose"),
    ]
    #: Keys for the status line while this has the focus.
    HINT: ClassVar[str] = ""
    #: Whether the cursor's row is marked without the focus too.
    MARKED: ClassVar[bool] = False
    #: Whether there is no cursor, so that the keys scroll.
    SCROLLS: ClassVar[bool] = False
    #: Whether another panel is on its left, so that it needs a line there.
    BESIDE: ClassVar[bool] = False

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id)
        self.cursor = 0
        #: Replaces `heading` for a panel that is one of several tabs.
        self.tabs: Callable[[int], Line] | None = None
        self.zoomed = False
        self._painted: dict[int, Painted] = {}
        self._painted_for = (1, 0, False)

    def heading(self, width: int) -> Line:
        return []

    def count(self) -> int:
        raise NotImplementedError

    def row(self, index: int, width: int) -> Line:
        raise NotImplementedError

    def ground(self, index: int) -> str:
        return ""

    def rebuild(self) -> None:
        """Catch up with the session."""

    def moved(self) -> None:
        """The user has moved the cursor."""

    def action_choose(self) -> None:
        """Enter, or a second click."""

    def action_sideways(self, by: int) -> None:
        """Left or right."""

    def selectable(self, index: int) -> bool:
        return True

    def searched(self, index: int) -> str:
        return "".join(span.text for span in self.row(index, 1000))

    @property
    def value(self) -> str | None:
        """What the copy key takes from the cursor's row."""
        return self.searched(self.cursor).strip() if self.count() else None

    @property
    def columns(self) -> int:
        """The width left by the dividing line and the scroll bar's gutter."""
        return max(self.size.width - 1 - (self.BESIDE and not self.zoomed), 1)

    @property
    def page(self) -> int:
        return max(self.size.height - 1, 1)

    @property
    def top(self) -> int:
        return self.scroll_offset.y

    def title_tone(self) -> str:
        return "key reverse" if self.has_focus else "title"

    def sync(self) -> None:
        if not self.size.height:
            return
        self.rebuild()
        self.cursor = max(min(self.cursor, self.count() - 1), 0)
        self.measure()
        size, before = self.size, self._painted
        self._painted, self._painted_for = {}, self._framing()
        changed = [y for y in range(size.height) if self._line(y) != before.get(y)]
        if changed:
            self.refresh(Region(0, changed[0], size.width, changed[-1] + 1 - changed[0]))

    def measure(self) -> None:
        size = Size(self.columns, self.count() + 1)
        if size != self.virtual_size:
            # Assigning to `virtual_size` would lay the whole screen out again.
            self.set_reactive(Widget.virtual_size, size)
            self._scroll_update(size)

    def scroll_row(self, top: int) -> None:
        self.measure()
        top = max(min(top, self.count() - self.page), 0)
        self.scroll_to(y=top, animate=False, immediate=True, force=True)

    def reveal(self, index: int, margin: int = 2) -> None:
        margin = min(margin, (self.page - 1) // 2)
        self.scroll_row(min(max(self.top, index + margin + 1 - self.page), index - margin))

    def go(self, index: int, direction: int = 1) -> None:
        """Put the cursor on the nearest row that can take it."""
        count = self.count()
        index = max(min(index, count - 1), 0)
        if self.SCROLLS:
            self.cursor = index
            self.scroll_row(index)
            self.moved()
            return
        end = count if direction > 0 else -1
        onward, back = range(index, end, direction), range(index, count - 1 - end, -direction)
        found = next((n for way in (onward, back) for n in way if self.selectable(n)), None)
        self.reveal(index)
        if found is not None:
            self.cursor = found
            self.reveal(found)
            self.moved()
        self.sync()

    def action_move(self, by: int) -> None:
        self.go((self.top if self.SCROLLS else self.cursor) + by, 1 if by > 0 else -1)

    def action_page(self, by: int) -> None:
        self.action_move(by * self.page)

    def action_edge(self, last: bool) -> None:
        self.go(self.count() if last else 0, -1 if last else 1)

    def search(self, text: str, by: int) -> bool:
        """Go to the next row that holds the text: from the cursor's own row if `by` is 0."""
        count, wanted = self.count(), text.lower()
        for offset in range(count if text else 0):
            index = (self.cursor + by + offset * (by or 1)) % count
            if self.selectable(index) and wanted in self.searched(index).lower():
                self.go(index)
                return True
        return not text

    def _framing(self) -> tuple[int, int, bool]:
        return self.columns, self.top, self.has_focus

    def _line(self, y: int) -> Painted:
        if y not in self._painted:
            spans, ground = self._inside(y)
            if self.BESIDE and not self.zoomed:
                spans = (Span("│" if y else "┌", "rule paper"), *spans)
            self._painted[y] = spans, ground
        return self._painted[y]

    def _inside(self, y: int) -> Painted:
        width, top, _ = self._painted_for
        index = top + y - 1
        if y == 0:
            return tuple(fit((self.tabs or self.heading)(width), width)), ""
        if index >= self.count():
            return (Span(" " * width),), ""
        ground = self.ground(index)
        if index == self.cursor and not self.SCROLLS:
            active = self.has_focus or self.has_class("searched")
            ground = "cursor" if active else "here" if self.MARKED else ground
        return tuple(fit(self.row(index, width), width)), ground

    def render_lines(self, crop: Region) -> list[Strip]:
        if self._framing() != self._painted_for:
            self._painted, self._painted_for = {}, self._framing()
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        return paint(*self._line(y), self.app.current_theme.dark)

    def on_resize(self) -> None:
        self.sync()

    def on_show(self) -> None:
        self.sync()

    def watch_has_focus(self, _has_focus: bool) -> None:
        self.refresh()  # no style depends on the focus, so skip Textual's restyling

    async def on_click(self, event: events.Click) -> None:
        at = event.get_content_offset(self)
        if at is None or at.y not in self._painted:
            return
        action, index = _action_at(self._painted[at.y][0], at.x), self.top + at.y - 1
        if at.y and index < self.count() and not self.SCROLLS and self.selectable(index):
            again = index == self.cursor
            self.cursor = index
            self.moved()
            if again and not action:
                self.action_choose()
            self.sync()
        if action:
            await self.screen.run_action(action)


class Entry(NamedTuple):
    #: A function of the width where making every row in advance would cost too much.
    line: Line | Callable[[int], Line]
    #: What the row stands for.
    subject: Any = None
    ground: str = ""


class Listing(Rows):
    """Rows from a list, which is made again only when `inputs` or the size changes."""

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id)
        self.entries: list[Entry] = []
        self._inputs: Hashable = None

    def inputs(self) -> Hashable:
        return None

    def build(self, width: int) -> list[Entry]:
        raise NotImplementedError

    def rebuild(self) -> None:
        inputs = (self.inputs(), self.size, self.zoomed)
        if inputs != self._inputs:
            self._inputs, self.entries = inputs, self.build(self.columns)

    def count(self) -> int:
        return len(self.entries)

    def row(self, index: int, width: int) -> Line:
        line = self.entries[index].line
        return line(width) if callable(line) else line

    def ground(self, index: int) -> str:
        return self.entries[index].ground

    @property
    def subject(self) -> Any:
        return self.entries[self.cursor].subject if self.cursor < len(self.entries) else None

    def index_of(self, subject: Any) -> int | None:
        return next((n for n, each in enumerate(self.entries) if each.subject == subject), None)
