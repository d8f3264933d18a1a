"""Where each panel goes: by the terminal's size, the chosen tabs and the zoom."""

from __future__ import annotations

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.widget import Widget

from pbdebug.tui import hosts
from pbdebug.tui.console import Log
from pbdebug.tui.findings import Findings
from pbdebug.tui.hostmap import HostMap
from pbdebug.tui.lines import Line, Span, keys, rule, tab
from pbdebug.tui.output import Output
from pbdebug.tui.panes import KEYS, TITLES, PaneView, problems, share
from pbdebug.tui.result import Result
from pbdebug.tui.rows import Bar, Rows
from pbdebug.tui.source import Source
from pbdebug.tui.tasks import Tasks
from pbdebug.tui.variables import Variables
from pbdebug.tui.view import View
from pbdebug.tui.worker import Worker


def _resize(widget: Widget, height: int | str) -> None:
    # Setting a style lays the screen out again, even to the value that it has.
    if str(widget.styles.height) != str(height):
        widget.styles.height = height


class Panels(Vertical):
    def __init__(self, view: View, worker: Worker) -> None:
        super().__init__()
        self.view = view
        self.tasks, self.source, self.hosts = Tasks(view), Source(view), hosts.Hosts(view)
        self.upper = Horizontal(self.tasks, self.source, self.hosts)
        self.strip = Bar(self._strip, id="strip")
        self.folded = Bar(self._folded, id="folded")
        self.panes = [PaneView(view, number) for number in range(len(TITLES))]
        self.findings, self.output, self.console = Findings(view), Output(view), Log()
        self.result, self.variables = Result(view, worker), Variables(view, worker)
        self.lower: list[Rows] = [
            self.findings,
            self.result,
            self.variables,
            self.output,
            self.console,
        ]
        self.map = HostMap(view, worker)
        self.all = [self.tasks, self.source, self.hosts, *self.panes, *self.lower, self.map]
        self.tab: Rows = self.findings if view.summary.roots() else self.result
        self.pane = self.panes[0]
        self.zoom: Rows | None = None
        self._seen: object = None
        for panel in self.lower:
            panel.tabs = self._tabs
        for panel in (*self.lower, self.map):
            panel.display = panel is self.tab

    def compose(self) -> ComposeResult:
        yield from (self.upper, self.strip, self.folded, *self.panes, *self.lower, self.map)

    def named(self, name: str) -> Rows:
        return next(panel for panel in self.all if panel.id == name)

    @property
    def small(self) -> bool:
        return self.app.size.width < 100 or self.app.size.height < 30

    def _strip(self, width: int) -> Line:
        return self.map.summary() if self.zoom is self.map else hosts.strip(self.view, width)

    def _folded(self, width: int) -> Line:
        coverage = (
            self.view.summary.behaviour(*self.view.shown[:2]).coverage if self.view.step else ""
        )
        said = (
            "The engines agree"
            if coverage == "compared"
            else "Engines not compared"
            if coverage
            else "One engine"
        )
        if coverage == "" and self.view.summary.run.compare != "off":
            said = "This task ran on the controller"
        tabs = keys(
            (key, title.split()[0].lower(), f"pane({n})")
            for n, (key, title) in enumerate(zip(KEYS, TITLES, strict=True))
        )
        return rule([Span(f" {said} ", "dim")], [*tabs, Span("─", "rule")], width)

    def _tabs(self, width: int) -> Line:
        line = []
        for key, panel in zip("4567:", self.lower, strict=True):
            name, action = panel.id or "", f"tab('{panel.id}')"
            line.append(tab(f"{key} {name.title()}", panel is self.tab, panel.title_tone(), action))
            if panel is self.findings:
                count = sum(root.severity == "problem" for root in self.findings.roots)
                notes = len(self.findings.roots) - count
                line.append(Span((f"!{count} " if count else ""), "problem", action))
                line.append(Span((f"~{notes} " if notes else ""), "warn", action))
            line.append(Span("─", "rule"))
        side = self.view.summary.run.sides[self.output.side].label
        return rule(line, [Span(f" {side} ", "dim")] if self.tab is self.output else [], width)

    def bring(self, panel: Rows, zoom: bool = False) -> None:
        """Put a panel on screen, if it is a tab or another is zoomed."""
        if panel in self.lower:
            stay = self.zoom in self.lower
            self.tab, zoom = panel, zoom or stay
        elif isinstance(panel, PaneView):
            self.pane = panel
        self.zoom = panel if zoom else None
        self.place()

    def on_resize(self) -> None:
        self.place()

    def place(self) -> None:
        small, zoom = self.small, self.zoom
        shown = [self.tasks, self.source, self.tab]
        # Where the mode does not look at the host, the Target pane is there only when asked for.
        looks = self.view.summary.run.compare in ("rehearse", "twin") or self.panes[3].pane.rows
        stacked = self.panes if looks else self.panes[:3]
        # An ordinary failure needs the room for its error and its source.
        view = self.view
        fold = not view.troubled and (
            view.summary.run.compare == "off" or (bool(view.failures) and not view.waiting)
        )
        shown += [] if small else [self.hosts]
        shown += [] if fold else [self.pane] if small else stacked
        self.folded.display = fold and zoom is None
        lost = self.screen.focused in self.all and self.screen.focused not in (
            [zoom] if zoom else shown
        )
        for panel in self.all:
            panel.zoomed = panel is zoom
            panel.display = panel is zoom if zoom else panel in shown
        self.upper.display = zoom in (None, self.tasks, self.source, self.hosts)
        self.strip.display = zoom in (*self.panes, *self.lower, self.map) or (
            small and zoom is None
        )
        if lost:
            replaced = self.screen.focused
            heir = self.pane if replaced in self.panes else self.tab
            self.screen.set_focus(zoom or (self.tasks if replaced in self.all[:3] else heir))
        height = self.size.height - self.strip.display
        upper = max(height * (42 if fold else 33 if small else 30) // 100, 4)
        middle = max(height * (30 if small else 38) // 100, 3)
        _resize(self.upper, "1fr" if zoom else upper)
        for pane in self.panes:
            pane.tabbed = small
        if small or zoom:
            problem_rows = self.pane.needs(self.size.width)[1] + 1
            heights = [max(middle, min(problem_rows, height * 38 // 100))] * len(TITLES)
        else:
            heights = share([pane.needs(self.size.width) for pane in stacked], middle)
        for pane, each in zip(self.panes, heights, strict=False):
            _resize(pane, "1fr" if zoom else each)

    def sync(self) -> None:
        self.findings.tally()
        # The panes keep their heights while they follow a running play, so the screen holds still.
        if self.view.version != self._seen and not self.view.following:
            self._seen = self.view.version
            troubled = [pane for pane in self.panes if problems(pane.pane)]
            if troubled and self.pane not in troubled and not self.pane.has_focus:
                self.pane = self.pane if self.zoom in self.panes else troubled[0]
            self.place()
        self.strip.sync()
        self.folded.sync()
        for panel in self.all:
            if panel.display:
                panel.sync()
