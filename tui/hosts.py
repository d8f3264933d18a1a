"""The selected step's hosts, folded by behaviour so that the odd one comes first."""

from __future__ import annotations

import time
from collections.abc import Hashable
from functools import partial
from itertools import islice

from pbdebug.model import Behaviour, Group, HostSet, failed
from pbdebug.tui import marks
from pbdebug.tui.lines import Line, Span, measure, plural, rule, spread
from pbdebug.tui.rows import Entry, Listing
from pbdebug.tui.view import View

#: A larger group is folded even where there is room.
_FEW = 3


def _groups(view: View) -> list[Group]:
    if view.groups or view.step is None:
        return view.groups
    return [Group(*Behaviour(), HostSet((1 << len(view.summary.hosts)) - 1))]


def _key(group: Group) -> Hashable:
    """Several groups may have failed alike but for the reason."""
    return (*group.behaviour, group.hosts.first if failed(group.status) else None)


def activity(view: View, host: int) -> str:
    found = view.session.activity(view.cursor._replace(host=host))
    pause = view.status.pause
    if found and pause and pause.kind == "item":
        return "paused"
    return f"{found.phase} {int(time.monotonic() - found.since)}s" if found else ""


def cycle(view: View, by: int) -> None:
    """Select the next host, in the order of the panel."""
    order = [host for group in _groups(view) for host in group.hosts]
    if order:
        at = order.index(view.cursor.host) + by if view.cursor.host in order else 0
        view.select(host=order[at % len(order)])


def search(view: View, text: str, by: int) -> bool:
    names = view.summary.hosts
    for offset in range(len(names) if view.step else 0):
        host = (view.cursor.host + by + offset * (by or 1)) % len(names)
        if text.lower() in names[host].lower():
            view.select(host=host)
            return True
    return False


def strip(view: View, width: int) -> Line:
    """The panel in one line, for a small terminal."""
    summary, line = view.summary, [Span(" Hosts ", "title", "zoom('hosts')")]
    if view.step and (phase := activity(view, view.cursor.host)):
        line.append(Span(f"{phase} ", "accent"))
    for group in _groups(view):
        chosen = view.cursor.host in group.hosts
        host = view.cursor.host if chosen else group.hosts.first
        more = f" +{len(group.hosts) - 1:,}" if len(group.hosts) > 1 else ""
        spans = [
            marks.severity(summary, [group]),
            Span(
                f"{('▶' if chosen else '')}{summary.hosts[host]}{more} ", "bold" if chosen else ""
            ),
            *(Span(f"{s.text.strip()} ", s.tone) for s in marks.statuses(summary, [group])),
        ]
        ground = " here" if chosen else ""
        line += [*(Span(s.text, s.tone + ground, f"host({host})") for s in spans), Span(" ")]
        if measure(line) > width:
            break
    return spread(
        line, ([Span(" [ ] ", "key", "cycle(1)")] if len(summary.hosts) > 1 else []), width
    )


class Hosts(Listing):
    HINT = "`↑↓` select a host  `Enter` unfolds those that agree  `/` search  `m` map"
    MARKED = BESIDE = True

    def __init__(self, view: View) -> None:
        super().__init__("hosts")
        self.view = view
        self._unfolded: set[Hashable] = set()
        self._followed: object = None

    def heading(self, width: int) -> Line:
        title = " Hosts (all) " if self.view.console.all_hosts else " Hosts "
        right = [*marks.initials(self.view.summary), Span("─", "rule")]
        return rule([Span(title, self.title_tone())], right, width)

    def inputs(self) -> Hashable:
        return tuple(_groups(self.view)), self.view.cursor.host, frozenset(self._unfolded)

    def build(self, width: int) -> list[Entry]:
        entries, groups, chosen = [], _groups(self.view), self.view.cursor.host
        roomy = sum(len(group.hosts) for group in groups) <= self.page
        for group in groups:
            small = len(group.hosts) <= (_FEW if roomy else 2)
            whole = small or _key(group) in self._unfolded or (self.zoomed and roomy)
            first = chosen if chosen in group.hosts else group.hosts.first
            listed = list(group.hosts) if whole else [first]
            if not whole and "running" in group.statuses:  # each has a phase of its own
                listed = sorted({first, *islice(group.hosts, max(self.page - 3, 1))})
            entries += [Entry(partial(self._host, group, host), host) for host in listed]
            if hidden := len(group.hosts) - len(listed):
                settled = any(group.statuses) and "running" not in group.statuses
                alike = "with this error" if failed(group.status) else "that agree"
                text = f"   ▸ +{hidden:,} {alike if settled else 'more'}"
                entries.append(Entry([Span(text, "dim")], _key(group)))
            elif _key(group) in self._unfolded:
                fold = f"   ▴ fold {plural(len(group.hosts), 'host')}"
                entries.append(Entry([Span(fold, "dim")], _key(group)))
        if self.view.step and not any(chosen in group.hosts for group in groups):
            absent = Group(*Behaviour(), HostSet(0))
            entries.append(Entry(partial(self._host, absent, chosen), chosen))
        return entries

    def rebuild(self) -> None:
        super().rebuild()
        followed = (self.view.cursor[:2], tuple(self.view.groups))
        if followed != self._followed:
            self._followed = followed
            self.cursor = self.index_of(self.view.cursor.host) or 0
            self.reveal(self.cursor)

    def _host(self, group: Group, host: int, width: int) -> Line:
        summary, chosen = self.view.summary, host == self.view.cursor.host
        left = [
            marks.severity(summary, [group]),
            Span("▶ " if chosen else "  ", "key"),
            Span(summary.hosts[host], "bold" if chosen else ""),
        ]
        if phase := activity(self.view, host):
            return [*left, Span(f" {phase}", "accent")]
        return spread(left, [Span(" "), *marks.statuses(summary, [group])], width)

    def moved(self) -> None:
        if isinstance(self.subject, int):
            self.view.select(host=self.subject)

    def action_choose(self) -> None:
        if isinstance(self.subject, tuple):
            self._unfolded ^= {self.subject}
            self.sync()

    def action_sideways(self, by: int) -> None:
        host = self.view.cursor.host
        for group in _groups(self.view):
            if self.subject == _key(group) or (self.subject == host and host in group.hosts):
                (self._unfolded.add if by > 0 else self._unfolded.discard)(_key(group))
                self._followed = None
        self.sync()

    def search(self, text: str, by: int) -> bool:
        return search(self.view, text, by)
