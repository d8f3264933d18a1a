"""A task or handler that ran on one side only."""

from __future__ import annotations

from pbdebug.compare.rules.base import Hit, hit
from pbdebug.model import Step


def one_sided(step: Step, labels: tuple[str, str], side: int, status: str, key: object) -> Hit:
    what = "handler" if step.handler else "task"
    cause = "A condition, an include or an earlier failure took the sides different ways, or the playbook changed."
    if step.handler:
        cause = f"Only under {labels[side]} did a task report a change and notify it."
    return hit(
        "one-sided",
        f"The {what} runs under {labels[side]} only",
        "ran",
        [status if each == side else None for each in (0, 1)],
        evidence=[f"{labels[side]}: {status}", f"{labels[1 - side]}: did not run it"],
        cause=cause,
        fix="Mend the first difference before it, and the sides take one path again.",
        keys=(key,),
        defined_at=step.where or None,
    )
