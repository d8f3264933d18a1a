"""The editor's breakpoints, file by file. They can be set before there is a session."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from pbdebug.dap.places import Places
from pbdebug.dap.wire import Body
from pbdebug.model import Step, UsageError
from pbdebug.session.api import Breakpoint, Breakpoints, Session

_WAITING = "No task is at this line among those loaded so far. An include may yet bring one."


@dataclass
class _Wanted:
    id: int
    path: str
    given: Body
    placed: Breakpoint | None = None
    problem: str = ""
    #: The first line of its task, once that is known.
    line: int | None = None


class Lines:
    def __init__(self, places: Places) -> None:
        self._places, self._numbers = places, itertools.count(1)
        self._files: dict[str, list[_Wanted]] = {}
        self._own = Breakpoints()
        self._session: Session | None = None
        self._known = -1

    def _all(self) -> list[_Wanted]:
        return [each for listed in self._files.values() for each in listed]

    def attach(self, session: Session) -> None:
        self._own, self._session, self._known = session.breakpoints, session, -1
        for each in self._all():
            self._place(each)

    def detach(self) -> None:
        for each in self._all():
            self._remove(each)

    def _remove(self, wanted: _Wanted) -> None:
        if any(each is wanted.placed for each in self._own) and wanted.placed:  # `delete` may have
            self._own.remove(wanted.placed)

    def _place(self, wanted: _Wanted) -> None:
        options = [
            str(wanted.given.get(name) or "") or None
            for name in ("condition", "hitCondition", "logMessage")
        ]
        try:
            if any(options) and self._session and self._session.debugger is None:
                raise UsageError(
                    "A recording evaluates nothing, so it takes only plain breakpoints."
                )
            wanted.placed = self._own.add_at(
                wanted.path, self._places.ours(int(wanted.given["line"])), *options
            )
        except UsageError as error:
            wanted.placed, wanted.problem, wanted.line = None, str(error), None

    def replace(self, path: str, given: list[Body]) -> list[Body]:
        for each in self._files.pop(path, ()):
            self._remove(each)
        self._files[path] = [_Wanted(next(self._numbers), path, each) for each in given]
        for each in self._files[path]:
            self._place(each)
            self._verify(each, self._tasks())
        return list(map(self._describe, self._files[path]))

    def _tasks(self) -> list[Step]:
        session = self._session
        return (
            []
            if session is None
            else session.debugger.known_tasks()
            if session.debugger
            else session.summary.steps
        )

    def _verify(self, wanted: _Wanted, tasks: list[Step]) -> bool:
        placed = wanted.placed
        wanted.line = next((task.line for task in tasks if placed and placed.matches(task)), None)
        return wanted.line is not None

    def newly_verified(self) -> Iterator[Body]:
        waiting = [each for each in self._all() if each.line is None and each.placed]
        if waiting and len(tasks := self._tasks()) != self._known:
            self._known = len(tasks)
            yield from (self._describe(each) for each in waiting if self._verify(each, tasks))

    def _describe(self, wanted: _Wanted) -> Body:
        known = {
            "id": wanted.id,
            "source": {"path": wanted.path},
            "verified": wanted.line is not None,
        }
        if wanted.line is not None:
            return {**known, "line": self._places.theirs(wanted.line)}
        reason = "failed" if wanted.problem else "pending"
        return {
            **known,
            "line": wanted.given["line"],
            "message": wanted.problem or _WAITING,
            "reason": reason,
        }

    def ids(self, number: int) -> list[int]:
        return [each.id for each in self._all() if each.placed and each.placed.number == number]
