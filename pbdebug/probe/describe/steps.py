"""Describes tasks so that both sides of a run give the same task the same key and order."""

from __future__ import annotations

import collections
import contextlib
import hashlib
from collections.abc import Iterator
from typing import Any

from ansible.playbook.block import Block
from ansible.playbook.handler import Handler
from ansible.playbook.role_include import IncludeRole
from ansible.playbook.task_include import TaskInclude

from .. import compat
from ..context import no_side_effects, run
from ..faults import shielded
from ..rows import Frame, StepData
from ..secrets import learning, no_log, values
from ..secrets.walking import leaves
from ..transport import link
from . import sources

_LAST = 1 << 30


class Loaded:
    """The tasks that Ansible has loaded."""

    def __init__(self) -> None:
        self.unstudied: list[Any] = []
        #: Those that pbdebug has been told of, by their place and the places above it.
        self.listed: set[tuple[Any, ...]] = set()
        #: For `reload`.
        self.by_file: dict[str, list[Any]] = {}
        #: Task id to the task as its file now has it, or to its fields before it left the file.
        self.shown_as: dict[str, Any] = {}
        self.reloading = False


class _HostNames(dict[str, str]):
    """Each host's name, to how it is shown."""


def note_task(task: Any) -> None:
    loaded = run[Loaded]
    loaded.unstudied.append(task)
    if run.settings["interactive"] and not loaded.reloading and (path := position(task)[0]):
        loaded.by_file.setdefault(path, []).append(task)


@contextlib.contextmanager
def reloading() -> Iterator[None]:
    run[Loaded].reloading = True
    try:
        yield
    finally:
        run[Loaded].reloading = False


def keep_as_shown(task: Any) -> None:
    now = run[Loaded].shown_as.get(task._uuid, task)
    if not isinstance(now, dict):
        path, line = position(now)
        run[Loaded].shown_as[task._uuid] = {
            "line": line,
            "end": sources.last_line(path, line),
            "source": sources.send(path),
        }


def study_new_tasks() -> None:
    """Learn the secrets of the tasks loaded since last time, and tell pbdebug of them."""
    fresh = [task for task in run[Loaded].unstudied if not task.implicit]
    run[Loaded].unstudied.clear()
    for task in fresh:
        with shielded("reading a task"):
            if no_log.study(task) and position(task)[0]:
                sources.hide(*position(task))
    with shielded("listing the tasks"):
        by_place = {
            (_play_of(t) and position(_play_of(t)), *map(position, (*includes(t), t))): t
            for t in fresh
        }
        new = [task for place, task in by_place.items() if place not in run[Loaded].listed]
        run[Loaded].listed.update(by_place)
        if new:
            link.send({"t": "known", "steps": [describe(task, _play_of(task)) for task in new]})


def _play_of(task: Any) -> Any:
    while task is not None and getattr(task, "_play", None) is None:
        task = task._parent
    return task and task._play


def host_name(name: str) -> str:
    """Masked once, so that a secret learned later does not rename the host."""
    if name not in run[_HostNames]:
        run[_HostNames][name] = values.name(name)
    return run[_HostNames][name]


def real_host_name(shown: str) -> str:
    return next((name for name, each in run[_HostNames].items() if each == shown), shown)


def position(node: Any) -> tuple[str, int]:
    if in_json := sources.json_position(getattr(node, "_ds", None)):
        return in_json
    path, _, line = str(node.get_path() or "").rpartition(":")
    return (path, int(line)) if line.isdigit() else ("", 0)


def _digest(*parts: Any) -> str:
    return hashlib.blake2b(ascii(parts).encode(), digest_size=8).hexdigest()


def includes(task: Any) -> list[Any]:
    """The includes and imports above a task, outermost first."""
    found = []
    while (task := task._parent) is not None:
        if isinstance(task, TaskInclude):
            found.append(task)
    return found[::-1]


def _item(include: Any) -> str:
    # A task can set ansible_loop_var to anything, and 2.14 leaves it out.
    variable = loop_var(include)
    if variable not in include.vars:
        return ""
    return no_log.HIDDEN if include.no_log else label(include.vars[variable])


def loop_var(task: Any) -> str | None:
    named = getattr(task.loop_control, "loop_var", None) or "item"
    return None if task.loop is None else str(named)


def label(item: Any) -> str:
    """It goes into keys, so it leaves out what differs between any two runs."""
    if isinstance(item, dict) and isinstance(inner := item.get("ansible_loop_var"), str):
        return "result for " + label(item.get(inner))
    if isinstance(item, dict) and "inode" in item and "path" in item:  # from stat or find
        return label(item["path"])
    text = str(values.plain(item))
    return text if len(text) <= 200 else f"{text[:200]}… {_digest(text)[:6]}"


def _stack(task: Any, play: Any) -> tuple[list[Frame], str]:
    site = _digest(sources.where(position(play)) if play else "")
    frames = (
        [Frame("play", values.text(play.get_name()), sources.where(position(play)), site)]
        if play
        else []
    )
    if isinstance(task, Handler):
        frames.append(Frame("handlers", "handlers", "", site := _digest(site, "handlers")))
    role = entered = None
    for node in [*includes(task), task]:
        if node._role is not None and node._role.get_name() != role:
            role = node._role.get_name()
            if entered is None or role.rpartition(".")[2] != entered.rpartition(".")[2]:
                frames.append(Frame("role", values.name(role), "", site := _digest(site, role)))
        where = sources.where(position(node))
        site = _digest(site, where, node.action)
        entered = None
        if node is not task:
            kind = "import" if node.statically_loaded else "include"
            name = node.args.get("_raw_params") or node.args.get("file") or node.action
            if isinstance(node, IncludeRole):
                kind, name = "role", node._role_name
                entered = str(name)
            frames.append(Frame(kind, values.text(name), where, site, _item(node)))
            site = _digest(site, frames[-1].item)
    return frames, site


def describe(task: Any, play: Any, variables: Any = None, name: str | None = None) -> StepData:
    stack: list[Frame] = []
    site, source = _digest(*position(task)), ""
    with shielded("following a task's includes"):
        stack, site = _stack(task, play)
    now, before = run[Loaded].shown_as.get(task._uuid, task), {}
    if isinstance(now, dict):
        before = now
    elif now is not task:
        name, task = name if now.name == task.name else None, now
    path, line = position(task)
    with shielded("recording a task's source"):
        source = sources.send(path) if path and play else ""
    return {
        "key": "",
        "site": site,
        "name": values.text(name or task.name or task.action),
        "action": values.name(task.action),
        "path": sources.shown(path) if path else "",
        "line": before.get("line", line),
        "end": before.get("end") or sources.last_line(path, line),
        "source": before.get("source", source),
        "stack": stack,
        "order": [],
        "tags": _names(task.tags),
        "loop_var": loop_var(task),
        "register": next(iter(compat.registered(task)), None),
        "notifies": _names(_rendered(task, task.notify, variables)),
        "resets": task.action.endswith("meta")
        and task.args.get("_raw_params") == "reset_connection",
        "fingerprint": None,
        "listens": _names([task.name, task.listen]) if isinstance(task, Handler) else [],
    }


def _rendered(task: Any, value: Any, variables: Any) -> Any:
    if variables is not None and learning.names_in(value):
        with contextlib.suppress(Exception), no_side_effects():
            return compat.render(task._loader, variables, value)
    return value


def _names(given: Any) -> list[str]:
    return sorted({values.text(name) for _, name in leaves(given) if name})


def _flatten(blocks: Any, rescue: bool = True) -> Iterator[Any]:
    for node in blocks:
        if isinstance(node, Block):
            yield from _flatten(
                [*node.block, *(node.rescue if rescue else ()), *node.always], rescue
            )
        else:
            yield node


def of_play(play: Any) -> list[StepData]:
    """Before it starts, as `--list-tasks` would find them."""
    blocks = [*play.pre_tasks, *play._compile_roles(), *play.tasks, *play.post_tasks]
    return [describe(task, play) for task in _flatten(blocks, rescue=False) if not task.implicit]


class Batch:
    """Numbers the steps of the batch of hosts that is running."""

    def __init__(self) -> None:
        self._batches: collections.Counter[str] = collections.Counter()

    def begin(self, iterator: Any) -> None:
        self.play = iterator._play
        where = sources.where(position(self.play))
        self._batches[where] += 1
        self._batch = self._batches[where]
        self._number = sum(self._batches.values())
        self._orders: dict[str, list[int]] = {}
        self._times: collections.Counter[Any] = collections.Counter()
        self._before: dict[str | None, StepData] = {}
        self._planned: list[Any] = []
        self._unplanned: list[Any] = []
        self.add(iterator._blocks)

    def add(self, blocks: Any) -> None:
        self._unplanned += blocks
        for index, task in enumerate(_flatten(blocks)):
            if task._uuid not in self._orders:
                above = [self._orders.get(each._uuid) for each in reversed(includes(task))]
                self._orders[task._uuid] = [*next(filter(None, above), [self._number]), index]

    def plan(self) -> list[StepData]:
        """The tasks that have been added since last time."""
        blocks, self._unplanned = self._unplanned, []
        self._planned += blocks
        return self._describe(blocks)

    def plan_again(self) -> list[StepData]:
        return self._describe(self._planned)

    def _describe(self, blocks: Any) -> list[StepData]:
        tasks = [task for task in _flatten(blocks, rescue=False) if not task.implicit]
        return [{**describe(task, self.play), "order": self._orders[task._uuid]} for task in tasks]

    def next(self, task: Any, variables: Any, name: str | None, host: str | None) -> StepData:
        """The step for a task about to run. `host` is None where all hosts move together."""
        step = describe(task, self.play, variables, name)
        identity = [step["site"], self._batch]
        step["order"] = self._orders.get(task._uuid, [self._number, _LAST])
        if isinstance(task, Handler):
            # One side may flush handlers where the other has none, so count from the task before.
            before = self._before.get(host)
            identity.append(before["key"] if before else "")
            step["order"] = [*(before["order"] if before else [self._number]), _LAST, step["line"]]
        self._times[(host, *identity)] += 1
        step["key"] = _digest(*identity, self._times[(host, *identity)])
        if not isinstance(task, Handler):
            self._before[host] = step
        return step
