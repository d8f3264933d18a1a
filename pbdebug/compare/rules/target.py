"""What a rehearsal saw on the host, and what a failure under Mitogen shows from that side alone."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from typing import Any

from pbdebug.compare.rules import fixes
from pbdebug.compare.rules.base import FAILURE, SHOWN, TRIAL, UNKNOWN, Hit, Pair, hit
from pbdebug.compare.rules.causes import Cause, Scene, diagnose, felt
from pbdebug.compare.values import Difference, around_difference, brief
from pbdebug.model import Trial, failed, failures

#: State that is worth a note even where the task at hand cannot feel it.
_NOTABLE = ("user", "groups", "umask", "host name")
Differ = Callable[[str, Any, Any], list[Difference]]


def check(pair: Pair, differ: Differ) -> Iterator[Hit]:
    """`differ` takes a module and two of its results, and leaves the noise out."""
    side = pair.mitogen
    if side is None or not any(trace.predicted for trace in pair.traces):
        return
    tried = zip(*(trace.trials for trace in pair.traces), strict=False)
    if found := next(filter(None, (_trial(pair, side, both, differ) for both in tried)), None):
        yield found
    elif seen := felt(*pair.traces):
        yield _state(pair, seen)
    elif pair.failures[side] and not (pair.traces[side].fault or _vanilla_fails_too(pair, side)):
        yield from _lone_failure(pair, side, pair.failures[side])
    else:
        yield from _unfelt(pair)


def _vanilla_fails_too(pair: Pair, side: int) -> bool:
    return any(failed(trial.status) for trial in pair.traces[1 - side].trials)


def _explained(pair: Pair, failure: str, differences: list[Difference]) -> Cause | None:
    scene = Scene.of(pair, failure, differences)
    return diagnose(scene) if scene else None


def _unknown(pair: Pair, title: str, failure: str = "") -> Cause:
    """`failure` is Mitogen's, if it alone has failed."""
    error = ", ".join(failures.raised(failure)) or brief(failure)
    cause = (
        f"Only Mitogen fails, with this error: {error}" if failure else "The cause is not known."
    )
    if any(trace.experiments for trace in pair.traces):
        cause += " The difference remains on a fresh connection, and in a forked process."
    return Cause(title, cause, f"{TRIAL} {fixes.vanilla(pair.step)}", UNKNOWN)


def _trial(pair: Pair, side: int, both: tuple[Trial, ...], differ: Differ) -> Hit | None:
    statuses = [trial.status for trial in both]
    if "unknown" in statuses or all(map(failed, statuses)):
        return None
    found: list[Difference] = []
    if statuses[0] == statuses[1]:
        found = differ(both[0].module.rpartition(".")[2], both[0].result, both[1].result)
        if not found:
            return None
    said = [failures.of_result(t.result) if failed(t.status) else "" for t in both]
    how = {"load": "as it loads", "fetch": "reading the file"}.get(both[0].how, "in check mode")
    shown = tuple((path, *around_difference(one, other)) for path, one, other in found[:50])
    evidence = [
        f"{label}: {trial.module} {how}: {trial.status}" + (f": {brief(text)}" if text else "")
        for label, trial, text in zip(pair.labels, both, said, strict=True)
    ]
    evidence += [
        f"{path}: {json.dumps(one)} and {json.dumps(other)}" for path, one, other in shown[:5]
    ]
    title = f"The module is {statuses[0]} under {pair.labels[0]} and {statuses[1]} under {pair.labels[1]}"
    title = f"The module's result differs in {found[0][0]}" if found else title
    failure = failures.in_full(both[side].result) if said[side] else ""
    known = _explained(pair, failure, found)
    why = known or _unknown(pair, title, failure)
    return hit(
        "module-differs",
        why.title,
        shown[0][0] if shown else "status",
        shown[0][1:] if shown else statuses,
        evidence=[*evidence, *why.evidence],
        cause=why.cause,
        fix=why.fix,
        certainty=why.certainty,
        keys=(pair.step.site, *([why.title] if known else [said[side]] if said[side] else [])),
        differences=shown,
        defined_at=pair.step.where or None,
    )


def _state(pair: Pair, seen: dict[str, tuple[str, str]]) -> Hit:
    key, values = next(iter(seen.items()))
    side = pair.mitogen or 0
    why = _explained(pair, pair.failures[side], []) or _unknown(
        pair, f"The process's {key} differs"
    )
    lines = [
        f"{k}: {a} under {pair.labels[0]}, {b} under {pair.labels[1]}" for k, (a, b) in seen.items()
    ]
    quoted = any(line.startswith(f"{key}:") for line in why.evidence)
    return hit(
        "state-differs",
        why.title,
        key,
        values,
        evidence=[*(() if quoted else lines), *why.evidence],
        cause=why.cause,
        fix=why.fix,
        certainty=why.certainty,
        # Each task that uses a relative path needs a fix of its own.
        keys=((key, pair.step.site if key.partition(".")[0] in ("cwd", "file") else None),),
        defined_at=pair.step.where or None,
    )


def _unfelt(pair: Pair) -> Iterator[Hit]:
    first, second = (trace.target.state if trace.target else {} for trace in pair.traces)
    for key in _NOTABLE:
        if key in first and key in second and first[key] != second[key]:
            yield hit(
                "state-differs",
                f"The process's {key} differs, but this task does not depend on it",
                key,
                (first[key], second[key]),
                evidence=[f"{pair.labels[0]}: {first[key]}", f"{pair.labels[1]}: {second[key]}"],
                cause="The cause is not known. Mitogen reuses its process, and vanilla does not.",
                fix="Nothing to change, unless a later task depends on it.",
                certainty=UNKNOWN,
                note=True,
            )


def did_not_start(pair: Pair) -> Iterator[Hit]:
    """Mitogen's process on the host died as it started."""
    side = pair.mitogen
    fault = None if side is None else pair.traces[side].fault
    if side is not None and fault and not pair.traces[1 - side].fault:
        yield from _lone_failure(pair, side, fault.text)


def _lone_failure(pair: Pair, side: int, failure: str) -> Iterator[Hit]:
    if why := _explained(pair, failure, []):
        yield hit(
            "mitogen-failure",
            why.title,
            "status",
            ["failed" if each == side else pair.statuses[each] for each in (0, 1)],
            evidence=[f"mitogen: {brief(failure)}", *why.evidence],
            cause=why.cause,
            fix=why.fix,
            certainty=why.certainty,
            keys=(why.title,),
            explains=FAILURE,
            defined_at=pair.step.where or None,
        )


def crashed(pair: Pair) -> Iterator[Hit]:
    """An engine's own code raised on the controller, whatever the host would say."""
    side = pair.lone_fault("engine")
    fault = None if side is None else pair.traces[side].fault
    if side is not None and fault and pair.mitogen == side:
        why = Cause(
            "Mitogen crashes on the controller",
            "Mitogen's own code raises this error on what Ansible gives it. Most likely it does not fit this ansible-core.",
            "Upgrade Mitogen, or hold ansible-core back. `pbdebug bisect --mitogen` finds the first release that works.",
        )
        for each in (h for h in pair.traces[side].hazards if h.kind == "short-name"):
            why = Cause(
                f"Mitogen does not find the module {each.subject}",
                f"Vanilla finds {each.detail} through the `collections` keyword. Mitogen looks the short name up without that list.",
                fixes.full_name(pair.step, each.detail),
                SHOWN,
            )
        yield hit(
            "engine-crashed",
            why.title,
            "engine",
            [fault.text if each == side else None for each in (0, 1)],
            evidence=pair.errors("engine"),
            cause=why.cause,
            fix=why.fix,
            certainty=why.certainty,
            keys=(fault.text,),
        )
