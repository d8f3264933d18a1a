"""Puts a session's questions to `causes`, which is loaded only once there is one."""

from __future__ import annotations

import os
import traceback
from collections.abc import Callable
from typing import TYPE_CHECKING, Literal, TypeVar

from pbdebug.model import Step, UsageError
from pbdebug.model.causes import Cause
from pbdebug.probe import log
from pbdebug.session.api import Scope
from pbdebug.session.breakpoints import Breakpoints

if TYPE_CHECKING:
    from pbdebug.causes.graph import Graph, History
    from pbdebug.causes.questions import Evaluate

_T = TypeVar("_T")


def _matcher(spec: str) -> Callable[[Step], bool]:
    """As for `break`. Ansible also writes a task of a role as `role : name`."""
    wanted, (role, _, name) = (
        Breakpoints().add(f'"{spec}"' if " if " in spec else spec),
        spec.rpartition(" : "),
    )

    def matches(task: Step) -> bool:
        roles = [frame.name.rpartition(".")[2] for frame in task.stack if frame.kind == "role"]
        in_role = role.rpartition(".")[2] in roles or f"/{role}/" in task.path
        return wanted.matches(task) or bool(
            role and in_role and Breakpoints().add(f'"{name}"').matches(task)
        )

    return matches


def unasked(find: Callable[[], _T]) -> _T | None:
    """A fault here must not cost the user the rest of the report."""
    try:
        return find()
    except UsageError:
        raise
    except Exception as error:
        log.fault("working out a cause", error)
        if os.environ.get("PBDEBUG_TRACEBACK"):
            traceback.print_exc()
        return None


class Why:
    def __init__(self, history: History) -> None:
        self._history, self._summary = history, history.summary

    def _graph(self) -> Graph:
        from pbdebug.causes.graph import Graph

        if sealed := self._summary.run.sealed:
            raise UsageError(f"That needs the sealed part of the recording, and {sealed}.")
        return Graph(self._history)

    def _unasked(self, find: Callable[[], list[Cause]]) -> list[Cause]:
        run = self._summary.run
        return [] if run.sealed or (run.source and run.source.offline) else unasked(find) or []

    def failures(self, host: str | None) -> list[Cause]:
        summary = self._summary
        if summary.steps and not (
            summary.run.error or summary.steps_with("failed", "unreachable", "running")
        ):
            return []
        from pbdebug.causes import questions

        return self._unasked(lambda: questions.of_failures(self._graph(), host))

    def failure_at(self, at: Scope) -> Cause | None:
        from pbdebug.causes import questions

        about = (self._summary.steps[at.step].key, self._summary.hosts[at.host])
        is_running = "running" in self._summary.behaviour(at.step, at.host).statuses
        if is_running and all(each[:2] != about for each in self._history.looks()):
            return None
        return next(
            iter(self._unasked(lambda: [questions.of_failure(self._graph(), at.step, [at.host])])),
            None,
        )

    def task_at(self, at: Scope, question: Literal["ran", "changed"]) -> Cause:
        from pbdebug.causes import questions

        return questions.about_step(self._graph(), question, at.step, at.host)

    def value_at(self, at: Scope, expression: str, evaluate: Evaluate) -> Cause:
        from pbdebug.causes import questions

        return questions.of_value(self._graph(), expression, at.step, at.host, evaluate)

    def task(self, question: Literal["ran", "changed"], spec: str, host: str | None) -> list[Cause]:
        from pbdebug.causes import questions

        ask = questions.of_running if question == "ran" else questions.of_changing
        return ask(self._graph(), spec, _matcher(spec), host)

    def value(
        self, expression: str, spec: str, host: str | None, evaluate: Evaluate
    ) -> list[Cause]:
        from pbdebug.causes import questions

        return questions.of_value_at(
            self._graph(), expression, spec, _matcher(spec), host, evaluate
        )
