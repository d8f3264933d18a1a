"""What is done about a finished task that cannot be replayed: --on-change."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal

from pbdebug.model import Step
from pbdebug.probe.protocol import Mismatch
from pbdebug.session.prompts import Questions

OnChange = Literal["ask", "run", "stop"]
#: Is given run or keep; or None to stop.
Decided = Callable[[str | None], None]


def describe(step: Step, host: str, mismatch: Mismatch) -> str:
    lines = [f"'{step.name}' ({step.where}) cannot be replayed on {host}: {mismatch.reason}."]
    return "\n".join([*lines, *(f"  {line}" for line in mismatch.lines)])


class Mismatches:
    def __init__(self, policy: OnChange, offline: bool, questions: Questions) -> None:
        self._policy, self._offline, self._questions = policy, offline, questions
        #: One answer serves all the hosts and loop items of a step that are in the same doubt.
        self._answers: dict[tuple[str, str, bool], str | None] = {}
        self._waiting: dict[tuple[str, str, bool], list[Decided]] = {}

    def resolve(
        self, step: Step, text: str, mismatch: Mismatch, can_keep: bool, decided: Decided
    ) -> None:
        key = (step.key, mismatch.reason, can_keep)
        if self._policy != "ask":
            decided("run" if self._policy == "run" else None)
        elif key in self._answers:
            decided(self._answers[key])
        elif key in self._waiting:
            self._waiting[key].append(decided)
        else:
            self._waiting[key] = [decided]
            self._ask(key, text)

    def _ask(self, key: tuple[str, str, bool], text: str) -> None:
        choices = {"r": "run", "k": "keep" if key[2] else ""}

        def answered(typed: str | None) -> None:
            letter = "s" if typed is None else typed.strip().lower()[:1]
            if letter != "s" and not choices.get(letter):
                self._ask(key, text)
                return
            self._answers[key] = choices.get(letter)
            for decided in self._waiting.pop(key):
                decided(self._answers[key])

        run = "r goes on with it unknown" if self._offline else "r runs it"
        offer = f"{run}{(', k keeps the recorded result' if key[2] else '')}, s stops"
        self._questions.ask(
            0, f"{text}\nOn every host in that case: {offer}: ", False, answered, "pbdebug"
        )
