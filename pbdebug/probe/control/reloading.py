"""Reads again the files that have been saved since the play read them."""

from __future__ import annotations

import contextlib
import glob
import os
import shutil
import sys
from collections.abc import Iterator
from typing import Any

from ansible import constants

from .. import compat
from ..context import QueuedTask, no_side_effects, run
from ..describe import modules, positions, sources, steps
from ..events import Write
from ..feature import Feature
from ..rows import Reloaded
from ..transport import link
from . import edits, overrides
from .pause import Pause, Refusal


class _Watched:
    def __init__(self) -> None:
        #: Path to how it stood, for what Ansible does not read through its loader.
        self.stamps: dict[str, Any] = {}
        self.modules: set[str] = set()
        self.included: set[str] = set()
        self.roles: list[Any] = []
        #: How each file that Ansible has parsed stood then, and what those that hold a list hold.
        self.read: dict[str, Any] = {}
        self.parsed: dict[str, Any] = {}


def _under(folders: Any) -> Iterator[str]:
    for folder in folders:
        found = glob.glob(glob.escape(folder) + "/**", recursive=True)
        yield from (path for path in found if os.path.isfile(path) and "__pycache__" not in path)


def _variable_files() -> set[str]:
    bases = {run.strategy._loader.get_basedir()}
    bases |= {
        s if os.path.isdir(s) else os.path.dirname(s) for s in run.strategy._inventory._sources
    }
    return set(
        _under(os.path.join(base, kind) for base in bases for kind in ("group_vars", "host_vars"))
    )


def _utils() -> set[str]:
    return set(_under(modules.own_utils_folders()))


def _stamp(path: str) -> Any:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size


def _watch(task: Any) -> None:
    """Note how the task's module stands before it first runs."""
    paths = set()
    if not run[_Watched].stamps:
        paths = {
            *_variable_files(),
            *_utils(),
            *positions.inventory_files(),
            constants.CONFIG_FILE or "",
        }
    if (module := modules.find(task.action, task)) and not module.core:
        run[_Watched].modules.add(module.path)
        paths |= {module.path, *_utils()}
    run[_Watched].stamps.update(
        {path: _stamp(path) for path in paths - run[_Watched].stamps.keys()}
    )


def task_file(key: str) -> tuple[str, int]:
    task = edits.latest(run[Pause].visited[key][1])
    path, line = steps.position(task)
    if not sources.lines(path) or not task._ds:
        raise Refusal("This task has no plain file to edit: it is implicit, or encrypted.")
    return path, line


def _parse(path: str) -> Any:
    try:
        return compat.load_file(run.strategy._loader, path) if os.path.exists(path) else None
    except Exception as error:
        cause: BaseException | None = error
        while cause is not None and not getattr(cause, "problem_mark", None):
            cause = cause.__cause__ or getattr(cause, "orig_exc", None) or cause.__context__
        mark = getattr(cause, "problem_mark", None)
        where = sources.where((path, mark.line + 1)) if mark else sources.shown(path)
        raise Refusal(
            f"{where}: {getattr(cause, 'problem', None) or error}. Nothing was read again."
        ) from None


def reload() -> Reloaded:
    if run.in_worker:
        raise Refusal(
            "Files cannot be read again in the middle of a loop. Use `arg`, or `finish` first."
        )
    stamps = {**run[_Watched].stamps, **run[_Watched].read}
    added = _variable_files() - stamps.keys()
    changed = sorted({path for path, then in stamps.items() if _stamp(path) != then} | added)
    if not changed:
        return Reloaded([], [], {})
    fixed = {*positions.inventory_files(), constants.CONFIG_FILE} - _variable_files()
    code, loader = run[_Watched].modules | _utils(), run.strategy._loader
    data = [path for path in changed if path not in {*fixed, *code}]
    before, cache = dict(run[_Watched].parsed), dict(loader._FILE_CACHE)
    kept = dict(run[_Watched].read)
    try:
        with no_side_effects(), steps.reloading():
            parsed = {path: _parse(path) for path in data}
            made = {
                p: edits.Edit(p, before[p], parsed[p])
                for p in data
                if p in before and p not in run[_Watched].included
            }
    except Exception:
        for mapping, earlier in (
            (run[_Watched].parsed, before),
            (run[_Watched].read, kept),
            (loader._FILE_CACHE, cache),
        ):
            mapping.clear()
            mapping.update(earlier)
        raise
    ineffective = [line for edit in made.values() for line in edit.ineffective]
    for edit in made.values():
        edit.apply()
    for path in changed:
        loader._FILE_CACHE.pop(path, None)
        sources.reread(path)
        run[_Watched].stamps[path] = run[_Watched].read[path] = _stamp(path)
    stale = dict(_stale(changed, fixed, code))
    _reload_variables(data)
    if code.intersection(changed):
        _reload_modules(run[_Watched].modules.intersection(changed))
    steps.study_new_tasks()
    overrides.note_change()
    link.send({"t": "plan", "steps": run[steps.Batch].plan_again()})
    now: dict[str, Any] = {**steps.describe(run[Pause].task, run.iterator._play)}
    fields = {name: now[name] for name in ("name", "action", "line", "end", "source", "loop_var")}
    if "{{" in fields["name"]:  # the step has it rendered
        del fields["name"]
    ineffective += [f"{sources.shown(path)}: {why}" for path, why in stale.items()]
    edited = {each for edit in made.values() for each in edit.changed} - {run[Pause].task._uuid}
    too_late = [key for key, (_, task) in run[Pause].visited.items() if task._uuid in edited]
    read = [sources.shown(path) for path in changed if path not in stale]
    return Reloaded(read, ineffective, fields, too_late)


def _stale(changed: list[str], fixed: set[str], code: set[str]) -> Iterator[tuple[str, str]]:
    for path in changed:
        if path in fixed:
            yield path, "it is read once, before the play begins; `set` changes a variable"
        elif path in run[_Watched].included:
            yield path, "include_vars has already set its values; `rerun` that task, or use `set`"
        elif path in code - run[_Watched].modules and run.engine == "mitogen":
            yield (
                path,
                "Mitogen keeps the module_utils that it has sent; `retry --engine vanilla` uses the new ones",
            )
        elif os.path.basename(os.path.dirname(path)) == "meta":
            yield (
                path,
                "a role's dependencies and argument specification are read with the playbook",
            )


def _reload_variables(paths: list[str]) -> None:
    """Ansible merges the layers anew for each task, so precedence and facts take care of themselves."""
    for name, module in list(sys.modules.items()):
        for cache in ("FOUND", "NAK") if name.endswith("host_group_vars") else ():
            getattr(module, cache, set()).clear()
    for role in run[_Watched].roles:
        for kind, attribute in (("defaults", "_default_vars"), ("vars", "_role_vars")):
            if any(path.startswith(f"{role._role_path}/{kind}/") for path in paths):
                found = role._load_role_yaml(kind, main=role._from_files.get(kind), allow_dir=True)
                own = getattr(role, attribute)  # in place, as copies of the role share it
                own.clear()
                own.update(found or {})
    for play in (run[Pause].play, run.iterator._play):
        edits.mend_play(play)


def _reload_modules(paths: set[str]) -> None:
    with contextlib.suppress(OSError):
        shutil.rmtree(os.path.join(constants.DEFAULT_LOCAL_TMP, "ansiballz_cache"))
    modules.source.cache_clear()
    run.edited_modules.update(paths)


class Reloading(Feature):
    def role_loading(self, role: Any) -> None:
        if not run.in_worker:
            run[_Watched].roles.append(role)

    def file_loaded(self, path: str, data: Any, loader: Any) -> None:
        if run.in_worker:
            return
        if path not in run[_Watched].read:
            run[_Watched].read[path] = _stamp(path)
        if isinstance(data, list):
            run[_Watched].parsed[path] = loader._FILE_CACHE.get(path, data)
            sources.lines(path)  # as it was when Ansible read it

    def step_reached(self, queued: QueuedTask) -> None:
        with no_side_effects():
            _watch(queued.original)

    def variables_written(self, write: Write) -> None:
        if write.kind == "include_vars" and write.result:
            paths = write.result.included_files()
            run[_Watched].included.update(paths)
            run[_Watched].stamps.update({path: _stamp(path) for path in paths})
