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

from .. import compat, jinja
from ..patching import hook
from ..protocol import Frame, StepData
from ..secrets import learning, no_log, values
from ..secrets.walking import leaves
from ..transport import link, no_side_effects, shielded
from . import sources

_LAST = 1 << 30
_unstudied: list[Any] = []
_hosts: dict[str, str] = {}
#: For `reload`: the tasks loaded from each file.
loaded: dict[str, list[Any]] = {}
#: Task id to the task as its file now has it, or to its fields as they were before it left the file.
shown_as: dict[str, Any] = {}
_reloading = False


@hook("ansible.playbook.task:Task.load_data", "masking")
def _note_task(original: Any, task: Any, *args: Any, **kwargs: Any) -> Any:
    made = original(task, *args, **kwargs)
    if link.queue is None:
        _unstudied.append(made)
        if link.settings["interactive"] and not _reloading and (path := position(made)[0]):
            loaded.setdefault(path, []).append(made)
    return made


@contextlib.contextmanager
def reloading() -> Iterator[None]:
    global _reloading
    _reloading = True
    try:
        yield
    finally:
        _reloading = False


def keep_as_shown(task: Any) -> None:
    now = shown_as.get(task._uuid, task)
    if not isinstance(now, dict):
        path, line = position(now)
        shown_as[task._uuid] = {
            "line": line,
            "end": sources.last_line(path, line),
            "source": sources.send(path),
        }


def study_new_tasks() -> None:
    """Learn the secrets of the tasks loaded since last time, and offer them to breakpoints."""
    fresh = [task for task in _unstudied if not task.implicit]
    _unstudied.clear()
    for task in fresh:
        with shielded("reading a task"):
            if no_log.study(task) and position(task)[0]:
                sources.hide(*position(task))
    if fresh and link.settings["interactive"]:
        with shielded("listing the tasks"):
            link.send({"t": "known", "steps": [describe(task, None) for task in fresh]})


def host_name(name: str) -> str:
    """Masked once, so that a secret learned later does not rename the host."""
    if name not in _hosts:
        _hosts[name] = values.text(name)
    return _hosts[name]


def real_host_name(shown: str) -> str:
    return next((name for name, each in _hosts.items() if each == shown), shown)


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
                frames.append(Frame("role", values.text(role), "", site := _digest(site, role)))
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


def _uses(task: Any, variables: Any) -> list[str]:
    conditions = [task.when, task.changed_when, task.failed_when, task.until]
    if task.action.rpartition(".")[2] in ("debug", "assert"):  # they take bare expressions
        conditions += [task.args.get("var"), task.args.get("that")]
    bare = [str(text) for _, text in leaves(conditions) if isinstance(text, str)]
    names = learning.names_in([task.args, task.loop, task.environment, task.delegate_to])
    names.update(*map(jinja.names_in_condition, bare))
    return sorted(learning.closure(names, variables))


def describe(task: Any, play: Any, variables: Any = None, name: str | None = None) -> StepData:
    stack: list[Frame] = []
    site, source, uses = _digest(*position(task)), "", []
    with shielded("following a task's includes"):
        stack, site = _stack(task, play)
    now, before = shown_as.get(task._uuid, task), {}
    if isinstance(now, dict):
        before = now
    elif now is not task:
        name, task = name if now.name == task.name else None, now
    path, line = position(task)
    with shielded("recording a task's source"):
        uses = _uses(task, variables) if variables is not None else []
        source = sources.send(path) if path and play else ""
    return {
        "key": "",
        "site": site,
        "name": values.text(name or task.name or task.action),
        "action": values.text(task.action),
        "path": sources.shown(path) if path else "",
        "line": before.get("line", line),
        "end": before.get("end") or sources.last_line(path, line),
        "source": before.get("source", source),
        "stack": stack,
        "order": [],
        "tags": _names(task.tags),
        "loop_var": loop_var(task),
        "register": next(iter(compat.registered(task)), None),
        "uses": uses,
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


class Sequence:
    """Numbers the steps of one batch of one play."""

    _batches: collections.Counter[str] = collections.Counter()  # noqa: RUF012

    def __init__(self, iterator: Any) -> None:
        self.play = iterator._play
        where = sources.where(position(self.play))
        self._batches[where] += 1
        self._batch = self._batches[where]
        self._number = sum(self._batches.values())
        self._orders: dict[str, list[int]] = {}
        self._times: collections.Counter[Any] = collections.Counter()
        self._before: dict[str | None, StepData] = {}
        self._planned: list[Any] = []
        self.add(iterator._blocks)

    def add(self, blocks: Any) -> None:
        for index, task in enumerate(_flatten(blocks)):
            if task._uuid not in self._orders:
                above = [self._orders.get(each._uuid) for each in reversed(includes(task))]
                self._orders[task._uuid] = [*next(filter(None, above), [self._number]), index]

    def plan(self, blocks: Any) -> list[StepData]:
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
