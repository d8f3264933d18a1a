"""Reports what a failed expression has read, exactly what is missing, and what cures it."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from .. import compat, jinja, rows
from ..context import ItemContext, TaskContext
from ..describe import conditions, positions, sources, steps, template_errors
from ..describe.task_report import FirstFailure
from ..events import EVERYTHING, Read
from ..feature import Feature
from ..rows import Evidence, Flow
from ..secrets import values
from . import cures

_MOST_READS, _MOST_KEYS = 30, 200
_RESHAPES = re.compile(
    r"\b(?:items2dict|rekey_on_member|from_json|from_yaml|dict)\b(?:\([^)]*\))?\s*\)?\s*[.\[]"
)


class _Missing(NamedTuple):
    read: Read
    #: Up to the key that is not there.
    path: Sequence[Any]
    holder: Any


class _Done:
    happened = False


def _evaluate(loader: Any, read: Read, path: Sequence[Any]) -> Any:
    start = f"hostvars[{read.host!r}][{read.name!r}]" if read.host else read.name
    return compat.evaluate(
        loader, read.rendering.variables, start + "".join(f"[{k!r}]" for k in path)
    )


def _first_gap(loader: Any, read: Read) -> _Missing:
    holder = None
    for depth in range(len(read.path) + 1):
        try:
            holder = _evaluate(loader, read, read.path[:depth])
        except Exception:
            return _Missing(read, read.path[:depth], holder)
    return _Missing(read, read.path, holder)


def _entries_without(
    value: Any, key: str, path: tuple[Any, ...]
) -> Iterator[tuple[int, tuple[Any, ...], Any]]:
    """Each entry of a collection that lacks the key, with 0 if another entry has it."""
    if not isinstance(value, (Mapping, list)) or len(path) > 3:
        return
    entries = list(value.items() if isinstance(value, Mapping) else enumerate(value))[:500]
    have = [isinstance(each, Mapping) and key in each for _, each in entries]
    for (at, each), has in zip(entries, have):
        if not has and (any(have) or isinstance(value, list)):
            yield (0 if any(have) else 1 + len(path)), (*path, at), each
        yield from _entries_without(each, key, (*path, at))


def _missing(loader: Any, found: template_errors.Found, reads: list[Read]) -> _Missing | None:
    if found.read:
        return _first_gap(loader, found.read)
    candidates = []
    # After one of these filters, the mapping that lacks the key is no entry of the variable.
    is_reshaped = bool(found.culprit and _RESHAPES.search(found.culprit.rendering.text))
    for read in (
        each for each in reads if each.defined and each.name not in (EVERYTHING, "groups")
    ):
        with contextlib.suppress(Exception):
            lacking = _entries_without(_evaluate(loader, read, read.path), found.name, ())
            candidates += [
                (rank, _Missing(read, (*read.path, *path, found.name), each))
                for rank, path, each in lacking
                if not (rank and is_reshaped)
            ]
    return min(candidates, key=lambda pair: pair[0])[1] if candidates else None


def _kind_of(value: Any) -> str:
    kinds = (
        (Mapping, "mapping"),
        (list, "list"),
        (str, "string"),
        (bool, "boolean"),
        ((int, float), "number"),
    )
    return next((name for kind, name in kinds if isinstance(value, kind)), "null")


def _shown(read: Read, path: Sequence[Any]) -> rows.Read:
    where = sources.where(positions.of_rendering(read.rendering, read.line, read.file, read.name))
    keys = [values.text(key) if isinstance(key, str) else key for key in path]
    host = steps.host_name(read.host) if read.host else ""
    return rows.Read(values.name(read.name), keys, host, read.defined, where, [])


def _of_an_error(task: TaskContext, found: template_errors.Found, item: int) -> Evidence:
    if found.culprit is None or found.kind in ("syntax", "plugin"):
        return Evidence(found.kind, item, [], None, "", [], [])
    loader, culprit = task.executor._loader, found.culprit
    root = template_errors.root_of(culprit.rendering)
    reads = template_errors.reads_of(task, root)
    missing = _missing(loader, found, reads) if found.kind == "undefined" else None
    # Those of the line that has failed, and those that its variables have led to.
    on_the_line = [r for r in reads if r.rendering is culprit.rendering and r.line == culprit.line]
    own = on_the_line or [each for each in reads if each.rendering is culprit.rendering]
    inner = [each for each in reads if each.rendering is not root and each not in own]

    def works(variables: Any) -> bool:
        if root.bare:
            return isinstance(compat.evaluate(loader, variables, root.text), found.wanted)
        return isinstance(compat.render(loader, variables, root.text), found.wanted)

    keys = (
        list(missing.holder)[:_MOST_KEYS] if missing and isinstance(missing.holder, Mapping) else []
    )
    near = template_errors.near(found.name, keys) if keys else found.near
    lacking = (missing.read.name, missing.path, near) if missing and not missing.read.host else None
    tried = [(each.name, each.path) for each in (*own, *inner)[:_MOST_READS] if not each.host]
    tried = [(lacking[0], tuple(lacking[1][:-1])), *tried] if lacking else tried
    shown = missing and _shown(missing.read, missing.path)
    return Evidence(
        found.kind,
        item,
        [_shown(each, each.path) for each in own[:_MOST_READS]],
        shown,
        _kind_of(missing.holder) if missing and missing.path else "",
        list(map(values.text, keys)),
        cures.find(works, root.variables, task.queued.host.name, tried, lacking),
    )


def _of_a_condition(task: TaskContext, decided: conditions.Decided, item: int) -> Evidence:
    loader, where = task.executor._loader, decided.explanation.where
    texts = [jinja.braced(each) for each in decided.clauses]
    named = [
        path
        for text in texts
        for path in sorted(jinja.free_paths(text), key=lambda p: text.find(str(p[0])))
    ]
    is_defined = {path: path[0] in decided.variables for path in named}
    reads = [
        rows.Read(values.name(path[0]), list(path[1:]), "", defined, where, [], True)
        for path, defined in is_defined.items()
    ]
    every = (
        read
        for each in template_errors.renderings(task)
        for read in template_errors.reads_of(task, each)
    )
    inner = [(each.name, each.path) for each in every if each.rendering.parent and not each.host]

    def works(variables: Any) -> bool:
        outcomes = (
            compat.evaluate(loader, variables, f"true if ({each}) else false")
            for each in decided.clauses
        )
        return any(outcome is not decided.outcome for outcome in outcomes)

    tried = [*((str(path[0]), path[1:]) for path in is_defined), *inner][:_MOST_READS]
    found = cures.find(works, decided.variables, task.queued.host.name, tried, None)
    return Evidence("condition", item, reads, None, "", [], found)


class Diagnosis(Feature):
    def item_ended(self, item: ItemContext) -> None:
        if item.label is not None:
            self._report(item.task, item.number)

    def task_ended(self, task: TaskContext, result: dict[str, Any]) -> None:
        self._report(task, -1)

    def _report(self, task: TaskContext, item: int) -> None:
        failure = task[FirstFailure]
        if task[_Done].happened:
            return
        if failure.found:
            evidence = _of_an_error(task, failure.found, item)
        elif failure.decided and not task.executor._task.no_log:
            evidence = _of_a_condition(task, failure.decided, item)
        else:
            return
        task[_Done].happened = True
        if task.executor._task.no_log:
            evidence = evidence._replace(keys=[])
        task.outbox.append({"t": "flow", **task.about, "flow": Flow([], [], [], evidence)})
