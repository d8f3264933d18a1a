"""Walks Ansible's values without rendering them: from 2.19, reading a container can run a lookup."""

from __future__ import annotations

import collections
from collections.abc import Iterable, Iterator
from typing import Any, Callable, Generic, TypeVar

from . import names

T = TypeVar("T")
CONTAINERS = (dict, list, tuple)
_MOST_LEAVES = 1_000_000
_MOST_KEPT = 512


def _raw(item: Any) -> Any:
    return item.value if type(item).__name__ == "_LazyValue" else item


def marked_leaves(
    value: Any, key: str = "", marks: tuple[bool, bool] = (False, False)
) -> Iterator[tuple[str, Any, bool]]:
    """Each scalar, with the key that it stands under, and whether its place names it as a secret."""
    pending, seen = [(key, value, *marks)], set()
    for _ in range(_MOST_LEAVES):
        if not pending:
            return
        key, item, secret, among = pending.pop()
        if not isinstance(item := _raw(item), CONTAINERS):
            yield key, item, secret
        elif id(item) not in seen:
            seen.add(id(item))
            if isinstance(item, dict):
                kind = _raw(dict.get(item, "kind"))
                pending += [(str(k), v, *mark(str(k), among, kind)) for k, v in dict.items(item)]
            else:
                items = list.__iter__(item) if isinstance(item, list) else tuple.__iter__(item)
                pending += [(key, each, secret, among) for each in items]


def mark(key: str, among: bool, kind: Any = None) -> tuple[bool, bool]:
    """Whether a scalar under this key is secret, and whether a mapping under it holds secrets.

    `kind` is what stands beside it under that key, as in a Kubernetes object.
    """
    if isinstance(kind, str) and kind == "Secret" and key in ("data", "stringData"):
        return True, True
    if among and not (names.DESCRIPTIVE.fullmatch(key.lower()) or names.is_exempt(key)):
        return True, True
    return (True, names.holds_passwords(key)) if names.is_password_name(key) else (False, False)


def follow(name: str, value: Any, path: Iterable[Any]) -> tuple[str, Any, tuple[bool, bool]]:
    """As far along the path as it leads without rendering: the last key, its value and its marks."""
    key, marks, value = name, mark(name, False), _raw(value)
    for step in path:
        if isinstance(value, dict):
            kind = _raw(dict.get(value, "kind"))
            key, marks, value = str(step), mark(str(step), marks[1], kind), dict.get(value, step)
        elif isinstance(value, list) and isinstance(step, int) and -len(value) <= step < len(value):
            value = list.__getitem__(value, step)
        else:
            break
        value = _raw(value)
    return key, value, marks


def keys_in(value: Any) -> Iterator[str]:
    pending, seen = [value], set()
    while pending:
        if isinstance(item := _raw(pending.pop()), CONTAINERS) and id(item) not in seen:
            seen.add(id(item))
            if isinstance(item, dict):
                yield from map(str, dict.keys(item))
                pending += dict.values(item)
            else:
                pending += list.__iter__(item) if isinstance(item, list) else tuple.__iter__(item)


def leaves(value: Any) -> Iterator[tuple[str, Any]]:
    return ((key, item) for key, item, _ in marked_leaves(value))


def _is_same_scalar(one: Any, other: Any) -> bool:
    """Two equal texts of one of Ansible's classes may differ in their place, or in being trusted."""
    return one is other or (type(one) is type(other) is str and one == other)


class ByIdentity(Generic[T]):
    """What was made of a value. Hosts share one object for a variable that they share."""

    def __init__(self) -> None:
        #: The container is held too, so that its id stays its own.
        self._made: collections.OrderedDict[Any, tuple[Any, T]] = collections.OrderedDict()
        #: Scalars are too many for that, so only the latest under each key is kept.
        self._latest: dict[Any, tuple[Any, T]] = {}

    def get(self, value: Any, make: Callable[[], T], *more: Any) -> T:
        if value is None or isinstance(value, (str, int)):
            latest = self._latest.get(more)
            if latest is None or not _is_same_scalar(latest[0], value):
                latest = self._latest[more] = (value, make())
            return latest[1]
        if not isinstance(value, CONTAINERS):
            return make()
        key = (id(value), *more)
        found = self._made.pop(key, None) or (value, make())
        self._made[key] = found
        if len(self._made) > _MOST_KEPT:
            self._made.popitem(last=False)
        return found[1]
