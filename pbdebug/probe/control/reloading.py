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
from ..describe import modules, positions, sources, steps
from ..engines.observe import module_copies
from ..patching import hook
from ..protocol import Reloaded
from ..transport import link, no_side_effects
from . import edits, overrides
from .state import Refusal, here, request

#: Path to how it stood, for what Ansible does not read through its loader.
_watched: dict[str, Any] = {}
_modules: set[str] = set()
_included: set[str] = set()
_roles: list[Any] = []


def _note_included(paths: list[str]) -> None:
    _included.update(paths)
    _watched.update({path: sources.stamp(path) for path in paths})


link.listeners["included"] = _note_included


@hook("ansible.playbook.role:Role._load_role_data", "variables")
def _note_role(original: Any, role: Any, *args: Any, **kwargs: Any) -> Any:
    if link.queue is None and link.settings["interactive"]:
        _roles.append(role)
    return original(role, *args, **kwargs)


def _under(folders: Any) -> Iterator[str]:
    for folder in folders:
        found = glob.glob(glob.escape(folder) + "/**", recursive=True)
        yield from (path for path in found if os.path.isfile(path) and "__pycache__" not in path)


def _variable_files() -> set[str]:
    bases = {here.strategy._loader.get_basedir()}
    bases |= {
        s if os.path.isdir(s) else os.path.dirname(s) for s in here.strategy._inventory._sources
    }
    return set(
        _under(os.path.join(base, kind) for base in bases for kind in ("group_vars", "host_vars"))
    )


def _utils() -> set[str]:
    return set(_under(modules.own_utils_folders()))


def watch(task: Any) -> None:
    """Note how the task's module stands before it first runs."""
    paths = set()
    if not _watched:
        paths = {
            *_variable_files(),
            *_utils(),
            *positions.inventory_files(),
            constants.CONFIG_FILE or "",
        }
    if (module := modules.find(task.action, task)) and not module.core:
        _modules.add(module.path)
        paths |= {module.path, *_utils()}
    _watched.update({path: sources.stamp(path) for path in paths - _watched.keys()})


@request
def task_file(key: str) -> tuple[str, int]:
    task = here.latest(here.visited[key][1])
    path, line = steps.position(task)
    if not sources.lines(path) or not task._ds:
        raise Refusal("This task has no plain file to edit: it is implicit, or encrypted.")
    return path, line


def _parse(path: str) -> Any:
    try:
        return compat.load_file(here.strategy._loader, path) if os.path.exists(path) else None
    except Exception as error:
        cause: BaseException | None = error
        while cause is not None and not getattr(cause, "problem_mark", None):
            cause = cause.__cause__ or getattr(cause, "orig_exc", None) or cause.__context__
        mark = getattr(cause, "problem_mark", None)
        where = sources.where((path, mark.line + 1)) if mark else sources.shown(path)
        raise Refusal(
            f"{where}: {getattr(cause, 'problem', None) or error}. Nothing was read again."
        ) from None


@request
def reload() -> Reloaded:
    if link.queue is not None:
        raise Refusal(
            "Files cannot be read again in the middle of a loop. Use `arg`, or `finish` first."
        )
    stamps = {**_watched, **sources.stamps}
    added = _variable_files() - stamps.keys()
    changed = sorted({path for path, then in stamps.items() if sources.stamp(path) != then} | added)
    if not changed:
        return Reloaded([], [], {})
    fixed = {*positions.inventory_files(), constants.CONFIG_FILE} - _variable_files()
    code, loader = _modules | _utils(), here.strategy._loader
    data = [path for path in changed if path not in {*fixed, *code}]
    before, cache = dict(sources.parsed), dict(loader._FILE_CACHE)
    kept = dict(sources.stamps)
    try:
        with no_side_effects(), steps.reloading():
            parsed = {path: _parse(path) for path in data}
            made = {
                p: edits.Edit(p, before[p], parsed[p])
                for p in data
                if p in before and p not in _included
            }
    except Exception:
        for mapping, earlier in (
            (sources.parsed, before),
            (sources.stamps, kept),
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
        _watched[path] = sources.stamps[path] = sources.stamp(path)
    stale = dict(_stale(changed, fixed, code))
    _reload_variables(data)
    if code.intersection(changed):
        _reload_modules(_modules.intersection(changed))
    steps.study_new_tasks()
    overrides.note_change()
    link.send({"t": "plan", "steps": here.sequence.plan_again()})
    now: dict[str, Any] = {**steps.describe(here.task, here.iterator._play)}
    fields = {name: now[name] for name in ("name", "action", "line", "end", "source", "loop_var")}
    if "{{" in fields["name"]:  # the step has it rendered
        del fields["name"]
    ineffective += [f"{sources.shown(path)}: {why}" for path, why in stale.items()]
    return Reloaded(
        [sources.shown(path) for path in changed if path not in stale], ineffective, fields
    )


def _stale(changed: list[str], fixed: set[str], code: set[str]) -> Iterator[tuple[str, str]]:
    for path in changed:
        if path in fixed:
            yield path, "it is read once, before the play begins; `set` changes a variable"
        elif path in _included:
            yield path, "include_vars has already set its values; `rerun` that task, or use `set`"
        elif path in code - _modules and "ansible_mitogen.strategy" in str(
            type(here.strategy).__mro__
        ):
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
    for role in _roles:
        for kind, attribute in (("defaults", "_default_vars"), ("vars", "_role_vars")):
            if any(path.startswith(f"{role._role_path}/{kind}/") for path in paths):
                found = role._load_role_yaml(kind, main=role._from_files.get(kind), allow_dir=True)
                own = getattr(role, attribute)  # in place, as copies of the role share it
                own.clear()
                own.update(found or {})
    for play in (here.play, here.iterator._play):
        edits.mend_play(play)


def _reload_modules(paths: set[str]) -> None:
    with contextlib.suppress(OSError):
        shutil.rmtree(os.path.join(constants.DEFAULT_LOCAL_TMP, "ansiballz_cache"))
    modules.source.cache_clear()
    module_copies.edited.update(paths)
