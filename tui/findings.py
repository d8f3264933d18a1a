"""Each cause once, with its evidence and its consequences under it."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from functools import partial
from typing import Any, ClassVar

from textual.binding import Binding, BindingType

from pbdebug.model import Finding
from pbdebug.store.verdict import verdict
from pbdebug.tui import marks
from pbdebug.tui.lines import Line, Span, clip, labelled, spread
from pbdebug.tui.messages import Run, Say
from pbdebug.tui.rows import Entry, Listing
from pbdebug.tui.values import brief
from pbdebug.tui.view import View

_MOST = 50


def _value(value: Any) -> str:
    return value[:2000] if isinstance(value, str) and value else brief(value, 2000)


class Findings(Listing):
    HINT = "`Enter` opens a finding and goes to it  `w` why its variable  `z` zoom"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("w", "why")]

    def __init__(self, view: View) -> None:
        super().__init__("findings")
        self.view = view
        self.roots: list[Finding] = []
        self._footer: list[tuple[str, str]] = []
        self._headline = Span("")
        self._counted: Hashable = None
        self._opened: int | None = None
        self._followed: object = None

    def tally(self) -> None:
        """Read the whole summary again, but only if the run has gone on."""
        summary = self.view.summary
        counted = (
            len(summary.findings),
            len(summary.steps),
            self.view.status.state,
            self.view.status.pause,
        )
        if counted == self._counted:
            return
        self._counted, self.roots = counted, summary.roots()
        coverage, said = summary.coverage(), verdict(summary)
        self._headline = Span(f"  {said.headline}", "good" if said.clean else "warn")
        self._footer = [(" ", f"{said.checked} {said.unseen.replace('`', '')}".strip())] + [
            ("?", f"Task {step + 1} on {marks.host_names(summary, hosts)}: {reason}")
            for step, hosts, reason in coverage.gaps[:_MOST]
        ]

    def inputs(self) -> Hashable:
        return self._counted, self._opened

    def rebuild(self) -> None:
        view, summary = self.view, self.view.summary
        here = summary.behaviour(*view.shown[:2])[1] if view.step else ()
        followed = (here, bool(self.roots))
        moved = followed != self._followed
        if moved:
            self._followed = followed
            causes = {summary.root(summary.findings[number]).id for number in here}
            self._opened = self._most_telling([root for root in self.roots if root.id in causes])
        super().rebuild()
        if moved and not self.has_focus:
            self._bring_up()

    def _most_telling(self, here: list[Finding]) -> int | None:
        """Which to open. A note can touch every task of a fleet, and must not hide a problem."""
        problems = [root for root in here if root.severity == "problem"]
        chosen = here if self.has_focus else problems or here
        if any(root.id == self._opened for root in chosen):
            return self._opened
        if self._opened is None:
            chosen = problems or self.roots
        return chosen[0].id if chosen else self._opened

    def _bring_up(self) -> None:
        self.cursor = self.index_of(self._opened) or 0 if self._opened is not None else 0
        height = sum(entry.subject == self._opened for entry in self.entries)
        self.scroll_row(min(self.cursor, self.cursor + height - self.page))

    def build(self, width: int) -> list[Entry]:
        entries = []
        if self.view.status.state == "ended":
            if not any(root.severity == "problem" for root in self.roots):
                entries.append(Entry([self._headline]))
        elif not self.roots and self.view.summary.run.compare != "off":
            entries.append(Entry([Span("  No findings so far.", "dim")]))
        for root in self.roots:
            entries.append(Entry(partial(self._title, root.id), root.id))
            if root.id == self._opened:
                entries += [Entry(line, root.id) for line in self._details(root, width)]
                following = self.view.summary.consequences(root)
                entries += [Entry(partial(self._title, f.id), f.id) for f in following]
        for mark, text in self._footer:
            entries += map(Entry, labelled(Span(f"{mark} ", "warn"), text, width, "dim"))
        return entries

    def _title(self, number: int, width: int) -> Line:
        summary = self.view.summary
        finding = summary.findings[number]
        steps = finding.steps or (finding.step,)
        tasks = f"task {steps[0] + 1}" + (f" +{len(steps) - 1}" if len(steps) > 1 else "")
        where = f"  {tasks}  {clip(marks.host_names(summary, finding.hosts), width // 5)}"
        right = [Span(where if width >= 100 else f"  {tasks}", "dim"), Span(" ")]
        if finding.predicted and width >= 100:
            right.insert(0, Span("  predicted", "violet italic"))
        if finding.parent is not None:
            return spread([Span("    └ ", "dim"), Span(finding.title)], right, width)
        problem = finding.severity == "problem"
        left = [
            Span("! ", "problem") if problem else Span("~ ", "warn"),
            Span("▾ " if number == self._opened else "▸ ", "dim"),
            Span(finding.title, "bold" if problem else ""),
        ]
        return spread(left, right, width)

    def _details(self, finding: Finding, width: int) -> Iterator[Line]:
        summary = self.view.summary
        labels = [side.label for side in summary.run.sides]
        parts = [
            (("Evidence" if n == 0 else ""), text, "cyan")
            for n, text in enumerate(finding.evidence)
        ]
        if finding.defined_at:
            setting = f"  ({finding.setting})" if finding.setting else ""
            parts.append(("Defined at", finding.defined_at + setting, ""))
        parts += [("Likely cause" if finding.certainty == "likely" else "Cause", finding.cause, "")]
        parts += [("Fix", finding.fix.replace("\n\n", "\n"), "good")]
        pairs = finding.differences
        if not pairs and None not in finding.values:  # else the evidence says it all
            pairs = ((finding.field, *finding.values),)
        for number, (path, first, second) in enumerate(pairs[:_MOST]):
            both = (f"{labels[0]}: {_value(first)}", f"{labels[1]}: {_value(second)}")
            text = "   ".join((path, *both))
            text = text if len(text) < width - 18 else "\n  ".join((path, *both))
            parts.append((("Differs" if number == 0 else ""), text, ""))
        if len(pairs) > _MOST:
            parts.append(("", f"… and {len(pairs) - _MOST:,} more", "dim"))
        basis = "; predicted, not run" if finding.predicted else ""
        hosts = marks.host_names(summary, finding.hosts, 8)
        parts += [("Hosts", hosts, "dim"), ("Rule", finding.rule + basis, "dim")]
        if len(finding.title) > width * 2 // 3:
            parts.append(("In full", finding.title, "dim"))
        for label, text, tone in parts:
            if text:
                yield from labelled(Span(f"    {label:14}", "dim"), text, width, tone)

    def action_choose(self) -> None:
        if self.subject is None:
            return
        finding = self.view.summary.findings[self.subject]
        there = self.view.cursor == (finding.step, finding.host, finding.item)
        if finding.parent is None:
            self._opened = -1 if there and self._opened == finding.id else finding.id
            super().rebuild()
            self.cursor = self.index_of(finding.id) or 0
            if self._opened == finding.id:
                self._bring_up()
        self.view.console.show(finding)

    @property
    def value(self) -> str | None:
        """The lines to paste, or else the fix."""
        return (
            None
            if self.subject is None
            else self.view.summary.findings[self.subject].fix.split("\n\n", 1)[-1]
        )

    def action_why(self) -> None:
        setting = None if self.subject is None else self.view.summary.findings[self.subject].setting
        self.post_message(Run(f"why {setting}") if setting else Say("No variable is behind this."))
