"""Statuses and values that differ between two sides that both really ran."""

from __future__ import annotations

import json
import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any

from pbdebug.compare.rules.base import (
    LIKELY,
    SHOWN,
    TRIAL,
    UNKNOWN,
    Hit,
    Pair,
    hit,
    vanilla_for_this_play,
)
from pbdebug.compare.rules.causes import Cause, Scene, diagnose, felt
from pbdebug.compare.rules.connection import resetting
from pbdebug.compare.values import Difference, around_difference, brief
from pbdebug.model import Step, Trace, failed, failures

_WARNINGS = re.compile(r"(?:^|\.)(?:warnings|deprecations)(?:\[|$)")
#: Set by the login shell or terminal that an engine goes through, not by the user.
_SESSION = re.compile(
    r"(?:^|[._])env\.(?:TERM|SHLVL|OLDPWD|PWD|LS_COLORS|MAIL|LOGNAME|MOTD_MOST|LC_CTYPE|XDG_SESSION_TYPE)$"
)
_FOUND_DONE = re.compile(r"Did not run command since|skipped, since \S+ (?:exists|does not exist)")
_TO_SEE_IT = "To see it, use `pbdebug trial`, which resets the hosts between the engines."
_MOST = 50


@dataclass(frozen=True)
class Results:
    """Both sides' results of one task or loop item on one host."""

    step: Step
    labels: tuple[str, str]
    statuses: tuple[str, str]
    values: tuple[Any, Any]
    traces: tuple[Trace | None, Trace | None]
    differences: list[Difference]
    #: Whether the second side ran on hosts that the first had just changed.
    in_turn: bool
    same_core: bool
    pair: Pair | None = None

    def message(self, side: int) -> str:
        result = self.values[side]
        return ", ".join(failures.raised(failures.in_full(result))) or str(
            brief(failures.of_result(result))
        )

    def diagnosis(self, found: list[Difference]) -> Cause | None:
        if self.pair is None or (side := self.pair.mitogen) is None:
            return None
        alone = failed(self.statuses[side]) and not failed(self.statuses[1 - side])
        scene = Scene.of(self.pair, failures.in_full(self.values[side]) if alone else "", found)
        return diagnose(scene) if scene else None


def check(results: Results) -> Iterator[Hit]:
    first, second = results.statuses
    if first != second:
        yield _status(results)
        return
    groups: dict[str, list[Difference]] = {}
    for difference in results.differences:
        groups.setdefault(_rule(results, difference), []).append(difference)
    for rule, found in groups.items():
        yield _values(results, rule, found)


def _status(results: Results) -> Hit:
    first, second = results.statuses
    labels = results.labels
    evidence = [
        f"{labels[side]}: {status}" + (f": {results.message(side)}" if failed(status) else "")
        for side, status in enumerate(results.statuses)
    ]
    known = results.diagnosis(results.differences)
    done_already = second == "ok" or (second == "skipped" and results.traces[1])
    again = second == "failed" and not known and _second_run(results)
    if results.in_turn and first == "changed" and (done_already or again):
        return hit(
            "applied-first",
            "Vanilla made the change, so Mitogen had nothing to do",
            "status",
            results.statuses,
            evidence=[*evidence, again],
            cause="In twin mode vanilla goes first on the same host. What Mitogen would have changed was not seen.",
            fix=_TO_SEE_IT,
            certainty=LIKELY,
            keys=(second == "failed",),
            gap="it failed when it was run a second time" if again else "",
            note=True,
        )
    failing = [side for side in (0, 1) if failed(results.statuses[side])]
    cause = "The cause is not known: nothing that pbdebug observes accounts for it."
    if not failing and {first, second} == {"changed", "ok"} and not results.in_turn:
        cause += " Unless the hosts were reset between the runs, the earlier run may be why."
    elif len(failing) == 1:
        cause = f"The task fails only under {labels[failing[0]]}, with this error: {results.message(failing[0])}"
        if results.step.resets and labels[failing[0]] == "mitogen":
            known = Cause(*resetting(results.step))
    title = f"The task is {first} under {labels[0]} and {second} under {labels[1]}"
    why = known or Cause(title, cause, _general_fix(results), UNKNOWN)
    return hit(
        "status-differs",
        why.title,
        "status",
        results.statuses,
        evidence=[*evidence, *why.evidence],
        cause=why.cause,
        fix=why.fix,
        certainty=why.certainty,
        keys=(results.step.site,),
    )


def _second_run(results: Results) -> str:
    """The evidence, if any, that the second side failed on what the first had just done."""
    first, second = results.traces
    if not (first and second and first.target and second.target) or second.fault:
        return ""
    if felt(first, second) or not failures.is_the_modules_own(results.values[1]):
        return ""
    for path, before in first.target.paths.items():
        if (after := second.target.paths.get(path, before)) != before:
            return f"{path} was {before} before vanilla's run, and {after} before Mitogen's"
    said = failures.of_result(results.values[1])
    # An account or a database that was just made: the error is about what the task names.
    for word in second.target.words:
        if re.search(rf"""["'`‘“]{re.escape(word)}["'`’”]""", said):
            return (
                f"the error is about {word}, which the task names, and the two processes are alike"
            )
    return ""


def _rule(results: Results, difference: Difference) -> str:
    path, first, second = difference
    if _WARNINGS.search(path):
        return "warnings-differ"
    if failed(results.statuses[0]):
        return "failure-differs"
    if results.in_turn and _FOUND_DONE.search(str(results.values[1])):
        return "applied-first"
    if not results.same_core and re.match(r"diff\b", path) and type(first) is not type(second):
        return "result-shape"
    if _SESSION.search(path):
        return "session-environment"
    if not results.same_core and (first is None or second is None) and any(results.traces):
        return "result-shape"
    if not results.same_core and (
        path in ("skip_reason", "skipped_reason", "false_condition")
        or results.statuses[0] == "skipped"
    ):
        return "result-shape"
    return "not-the-engine" if results.in_turn and not any(results.traces) else "value-differs"


_NOTES = {
    "applied-first": (
        "Vanilla made the change, so Mitogen had nothing to do",
        "In twin mode vanilla goes first on the same host. What Mitogen would have changed was not seen.",
        LIKELY,
    ),
    "warnings-differ": (
        "The sides give different warnings",
        "Warnings change no result. Why they differ is not known.",
        UNKNOWN,
    ),
    "failure-differs": (
        "The task fails on both sides, with different messages",
        "It fails either way, so only a rescue block or a condition that reads the message can tell. Why the messages differ is not known.",
        UNKNOWN,
    ),
    "session-environment": (
        "The login session's environment differs",
        "A login shell or a terminal sets these, so they follow from how each side starts its process.",
        LIKELY,
    ),
    "result-shape": (
        "The result has different keys in these versions",
        "Modules gain and lose keys between versions of ansible-core.",
        LIKELY,
    ),
    "not-the-engine": (
        "A task on the controller gives different values",
        "It uses no connection, so neither engine runs it. Most likely its input differs from run to run, as `random` and some lookups do.",
        LIKELY,
    ),
}


def _values(results: Results, rule: str, found: list[Difference]) -> Hit:
    shown = tuple(
        (path, *around_difference(first, second)) for path, first, second in found[:_MOST]
    )
    field, first, second = shown[0]
    evidence = [
        f"{path}: {json.dumps(one, ensure_ascii=False)} under {results.labels[0]}, {json.dumps(other, ensure_ascii=False)} under {results.labels[1]}"
        for path, one, other in shown[:5]
    ]
    evidence += [f"and {len(found) - 5} more values"] if len(found) > 5 else []
    keys: tuple[Hashable, ...]
    certainty = UNKNOWN
    if rule in _NOTES:
        title, cause, certainty = _NOTES[rule]
        fix = "Nothing to change, unless the playbook reads these values."
        fix = _TO_SEE_IT if rule == "applied-first" else fix
        keys = (results.step.site if rule in ("failure-differs", "not-the-engine") else rule,)
    elif known := results.diagnosis(found):
        title, cause, fix, certainty, more = known
        evidence += more
        keys = (results.step.site, title)
    else:
        title, fix = f"The result differs in {field}", _general_fix(results)
        cause = "The cause is not known: the sides returned different values, and nothing that pbdebug observes accounts for it."
        if results.in_turn:
            cause += " A command that is not idempotent does this too, as it ran twice."
        keys = (results.step.site, (field, repr(first), repr(second)))
    return hit(
        rule,
        title,
        field,
        (first, second),
        evidence=evidence,
        cause=cause,
        fix=fix,
        certainty=certainty,
        note=rule in _NOTES,
        keys=keys,
        differences=shown,
    )


def _general_fix(results: Results) -> str:
    if results.pair and results.pair.mitogen is not None:
        return f"{TRIAL} {vanilla_for_this_play()}"
    return "Make the task give one result on both sides, or silence the field if the change is expected."


def new_warning(labels: tuple[str, str], text: str) -> Hit:
    kind = "deprecation" if text.startswith("[DEPRECATION") else "warning"
    return hit(
        "new-warning",
        f"A new {kind} under {labels[1]}",
        f"{kind}s",
        (None, brief(text)),
        evidence=[brief(text, 1000)],
        cause=f"Ansible prints it under {labels[1]} and not under {labels[0]}.",
        certainty=SHOWN,
        fix="Do as its text says, before it becomes an error.",
        note=True,
        keys=(text,),
    )
