"""Tells whether two trials need a second look. The rules, which know the noise, have the last word."""

from __future__ import annotations

from typing import Any

from ...rows import Trial

#: The status says the first three, and either engine may move the others.
_IGNORED = ("changed", "failed", "skipped", "atime", "nlink")


def failed(trial: Trial) -> bool:
    return trial.status in ("failed", "unreachable")


def _pruned(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _pruned(each) for key, each in value.items() if key not in _IGNORED}
    return list(map(_pruned, value)) if isinstance(value, list) else value


def agree(first: Trial, second: Trial) -> bool:
    if failed(first) or failed(second):
        return failed(first) and failed(second)
    return first.status == second.status and bool(_pruned(first.result) == _pruned(second.result))


def steady(own: Trial, other: Trial, own_before: Trial, other_before: Trial) -> tuple[Trial, Trial]:
    """Leave out each value that one engine gave differently at two moments: it moves by itself."""
    if failed(own) or failed(other):
        return own, other
    first, second = _still(own.result, other.result, own_before.result, other_before.result)
    return own._replace(result=first), other._replace(result=second)


def _still(own: Any, other: Any, own_before: Any, other_before: Any) -> tuple[Any, Any]:
    every = (own, other, own_before, other_before)
    if all(isinstance(each, dict) for each in every):
        pairs = {key: _still(*(each.get(key) for each in every)) for key in {**own, **other}}
        return {k: both[0] for k, both in pairs.items()}, {k: both[1] for k, both in pairs.items()}
    return (own, other) if (own, other) == (own_before, other_before) else (None, None)
