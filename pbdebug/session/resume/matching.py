"""Finds today's tasks among the recorded ones, host by host. It only reads the recording."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pbdebug.model import HostSet, Step
from pbdebug.probe.protocol import ReplayPlan
from pbdebug.session.resume.past import Entry


class Match(NamedTuple):
    entry: int
    #: Whether its name and raw arguments are both the same. Another match may be a task that was put before it.
    exact: bool
    #: Whether the host has been matched with a later entry already.
    moved: bool = False


class Matcher:
    def __init__(self, entries: list[Entry]) -> None:
        self._entries = entries
        self._same: dict[tuple[object, ...], list[int]] = defaultdict(list)
        self._used = [0] * len(entries)
        #: By host: the latest entry that it was matched with, and the last that it may not pass in silence.
        self._cursor: dict[int, int] = defaultdict(lambda: -1)
        self._last: dict[int, int] = defaultdict(lambda: -1)
        for index, entry in enumerate(entries):
            self._same[entry.identity].append(index)
            self._same[entry.identity[:2]].append(index)
        seen = 0
        for index, entry in reversed(list(enumerate(entries))):
            effects = entry.hosts & ~entry.again & (entry.kept & entry.called | entry.cut)
            self._last.update(dict.fromkeys(HostSet(effects & ~seen), index))
            seen |= effects

    def find(self, step: Step, host: int) -> Match | None:
        identity, bit, cursor = step.identity, 1 << host, self._cursor[host]

        def unused(indexes: Sequence[int]) -> Iterator[int]:
            return (n for n in indexes if self._entries[n].hosts & ~self._used[n] & bit)

        exact = list(unused(self._same.get(identity, ())))
        if (
            ahead := next((n for n in exact if n > cursor), cursor if cursor in exact else None)
        ) is not None:
            return Match(ahead, True)
        if done := [n for n in exact if self._entries[n].kept & self._entries[n].called & bit]:
            return Match(done[0], True, moved=True)
        named = unused(self._same.get(identity[:2], ()) if identity.name else ())
        if (ahead := next((n for n in named if n > cursor), None)) is not None:
            return Match(ahead, False)
        for index in unused(range(cursor + 1, len(self._entries))):
            old = self._entries[index]
            unnamed = not (identity.name or old.identity.name) and old.step.module == step.module
            if old.identity.shape == identity.shape or (
                unnamed and old.identity.place == identity.place
            ):
                return Match(index, old.identity.shape == identity.shape)
            if (old.called | old.cut | old.partial) & bit:
                break
        return None

    def consume(self, match: Match, host: int) -> None:
        self._used[match.entry] |= 1 << host if match.exact else 0
        self._cursor[host] = max(self._cursor[host], match.entry)

    def plans(self, step: Step, hosts: Sequence[int | None]) -> list[ReplayPlan | None]:
        """None for a host that the recording does not know, and for one that is live."""
        if step.fingerprint and step.fingerprint.once:
            return [self._once(step, [host for host in hosts if host is not None])] * len(hosts)
        return [None if host is None else self._plan(self.find(step, host), host) for host in hosts]

    def _plan(self, match: Match | None, host: int) -> ReplayPlan | None:
        if match is None:
            return ReplayPlan("new", []) if self._last[host] > self._cursor[host] else None
        self.consume(match, host)
        entry, bit = self._entries[match.entry], 1 << host
        if entry.again & bit:
            return ReplayPlan("again", []) if entry.owed & bit else None
        recorded_items = entry.recorded_items(host)
        if entry.cut & bit:
            return ReplayPlan("cut", recorded_items)
        if entry.partial & bit:
            return ReplayPlan("partial", recorded_items)
        return ReplayPlan("moved" if match.moved else "replay", recorded_items)

    def _once(self, step: Step, hosts: list[int]) -> ReplayPlan | None:
        """Whichever host ran it then, and whichever would now, it is one task."""
        found = [(match, host) for host in hosts if (match := self.find(step, host))]
        if found:
            match, host = min(found)
            plan = self._plan(match, host)
            for other, each in found:  # a run that was killed has marked them all
                if other.entry == match.entry:
                    self.consume(other, each)
            return plan and plan._replace(once=True)
        for index in self._same.get(step.identity, ()):
            entry = self._entries[index]
            if others := entry.kept & entry.called & ~self._used[index]:
                self._used[index] |= others
                return ReplayPlan("moved", entry.recorded_items(HostSet(others).first), True)
        behind = any(self._last[host] > self._cursor[host] for host in hosts)
        return ReplayPlan("new", [], True) if behind else None

    def left(self) -> list[Entry]:
        """What the hosts have not come to."""
        passed, left = 0, []
        at: dict[int, int] = defaultdict(int)
        for host, index in self._cursor.items():
            at[index] |= 1 << host
        for index in range(len(self._entries) - 1, -1, -1):
            passed |= at[index]
            if self._entries[index].hosts & ~passed:
                left.append(self._entries[index].only(~passed))
        return left[::-1]

    def follow(self, later: list[Entry]) -> None:
        """Go through a run that was answered from these entries.

        A task that had finished, and then failed in that run before it did anything, stays finished.
        """
        for entry in later:
            for host in HostSet(entry.hosts):
                bit, match = 1 << host, self.find(entry.step, host)
                if match is None and entry.fingerprint.once:
                    others = ((self.find(entry.step, each), each) for each in list(self._cursor))
                    match, host = next((pair for pair in others if pair[0]), (None, host))
                finished = (
                    match
                    and self._entries[match.entry].kept & self._entries[match.entry].called & bit
                )
                if finished and entry.failed & ~entry.acted & bit:
                    entry.hosts &= ~bit
                elif match:
                    self.consume(match, host)
