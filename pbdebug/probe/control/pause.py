"""The task that the user is looking at. Workers inherit it when they fork."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from .. import compat
from ..context import no_side_effects, run
from ..describe import steps
from ..rows import StepData
from . import edits


class Refusal(Exception):
    """A request cannot be met. The text is for the user."""


class Pause:
    step: StepData

    def __init__(self) -> None:
        self.play: Any = None
        self.task: Any = None
        self.play_context: Any = None
        #: Step key to its play and task.
        self.visited: dict[str, tuple[Any, Any]] = {}
        #: Variables already worked out at this pause, by host.
        self.variables: dict[str, Any] = {}
        #: The held failures at this pause, by host.
        self.failures: dict[str, compat.Result] = {}

    @contextlib.contextmanager
    def at(self, key: str | None) -> Iterator[None]:
        """Look from an earlier step's task, with its own variables and today's facts."""
        now = (self.play, self.task, self.variables)
        if key in self.visited and key != self.step["key"]:
            (self.play, self.task), self.variables = self.visited[key], {}
        try:
            yield
        finally:
            self.play, self.task, self.variables = now

    def host(self, shown: str) -> Any:
        name = steps.real_host_name(shown)
        found = run.strategy and run.strategy._inventory.get_host(name)
        if not found:
            raise Refusal(f"The inventory has no host {shown!r}.")
        return found

    def variables_of(self, shown: str) -> Any:
        host = self.host(shown)
        if host.name not in self.variables:
            with no_side_effects():
                found = compat.variables_for(run.strategy, self.play, host, edits.latest(self.task))
            self.variables[host.name] = found
        return self.variables[host.name]
