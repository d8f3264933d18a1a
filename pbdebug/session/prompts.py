"""Ansible's questions, each put to the user once however many sides ask it."""

from __future__ import annotations

import collections
from collections.abc import Callable

from pbdebug.session.api import Prompt

Reply = Callable[[str | None], None]


class Questions:
    def __init__(self, processes: int) -> None:
        self._processes = processes
        self._times: collections.Counter[tuple[int, str]] = collections.Counter()
        self._waiting: dict[Prompt, list[Reply]] = {}
        self._open: dict[tuple[str, int], Prompt] = {}
        #: Held in memory only, until the other side asks.
        self._answers: dict[tuple[str, int], str | None] = {}

    @property
    def shown(self) -> tuple[Prompt, ...]:
        return tuple(self._waiting)

    def ask(
        self, process: int, text: str, private: bool, reply: Reply, asker: str = "Ansible"
    ) -> None:
        self._times[process, text] += 1
        key = (text, self._times[process, text])
        if key in self._answers:
            reply(self._answers.pop(key))
            return
        if key not in self._open:
            self._open[key] = Prompt(text, private, asker)
        self._waiting.setdefault(self._open[key], []).append(reply)

    def answer(self, prompt: Prompt, text: str | None) -> None:
        for key in [key for key, each in self._open.items() if each is prompt]:
            del self._open[key]
            waiting = self._waiting.pop(prompt)
            if len(waiting) < self._processes:
                self._answers[key] = text
            for reply in waiting:
                reply(text)

    def cancel(self) -> None:
        for prompt in self.shown:
            self.answer(prompt, None)
