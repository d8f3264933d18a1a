"""Which task has set each variable, fact and group. Workers inherit this from the main process."""

from __future__ import annotations

import re
from typing import NamedTuple

from ..context import run
from ..describe import sources, steps
from ..events import Write


class Writer(NamedTuple):
    step: str
    #: The host that ran the task. With run_once or delegate_facts, the variable may be another's.
    host: str
    path: str
    line: int
    #: What `include_vars` has read.
    files: list[str]

    def position(self, name: str) -> tuple[str, int] | None:
        """The task's line that has the name, or else its first."""
        word, text = re.compile(rf"\b{re.escape(name)}\b"), sources.lines(self.path)
        last = min(sources.last_line(self.path, self.line), len(text))
        named = (n for n in range(self.line + 1, last + 1) if word.search(text[n - 1]))
        return (self.path, next(named, self.line)) if text else None


class _Written:
    def __init__(self) -> None:
        #: By host and kind of write, and then by name.
        self.latest: dict[tuple[str, str], dict[str, Writer]] = {}
        #: By group, and then by step.
        self.groups: dict[str, dict[str, Writer]] = {}


def of(host: str, kind: str, name: str) -> Writer | None:
    written = run[_Written].latest.get((host, kind), {})
    return written.get(name) or (written.get("ansible_" + name) if kind == "facts" else None)


def of_groups(group: str | None = None, host: str | None = None) -> list[Writer]:
    """The tasks that have added any host to a group, or one host to any group."""
    if host is not None:
        every = list(run[_Written].latest.get((host, "groups"), {}).values())
    else:
        chosen = (each for name, each in run[_Written].groups.items() if group in (None, name))
        every = [writer for by_step in chosen for writer in by_step.values()]
    return list({writer.step: writer for writer in every}.values())


def _writer(write: Write) -> Writer | None:
    if write.result:
        identity, task = write.result.identity, write.result.task
    else:  # from 2.21, a worker has the inventory changed while it runs
        running = list(run.running.values())
        queued = next((each for each in running if each.host.name == write.host), None)
        if (queued := queued or next(iter(running), None)) is None or write.kind not in (
            "add_host",
            "groups",
        ):
            return None
        identity, task = queued.identity, queued.original
    if identity not in run.steps:
        return None
    files = write.result.included_files() if write.result and write.kind == "include_vars" else []
    return Writer(run.steps[identity]["key"], identity[0], *steps.position(task), files)


def note(write: Write) -> None:
    latest = run[_Written].latest.setdefault((write.host, write.kind), {})
    if (writer := _writer(write)) is None:
        # `meta: refresh_inventory` adds hosts and groups again. Anything else is set by the debugger.
        for name in write.names if write.kind not in ("add_host", "groups") else ():
            latest.pop(name, None)
        return
    latest.update(dict.fromkeys(write.names, writer))
    if writer.files and write.result.task.no_log:
        run[sources.Files].private.update(writer.files)
    run[sources.Files].loaded.update(dict.fromkeys(writer.files))
    for group in write.names if write.kind == "groups" else ():
        run[_Written].groups.setdefault(group, {}).setdefault(writer.step, writer)
