"""Finds today's tasks among the recorded ones, host by host. It only reads the recording."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from pbdebug.model import HostSet, Step
from pbdebug.probe.rows import RecordedItem, ReplayPlan
from pbdebug.session.resume.past import Entry


class Match(NamedTuple):
    entry: int
    #: Whether its name and raw arguments are both the same. Another match may be a task that was put before it.
    exact: bool
    #: Whether the host has been matched with a later entry already.
    moved: bool = False


class Matched(NamedTuple):
    """What the recording has for one host at one of today's tasks."""

    #: None if it is live.
    plan: ReplayPlan | None = None
    entry: Entry | None = None
    #: The host that ran the entry.
    owner: int = -1


class Handover(NamedTuple):
    """Work that one host did for the play, and that another host comes to now."""

    step: Step
    taker: int
    entry: Entry
    giver: int
    #: Whether it is certain to be the same work. If not, the user is asked.
    is_sure: bool


class Matcher:
    def __init__(self, entries: list[Entry], handovers: Iterable[Handover] = ()) -> None:
        self._entries, self._handovers = entries, list(handovers)
        #: The hosts that have been matched with each entry, exactly or not.
        self._seen = [0] * len(entries)
        self._same: dict[tuple[object, ...], list[int]] = defaultdict(list)
        self._used = [0] * len(entries)
        #: By host: the latest entry that it was matched with, and the last that it may not pass in silence.
        self._cursor: dict[int, int] = defaultdict(lambda: -1)
        self._last: dict[int, int] = defaultdict(lambda: -1)
        self._final: dict[int, int] = {}
        for index, entry in enumerate(entries):
            self._same[entry.identity].append(index)
            self._same[entry.identity[:2]].append(index)
        seen = ended = 0
        for index, entry in reversed(list(enumerate(entries))):
            effects = entry.kept & entry.called | entry.hosts & entry.cut & ~(
                entry.again | entry.partial
            )
            self._last.update(dict.fromkeys(HostSet(effects & ~seen), index))
            seen |= effects
            repeated = entry.again & entry.called & ~entry.afresh
            notable = effects | entry.hosts & (entry.partial | entry.failed | repeated)
            self._final.update(dict.fromkeys(HostSet(notable & ~ended), index))
            ended |= notable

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
        self._seen[match.entry] |= 1 << host
        self._cursor[host] = max(self._cursor[host], match.entry)

    @property
    def is_through(self) -> bool:
        """Whether every host is past its failure, and all that it had finished."""
        return all(self._cursor[host] >= index for host, index in self._final.items())

    def unmatched(self) -> Iterator[tuple[Entry, int]]:
        """Each entry, with the hosts that have not come to it."""
        return (
            (entry, entry.hosts & ~seen)
            for entry, seen in zip(self._entries, self._seen, strict=True)
        )

    def plans(self, step: Step, hosts: Sequence[int]) -> list[Matched]:
        if step.fingerprint and step.fingerprint.once:
            return [self._handed_over(step, hosts) or self._once(step, hosts)] * len(hosts)
        own = [self._plan(self.find(step, host), host) for host in hosts]
        if not self._handovers:
            return own
        return [self._handed_over(step, [host]) or m for host, m in zip(hosts, own, strict=True)]

    def _handed_over(self, step: Step, hosts: Sequence[int]) -> Matched | None:
        for each in self._handovers:
            same = (each.step.site, each.step.order[:1]) == (step.site, step.order[:1])
            if same and each.taker in hosts and not each.entry.again >> each.giver & 1:
                self._handovers.remove(each)
                items = each.entry.recorded_items(each.giver)
                plan = ReplayPlan("replay" if each.is_sure else "moved", items)
                return Matched(plan, each.entry, each.giver)
        return None

    def _plan(self, match: Match | None, host: int) -> Matched:
        if match is None:
            return Matched(ReplayPlan("new", []) if self._last[host] > self._cursor[host] else None)
        self.consume(match, host)
        entry, bit = self._entries[match.entry], 1 << host
        plan = ReplayPlan("replay", entry.recorded_items(host), owes=bool(entry.owed & bit))
        if entry.again & bit:
            plan = plan._replace(how="afresh" if entry.afresh & bit else "again")
        elif entry.partial & bit:
            good = [each for each in plan.recorded_items if job_of(each) not in entry.failed_jobs]
            plan = plan._replace(how="partial", recorded_items=good)
        elif entry.cut & bit:
            plan = plan._replace(how="cut")
        elif match.moved and not entry.in_any_order:
            plan = plan._replace(how="moved")
        else:
            plan = plan._replace(rescued=bool(entry.rescued & bit))
        return Matched(plan, entry, host)

    def _once(self, step: Step, hosts: Sequence[int]) -> Matched:
        """Whichever host ran it then, and whichever would now, it is one task."""
        found = [(match, host) for host in hosts if (match := self.find(step, host))]
        if not found:
            behind = any(self._last[host] > self._cursor[host] for host in hosts)
            return Matched(ReplayPlan("new", []) if behind else None)
        match, host = min(found)
        matched = self._plan(match, host)
        for other, each in found:  # a run that was killed has marked them all
            if other.entry == match.entry:
                self.consume(other, each)
        return matched

    def follow(self, later: list[Entry], is_narrowed: bool) -> list[Entry]:
        """Go through a run that was answered from these entries. Give its entries with those that it has left.

        What a host has passed over is dropped, unless the run `is_narrowed`, as by --tags. A task
        that had finished, and then failed in that run before it did anything, stays finished.
        """
        #: By host: the entries that it has been matched with, each with the place of its match.
        places: dict[int, list[tuple[int, int]]] = defaultdict(list)
        for place, entry in enumerate(later):
            for host in HostSet(entry.hosts):
                bit, match = 1 << host, self.find(entry.step, host)
                if match is None and entry.fingerprint.once:
                    others = ((self.find(entry.step, each), each) for each in list(self._cursor))
                    match, host = next((pair for pair in others if pair[0]), (None, host))
                old = self._entries[match.entry] if match else None
                if old and old.kept & old.called & bit and entry.failed & ~entry.acted & bit:
                    entry.hosts &= ~bit
                elif match:
                    self.consume(match, host)
                    places[host].append((match.entry, place))
        left: dict[int, list[Entry]] = defaultdict(list)
        for index, (entry, hosts) in enumerate(self.unmatched()):
            at: dict[int, int] = defaultdict(int)
            for host in HostSet(hosts):
                if index > self._cursor[host]:
                    at[len(later)] |= 1 << host
                elif is_narrowed:
                    at[next(place for old, place in places[host] if old > index)] |= 1 << host
            for place, bits in at.items():
                left[place].append(entry.only(bits))
        merged = [each for place, entry in enumerate(later) for each in (*left[place], entry)]
        merged += left[len(later)]
        for entry in merged if is_narrowed else ():
            entry.in_any_order = True
        return merged


def job_of(item: RecordedItem) -> str | None:
    """The async job that it has started or looked at."""
    job = item.calls[-1]["result"].get("ansible_job_id") if item.calls else None
    return None if job is None else str(job)
