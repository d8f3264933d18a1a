"""Which recording `--resume last` means."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from pbdebug.model import UsageError
from pbdebug.model.steps import Identity
from pbdebug.session.recorded import RecordedSession
from pbdebug.session.resume.scope import Scope, scope_of
from pbdebug.store import state_dir
from pbdebug.store.summary import Summary


class Earlier(NamedTuple):
    path: Path
    summary: Summary

    def at(self, *statuses: str) -> set[tuple[Identity, str]]:
        """Each task and host with one of these statuses."""
        summary = self.summary
        return {
            (summary.steps[step].identity, host)
            for step in summary.steps_with(*statuses)
            for group in summary.groups(step)
            if group.status in statuses
            for host in summary.names(group.hosts)
        }

    @property
    def has_succeeded(self) -> bool:
        return self.summary.run.has_succeeded

    @property
    def scope(self) -> Scope:
        return scope_of(self.summary.run.arguments, self.summary.run.directory)


def paths(arguments: Sequence[str]) -> list[Path]:
    """The recordings of the playbook that these arguments name, the newest first."""
    files = (word for word in arguments if os.path.isfile(word))
    return next(filter(None, map(state_dir.recordings_of, files)), [])


def runs(arguments: Sequence[str]) -> Iterator[Earlier]:
    """Those that still open, and that did more than --check."""
    for path in paths(arguments):
        with contextlib.suppress(UsageError), RecordedSession.open(path) as session:
            if not session.summary.run.check:
                yield Earlier(path, session.summary)


def _may_replace(earlier: Earlier, today: Scope) -> bool:
    """Whether it can stand for the runs before it."""
    if earlier.summary.run.sealed or earlier.summary.run.source:
        return True
    if earlier.has_succeeded:
        return earlier.scope.is_whole
    has_worked = bool(earlier.summary.steps_with("changed", "running"))
    return has_worked and (earlier.scope.is_whole or earlier.scope == today)


def _check_not_overtaken(failed: Earlier, later: list[Earlier]) -> None:
    failures = failed.at("failed", "unreachable")
    for each in later:
        if failures & each.at("ok", "changed"):
            raise UsageError(
                f"{failed.path} failed, and {each.path} has since done part of what it left. Name the one to resume."
            )


def to_resume(arguments: Sequence[str]) -> Path:
    """The latest run that failed, unless a later one can have replaced it."""
    every = paths(arguments)
    if not every:
        raise UsageError("This playbook has no recording yet. Name one.")
    if not every[0].exists():  # what that run did is unknown, so no older one will do
        return every[0]
    today = scope_of(arguments, os.getcwd())
    passed: list[Earlier] = []
    for earlier in runs(arguments):
        if earlier.scope.inventories != today.inventories and not earlier.summary.run.sealed:
            continue
        if not _may_replace(earlier, today):
            passed.append(earlier)
        elif earlier.has_succeeded:
            return next((each.path for each in passed if not each.has_succeeded), earlier.path)
        else:
            _check_not_overtaken(earlier, passed)
            return earlier.path
    failed = [each for each in passed if not each.has_succeeded]
    return next((each.path for each in failed or passed), every[0])
