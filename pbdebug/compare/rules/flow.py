"""A task or handler that ran on one side only."""

from __future__ import annotations

from pbdebug.compare.history import History
from pbdebug.compare.rules.base import SHOWN, UNKNOWN, Hit, hit
from pbdebug.model import Step


def one_sided(
    step: Step, labels: tuple[str, str], side: int, status: str, key: object, history: History
) -> Hit:
    what = "handler" if step.handler else "task"
    cause = "The cause is not known. A condition, an include or an earlier failure can do this, and so can a changed playbook."
    notifier = history.notifier(side, step) if step.handler else None
    if notifier and history.notifier(1 - side, step):
        notifier = None  # both notified it, so something else kept it from running
    if notifier:
        cause = f"'{notifier.name}' notifies it, and reported a change under {labels[side]} only."
    return hit(
        "one-sided",
        f"The {what} runs under {labels[side]} only",
        "ran",
        [status if each == side else None for each in (0, 1)],
        evidence=[f"{labels[side]}: {status}", f"{labels[1 - side]}: did not run it"],
        cause=cause,
        certainty=SHOWN if notifier else UNKNOWN,
        fix="Mend the first difference before this task. Both sides should then run the same tasks.",
        keys=(key,),
        defined_at=step.where or None,
    )
