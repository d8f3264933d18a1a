"""What a run has left out, and what has left it out."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterable, Iterator
from typing import Any

from ansible import context
from ansible.inventory.manager import split_host_pattern

from ..context import QueuedTask, TaskContext, no_side_effects, run
from ..describe import sources, steps
from ..feature import Feature, Proceed
from ..rows import Absence
from ..secrets import values
from ..transport import link
from . import unused

_NAMED_HOSTS = 200


def _absence(kind: Any, subject: str, where: str, by: str, hosts: Iterable[str] = ()) -> Absence:
    every = sorted(hosts)
    named = list(map(steps.host_name, every[:_NAMED_HOSTS]))
    return Absence(kind, values.text(subject), where, values.text(by), named, len(every))


def _of_task(kind: str, task: Any, by: str, hosts: Iterable[str] = ()) -> Absence:
    return _absence(kind, task.name or task.action, sources.where(steps.position(task)), by, hosts)


def _by_tags(task: Any, only: Any, skip: Any) -> str:
    tags, only, skip = {*task.tags} or {"untagged"}, {*only}, {*skip}
    if skipped := skip & {*tags, "all", *(() if "untagged" in tags else ["tagged"])}:
        return "--skip-tags " + ",".join(sorted(map(str, skipped)))
    if "never" in tags and only <= {"all", "tagged"}:
        return "the tag never"
    return "--tags " + ",".join(sorted(map(str, only)))


def _hosts_left_out(play: Any, inventory: Any) -> Iterator[Absence]:
    """Ansible has just matched the pattern, so asking again warns of nothing and changes nothing."""
    name, where = play.get_name(), sources.where(steps.position(play))
    matched = inventory.get_hosts(play.hosts, ignore_limits=True, ignore_restrictions=True)
    limited = inventory.get_hosts(play.hosts, ignore_restrictions=True)
    pattern = ",".join(split_host_pattern(play.hosts))
    others = inventory.hosts.keys() - {host.name for host in matched}
    if others or not matched:
        yield _absence("pattern", name, where, f"hosts: {pattern}", others)
    if cut := {host.name for host in matched} - {host.name for host in limited}:
        yield _absence("limit", name, where, f"--limit {context.CLIARGS.get('subset')}", cut)


def _shadowed_handlers(play: Any) -> Iterator[Absence]:
    """Of those with one name, Ansible notifies the first in the last list that has it."""
    winners: dict[str, Any] = {}
    for handler in (each for block in reversed(play.handlers) for each in block.block):
        if name := getattr(handler, "action", None) and handler.name:
            winner = winners.setdefault(str(name), handler)
            if steps.position(winner) != steps.position(handler):
                yield _of_task("handler", handler, sources.where(steps.position(winner)))


def _files_in(folder: str) -> Iterator[str]:
    found = glob.glob(glob.escape(folder) + "/**", recursive=True)
    return (path for path in sorted(found) if os.path.isfile(path))


def _unloaded_beside(base: str, loader: Any, inventory: Any) -> Iterator[Absence]:
    for kind, names in (("group", inventory.groups), ("host", {*inventory.hosts, "localhost"})):
        folder, loadable = os.path.join(base, f"{kind}_vars"), {}
        for path in _files_in(folder):
            entry = os.path.relpath(path, folder).split(os.sep)[0]
            name = next((n for n in (entry, os.path.splitext(entry)[0]) if n in names), None)
            if name and name not in loadable:
                loadable[name] = set(map(os.fsdecode, loader.find_vars_files(folder, name)))
            if not name:
                yield _absence("file", sources.shown(path), "", f"no {kind} has that name")
            elif path not in loadable[name]:
                others = ", ".join(sorted(map(sources.shown, loadable[name])))
                why = f"Ansible reads only {others}" if others else "its extension is not YAML's"
                yield _absence("file", sources.shown(path), "", why)


class Absences(Feature):
    def __init__(self) -> None:
        self._sent: set[str] = set()
        self._bases: dict[str, None] = {}
        self._roles: list[Any] = []
        self._includes: dict[tuple[str, int], Any] = {}
        self._executor: Any = None
        self._has_looked = False

    def _send(self, found: Iterable[Absence]) -> None:
        with no_side_effects():
            new = [each for each in found if repr(each) not in self._sent]
        if new:
            self._sent.update(map(repr, new))
            link.send_with_next({"t": "absences", "absences": new})

    def tags_left_out(self, task: Any, only: Any, skip: Any) -> None:
        if run.in_main and getattr(task, "action", None) and not task.implicit:
            self._send([_of_task("tags", task, _by_tags(task, only, skip))])

    def hosts_chosen(self, play: Any, inventory: Any) -> None:
        self._bases[os.path.abspath(play._loader.get_basedir())] = None
        self._send(_hosts_left_out(play, inventory))

    def batch_began(self, iterator: Any) -> None:
        self._send(_shadowed_handlers(iterator._play))

    def blocks_included(self, blocks: list[Any]) -> None:
        self._send(_shadowed_handlers(run.iterator._play))

    def step_reached(self, queued: QueuedTask) -> None:
        fingerprint = queued.step["fingerprint"]
        if run.lockstep and fingerprint and fingerprint.once and len(queued.hosts) > 1:
            others = set(queued.hosts) - {queued.host.name}
            self._send([_of_task("run_once", queued.task, queued.host.name, others)])

    def role_loading(self, role: Any) -> None:
        self._roles.append(role)

    def _unloaded(self, loader: Any, inventory: Any) -> Iterator[Absence]:
        beside = (
            s if os.path.isdir(s) else os.path.dirname(s)
            for s in inventory._sources
            if "," not in s
        )
        for base in {**self._bases, **dict.fromkeys(map(os.path.abspath, beside))}:
            yield from _unloaded_beside(base, loader, inventory)
        roles = sorted({role._role_path for role in self._roles if role._role_path})
        folders = (os.path.join(role, kind) for role in roles for kind in ("defaults", "vars"))
        loaded = set(map(os.path.realpath, run[sources.Files].loaded))
        for path in (each for folder in folders for each in _files_in(folder)):
            if os.path.realpath(path) not in loaded:
                yield _absence(
                    "file", sources.shown(path), "", "nothing in this run has included it"
                )

    def task_loaded(self, task: Any) -> None:
        if run.in_main and task.action.rpartition(".")[2] in ("include_tasks", "include_role"):
            self._includes[steps.position(task)] = task

    def _folders(self) -> list[str]:
        given = (*context.CLIARGS["args"], *self._executor._inventory._sources)
        paths = (os.path.abspath(each) for each in given if os.path.exists(each))
        beside = (each if os.path.isdir(each) else os.path.dirname(each) for each in paths)
        roles = sorted({role._role_path for role in self._roles if role._role_path})
        return list(dict.fromkeys([*beside, *self._bases, *roles]))

    def _unused(self) -> Iterator[Absence]:
        folders = self._folders()
        yield from self._unloaded(self._executor._loader, self._executor._inventory)
        yield from unused.variable_files(
            unused.project_files(folders), os.path.commonpath(folders or ["/"])
        )
        yield from unused.ignored_settings([os.getcwd(), *folders[:1]])
        for include in list(self._includes.values()):
            yield from unused.tasks_behind(include)

    def _list_the_project(self) -> None:
        files = unused.project_files([*self._folders(), os.getcwd()])
        link.send_with_next({"t": "files", "names": list(map(sources.shown, files))})

    def task_ended(self, task: TaskContext, result: dict[str, Any]) -> None:
        if result.get("failed") and not task.executor._task.ignore_errors:
            link.tell(self._at_a_failure)

    def _at_a_failure(self) -> None:
        """The play may be held there, so the cause cannot wait for its end."""
        if not self._has_looked:
            self._has_looked = True
            self._send(self._unused())
            self._list_the_project()

    def around_run(self, executor: Any, proceed: Proceed) -> Any:
        self._executor, status = executor, None
        link.listener(self._at_a_failure)
        try:
            return (status := proceed())
        finally:
            self._send(self._unused())
            if status != 0 and not self._has_looked:
                self._list_the_project()
            link.send()  # no other message may follow
