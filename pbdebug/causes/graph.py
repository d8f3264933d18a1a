"""A run as causes see it: what each task read and gave, and the files that all of that stands in."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from typing import Any, Protocol

from pbdebug.causes.documents import Document, Field, split
from pbdebug.model import Cell, HostSet, Step
from pbdebug.probe.rows import Absence, Flow, Look, RecordedItem
from pbdebug.store.summary import Summary

NO_FLOW = Flow([], [], [])


class History(Protocol):
    """What a recording offers."""

    summary: Summary

    def cells(self, step: int, host: int) -> tuple[Cell | None, Cell | None]: ...

    def flow(self, step: int, host: int) -> Flow | None:
        """Quicker than `cells`, for a question about each host of a fleet."""

    def raw_variables(self, step: int, host: int) -> dict[str, Any]:
        """As the host's latest task up to that step started."""

    def recorded_items(self, step: int, host: int) -> list[RecordedItem]: ...

    def source(self, name: str) -> str | None: ...

    def source_names(self) -> list[str]: ...

    def absences(self) -> list[Absence]: ...

    def looks(self) -> list[Look]: ...

    def failure_hosts(self, step: int) -> list[HostSet]:
        """Those that have failed it and that no rescue has dealt with, by reason."""

    def loaded_tasks(self) -> list[Step]: ...

    def project_files(self) -> list[str]: ...

    def collections(self) -> dict[str, str]:
        """The version of each that the run has used."""

    def earlier_runs(self) -> Iterator[History]:
        """Of the same playbook, the latest first. Each is open until the next is asked for."""


class Graph:
    """It keeps what it has read, so a run that has gone on needs a new one."""

    def __init__(self, history: History) -> None:
        self.history, self.summary = history, history.summary
        self.run, self.steps, self.hosts = (
            self.summary.run,
            list(self.summary.steps),
            self.summary.hosts,
        )
        self.cell = functools.cache(self._cell)
        self.variables = functools.cache(history.raw_variables)
        self.document = functools.cache(self._document)

    def _cell(self, step: int, host: int) -> Cell:
        return next((c for c in self.history.cells(step, host) if c and c.status), Cell(None))

    def status(self, step: int, host: int) -> str:
        """ "" if the host has not come to the step."""
        statuses = self.summary.behaviour(step, host).statuses
        return next((each for each in statuses if each not in (None, "predicted")), None) or ""

    def steps_of(self, host: int, before: int | None = None) -> list[int]:
        return [
            n for n in range(len(self.steps) if before is None else before) if self.status(n, host)
        ]

    def flow(self, step: int, host: int) -> Flow:
        return self.cell(step, host).flow or NO_FLOW

    def results(self, step: int, host: int) -> list[dict[str, Any]]:
        """The task's own, and those of its loop items."""
        cell = self.cell(step, host)
        return [r for r in (cell.result, *(i.result for i in cell.items)) if isinstance(r, dict)]

    def sent(self, step: int, host: int) -> list[dict[str, Any]]:
        """Its rendered arguments, for each loop item."""
        return [each.sent for each in self.history.recorded_items(step, host) if each.sent]

    @functools.cached_property
    def numbers(self) -> dict[str, int]:
        """Of the steps, by key."""
        return {step.key: number for number, step in enumerate(self.steps)}

    def runs_of(self, task: Step) -> list[int]:
        """The steps that are this task. A file that two roles import has the same lines in both."""
        return [
            number
            for number, step in enumerate(self.steps)
            if (step.where, step.action, role_of(step)) == (task.where, task.action, role_of(task))
        ]

    @functools.cached_property
    def tasks(self) -> list[Step]:
        """Every task and handler that Ansible has loaded, run or not."""
        every = (*self.history.loaded_tasks(), *self.steps)
        found: dict[tuple[str, ...], Step] = {}
        for task in every:
            found.setdefault((task.where, task.action, role_of(task), play_of(task)), task)
        return list(found.values())

    @functools.cached_property
    def _absences(self) -> list[Absence]:
        return self.history.absences()

    @functools.cached_property
    def looks(self) -> list[Look]:
        return self.history.looks()

    def absences(self, kind: str) -> list[Absence]:
        return [each for each in self._absences if each.kind == kind]

    @functools.cached_property
    def _sources(self) -> dict[str, str]:
        """By path: the name of its latest text."""
        return {re.sub(r"#\d+$", "", name): name for name in self.history.source_names()}

    @property
    def paths(self) -> list[str]:
        return list(self._sources)

    def _document(self, path: str) -> Document:
        return Document(
            self.history.source(self._sources[path]) or "" if path in self._sources else ""
        )

    def line(self, where: str) -> str:
        path, line = split(where)
        return self.document(path).line(line)

    def keywords(self, task: Step) -> dict[Any, Field]:
        return self.document(task.path).task(task.line)

    def keyword_at(self, task: Step, name: str) -> str:
        """The place of a keyword or an argument of the task; or else that of the task."""
        field = self.keywords(task).get(name) or self.arguments(task).get(name)
        return f"{task.path}:{field.line}" if field else task.where

    def call(self, task: Step) -> Field | None:
        """What stands under the module's name."""
        named = (
            f for k, f in self.keywords(task).items() if str(k).rpartition(".")[2] == task.module
        )
        return next(named, None)

    def call_at(self, task: Step) -> str:
        call = self.call(task)
        return f"{task.path}:{call.line}" if call else task.where

    def arguments(self, task: Step) -> dict[str, Field]:
        """As written. Those in the form name=value all have the line of the module."""
        call, more = self.call(task), self.keywords(task).get("args")
        found = {**(more.parts if more else {}), **(call.parts if call else {})}
        for name, text in re.findall(
            r"""(?<!\S)(\w+)=((?:\{\{.*?\}\}|"[^"]*"|'[^']*'|\S)+)""", (call and call.text) or ""
        ):
            assert call
            node = type(call.node)(
                "tag:yaml.org,2002:str", text.strip("\"'"), call.node.start_mark, None, "'"
            )
            found.setdefault(name, Field(call.line, node))
        return found

    def mentions(self, word: str) -> list[str]:
        """Each line of the recorded files that has the word, outside a comment."""
        alone = re.compile(rf"^[^#]*(?<!\w){re.escape(word)}(?!\w)")
        return [
            f"{path}:{number}"
            for path in self._sources
            for number, line in enumerate(self.document(path).lines, 1)
            if word in line and alone.match(line)
        ]

    def option(self, *names: str) -> str:
        """The one of these that is on the command line, or ""."""
        given = (word.partition("=")[0] for word in self.run.arguments)
        return next(
            (
                n
                for word in given
                for n in names
                if word == n or (len(n) == 2 and word.startswith(n))
            ),
            "",
        )


def role_of(task: Step) -> str:
    return next((frame.name for frame in reversed(task.stack) if frame.kind == "role"), "")


def play_of(task: Step) -> str:
    """Its place."""
    return next((frame.where for frame in task.stack if frame.kind == "play"), "")
