"""Work that one host did for the play, now that the failed hosts are back and may come to it first."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator

from pbdebug.model import HostSet
from pbdebug.model.steps import Identity
from pbdebug.session.resume.matching import Handover, Matcher
from pbdebug.session.resume.past import Entry
from pbdebug.session.resume.visits import Visit, resting_on


def chosen_by_live_hosts(visits: list[Visit]) -> set[Visit]:
    """Those that the list of live hosts lets run or not, as with `when: inventory_hostname == ansible_play_hosts[0]`."""
    readers = {visit for visit in visits if visit.reads_live_hosts}
    derived = readers | resting_on(visits, readers).keys()
    return {visit for visit in visits if visit.deciders & derived or visit.asks_live_hosts}


def find(
    visits: list[Visit], matcher: Matcher, number_of: Callable[[str], int], known: list[Handover]
) -> Iterator[Handover]:
    present = {visit.step.order[:1]: 0 for visit in visits}
    #: Finished work that no host has come to again, with the host that did it.
    spare: dict[Identity, list[tuple[Entry, int]]] = defaultdict(list)
    for visit in visits:
        present[visit.step.order[:1]] |= 1 << number_of(visit.host)
        entry = visit.entry
        if entry and visit.status == "skipped" and visit.was(entry.kept & entry.called):
            spare[entry.identity].append((entry, visit.owner))
    for entry, hosts in matcher.unmatched():
        done = ~entry.skipped if entry.fingerprint.once else entry.called
        spare[entry.identity] += [(entry, host) for host in HostSet(hosts & entry.kept & done)]
    for each in known:
        waiting = spare[each.entry.identity]
        waiting[:] = [pair for pair in waiting if pair != (each.entry, each.giver)]
    chosen = chosen_by_live_hosts(visits)
    for visit in visits:
        waiting = spare[visit.step.identity]
        had_run = visit.entry and not visit.was(visit.entry.skipped)
        if not waiting or had_run or visit.status == "skipped":
            continue
        entry, giver = waiting[0]
        is_there = bool(present[visit.step.order[:1]] >> giver & 1)
        if visit.is_once:
            is_sure = not entry.fingerprint.serial
        elif visit in chosen and visit.acts and (is_there or len(HostSet(entry.called)) == 1):
            is_sure = is_there  # or else --limit hides whether that host would still do it
        else:
            continue
        del waiting[0]
        yield Handover(visit.step, number_of(visit.host), entry, giver, is_sure)


def mark_taken_back(visits: list[Visit]) -> bool:
    """The healthy hosts went through a block whose `always` took back its run_once work, as with a lock.

    A host that has yet to go through that block needs the work done again. Return whether any has.
    """
    inside: dict[tuple[str, tuple[int, ...]], list[tuple[str, Visit]]] = defaultdict(list)
    for visit in visits:
        for block, section in visit.step.fingerprint.guards if visit.step.fingerprint else ():
            inside[block, visit.step.order[:1]].append((section, visit))
    marked = False
    for own in inside.values():
        done = [(section, v) for section, v in own if v.is_once and v.entry and not v.is_live]
        is_undone = any(section == "always" and v.effect != "none" for section, v in done)
        if is_undone and any(section == "block" and v.is_live and v.acts for section, v in own):
            for _, visit in done:
                assert visit.entry
                visit.entry.again |= visit.entry.hosts
            marked = True
    return marked
