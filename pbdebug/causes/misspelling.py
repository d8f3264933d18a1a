"""Two names that differ by a slip, and which of the two has the slip."""

from __future__ import annotations

import collections
import re
from collections.abc import Iterable

from pbdebug.causes.answers import LIKELY, Answer, at_the_use, blame
from pbdebug.causes.graph import Graph
from pbdebug.model import Certainty
from pbdebug.model.causes import Link

_WORD = re.compile(r"[a-z]{2,}")
#: Words that are common in names, for a project that does not have the word anywhere else.
_COMMON = frozenset(
    """address admin agent backup base bind cache certificate check client cluster command config connection
    content count create daemon data database debug default delay deploy directory domain enabled environment
    file files folder group groups heap home host hostname hosts install interval key length level limit listen
    log max memory method min mode name network number options owner package packages password path policy pool
    port prefix primary project protocol proxy public queue region release reload repository restart retention
    retries root schedule script secret server servers service settings shell size socket source start state
    status storage target template threads timeout timezone token type update url user username users value
    version volume web worker workers""".split()
)


def _distance(one: str, other: str) -> int:
    """Letters that are added, dropped, changed or swapped."""
    rows = [list(range(len(other) + 1))]
    for i, a in enumerate(one, 1):
        rows.append([i])
        for j, b in enumerate(other, 1):
            best = min(rows[i - 1][j] + 1, rows[i][j - 1] + 1, rows[i - 1][j - 1] + (a != b))
            swapped = i > 1 and j > 1 and (a, b) == (other[j - 2], one[i - 2])
            rows[i].append(min(best, rows[i - 2][j - 2] + 1) if swapped else best)
    return rows[-1][-1]


def _slips(one: str, other: str) -> int | None:
    """None unless one could be a slip for the other. web1 and web2, or min and max, are two things."""
    plain = [re.sub(r"[\W_]+", "", each.lower()) for each in (one, other)]
    if (
        one == other
        or abs(len(one) - len(other)) > 2
        or re.sub(r"\D", "", one) != re.sub(r"\D", "", other)
    ):
        return None
    if (
        plain[0] == plain[1]
        or sorted(_WORD.findall(one.lower())) == sorted(_WORD.findall(other.lower())) != []
    ):
        return 0
    differing = set(_WORD.findall(one.lower())) ^ set(_WORD.findall(other.lower()))
    is_plural = one.rstrip("s") == other.rstrip("s")
    if differing and differing <= _COMMON and not is_plural:
        return None
    slips = _distance(plain[0], plain[1])
    return (
        slips
        if slips
        <= (
            0
            if len(plain[0]) < 3
            else 1
            if len(plain[0]) < 12 or max(map(len, differing), default=0) < 7
            else 2
        )
        else None
    )


def nearest(name: str, candidates: Iterable[str]) -> str | None:
    found = sorted(
        (slips, each) for each in set(candidates) if (slips := _slips(name, each)) is not None
    )
    return found[0][1] if found and (len(found) == 1 or found[0][0] < found[1][0]) else None


def reads_better(graph: Graph, one: str, other: str) -> bool:
    """Whether the words that only `one` has are better known than those of `other`."""
    counts: collections.Counter[str] = collections.Counter()
    for path in graph.paths:
        text = "\n".join(graph.document(path).lines).replace(one, "").replace(other, "")
        counts.update(_WORD.findall(text.lower()))

    def known(name: str, without: str) -> int:
        own = set(_WORD.findall(name.lower())) - set(_WORD.findall(without.lower()))
        return min((counts[word] + (word in _COMMON) for word in own), default=0)

    return known(one, other) > known(other, one)


def in_the_use(
    wanted: str, near: str, used_at: str, defined: Link | None, certainty: Certainty = LIKELY
) -> Answer:
    origin = Link(f"{wanted} is probably a misspelling of {near}.", used_at)
    place = defined.place if defined else ""
    reason = f"It is spelled {near} at {place}." if place else f"The name that exists is {near}."
    return blame(
        reason,
        origin,
        f"Write {near} {at_the_use(used_at)}.",
        certainty,
        [defined] if defined else [],
    )


def in_the_definition(wanted: str, near: str, where: str) -> Answer:
    origin = Link(f"This sets {near}, which nothing reads.", where)
    return blame(
        f"{where} spells it {near}, and nothing reads that name.",
        origin,
        f"Rename {near} to {wanted} at {where}.",
    )
