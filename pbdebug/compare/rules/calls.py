"""What two runs gave their modules, whatever those returned."""

from __future__ import annotations

import difflib
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from pbdebug.compare.rules.base import SHOWN, UNKNOWN, Hit, hit
from pbdebug.compare.values import around_difference
from pbdebug.model import Step
from pbdebug.model.text import without_tokens
from pbdebug.probe.rows import Mismatch
from pbdebug.probe.terms import TOKEN, WITH_DIFF, WRITTEN

_NOT_SHOWN = "(not shown)"
_MOST_LINES = 40
Sent = Sequence[Mapping[str, Any]]


def written(
    step: Step,
    labels: tuple[str, str],
    sent: tuple[Sent, Sent],
    same: Callable[[str, str], bool],
    show: bool,
) -> Iterator[Hit]:
    """`sent` has one entry for each loop item, and `same` tells noise from a difference.

    The contents are shown only with `show`, or if either run was given --diff.
    """
    for first, second in zip(*sent, strict=True) if len(sent[0]) == len(sent[1]) else ():
        for name in WRITTEN[step.module]:
            one, other = (str(each.get(name, "")) for each in (first, second))
            if one == other or same(one, other):
                continue
            changed = [
                b
                for a, b in zip(TOKEN.findall(one), TOKEN.findall(other), strict=False)
                if not same(a, b)
            ]
            values, evidence = _difference(one, other, labels, changed)
            if not (show or first.get(WITH_DIFF) or second.get(WITH_DIFF)):
                values, evidence = (
                    (_NOT_SHOWN, _NOT_SHOWN),
                    ["`pbdebug diff --diff` shows the lines."],
                )
            path = second.get("dest") or second.get("path") or "its file"
            only_secrets = without_tokens(one) == without_tokens(other)
            yield hit(
                "content-differs",
                f"The task writes other content to {path}",
                name.strip("()"),
                values,
                evidence=evidence,
                cause=f"A secret in it has changed: {', '.join(dict.fromkeys(changed))}."
                if only_secrets
                else "Its template, its file or a value in it is not the same in the two runs. Which of them is not known.",
                fix="If that is not intended, compare the secret's source between the two runs."
                if only_secrets
                else "",
                certainty=SHOWN if only_secrets else UNKNOWN,
                keys=(step.site,),
                defined_at=step.where or None,
            )


def _difference(
    one: str, other: str, labels: tuple[str, str], changed: list[str]
) -> tuple[tuple[Any, Any], list[str]]:
    texts = [(each if changed else without_tokens(each)).splitlines() for each in (one, other)]
    every = difflib.unified_diff(texts[0], texts[1], lineterm="", n=0)
    if not (lines := list(itertools.islice(every, 2, 2 + _MOST_LINES))):
        return around_difference(one, other), ["Only the line endings differ."]
    removed, added = ("\n".join(x[1:] for x in lines if x[0] == sign) for sign in "-+")
    return around_difference(removed, added), [f"- is {labels[0]}, + is {labels[1]}", *lines]


def departed(step: Step, mismatch: Mismatch) -> Hit:
    """In a replay, a call that the recording does not have."""
    changed = mismatch.kind == "changed"
    before, _, after = (
        mismatch.lines[0].partition(": ")[2].partition(" -> ") if mismatch.lines else ("", "", "")
    )
    if changed and not after and len(mismatch.lines) < 3:
        before = after = _NOT_SHOWN
    elif changed and not after:  # a diff
        before, after = (
            "\n".join(x[1:] for x in mismatch.lines[2:] if x[:1] == sign) for sign in "-+"
        )
    return hit(
        "call-differs" if changed else "call-new",
        f"The task would send {step.module} something else"
        if changed
        else f"The task would run {step.module}, and did not in the recording",
        "call",
        around_difference(before, after) if changed else (None, step.module),
        evidence=mismatch.lines or [mismatch.reason],
        cause=f"Compared with the recording, {mismatch.reason}. What the module would return is unknown.",
        fix="If that is intended, record the playbook again.",
        certainty=SHOWN,
        keys=(step.site,),
        defined_at=step.where or None,
    )
