"""Gathers what a task reads on one host, and sends it with the definitions and paths."""

from __future__ import annotations

from typing import Any

from .. import compat, rows
from ..context import Identity, ItemContext, QueuedTask, TaskContext, looking, run
from ..describe import positions, sources, steps
from ..events import Merge, Read, Rendering, Write
from ..feature import Feature, Proceed
from ..protocol import FlowRecorded
from ..rows import Defined, DefinedAt, Flow, HostPath
from ..secrets import values
from ..transport import link
from . import definitions, paths, writers
from .definitions import Found, Merges

#: Whose variables a read is of: the host's name, and whether they are the task's own.
_Owner = tuple[str, bool]


class _Gathered:
    def __init__(self) -> None:
        #: Owner, name, path, whether it is defined, position, and whether by a condition, to the loop items.
        self.reads: dict[tuple[_Owner, str, tuple[Any, ...], bool, Any, bool], list[int]] = {}
        self.paths: dict[tuple[str, str, str], list[int]] = {}
        #: The names under which the task has read its own result, as `until` does.
        self.own_results: set[str] = set()
        #: The latest loop item. Its label and its `break_when` are rendered after it has ended.
        self.item: int | None = None

    def add(self, read: Read, owner: _Owner, in_condition: bool) -> None:
        position = positions.of_rendering(read.rendering, read.line, read.file, read.name)
        key = (owner, read.name, read.path, read.defined, position, in_condition)
        _count(self.reads.setdefault(key, []), self.item)


def _count(items: list[int], item: int | None) -> None:
    if item is not None and items[-1:] != [item]:
        items.append(item)


def _owner(read: Read, host: str, variables: Any) -> _Owner:
    if read.host:
        return read.host, False
    scope = read.rendering.variables
    if "hostvars" not in scope and (name := compat.raw_variable(scope, "inventory_hostname")):
        return str(name), False  # a variable that was taken from `hostvars` is being rendered
    delegates = compat.raw_variable(variables, "ansible_delegated_vars") or {}
    return next((str(name) for name, own in dict.items(delegates) if own is scope), host), True


def _definitions(owner: _Owner, name: str, path: tuple[Any, ...]) -> list[Found]:
    if name == "ansible_facts" and path:
        writer = writers.of(owner[0], "facts", str(path[0]))
        return [Found("facts", None, writer.position(str(path[0])) if writer else None, writer)]
    merge = run[Merges].by_host.get(owner)
    found = definitions.of(name, merge) if merge else []
    if name == "groups":
        added = writers.of_groups(group=str(path[0]) if path else None)
    else:
        added = writers.of_groups(host=owner[0]) if name == "group_names" else []
    return found + [Found("add_host or group_by", None, (w.path, w.line), w) for w in added]


def _of_the_task(gathered: _Gathered, name: str, queued: QueuedTask) -> list[Found]:
    """What the executor adds to the variables, above every layer."""
    task = queued.task
    loop = (steps.loop_var(task), getattr(task.loop_control, "index_var", None), "ansible_loop")
    if task.loop is not None and name in loop:
        return [Found(definitions.LOOP, None, steps.position(task))]
    own = name in gathered.own_results
    return [Found("its own result", None, steps.position(task))] if own else []


def _place(found: Found, host: str) -> DefinedAt:
    writer = found.writer
    return DefinedAt(
        values.name(found.layer),
        sources.where(found.position),
        writer.step if writer else "",
        steps.host_name(writer.host) if writer and writer.host != host else "",
    )


def _message(gathered: _Gathered, queued: QueuedTask) -> list[FlowRecorded]:
    if not (gathered.reads or gathered.paths):
        return []
    host, reads, defined = queued.host.name, [], {}
    for (owner, name, path, is_defined, position, in_condition), items in gathered.reads.items():
        whose = "" if owner == (host, True) else steps.host_name(owner[0])
        keys = [values.text(key) if isinstance(key, str) else key for key in path]
        read = rows.Read(
            values.name(name), keys, whose, is_defined, sources.where(position), items, in_condition
        )
        reads.append(read)
        if (read.subject, whose) not in defined:
            found = _definitions(owner, name, path)
            found = found if whose else _of_the_task(gathered, name, queued) + found
            defined[read.subject, whose] = [_place(each, host) for each in found]
    named = [
        HostPath(values.text(path), how, steps.host_name(delegate), items)
        for (path, how, delegate), items in gathered.paths.items()
    ]
    flow = Flow(reads, [Defined(*key, places) for key, places in defined.items() if places], named)
    return [{"t": "flow", "key": queued.step["key"], "host": steps.host_name(host), "flow": flow}]


class Flows(Feature):
    def __init__(self) -> None:
        #: By host, while the main process renders something for a task.
        self._in_main: dict[str, _Gathered] = {}
        #: By host: the latest include, whose name the main process has yet to render.
        self._includes: dict[Identity, QueuedTask] = {}

    def variables_merged(self, merge: Merge) -> None:
        run[Merges].latest = merge
        if merge.host and (merge.task or not merge.play) and not looking.active:
            kept = Merge(merge.play, merge.host, merge.task, merge.layers)
            run[Merges].by_host[merge.host.name, merge.task is not None] = kept

    def variables_written(self, write: Write) -> None:
        writers.note(write)

    def variables_read(self, rendering: Rendering, reads: list[Read]) -> None:
        if looking.active or not reads:
            return
        if task := run.task:
            gathered, host = task[_Gathered], task.queued.host.name
            variables = compat.executor_variables(task.executor)
        elif self._in_main and not run.in_worker:
            host = str(compat.raw_variable(rendering.variables, "inventory_hostname"))
            gathered, variables = self._in_main.get(host, _Gathered()), rendering.variables
        else:
            return
        if gathered.item is not None and not run.item and not compat.position(rendering.text):
            return  # the label that Ansible gives an item by default
        in_condition = rendering.bare or compat.wraps_condition(rendering.text)
        for read in reads:
            gathered.add(read, _owner(read, host, variables), in_condition)
            if task and task.item and read.defined and _is_own_result(read, task):
                gathered.own_results.add(read.name)

    def item_began(self, item: ItemContext) -> None:
        item.task[_Gathered].item = None if item.task.items is None else item.number

    def item_ended(self, item: ItemContext) -> None:
        task, gathered = item.executor._task, item.task[_Gathered]
        # Before an action is made, the arguments have not been rendered.
        for path, how in paths.of(task) if item[_Acted].happened else ():
            key = (path, how, str(task.delegate_to or ""))
            _count(gathered.paths.setdefault(key, []), gathered.item)

    def action_made(self, action: Any) -> None:
        if run.item:
            run.item[_Acted].happened = True

    def task_ended(self, task: TaskContext, result: dict[str, Any]) -> None:
        task.outbox += _message(task[_Gathered], task.queued)

    def task_queued(self, queued: QueuedTask) -> None:
        if queued.task.action.rpartition(".")[2] in ("include_tasks", "include_role", "include"):
            self._includes[queued.identity] = queued

    def _gather_in_main(self, tasks: list[QueuedTask], proceed: Proceed) -> Any:
        self._in_main = {each.host.name: _Gathered() for each in tasks}
        try:
            return proceed()
        finally:
            gathered, self._in_main = self._in_main, {}
            for each in tasks:
                if messages := _message(gathered[each.host.name], each):
                    link.send_with_next(*messages)

    def around_meta(self, queued: QueuedTask, proceed: Proceed) -> Any:
        return self._gather_in_main([queued], proceed)

    def around_includes(self, results: list[compat.Result], proceed: Proceed) -> Any:
        tasks = [self._includes.pop(each.identity, None) for each in results]
        return self._gather_in_main([each for each in tasks if each], proceed)


class _Acted:
    happened = False


def _is_own_result(read: Read, task: TaskContext) -> bool:
    if read.host or read.name not in compat.registered(task.queued.task):
        return False
    return bool(task.item and task.item[_Acted].happened) and not read.rendering.file
