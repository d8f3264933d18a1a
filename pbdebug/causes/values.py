"""A variable as one task saw it: its definitions, its value, and the variables that it is made from."""

from __future__ import annotations

import collections
import dataclasses
import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from pbdebug.causes import answers
from pbdebug.causes.documents import Field, split
from pbdebug.causes.graph import Graph
from pbdebug.model import Step
from pbdebug.model.causes import Link
from pbdebug.probe import jinja
from pbdebug.probe.rows import DefinedAt, Read

#: As a value: it is not defined, or the recording does not tell.
ABSENT: Any = object()
EXTRA, SET, LOOP, FACTS = "extra vars (-e)", "set_fact or register", "loop item", "facts"
_DEEPEST, _MOST = 8, 60
Path = tuple[Any, ...]


def _follow(value: Any, path: Path) -> tuple[Any, Path]:
    """Up to the end of the path or to a template, with the keys that are left."""
    for depth, key in enumerate(path):
        if isinstance(value, str) and jinja.is_template(value):
            return value, path[depth:]
        if isinstance(value, dict) and key in ("stdout_lines", "stderr_lines") and key not in value:
            value = str(value[key[:6]]).splitlines() if key[:6] in value else ABSENT
        elif isinstance(value, dict):
            value = value.get(str(key), ABSENT)
        elif (
            isinstance(value, list)
            and str(key).lstrip("-").isdigit()
            and -len(value) <= int(key) < len(value)
        ):
            value = value[int(key)]
        else:
            return ABSENT, ()
    return value, ()


def _templates(value: Any, depth: int = 0) -> Iterator[str]:
    if isinstance(value, str) and jinja.is_template(value):
        yield value
    elif isinstance(value, dict | list) and depth < 4:
        for each in list(value.values() if isinstance(value, dict) else value)[:50]:
            yield from _templates(each, depth + 1)


@dataclasses.dataclass(frozen=True)
class Value:
    graph: Graph
    step: int
    #: The host that ran the step; and the name of the one whose variable it is, if that is another.
    reader: int
    whose: str
    name: str
    path: Path
    #: The place of the Jinja that reads it.
    used_at: str = ""
    #: The loop item that the step was on, or -1.
    item: int = -1
    #: The value that is made from this one.
    parent: Value | None = None

    @classmethod
    def of(cls, graph: Graph, step: int, host: int, read: Read, item: int = -1) -> Value:
        return cls(graph, step, host, read.host, read.name, tuple(read.path), read.where, item)

    @property
    def label(self) -> str:
        return answers.label(self.name, self.path)

    @property
    def owner(self) -> str:
        return self.whose or self.graph.hosts[self.reader]

    @property
    def host(self) -> int | None:
        """None for one that has run no task."""
        return self.graph.summary.host_number(self.owner)

    @property
    def task(self) -> Step:
        return self.graph.steps[self.step]

    def cut_to(self, path: Sequence[Any]) -> Value:
        return dataclasses.replace(self, path=tuple(path))

    @functools.cached_property
    def places(self) -> list[DefinedAt]:
        """The definition that wins, and then those that it beats."""
        subject, graph = Read(self.name, list(self.path), "", True, "", []).subject, self.graph
        flow = graph.flow(self.step, self.reader)
        for each in flow.definitions:
            if (each.subject, each.host) == (subject, self.whose):
                return each.places
        if self.host is None or self.name not in graph.variables(self.step, self.host):
            return []
        return _from_another_task(self, subject, self.host)

    @property
    def layer(self) -> str:
        return self.places[0].layer if self.places else ""

    @functools.cached_property
    def writer(self) -> tuple[int, int] | None:
        """The step that has set it, and the host that ran that."""
        winner = self.places[0] if self.places else None
        step = self.graph.numbers.get(winner.step) if winner else None
        host = (
            self.graph.summary.host_number(winner.host) if winner and winner.host else self.reader
        )
        return None if step is None or host is None else (step, host)

    @property
    def is_registered(self) -> bool:
        return bool(self.writer and self.graph.steps[self.writer[0]].register == self.name)

    @property
    def is_from_the_host(self) -> bool:
        return self.is_registered or self.layer in (FACTS, "its own result")

    def written_at(self, place: DefinedAt) -> Field | None:
        path, line = split(place.where)
        key = self.graph.document(path).key(self.name, line)
        return key and key.field

    def given_at(self, place: DefinedAt) -> Any:
        """The whole value of one definition."""
        if (step := self.graph.numbers.get(place.step)) is not None:
            host = self.graph.summary.host_number(place.host) if place.host else self.reader
            for result in reversed(self.graph.results(step, host or 0)):
                if self.name in (facts := result.get("ansible_facts") or {}):
                    return facts[self.name]
        field = self.written_at(place)
        return field.data() if field else ABSENT

    @functools.cached_property
    def written(self) -> Field | None:
        """In the winning definition, as far along the path as that is written out."""
        field = self.written_at(self.places[0]) if self.places and not self.is_registered else None
        return field and field.at(self.path)[0]

    @property
    def where(self) -> str:
        where = self.places[0].where if self.places else ""
        return f"{split(where)[0]}:{self.written.line}" if self.written else where

    @functools.cached_property
    def whole(self) -> Any:
        graph = self.graph
        if self.layer == LOOP:
            items = graph.cell(self.step, self.reader).items
            item = items[self.item] if 0 <= self.item < len(items) else None
            return ABSENT if item is None else item.label if item.value is None else item.value
        if self.layer == "its own result":
            return graph.results(self.step, self.reader)[-1:][0]
        variables = {} if self.host is None else graph.variables(self.step, self.host)
        if self.name == "ansible_facts":
            facts = {
                k.removeprefix("ansible_"): v
                for k, v in variables.items()
                if k.startswith("ansible_")
            }
            return {**facts, **(variables.get("ansible_facts") or {})}
        if (
            self.is_registered and self.whose and self.writer
        ):  # that host may have run no task since
            return graph.cell(*self.writer).result
        if self.whose and self.places and (given := self.given_at(self.places[0])) is not ABSENT:
            return given
        return variables.get(self.name, ABSENT)

    @property
    def raw(self) -> Any:
        return _follow(self.whole, self.path)[0]

    @property
    def _is_final(self) -> bool:
        """What a task has set is never rendered again."""
        return self.layer in (SET, LOOP, FACTS, "its own result")

    @functools.cached_property
    def rendered(self) -> Any:
        """ABSENT unless its templates only name other variables. No Jinja is run here."""
        value, rest = _follow(self.whole, self.path)
        return value if self._is_final else _follow(self._render(value), rest)[0]

    def _render(self, value: Any) -> Any:
        if not any(_templates(value)):
            return value
        if isinstance(value, str):
            return self.render(value)
        parts = [
            self._render(each) for each in (value.values() if isinstance(value, dict) else value)
        ]
        if any(each is ABSENT for each in parts):
            return ABSENT
        return dict(zip(value, parts, strict=True)) if isinstance(value, dict) else parts

    def render(self, text: str) -> Any:
        """With the variables that this one stands among."""
        pieces = jinja.pieces(text) if self.depth < _DEEPEST else None
        parts = [
            p if isinstance(p, str) else self._naming(p, self.where).rendered for p in pieces or ()
        ]
        if pieces is None or any(each is ABSENT for each in parts):
            return ABSENT
        if len(parts) == 1:
            return parts[0]
        return (
            ABSENT
            if any(isinstance(each, dict | list) for each in parts)
            else "".join(map(str, parts))
        )

    @property
    def depth(self) -> int:
        return self.parent.depth + 1 if self.parent else 0

    def _naming(self, path: Path, where: str, at: tuple[int, int] | None = None) -> Value:
        step, reader, whose = (*at, "") if at else (self.step, self.reader, self.whose)
        if path[0] == "hostvars" and len(path) > 2:
            whose, path = str(path[1]), path[2:]
        item = len(self.graph.cell(*at).items) - 1 if at else self.item
        return Value(self.graph, step, reader, whose, str(path[0]), path[1:], where, item, self)

    def _expressions(self) -> tuple[list[str], Path, tuple[int, int] | None]:
        """The Jinja that gives it, the keys to follow into that, and the step that rendered it if that is another."""
        graph = self.graph
        if self.layer == LOOP:
            loops = (
                f
                for k, f in graph.keywords(self.task).items()
                if k == "loop" or str(k).startswith("with_")
            )
            loop = next(loops, None)
            return [text for _, text in loop.texts()] if loop else [], (self.item, *self.path), None
        if self.layer == SET and self.writer and not self.is_registered:
            given = graph.arguments(graph.steps[self.writer[0]]).get(self.name)
            field, depth = given.at(self.path) if given else (None, 0)
            return (
                [text for _, text in field.texts()] if field else [],
                self.path[depth:],
                self.writer,
            )
        value, rest = _follow(self.whole, self.path)
        return [] if self._is_final else list(_templates(value)), rest, None

    @functools.cached_property
    def alias(self) -> Value | None:
        """The variable that it is a plain copy of."""
        texts, rest, at = self._expressions()
        path = jinja.reference(texts[0]) if len(texts) == 1 and self.depth < _DEEPEST else None
        whole = isinstance(_follow(self.whole, self.path)[0], str) or self._is_final
        return self._naming((*path, *rest), self.where, at) if path and whole else None

    @functools.cached_property
    def inputs(self) -> list[Value]:
        """Those that its templates have really read."""
        if self.alias:
            return [self.alias]
        texts, _, at = self._expressions()
        named = [path for text in texts for path in sorted(jinja.free_paths(text), key=str)]
        reads = self.graph.flow(*(at or (self.step, self.reader))).reads
        was_read = any(each.name == self.name for each in reads) or at
        found = [
            self._naming(path, self.where, at)
            for path in named
            if path[0] != "hostvars"
            and (not was_read or any(each.name == path[0] for each in reads))
        ]
        if any(path[0] == "hostvars" for path in named):
            others = [each for each in reads if each.host][:3]
            found += [
                self._naming(("hostvars", r.host, r.name, *r.path), self.where, at) for r in others
            ]
        return found if self.depth < _DEEPEST else []

    @property
    def source(self) -> Value:
        """The end of its line of plain copies."""
        return self.alias.source if self.alias else self

    @property
    def option(self) -> str:
        return (
            (self.graph.option("--extra-vars", "-e") or "-e")
            if self.layer == EXTRA and not self.where
            else ""
        )

    def place(self, text: str) -> Link:
        return Link(text, self.where, self.option)

    @property
    def setter(self) -> str:
        """What has set it, as the subject of a sentence."""
        if self.writer and self.layer != "include_vars":
            return f"the task {answers.name(self.graph.steps[self.writer[0]])}"
        return self.where or self.option or self.layer

    @property
    def link(self) -> Link:
        """Says what it is and where it comes from."""
        value = self.raw if self.raw is not ABSENT else self.rendered
        of = f" of {self.whose}" if self.whose else ""
        if not self.places and self.whole is ABSENT:
            return Link(f"{self.label}{of} is not defined.", self.used_at)
        if self.is_registered:
            how = f"registered by {self.setter}"
        elif self.layer == SET:
            how = f"set by set_fact in {self.setter}"
        elif self.layer == LOOP:
            how = "an item of the loop"
        else:
            how = (
                "a fact of the host" if self.layer == FACTS else f"set by {self.layer or 'Ansible'}"
            )
        if value is ABSENT or (self.is_registered and isinstance(value, dict)):
            return self.place(f"{self.name}{of} is {how}.")
        return self.place(f"{self.label}{of} is {answers.show(value)}, {how}.")

    @property
    def way_here(self) -> list[Link]:
        """The links of the values that are made from it, the last made first."""
        return [*self.parent.way_here, self.parent.link] if self.parent else []


def _from_another_task(value: Value, subject: str, host: int) -> list[DefinedAt]:
    """For a variable that the step has not read: its setter, or what the nearest reader of the same value saw."""
    graph, name = value.graph, value.name
    own = graph.steps_of(host)
    for step in (n for n in reversed(own) if n < value.step):
        task = graph.steps[step]
        sets = (
            task.fingerprint and name in task.fingerprint.sets and graph.status(step, host) == "ok"
        )
        if task.register == name or sets:
            where = graph.keyword_at(task, name if sets else "register")
            if not _is_extra(graph, name):
                return [DefinedAt(SET, where, task.key, "")]
    now = graph.variables(value.step, host)[name]
    for step in sorted(own, key=lambda each: abs(each - value.step))[:200]:
        for each in graph.flow(step, host).definitions:
            if (each.subject, each.host) == (subject, "") and graph.variables(step, host).get(
                name
            ) == now:
                return each.places
    if _is_extra(graph, name):
        return [DefinedAt(EXTRA, "", "", "")]
    written = [
        DefinedAt(f"{path}", f"{path}:{key.field.line}", "", "")
        for path in graph.paths
        for key in graph.document(path).keys
        if key.name == name and (key.field.data() == now or key.field.text == str(now))
    ]
    return written if len(written) == 1 else []


def _is_extra(graph: Graph, name: str) -> bool:
    return any(f"{name}=" in word or f'"{name}":' in word for word in graph.run.arguments)


def upstream(values: Iterable[Value]) -> Iterator[Value]:
    """These and all that they are made from, the nearest first."""
    pending, seen = collections.deque(values), set[object]()
    while pending and len(seen) < _MOST:
        value = pending.popleft()
        if (key := (value.step, value.owner, value.name, value.path)) not in seen:
            seen.add(key)
            yield value
            pending += value.inputs


def read_by(
    graph: Graph, step: int, host: int, item: int = -1, conditions: bool = False
) -> list[Value]:
    """What the step's own Jinja has read, in its arguments or else in its conditions."""
    reads = [
        each
        for each in graph.flow(step, host).reads
        if each.in_condition == conditions
        and each.name != "*"
        and (item < 0 or not each.items or item in each.items)
    ]
    found = [
        Value.of(graph, step, host, each, item if item >= 0 else next(iter(each.items), -1))
        for each in reads[:_MOST]
    ]
    inner = {
        (each.name, each.used_at) for value in found for each in value.inputs if each.step == step
    }
    return [each for each in found if (each.name, each.used_at) not in inner]
