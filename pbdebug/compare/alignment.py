"""Pairs the steps of two recordings, where lines have moved and tasks have come or gone."""

from __future__ import annotations

import difflib
from collections.abc import Hashable, Iterator, Sequence

from pbdebug.model import Step
from pbdebug.model.text import without_tokens

Pairing = tuple[int | None, int | None]


def _identity(step: Step, items: bool) -> Hashable:
    """Looser than `Step.identity`: the play may be renamed, a file moved, or the arguments changed."""
    place = step.identity.place[1:]
    frames = tuple(
        (kind, name.rpartition("/")[2], item if items else "") for kind, name, item in place
    )
    return without_tokens(step.name), step.module, frames


def align(first: Sequence[Step], second: Sequence[Step]) -> list[Pairing]:
    """Every step of each run exactly once: with its counterpart, or with None."""
    # Not every version of ansible-core tells which item an include is for.
    items = all(any(f.item for step in steps for f in step.stack) for steps in (first, second))
    identities = [[_identity(step, items) for step in steps] for steps in (first, second)]
    keys = [{step.key: n for n, step in enumerate(steps)} for steps in (first, second)]
    if keys[0].keys() == keys[1].keys() and len(keys[0]) == len(first) == len(second):
        # The same playbook: a free strategy may have run it in another order.
        same = [(n, keys[1][step.key]) for n, step in enumerate(first)]
        if all(identities[0][a] == identities[1][b] for a, b in same):
            return list(same)
    in_both = set(identities[0]) & set(identities[1])
    pairs: list[Pairing] = []
    for kind, a0, a1, b0, b1 in difflib.SequenceMatcher(
        None, identities[0], identities[1], autojunk=False
    ).get_opcodes():
        if kind == "equal":
            pairs += zip(range(a0, a1), range(b0, b1), strict=True)
        else:
            left = [a for a in range(a0, a1) if identities[0][a] not in in_both]
            right = [b for b in range(b0, b1) if identities[1][b] not in in_both]
            renamed = dict(_renamed(first, second, left, right))
            pairs += [(a, renamed.get(a)) for a in range(a0, a1)]
            pairs += [(None, b) for b in sorted(set(range(b0, b1)) - set(renamed.values()))]
    return _moved(pairs, identities)


def _renamed(
    first: Sequence[Step], second: Sequence[Step], left: list[int], right: list[int]
) -> Iterator[tuple[int, int]]:
    """A name can hold a variable. Between two matches, pair tasks that stand in the same place."""
    alone = len(left) == len(right) == 1
    for a in left:
        same = (
            b
            for b in right
            if first[a].module == second[b].module and (alone or first[a].site == second[b].site)
        )
        if (twin := next(same, None)) is not None:
            right.remove(twin)
            yield a, twin


def _moved(pairs: list[Pairing], identities: list[list[Hashable]]) -> list[Pairing]:
    spare: dict[Hashable, list[int]] = {}
    for a, b in pairs:
        if a is None and b is not None:
            spare.setdefault(identities[1][b], []).append(b)
    found = {
        a: spare[identities[0][a]].pop(0)
        for a, b in pairs
        if b is None and a is not None and spare.get(identities[0][a])
    }
    taken = set(found.values())
    return [
        (a, found.get(a, b) if a is not None else b)
        for a, b in pairs
        if a is not None or b not in taken
    ]
