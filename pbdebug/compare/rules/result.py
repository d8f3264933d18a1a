"""Statuses and values that differ between two sides that both really ran."""

from __future__ import annotations

import json
import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any

from pbdebug.compare.rules.base import Hit, hit, vanilla_for_this_play
from pbdebug.compare.values import Difference, around_difference, brief
from pbdebug.model import Step, Trace

FAILED = ("failed", "unreachable")
_WARNINGS = re.compile(r"(?:^|\.)(?:warnings|deprecations)(?:\[|$)")
#: Set by the login shell or terminal that an engine goes through, not by the user.
_SESSION = re.compile(
    r"(?:^|[._])env\.(?:TERM|SHLVL|OLDPWD|PWD|LS_COLORS|MAIL|LOGNAME|MOTD_SHOWN|LC_CTYPE|XDG_SESSION_TYPE)$"
)
_EXISTS = re.compile(r"(?i)already exists|file exists|already in use")
_SHOWN = 50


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

    def message(self, side: int) -> str:
        result = self.values[side] if isinstance(self.values[side], dict) else {}
        parts = [
            str(result[key]).strip()
            for key in ("msg", "stderr", "module_stderr", "module_stdout")
            if result.get(key)
        ]
        return str(brief(" | ".join(parts)))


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
        f"{labels[side]}: {status}" + (f": {results.message(side)}" if status in FAILED else "")
        for side, status in enumerate(results.statuses)
    ]
    done_already = second in ("ok", "skipped") or (
        second == "failed" and _EXISTS.search(results.message(1))
    )
    if (
        results.in_turn
        and first == "changed"
        and done_already
        and (second != "skipped" or results.traces[1])
    ):
        return hit(
            "applied-first",
            "Vanilla made the change, so Mitogen found it made",
            "status",
            results.statuses,
            evidence=evidence,
            cause="In twin mode vanilla goes first on the same host. What Mitogen would have changed was not seen.",
            fix="To see it, record each engine with --compare off on fresh hosts, and use `pbdebug diff`.",
            note=True,
        )
    failed = [side for side in (0, 1) if results.statuses[side] in FAILED]
    cause = "No setting that pbdebug observes accounts for it; the results are in the evidence."
    if not failed and {first, second} == {"changed", "ok"} and not results.in_turn:
        cause = "One run found something to change and the other did not. Unless the hosts were reset between them, the earlier run may be why."
    elif len(failed) == 1:
        cause = f"The task fails only under {labels[failed[0]]}. {cause}"
    return hit(
        "status-differs",
        f"The task is {first} under {labels[0]} and {second} under {labels[1]}",
        "status",
        results.statuses,
        evidence=evidence,
        cause=cause,
        fix=_general_fix(results),
        keys=(results.step.site,),
        differences=(),
    )


def _rule(results: Results, difference: Difference) -> str:
    path, first, second = difference
    if _WARNINGS.search(path):
        return "warnings-differ"
    if results.statuses[0] in FAILED:
        return "failure-differs"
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
    "warnings-differ": (
        "The sides give different warnings",
        "Warnings change no result. Before 0.3.44, Mitogen repeats one module's warnings in every later task's.",
    ),
    "failure-differs": (
        "The task fails on both sides, with different words",
        "It fails either way, so only a rescue block or a condition that reads the message can tell.",
    ),
    "session-environment": (
        "The login session's environment differs",
        "Vanilla starts each module from a fresh shell, often on a terminal. Mitogen keeps one process, with none.",
    ),
    "result-shape": (
        "The result has different keys in these versions",
        "Modules gain and lose keys between versions of ansible-core.",
    ),
    "not-the-engine": (
        "A task on the controller gives different values",
        "It uses no connection, so neither engine runs it. Its input differs from run to run, as `random` and some lookups do.",
    ),
}


def _values(results: Results, rule: str, found: list[Difference]) -> Hit:
    shown = tuple(
        (path, *around_difference(first, second)) for path, first, second in found[:_SHOWN]
    )
    field, first, second = shown[0]
    evidence = [
        f"{path}: {json.dumps(one, ensure_ascii=False)} under {results.labels[0]}, {json.dumps(other, ensure_ascii=False)} under {results.labels[1]}"
        for path, one, other in shown[:5]
    ]
    evidence += [f"and {len(found) - 5} more values"] * (len(found) > 5)
    keys: tuple[Hashable, ...]
    if rule in _NOTES:
        title, cause = _NOTES[rule]
        fix = "Nothing to change, unless the playbook reads these values."
        keys = (results.step.site if rule in ("failure-differs", "not-the-engine") else rule,)
    elif known := _known_cause(results, found):
        title, cause, fix = known
        keys = (results.step.site, title)
    else:
        title, fix = f"The result differs in {field}", _general_fix(results)
        cause = "The module ran on both sides and returned different values, and no setting that pbdebug observes accounts for it."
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
        note=rule in _NOTES,
        keys=keys,
        differences=shown,
    )


def _known_cause(results: Results, found: list[Difference]) -> tuple[str, str, str] | None:
    engines = [trace.engine if trace else None for trace in results.traces]
    if sorted(map(str, engines)) != ["mitogen", "vanilla"]:
        return None
    side = engines.index("mitogen")
    mitogen, vanilla = results.traces[side], results.traces[1 - side]
    assert mitogen and vanilla
    theirs = " ".join(str(difference[1 + side]) for difference in found)
    if (
        mitogen.temp_dir
        and mitogen.temp_dir in theirs
        and mitogen.temp_dir not in str([d[2 - side] for d in found])
    ):
        return (
            "Mitogen runs the task in its temporary folder",
            "Vanilla starts every module in the home folder. Mitogen's reused interpreter stays in its temporary folder after the first module, so relative paths start from there.",
            "Give the task `chdir`, or use absolute paths.",
        )
    if any(path.rpartition(".")[2] == "mode" for path, _, _ in found):
        return (
            "A file gets a different mode",
            "Mitogen reuses one interpreter, so a umask that an earlier module set stays in force.",
            "Give the task a `mode`, or set `mitogen_task_isolation: fork` on the task that changes the umask.",
        )
    if not vanilla.arguments and vanilla.connection and vanilla.connection.argv:
        return (
            "The command sees a terminal under vanilla only",
            "Vanilla runs raw commands and scripts on a pseudo-terminal. Mitogen uses a pipe, and only imitates a terminal's line endings.",
            "Make the command independent of a terminal, for example by piping it through `cat`.",
        )
    return None


def _general_fix(results: Results) -> str:
    if sorted(trace.engine for trace in results.traces if trace) == ["mitogen", "vanilla"]:
        return (
            "If an earlier module left state behind, set `mitogen_task_isolation: fork` on it. "
            + vanilla_for_this_play()
        )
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
        fix="Do as its text says, before it becomes an error.",
        note=True,
        keys=(text,),
    )
