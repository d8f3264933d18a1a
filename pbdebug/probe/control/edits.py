"""Brings the loaded tasks in line with a task file or playbook that has been saved again."""

from __future__ import annotations

import difflib
from collections.abc import Iterator
from typing import Any

from ansible.playbook.task_include import TaskInclude
from ansible.vars.manager import preprocess_vars

from .. import compat
from ..context import run
from ..describe import sources, steps

_LISTS = ("pre_tasks", "tasks", "post_tasks", "handlers", "block", "rescue", "always")
_STRUCTURAL = ("meta", "include_tasks", "include_role", "import_tasks", "import_role")
_FOLLOWED = ("when", "vars")


class _Edits:
    def __init__(self) -> None:
        #: By task id.
        self.tasks: dict[str, Any] = {}
        #: The place of a play, block or import as it was loaded, to what its file has now.
        self.above: dict[tuple[str, int], Any] = {}
        #: The same place, to the line on which it stands now.
        self.lines: dict[tuple[str, int], int] = {}


def is_edited(task: Any) -> bool:
    return bool(run[_Edits].above) or task._uuid in run[_Edits].tasks


def latest(task: Any) -> Any:
    if task is None or not (run[_Edits].tasks or run[_Edits].above):
        return task
    node = task
    while (node := node._parent) is not None:
        if now := run[_Edits].above.get(_place(getattr(node, "_ds", None))):
            when = now.get("when", [])
            node.when, node.vars = (
                list(when) if isinstance(when, list) else [when],
                dict(now.get("vars") or {}),
            )
    found = run[_Edits].tasks.get(task._uuid, task)
    if found is not task:  # one task may be included under several parents
        found = found.copy(exclude_parent=True, exclude_tasks=True)
        found._parent = task._parent
    return found


def mend_play(play: Any) -> None:
    if now := run[_Edits].above.get(_place(play._ds)):
        play.vars = {
            k: v for each in preprocess_vars(now.get("vars") or {}) for k, v in each.items()
        }


def _place(data: Any) -> tuple[str, int]:
    return sources.json_position(data) or compat.position(data) or ("", 0)


def _entries(data: Any) -> Iterator[tuple[bool, Any]]:
    """Each play, block and task in the file's order, and whether it holds others."""
    for entry in data if isinstance(data, list) else ():
        if isinstance(entry, dict):
            nested = [key for key in entry if key in _LISTS]
            yield bool(nested or "hosts" in entry), entry
            for key in nested:
                yield from _entries(entry[key])


def _own(entry: Any) -> dict[str, Any]:
    return {key: value for key, value in entry.items() if key not in _LISTS}


def _pair(before: list[tuple[bool, Any]], after: list[tuple[bool, Any]]) -> dict[int, int]:
    """By name, or with none by content; between those, by rank."""
    keys = [
        [(holds, str(e.get("name") or _own(e))) for holds, e in each] for each in (before, after)
    ]
    pairs: dict[int, int] = {}
    for _, a0, a1, b0, b1 in difflib.SequenceMatcher(
        None, keys[0], keys[1], autojunk=False
    ).get_opcodes():
        free = list(range(b0, b1))
        for a in range(a0, a1):
            alike = (b for b in free if before[a][0] == after[b][0])
            same = (
                b for b in alike if a1 - a0 == b1 - b0 or before[a][1].keys() == after[b][1].keys()
            )
            if (b := next(same, None)) is not None:
                pairs[a], free = b, [each for each in free if each > b]
    return pairs


class Edit:
    """Making one changes nothing, so that a mistake in any file leaves all of them as they were."""

    def __init__(self, path: str, old: Any, new: Any) -> None:
        self.ineffective: list[str] = []
        #: The ids of the tasks that are now written otherwise.
        self.changed: set[str] = set()
        self._tasks: dict[str, Any] = {}
        self._above: dict[tuple[str, int], Any] = {}
        self._gone: list[Any] = []
        before, after = list(_entries(old)), list(_entries(new))
        pairs = _pair(before, after)
        now = {_place(before[a][1])[1]: after[b][1] for a, b in pairs.items()}
        loaded = run[steps.Loaded].by_file.get(path, [])
        # Each is known by the line that it had when it was loaded.
        known = (
            {_place(e) for _, e in before if _place(e) not in run[_Edits].lines}
            if not sources.revision(path)
            else set()
        )
        known |= {place for place in run[_Edits].lines if place[0] == path} | {
            _place(task._ds) for task in loaded
        }
        self._now = {place: now.get(run[_Edits].lines.get(place, place[1])) for place in known}
        was = {_place(entry)[1]: entry for _, entry in before}
        for place, entry in self._now.items():
            previous = was.get(run[_Edits].lines.get(place, place[1]))
            if entry is not None and previous is not None:
                self._follow_above(place, previous, entry)
        for task in loaded:
            place = _place(task._ds)
            self._follow_task(task, self._now[place])
            if was.get(run[_Edits].lines.get(place, place[1])) != self._now[place]:
                self.changed.add(task._uuid)
        paired = set(pairs.values())
        added = [entry for b, (holds, entry) in enumerate(after) if b not in paired and not holds]
        for entry in added if loaded else ():
            self._cannot(
                entry,
                "this task is new or has moved, and runs only if an include reads the file again",
            )

    def _cannot(self, entry: Any, why: str) -> None:
        self.ineffective.append(f"{sources.where(_place(entry))}: {why}")

    def _follow_above(self, place: tuple[str, int], previous: Any, entry: Any) -> None:
        imported = any(str(key).rpartition(".")[2].startswith("import_") for key in entry)
        if imported or "hosts" in entry or any(key in _LISTS for key in entry):
            changed = {
                k for k in {*_own(previous), *_own(entry)} if previous.get(k) != entry.get(k)
            }
            followed = {"vars"} if "hosts" in entry else {*_FOLLOWED}
            if changed & followed:
                self._above[place] = entry
            if rest := changed - followed - {"name"}:
                self._cannot(entry, f"its {', '.join(sorted(rest))} was read before the play began")

    def _follow_task(self, task: Any, entry: Any) -> None:
        if entry is None:
            self._gone.append(task)
        elif not getattr(task, "statically_loaded", False):
            strategy = run.strategy
            new = type(task).load(
                entry,
                block=task._parent,
                role=task._role,
                variable_manager=strategy._variable_manager,
                loader=strategy._loader,
            )
            if new.action != task.action and (
                isinstance(task, TaskInclude) or new.action.rpartition(".")[2] in _STRUCTURAL
            ):
                self._cannot(
                    entry, "a task cannot become an include or a meta task, nor the reverse"
                )
                steps.keep_as_shown(task)
            else:
                new._uuid = task._uuid
                self._tasks[task._uuid] = new

    def apply(self) -> None:
        for task in self._gone:
            steps.keep_as_shown(task)
            skipped = run[_Edits].tasks[task._uuid] = task.copy(
                exclude_parent=True, exclude_tasks=True
            )
            skipped.when, skipped.loop, skipped.loop_with = [False], None, None
        run[_Edits].tasks.update(self._tasks)
        run[_Edits].above.update(self._above)
        run[_Edits].lines.update(
            {place: _place(entry)[1] if entry else 0 for place, entry in self._now.items()}
        )
        run[steps.Loaded].shown_as.update(self._tasks)
