"""The task tree: what has run, the selected step's loop items, and what is still ahead."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pbdebug.model import Frame, Item, Step
from pbdebug.tui import marks
from pbdebug.tui.lines import Line, Span, rule, spread
from pbdebug.tui.rows import Rows
from pbdebug.tui.values import duration
from pbdebug.tui.view import Place, View

_TIMES_FROM = 58


class Node(NamedTuple):
    kind: str  # frame, step, item or ahead
    depth: int = 0
    #: Of the step or the item.
    number: int = 0
    step: Step | None = None
    frame: Frame | None = None


def _branches(before: Sequence[Frame], stack: Sequence[Frame]) -> Iterator[Node]:
    """The headings that lead from one task's stack to the next task's."""
    pairs = enumerate(zip(before, stack, strict=False))
    shared = next((n for n, (a, b) in pairs if a != b), min(len(before), len(stack)))
    return (Node("frame", depth, frame=stack[depth]) for depth in range(shared, len(stack)))


class Tasks(Rows):
    HINT = "`↑↓` select a task  `b` breakpoint  `u` run to it  `/` search  `Tab` next panel"
    MARKED = True

    def __init__(self, view: View) -> None:
        super().__init__("tasks")
        self.view = view
        self._past: list[Node] = []
        self._ahead: list[Node] = []
        self._ahead_of: object = None
        #: The row of each step, before loop items are put in.
        self._row_of: list[int] = []
        self._items: list[Sequence[Item]] = []
        self._item_count = self._items_at = 0
        self._followed: object = None

    def heading(self, width: int) -> Line:
        right = marks.initials(self.view.summary)
        if self._timed(width):
            right += [Span(" time ", "dim"), Span("─" * 7, "rule")]
        return rule([Span(" Tasks ", self.title_tone())], [*right, Span("─", "rule")], width)

    def _timed(self, width: int) -> bool:
        return width >= _TIMES_FROM and all(side.live for side in self.view.summary.run.sides)

    def rebuild(self) -> None:
        view = self.view
        self._grow()
        own = view.step is not None and view.shown == view.cursor
        self._items = [cell.items if cell and own else () for cell in view.cells]
        looped = [each for each in self._items if each and each[0].label is not None]
        self._item_count = max(map(len, looped), default=0)
        if view.step is None:
            return
        here = self._row_of[view.cursor.step]
        self._items_at = here + 1
        followed = (view.cursor.step, view.cursor.item, self._item_count, self.size)
        if followed != self._followed or (view.peek is None and self.cursor >= self._end):
            item = min(view.cursor.item, self._item_count - 1)
            if item > 0 or item < 0 or self.cursor != here + 1:
                self.cursor = here + (item + 1 if item > 0 else 0)
            self._followed = followed
            if not view.cursor.item:
                self.reveal(here + min(self._item_count, self.page - 3), margin=0)
            self.reveal(self.cursor)

    def _grow(self) -> None:
        steps = self.view.summary.steps
        for number in range(len(self._row_of), len(steps)):
            step = steps[number]
            self._past += _branches(steps[number - 1].stack if number else (), step.stack)
            self._row_of.append(len(self._past))
            self._past.append(Node("step", len(step.stack), number, step))
        known = len(self._row_of)
        upcoming = [*self.view.status.upcoming, *self.view.status.later]
        if (known, upcoming) != self._ahead_of:
            self._ahead_of, self._ahead = (known, upcoming), []
            stack = steps[known - 1].stack if known else ()
            for step in upcoming:
                self._ahead += _branches(stack, step.stack)
                self._ahead.append(Node("ahead", len(step.stack), step=step))
                stack = step.stack

    @property
    def _end(self) -> int:
        return len(self._past) + self._item_count

    def count(self) -> int:
        return self._end + len(self._ahead)

    def _node_at(self, index: int) -> Node:
        if index >= self._end:
            return self._ahead[index - self._end]
        if index < self._items_at:
            return self._past[index]
        if index < self._items_at + self._item_count:
            return Node("item", self._past[self._items_at - 1].depth + 1, index - self._items_at)
        return self._past[index - self._item_count]

    def selectable(self, index: int) -> bool:
        return self._node_at(index).frame is None

    def searched(self, index: int) -> str:
        step = self._node_at(index).step
        return f"{step.name} {step.action} {step.where}" if step else super().searched(index)

    def row(self, index: int, width: int) -> Line:
        node = self._node_at(index)
        if node.frame:
            return self._frame(node.frame, node.depth, faint=index >= self._end)
        if node.step:  # one that has run can have been edited, or have lost a secret
            now = self.view.summary.steps[node.number] if node.kind == "step" else node.step
            return self._step(node, now, width)
        return self._item(node, width)

    def _frame(self, frame: Frame, depth: int, faint: bool) -> Line:
        if frame.kind == "play":
            tones = ("dim", "dim") if faint else ("violet bold", "title")
            return [Span(" PLAY ", tones[0]), Span(frame.name, tones[1])]
        name = "" if frame.name == frame.kind else frame.name
        return [
            Span(f"   {' ' * depth}{frame.kind} ", "dim" if faint else "violet"),
            Span(name + (f" ({frame.item})" if frame.item else ""), "dim" if faint else ""),
        ]

    def _step(self, node: Node, step: Step, width: int) -> Line:
        summary = self.view.summary
        past = node.kind == "step"
        groups = summary.groups(node.number) if past else []
        pause = self.view.status.held
        here = past and pause is not None and pause.kind != "end" and pause.step == node.number
        number = str(node.number + 1) if past else "·"
        left = [
            marks.severity(summary, groups),
            breakpoint_mark(self.view, step),
            Span("▶" if here else " ", "key"),
            Span(f"{' ' * node.depth}{number:>{len(str(len(self._row_of)))}} ", "dim"),
            Span(step.name, "bold" if here else "" if past else "dim"),
        ]
        right = [Span(" "), *marks.statuses(summary, groups)] if past else []
        if past and self._timed(width):
            seconds = summary.seconds[node.number]
            times = " ".join(f"{duration(each):>6}" for each in seconds) if all(seconds) else ""
            right.append(Span(times.ljust(13), "dim"))
        return spread(left, right, width)

    def _item(self, node: Node, width: int) -> Line:
        items = [each[node.number] if node.number < len(each) else None for each in self._items]
        label = next((item.label for item in items if item and item.label is not None), "")
        shown = [items[side] for side in marks.sides(self.view.summary)]
        right = [Span(" "), *(marks.word(item.status if item else None) for item in shown)]
        right.append(Span(" " * 13 if self._timed(width) else ""))
        branch = "└" if node.number == self._item_count - 1 else "├"
        return spread([Span(f"    {' ' * node.depth}{branch} ", "dim"), Span(label)], right, width)

    def moved(self) -> None:
        node = self._node_at(self.cursor)
        if node.kind == "ahead" and node.step:
            self.view.peek = Place.of(node.step)
            self.view.console.on_change()
        elif node.kind == "item":
            self.view.select(item=node.number)
        else:
            self.view.select(node.number)
            self.cursor = self._row_of[node.number]


def breakpoint_mark(view: View, step: Step) -> Span:
    found = view.session.breakpoints.on(step)
    if any(each.enabled for each in found):
        return Span("●", "bad")
    return Span("○" if found else " ", "dim")
