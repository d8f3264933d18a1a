"""What the pass that touches no host has seen: each task on each host, and which others it rests on."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from pbdebug.model import Step
from pbdebug.model.reading import read
from pbdebug.probe.protocol import Event
from pbdebug.probe.rows import Flow, HostPath, Mismatch, Read, RecordedItem
from pbdebug.session.resume import effects
from pbdebug.session.resume.matching import Matched
from pbdebug.session.resume.past import Entry

_LIVE_HOSTS = ("ansible_play_hosts", "ansible_play_batch", "play_hosts")
#: As a host: what run_once or add_host sets is there for all of them.
_ALL = ""
#: As a name: any fact.
_FACTS = "ansible_*"


@dataclass(eq=False)
class Visit:
    step: Step
    host: str
    #: As in `ReplayPlan`, or "" if the recording has nothing for it.
    how: str
    entry: Entry | None
    #: The number of the host that ran the entry.
    owner: int
    status: str = ""
    #: Whether it has called an action that reaches a host; and whether it would do so for real.
    calls: bool = False
    acts: bool = False
    #: Whether it has used a random value or a lookup that may give another value.
    draws: bool = False
    mismatches: list[Mismatch] = field(default_factory=list)
    reads: list[Read] = field(default_factory=list)
    paths: list[HostPath] = field(default_factory=list)
    #: The earlier visits whose results it reads, or which decide whether it runs.
    sources: set[Visit] = field(default_factory=set)
    #: Those of them that one of its conditions reads.
    deciders: set[Visit] = field(default_factory=set)

    @property
    def is_live(self) -> bool:
        return self.how in ("", "again", "afresh", "partial")

    @property
    def is_once(self) -> bool:
        return bool(self.step.fingerprint and self.step.fingerprint.once)

    @property
    def reads_live_hosts(self) -> bool:
        return any(each.name in _LIVE_HOSTS for each in self.reads)

    @property
    def asks_live_hosts(self) -> bool:
        return any(each.name in _LIVE_HOSTS and each.in_condition for each in self.reads)

    def was(self, hosts: int) -> bool:
        """Whether its host is among these of its entry."""
        return self.owner >= 0 and bool(hosts >> self.owner & 1)

    @property
    def effect(self) -> effects.Effect:
        """In the recorded run."""
        return effects.of(self.entry, self.owner) if self.entry else "none"


class Visits:
    def __init__(self) -> None:
        self.in_order: list[Visit] = []
        self.steps: dict[str, Step] = {}
        #: By step key and host, from its gate on.
        self.matched: dict[tuple[str, str], Matched] = {}
        #: What Ansible has raised, if that has ended the pass.
        self.error = ""
        self._by_key: dict[tuple[str, str], Visit] = {}
        #: By host and name: the visits that set it, or would if they ran, the latest last.
        self._setters: dict[str, dict[str, list[Visit]]] = defaultdict(lambda: defaultdict(list))
        #: By host and site, the latest include; and by host and block, its latest failure.
        self._above: dict[tuple[str, str], Visit] = {}

    def take(self, event: Event) -> None:
        match event["t"]:
            case "step":
                self.steps[event["step"]["key"]] = read(Step, event["step"])
            case "start":
                self._start(self.steps[event["key"]], event["host"])
            case "take" if visit := self._by_key.get((event["key"], event["host"])):
                item = read(RecordedItem, event["take"])
                visit.calls |= item.sent is not None
                visit.acts |= (
                    item.item != -2
                    and not item.replayed
                    and (item.sent is not None or not item.nondeterminism)
                )
                visit.draws |= item.item != -2 and bool(item.nondeterminism)
                visit.mismatches += [item.mismatch] if item.mismatch else []
            case "flow" if visit := self._by_key.get((event["key"], event["host"])):
                self._note_flow(visit, read(Flow, event["flow"]))
            case "status" if visit := self._by_key.get((event["key"], event["host"])):
                visit.status = event["status"]
                self._note_end(visit)
            case "end":
                self.error = event["error"] or ""
            case _:
                pass

    def _start(self, step: Step, host: str) -> None:
        plan, entry, owner = self.matched.pop((step.key, host))
        visit = self._by_key[step.key, host] = Visit(
            step, host, plan.how if plan else "", entry, owner
        )
        guards = step.fingerprint.guards if step.fingerprint else ()
        rescues = (block for block, section in guards if section == "rescue")
        above = (
            self._above.get((host, each)) for each in (*(f.site for f in step.stack), *rescues)
        )
        visit.deciders.update(filter(None, above))
        visit.sources |= visit.deciders
        self.in_order.append(visit)

    def _note_end(self, visit: Visit) -> None:
        step, host = visit.step, _ALL if visit.is_once else visit.host
        names = [step.register, *(step.fingerprint.sets if step.fingerprint else ())]
        names += [_FACTS] if effects.gathers_facts(step) else []
        names += ["groups", "group_names"] if step.module in ("add_host", "group_by") else []
        for name in filter(None, names):
            setters = self._setters[_ALL if name == "groups" else host][name]
            if name == step.register or (visit.status == "ok" and name not in (_FACTS, "groups")):
                setters.clear()
            setters += [] if visit in setters else [visit]
        if "include" in step.module:
            self._above[visit.host, step.site] = visit
        if visit.status.startswith("failed") and step.fingerprint:
            self._above.update({(visit.host, block): visit for block, _ in step.fingerprint.guards})

    def _note_flow(self, visit: Visit, flow: Flow) -> None:
        visit.reads += flow.reads
        visit.paths += flow.paths
        winners = {(each.subject, each.host): each.places[0] for each in flow.definitions}
        for each in flow.reads:
            winner = winners.get((each.subject, each.host))
            writer = winner and self._by_key.get((winner.step, winner.host or visit.host))
            found = {*self._may_set(each, each.host or visit.host), *filter(None, [writer])} - {
                visit
            }
            visit.sources |= found
            if each.in_condition or "include" in visit.step.module:
                visit.deciders |= found

    def _may_set(self, read: Read, host: str) -> Iterator[Visit]:
        """By name, as a task that is skipped, or whose result is made up, leaves no definition."""
        for setters in (self._setters[host], self._setters[_ALL]):
            if read.name in ("*", "vars"):
                yield from (visit for every in setters.values() for visit in every)
            yield from setters.get(read.name, ())
            if read.name.startswith("ansible_") and (
                not read.defined or read.subject == "ansible_facts"
            ):
                yield from setters.get(_FACTS, ())


def resting_on(visits: list[Visit], roots: set[Visit]) -> dict[Visit, set[Visit]]:
    """For each visit that has any, the roots that it reads, directly or through others."""
    found: dict[Visit, set[Visit]] = {}
    for visit in visits:
        reached = roots & visit.sources
        if reached := reached.union(*(found.get(each, ()) for each in visit.sources)):
            found[visit] = reached
    return found
