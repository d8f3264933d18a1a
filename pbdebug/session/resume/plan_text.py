"""The plan of a resume, in words."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from pbdebug.model import HostSet, Step
from pbdebug.model.text import count
from pbdebug.probe.rows import Mismatch
from pbdebug.session.resume.landings import Landing
from pbdebug.session.resume.plan import Repeat
from pbdebug.session.resume.source import Tape

_MOST_GROUPS, _MOST_NAMES = 12, 5


def task(step: Step) -> str:
    return f"'{step.name}' ({step.where})"


def _hosts(names: Iterable[str]) -> str:
    every = list(dict.fromkeys(names))
    more = f" and {len(every) - _MOST_NAMES:,} more" if len(every) > _MOST_NAMES else ""
    return ", ".join(every[:_MOST_NAMES]) + more


def mismatch(step: Step, hosts: Iterable[str], found: Mismatch) -> str:
    lines = [f"{task(step)} cannot be replayed on {_hosts(hosts)}: {found.reason}."]
    return "\n".join([*lines, *(f"  {line}" for line in found.lines)])


def _landing(landing: Landing | None, last: Step | None, finished: bool) -> str:
    if landing is None:
        if last is None:
            return "live from the top."
        return (
            "it had finished."
            if finished
            else f"no failure. It goes live only if a task follows {task(last)}."
        )
    at, undoer = task(landing.step), landing.undoer and task(landing.undoer)
    return {
        "failed": f"live from {at}, where it failed.",
        "stopped": f"live after {at}, where the failure of another host stopped it.",
        "cut": f"live from {at}, which was cut off, and may or may not have taken effect.",
        "asked": f"live from {at}, as planned. What had finished from there on runs again: the host is not rewound.",
        "undone": f"live from {at}, the start of its block, which runs again: {undoer} ran in its rescue or always, and may have undone that work.",
    }[landing.why]


def _by_host(tape: Tape) -> Iterator[str]:
    alike: dict[str, list[str]] = defaultdict(list)
    counts: Counter[int] = Counter()
    last: dict[int, Step] = {}
    known = 0
    for entry in tape.entries:
        known |= entry.hosts
        for host in HostSet(entry.kept):
            counts[host] += entry.called >> host & 1
            last[host] = entry.step
    for host in HostSet(known):
        where = _landing(tape.landing(host), last.get(host), tape.run.has_succeeded)
        alike[f"{count(counts[host], 'task')} replayed; {where}"].append(tape.names[host])
    yield from [f"  {_hosts(names)}: {text}" for text, names in alike.items()][:_MOST_GROUPS]
    if len(alike) > _MOST_GROUPS:
        yield f"  and {len(alike) - _MOST_GROUPS:,} more groups of hosts"


def _handlers(tape: Tape) -> Iterator[Repeat]:
    """Those that ran after the failure, or in a block that runs again."""
    for entry in (each for each in tape.entries if each.step.handler):
        again = entry.hosts & entry.again & entry.called & ~(entry.afresh | entry.failed)
        yield from (
            Repeat(entry.step, tape.names[host], "if it is notified") for host in HostSet(again)
        )


def plan(tape: Tape, repeats: Sequence[Repeat]) -> list[str]:
    """Every finished task that may run again is named, however many there are."""
    lines = ["The plan. Any host not named here starts from the top.", *_by_host(tape)]
    grouped: dict[tuple[str, str], list[str]] = defaultdict(list)
    for each in (*repeats, *_handlers(tape)):
        grouped[task(each.step), each.why].append(each.host)
    if grouped:
        lines.append("These tasks had finished, and run again:")
    lines += [f"  {name} on {_hosts(hosts)}: {why}." for (name, why), hosts in grouped.items()]
    if tape.later:
        lines.append(
            f"This playbook has run again since, as {tape.later}. What that run did is not known here, and may be repeated."
        )
    return lines
