"""What to try for a divergence, the narrowest first, and the patch that a set of those makes."""

from __future__ import annotations

import contextlib
import functools
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from pbdebug.compare.rules import fixes
from pbdebug.model import Finding, Step, failed
from pbdebug.session.recorded import RecordedSession
from pbdebug.trial.yaml_edits import CannotEdit, Document, Splice, unified_diff

#: The name of the task that a remedy adds.
RESET = "Start a new connection, for Mitogen"
_FORK = {"vars": {"mitogen_task_isolation": "fork"}}
#: Mitogen runs no module for these, so a fork changes nothing.
_UNFORKED = ("raw", "script", "meta")
_MOST_SUSPECTS = 4


class Change(NamedTuple):
    what: str
    path: str
    splices: tuple[Splice, ...]
    #: The place of the play that it runs under vanilla, or "".
    whole_play: str = ""


#: Changes that are tried together. If they cure, fewer of them are tried.
Attempt = tuple[Change, ...]


class Project:
    """The files below the working folder, as they were when first read."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()
        self._document = functools.cache(self._read)

    def _read(self, path: str) -> Document:
        real = (self._folder / path).resolve()
        if not (real.is_relative_to(self._folder) and real.is_file()):
            raise CannotEdit
        return Document(real.read_bytes().decode("utf-8", "surrogateescape"))

    def _change(self, what: str, where: str, how: str, *arguments: Any) -> Change | None:
        path, _, line = where.rpartition(":")
        with contextlib.suppress(CannotEdit, ValueError):
            splices = getattr(self._document(path), how)(int(line), *arguments)
            own = str((self._folder / path).resolve().relative_to(self._folder))
            return Change(f"{what} {where}", own, tuple(splices))
        return None

    def add(self, what: str, step: Step, keywords: dict[str, Any]) -> Change | None:
        """To the task. If that lies outside the project, variables go to what has brought it in."""
        above = (
            [frame.where for frame in reversed(step.stack)] if keywords.keys() == {"vars"} else []
        )
        return next(
            filter(None, (self._change(what, w, "add", keywords) for w in (step.where, *above))),
            None,
        )

    def reset_before(self, step: Step, more: dict[str, Any]) -> Change | None:
        task = {"name": RESET, "ansible.builtin.meta": "reset_connection", **more}
        includes = [
            frame.where for frame in reversed(step.stack) if frame.kind in ("include", "import")
        ]
        places = [] if step.handler else [step.where, *includes]
        return next(
            filter(
                None,
                (self._change("reset_connection before", w, "put_before", task) for w in places),
            ),
            None,
        )

    def rename(self, step: Step, module: str) -> Change | None:
        return self._change(f"the name {module} at", step.where, "rename", step.module, module)

    def vanilla(self, step: Step) -> Change | None:
        play = step.stack[0].where if step.stack else ""
        change = self._change(
            "strategy: linear for the play at", play, "add", {"strategy": "linear"}, "hosts"
        )
        return change and change._replace(whole_play=play)

    def _texts(self, changes: Iterable[Change]) -> Iterator[tuple[str, str, str]]:
        by_file: dict[str, list[Splice]] = defaultdict(list)
        for change in changes:
            by_file[change.path] += change.splices
        for path, splices in sorted(by_file.items()):
            yield path, self._document(path).text, self._document(path).with_(splices)

    def overlay(self, changes: Iterable[Change]) -> dict[str, str]:
        return {os.path.join(self._folder, path): after for path, _, after in self._texts(changes)}

    def patch(self, changes: Iterable[Change]) -> str:
        return "".join(unified_diff(*each) for each in self._texts(changes))


def _proposed(project: Project, finding: Finding, steps: list[Step]) -> Change | None:
    edit = fixes.as_edit(finding.fix)
    step = next((each for each in steps if edit and each.where == edit.where), None)
    if edit is None or step is None:
        return None
    data = yaml.safe_load(edit.yaml)
    if edit.how == "before":
        return project.reset_before(step, {key: data[0][key] for key in data[0].keys() & {"vars"}})
    if edit.how == "rename":
        return project.rename(step, next(iter(data)))
    return project.add(
        "fork isolation at" if data == _FORK else f"{edit.yaml.split()[1][:-1]} at", step, data
    )


def _runs_a_module(first: RecordedSession, step: int, host: int) -> bool:
    cell = next((each for each in first.cells(step, host) if each and each.status), None)
    is_sent = cell is not None and any(item.trace for item in cell.items)
    return is_sent and first.summary.steps[step].module not in _UNFORKED


def _suspects(first: RecordedSession, step: int, host: int) -> list[int]:
    """The earlier tasks that may have spoiled the interpreter, or whose results the task reads."""
    summary, play = first.summary, first.summary.steps[step].order[:1]
    numbers = {each.key: number for number, each in enumerate(summary.steps)}

    def flow(number: int) -> Any:
        return next((cell.flow for cell in first.cells(number, host) if cell and cell.flow), None)

    sources, pending = set[int](), [step]
    while pending:
        own = flow(pending.pop())
        writers = {numbers.get(each.places[0].step) for each in own.definitions} if own else set()
        pending += (fresh := {n for n in writers if n is not None} - sources)
        sources |= fresh
    paths = {each.path for each in own.paths} if (own := flow(step)) else set()

    def weight(number: int) -> tuple[bool, ...]:
        task, named = summary.steps[number], flow(number)
        return (
            number in sources,
            any(map(failed, summary.behaviour(number, host).statuses)),
            bool(named and paths & {each.path for each in named.paths}),
            task.order[:1] == play,
        )

    earlier = [n for n in reversed(range(step)) if _runs_a_module(first, n, host)]
    return sorted(earlier, key=weight, reverse=True)[:_MOST_SUSPECTS]


def attempts(
    project: Project, finding: Finding, first: RecordedSession, step: int, host: int
) -> list[Attempt]:
    """`step` and `host` are those of `first`, the run under vanilla."""
    steps = first.summary.steps
    task, found = steps[step], [[_proposed(project, finding, steps)]]
    # How Mitogen logs in, becomes and packs its calls is the same in a fork and on a new connection.
    if finding.kind not in ("connection", "become", "interpreter", "payload"):
        own = [step] if _runs_a_module(first, step, host) else []
        for numbers in (own, _suspects(first, step, host)):
            found.append([project.add("fork isolation at", steps[n], _FORK) for n in numbers])
        sent = [*own, *sorted(_suspects(first, step, host)[:1])]
        is_on_the_host = own or task.module in ("raw", "script") or not sent
        found.append(
            [
                None
                if task.resets
                else project.reset_before(task if is_on_the_host else steps[sent[0]], {})
            ]
        )
    found.append([project.vanilla(task)])
    return list(
        dict.fromkeys(filter(None, (tuple(dict.fromkeys(filter(None, each))) for each in found)))
    )
