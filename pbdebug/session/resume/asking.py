"""What is done about a finished task that cannot be replayed: --on-change, or the user's answer."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Literal

from pbdebug.session.prompts import Questions

OnChange = Literal["ask", "run", "keep", "stop"]
#: Is given run or keep; or None to stop.
Decided = Callable[[str | None], None]
#: What r and k would do.
REPLAYING = ("runs it", "keeps the recorded result")


class Asking:
    def __init__(self, policy: OnChange, questions: Questions) -> None:
        self.policy, self._questions = policy, questions
        self._answers: dict[Hashable, str | None] = {}
        self._waiting: dict[Hashable, list[Decided]] = {}

    def decide(self, key: Hashable, text: str, offers: tuple[str, ...], decided: Decided) -> None:
        """One answer serves all who ask with that key. With one offer, there is nothing to keep."""
        if self.policy != "ask":
            possible = ("run", "keep")[: len(offers)]
            decided(self.policy if self.policy in possible else None)
        elif key in self._answers:
            decided(self._answers[key])
        elif key in self._waiting:
            self._waiting[key].append(decided)
        else:
            self._waiting[key] = [decided]
            self._ask(key, text, offers)

    def _ask(self, key: Hashable, text: str, offers: tuple[str, ...]) -> None:
        choices = {word[0]: word for word in ("run", "keep")[: len(offers)]}

        def answered(typed: str | None) -> None:
            letter = "s" if typed is None else typed.strip().lower()[:1]
            if letter != "s" and letter not in choices:
                self._ask(key, text, offers)
                return
            self._answers[key] = choices.get(letter)
            for decided in self._waiting.pop(key):
                decided(self._answers[key])

        offer = ", ".join(f"{letter} {does}" for letter, does in zip(choices, offers, strict=True))
        self._questions.ask(0, f"{text}\n{offer}, s stops: ", False, answered, "pbdebug")
