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
from pbdebug.probe.protocol import Mismatch

#: Module to the arguments that end up in a file. Those in brackets are the probe's.
WRITTEN = {
    "template": ("(content)",),
    "copy": ("(content)", "(source file)"),
    "lineinfile": ("line", "value"),
    "blockinfile": ("block", "content"),
    "replace": ("replace",),
    "ini_file": ("value", "values"),
}
_MOST_LINES = 40
Sent = Sequence[Mapping[str, Any]]


def written(
    step: Step, labels: tuple[str, str], sent: tuple[Sent, Sent], same: Callable[[str, str], bool]
) -> Iterator[Hit]:
    """`sent` has one entry for each loop item, and `same` tells noise from a difference."""
    for first, second in zip(*sent, strict=True) if len(sent[0]) == len(sent[1]) else ():
        for name in WRITTEN[step.module]:
            one, other = (str(each.get(name, "")) for each in (first, second))
            if one == other or same(one, other):
                continue
            texts = [without_tokens(each).splitlines() for each in (one, other)]
            lines = list(
                itertools.islice(
                    difflib.unified_diff(texts[0], texts[1], lineterm="", n=0), 2, 2 + _MOST_LINES
                )
            )
            removed, added = ("\n".join(x[1:] for x in lines if x[0] == sign) for sign in "-+")
            path = second.get("dest") or second.get("path") or "its file"
            yield hit(
                "content-differs",
                f"The task writes other content to {path}",
                name.strip("()"),
                around_difference(removed, added) if lines else around_difference(one, other),
                evidence=[f"- is {labels[0]}, + is {labels[1]}", *lines]
                if lines
                else ["Only the line endings differ."],
                cause="Its template, its file or a value in it is not the same in the two runs. Which of them is not known.",
                fix="If the playbook is the same, give the value its type in the template, as with `| string` or `| int`.",
                certainty=UNKNOWN,
                keys=(step.site,),
                defined_at=step.where or None,
            )


def departed(step: Step, mismatch: Mismatch) -> Hit:
    """In a replay, a call that the recording does not have."""
    changed = mismatch.kind == "changed"
    before, _, after = (
        mismatch.lines[0].partition(": ")[2].partition(" -> ") if mismatch.lines else ("", "", "")
    )
    if changed and not after:  # a diff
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
