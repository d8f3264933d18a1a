"""Tells the features of an event, in order, each behind a guard."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, Callable, NamedTuple

from .context import run
from .faults import is_intended, report_fault
from .feature import Feature

#: Calling an event on this calls it on every feature that has it.
tell = Feature()


class Culprit(NamedTuple):
    """Who is to blame if a guarded call fails."""

    name: str
    vital: bool
    masks: bool


class _Blamed(set[str]):
    """Each fault is reported once in a process."""


def blame(culprit: Culprit, error: Exception) -> None:
    if culprit.name not in run[_Blamed]:
        run[_Blamed].add(culprit.name)  # first, as reporting it may go through the same hook
        risk = ", which keeps secrets masked" if culprit.masks else ""
        report_fault(f"in {culprit.name}{risk}", error, culprit.vital)
    if not culprit.name.endswith(".fault_met"):
        tell.fault_met(culprit.name, culprit.vital)


def guarded(
    culprit: Culprit,
    around: Callable[[Callable[..., Any]], Any],
    function: Callable[..., Any],
    args: Sequence[Any] = (),
    kwargs: dict[str, Any] | None = None,
) -> Any:
    """Give `around` the function to call.

    If `around` raises an error of its own, the caller gets what the function gave. If it had not
    called the function yet, that is called now, with `args` and `kwargs`.
    """
    _skip_stackwalk = True  # Ansible looks past frames with this local to blame a deprecation
    answers: list[Any] = []
    errors: list[BaseException] = []

    def original(*args: Any, **kwargs: Any) -> Any:
        _skip_stackwalk = True
        try:
            answers[:], errors[:] = [function(*args, **kwargs)], []
        except BaseException as error:
            errors[:] = [error]
            raise
        return answers[0]

    try:
        return around(original)
    except Exception as error:
        if (errors and error is errors[0]) or is_intended(error):
            raise
        blame(culprit, error)
    if errors:
        raise errors[0]
    return answers[0] if answers else function(*args, **(kwargs or {}))


_Listeners = list[tuple[Culprit, Callable[..., Any]]]


def _in_turn(listeners: _Listeners, *args: Any) -> None:
    for culprit, method in listeners:
        try:
            method(*args)
        except Exception as error:
            if is_intended(error):
                raise
            blame(culprit, error)


def _nested(listeners: _Listeners, *args: Any) -> Any:
    _skip_stackwalk = True
    *given, proceed = args
    for culprit, method in reversed(listeners):
        proceed = functools.partial(guarded, culprit, functools.partial(method, *given), proceed)
    return proceed()


def subscribe(features: Sequence[Feature]) -> None:
    for event, default in vars(Feature).items():
        if not callable(default) or event.startswith("_"):
            continue
        listeners = [
            (
                Culprit(f"{type(each).__name__}.{event}", each.vital, each.masks),
                getattr(each, event),
            )
            for each in features
            if getattr(type(each), event) is not default
        ]
        vars(tell).pop(event, None)
        if listeners:
            how = _nested if event.startswith("around_") else _in_turn
            setattr(tell, event, functools.partial(how, listeners))
