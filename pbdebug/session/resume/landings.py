"""Where each host goes live, and which finished work has been undone. It marks that in the entries."""

from __future__ import annotations

import functools
import operator
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Literal, NamedTuple

from pbdebug.model import HostSet, Step
from pbdebug.session.resume import effects
from pbdebug.session.resume.past import Block, Entry


class Landing(NamedTuple):
    """Where a host goes live, and why."""

    #: stopped: another host's failure has ended its block.
    why: Literal["failed", "cut", "undone", "asked", "stopped"]
    step: Step
    #: For undone: the rescue or always task that ran after the failure.
    undoer: Step | None = None


class Landings:
    def __init__(
        self, entries: list[Entry], names: Sequence[str], harmless: Collection[str] = ()
    ) -> None:
        """`harmless` has the sites of the commands of which the user has said that they undo nothing."""
        self._entries, self._names, self._harmless = entries, names, harmless
        self._inside: dict[Block, list[int]] = defaultdict(list)
        for index, entry in enumerate(entries):
            for block in entry.blocks:
                self._inside[block].append(index)
        self.by_host: dict[int, Landing] = {}
        #: By site: the commands that are taken to have undone a block, though they report no change.
        self.unsure: dict[str, Step] = {}

    def work_out(self) -> None:
        self._note_owed()
        ends = {
            host: end for host in range(len(self._names)) if (end := self._end(host)) is not None
        }
        for host, end in ends.items():
            self._after_its_end(host, end)
        fatal: dict[int, int] = {}
        for host, end in ends.items():
            cause = self._cause(host, end)
            if self._entries[cause].fingerprint.fatal and not self._entries[cause].cut >> host & 1:
                fatal[cause] = host
        for cause in fatal:
            for host in range(len(self._names)):
                self._stop_with_the_other(host, cause)

    def reopen(self, entry: Entry, host: int) -> None:
        """A failure that a rescue had dealt with is to be tried again. What followed its block stands."""
        if entry not in self._entries:
            return
        index, bit = self._entries.index(entry), 1 << host
        rescuing = [
            block
            for block in entry.blocks
            for other in map(self._entries.__getitem__, self._inside[block])
            if other.hosts & bit and other.section(block) == "rescue"
        ]
        entry.partial |= bit
        for later in self._inside[rescuing[-1]] if rescuing else ():
            self._entries[later].again |= bit if later > index else 0
        self._undo(host, index, rescuing[-1:])

    def _note_owed(self) -> None:
        handlers: list[Entry] = []
        for entry in reversed(self._entries):
            step, handled = entry.step, -1
            for notice in step.notifies or ():
                answering = (each.hosts for each in handlers if each.step.answers(notice))
                handled &= _union(answering)
            waiting = entry.hosts if step.register else entry.hosts & ~handled
            entry.owed = waiting & (entry.changed | entry.failed | entry.rescued | entry.cut)
            if step.handler:
                handlers.append(entry.only(~(entry.failed | entry.cut)))

    def _own(self, host: int) -> list[int]:
        return [index for index, entry in enumerate(self._entries) if entry.hosts >> host & 1]

    def _end(self, host: int) -> int | None:
        own, entries = self._own(host), self._entries
        # `meta: clear_host_errors` can bring a failed host back for a later play.
        last_play = [n for n in own if entries[n].step.order[:1] == entries[own[-1]].step.order[:1]]
        return next(
            (n for n in last_play if (entries[n].failed | entries[n].cut) >> host & 1), None
        )

    def _cause(self, host: int, end: int) -> int:
        """For an end in a rescue: the failure that has led there."""
        entries = self._entries
        for block in reversed(entries[end].blocks):
            if entries[end].section(block) != "rescue" or entries[end].cut >> host & 1:
                continue
            tried = [n for n in self._inside[block] if entries[n].section(block) == "block"]
            own = [n for n in tried if entries[n].rescued >> host & 1]
            fatal = [
                n
                for n in tried
                if entries[n].fingerprint.fatal and entries[n].rescued | entries[n].failed
            ]
            if own or fatal:
                return self._cause(host, (own or fatal)[-1])
        return end

    def _after_its_end(self, host: int, end: int) -> None:
        bit, cause = 1 << host, self._cause(host, end)
        entry, later = self._entries[cause], [n for n in self._own(host) if n > cause]
        for each in map(self._entries.__getitem__, later):
            each.again |= bit
        if entry.cut & bit:
            # One that only reads is simply run again.
            entry.partial |= bit if effects.of(entry, host) == "none" else 0
            self.by_host[host] = Landing("cut", entry.step)
            return
        own = (entry.failed | entry.rescued) & bit
        entry.partial |= own
        if host not in self.by_host:
            self.by_host[host] = Landing("failed" if own else "stopped", entry.step)
        self._undo(host, cause, entry.blocks)

    def _stop_with_the_other(self, host: int, cause: int) -> None:
        """With any_errors_fatal or run_once, a healthy host skips the rest of the block too."""
        bit, entry = 1 << host, self._entries[cause]
        later = [
            self._entries[n]
            for block in entry.blocks[:1]
            for n in self._inside[block]
            if n > cause and self._entries[n].hosts & bit
        ]
        if later and not (entry.failed | entry.rescued) & bit:
            for each in later:
                each.again |= bit
            self.by_host.setdefault(host, Landing("stopped", entry.step))
            self._undo(host, cause, entry.blocks)

    def _undoers(self, block: Block, host: int, cause: int) -> list[tuple[Entry, int]]:
        """What its rescue and always have changed since, each with the host that ran it."""
        sure, unsure = [], []
        for entry in (self._entries[n] for n in self._inside[block] if n > cause):
            runners = HostSet(entry.hosts if entry.fingerprint.once else entry.hosts & 1 << host)
            for runner in runners if entry.section(block) != "block" else ():
                effect = effects.of(entry, runner)
                if effect == "some":
                    sure.append((entry, runner))
                elif effect == "unsure" and entry.step.site not in self._harmless:
                    unsure.append((entry, runner))
        if not sure:
            self.unsure.update({entry.step.site: entry.step for entry, _ in unsure})
        return sure or unsure

    def _undo(self, host: int, cause: int, blocks: list[Block]) -> None:
        """A rescue or an always that ran after the failure may have undone its block's work."""
        for block in blocks:
            inside = [self._entries[n] for n in self._inside[block]]
            for entry in inside:  # the rest of the block is to run, so its `always` is too
                if entry.fingerprint.once and entry.section(block) == "always":
                    entry.again |= entry.hosts & ~entry.partial
            if not (undoers := self._undoers(block, host, cause)):
                continue
            self._repeat(inside, host, undoers[0][0].step)
            for entry in (each for each in inside if self._is_for_the_play(each)):
                entry.again |= entry.hosts
            self._undo_for_others(block, inside, undoers)
            return

    def _repeat(self, inside: list[Entry], host: int, undoer: Step) -> None:
        own = [entry for entry in inside if entry.hosts >> host & 1]
        for entry in own:
            entry.again |= 1 << host
        before = self.by_host.get(host)
        if own and (before is None or own[0].step.order <= before.step.order):
            self.by_host[host] = Landing("undone", own[0].step, undoer)

    def _is_for_the_play(self, entry: Entry) -> bool:
        """Also a task that one host has delegated, while the others skipped it."""
        if entry.fingerprint.once:
            return True
        callers = HostSet(entry.called)
        if len(callers) != 1 or not entry.skipped:
            return False
        name = self._names[callers.first]
        return effects.targets(entry, callers.first, name) != {name}

    def _undo_for_others(
        self, block: Block, inside: list[Entry], undoers: list[tuple[Entry, int]]
    ) -> None:
        """For the hosts that have worked on a machine on which an undoer has, not for its own host alone."""
        reached = {
            target
            for entry, runner in undoers
            for target in effects.targets(entry, runner, self._names[runner])
            if target == self._names[runner] or not effects.is_about_its_host(entry, runner)
        } - {effects.THE_PLAY}
        others = {
            host
            for entry in inside
            if entry.section(block) == "block" and not self._is_for_the_play(entry)
            for host in HostSet(entry.called & ~entry.again)
            if reached & effects.targets(entry, host, self._names[host])
            and effects.of(entry, host) != "none"
        }
        for host in others:
            if self._names[host] in reached:
                self._repeat(inside, host, undoers[0][0].step)
                continue
            # Nothing has undone its work on its own machine.
            for entry in (each for each in inside if each.called >> host & 1):
                if reached & effects.targets(entry, host, self._names[host]):
                    entry.again |= 1 << host

    def go_back(self, repeated: list[Entry]) -> None:
        """For --from."""
        landed = 0
        for entry in repeated:
            for host in HostSet(entry.hosts & ~landed):
                before = self.by_host.get(host)
                if before is None or entry.step.order <= before.step.order:
                    self.by_host[host] = Landing("asked", entry.step)
            landed |= entry.hosts
            entry.again |= entry.hosts
            entry.afresh |= entry.hosts
            entry.owed &= entry.hosts if entry.step.notifies else 0


def _union(every: Iterable[int]) -> int:
    return functools.reduce(operator.or_, every, 0)


def still_ahead(left: list[Entry], host: int) -> Landing | None:
    """Where an earlier resume would have gone live, had it come there."""
    for entry in (each for each in left if each.hosts >> host & 1):
        if entry.afresh >> host & 1 and not entry.asked_again >> host & 1:
            return Landing("asked", entry.step)
        if (entry.cut | entry.partial) >> host & 1:
            return Landing("cut" if entry.cut >> host & 1 else "failed", entry.step)
    return None
