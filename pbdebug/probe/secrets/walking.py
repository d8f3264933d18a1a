"""Walks Ansible's values without rendering them: from 2.19, reading a container can run a lookup."""

from __future__ import annotations

import collections
from collections.abc import Iterator
from typing import Any, Callable, Generic, TypeVar

from . import names

T = TypeVar("T")
CONTAINERS = (dict, list, tuple)
_MOST_LEAVES = 1_000_000
_MOST_KEPT = 512


def _raw(item: Any) -> Any:
    return item.value if type(item).__name__ == "_LazyValue" else item


def marked_leaves(value: Any) -> Iterator[tuple[str, Any, bool]]:
    """Each scalar, with the key that it stands under, and whether its place names it as a secret."""
    pending, seen = [("", value, False, False)], set()
    for _ in range(_MOST_LEAVES):
        if not pending:
            return
        key, item, secret, among = pending.pop()
        if not isinstance(item := _raw(item), CONTAINERS):
            yield key, item, secret
        elif id(item) not in seen:
            seen.add(id(item))
            if isinstance(item, dict):
                pending += [(str(k), each, *mark(str(k), among)) for k, each in dict.items(item)]
            else:
                items = list.__iter__(item) if isinstance(item, list) else tuple.__iter__(item)
                pending += [(key, each, secret, among) for each in items]


def mark(key: str, among: bool) -> tuple[bool, bool]:
    """Whether a scalar under this key is secret, and whether a mapping under it holds secrets."""
    if among and not (names.DESCRIPTIVE.fullmatch(key.lower()) or names.is_exempt(key)):
        return True, True
    return (True, names.holds_passwords(key)) if names.is_password_name(key) else (False, False)


def leaves(value: Any) -> Iterator[tuple[str, Any]]:
    return ((key, item) for key, item, _ in marked_leaves(value))


class ByIdentity(Generic[T]):
    """What was made of a container. Hosts share one object for a variable that they share."""

    def __init__(self) -> None:
        #: The container is held too, so that its id stays its own.
        self._made: collections.OrderedDict[Any, tuple[Any, T]] = collections.OrderedDict()

    def get(self, value: Any, make: Callable[[], T], *more: Any) -> T:
        if not isinstance(value, CONTAINERS):
            return make()
        key = (id(value), *more)
        found = self._made.pop(key, None) or (value, make())
        self._made[key] = found
        if len(self._made) > _MOST_KEPT:
            self._made.popitem(last=False)
        return found[1]
