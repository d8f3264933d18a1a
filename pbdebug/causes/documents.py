"""A recorded file: what is written at a line, and how YAML or an INI inventory reads that."""

from __future__ import annotations

import contextlib
import functools
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import yaml

_ASSIGNMENT = re.compile(r"""(?<!\S)([A-Za-z_]\w*)\s*=\s*("[^"]*"|'[^']*'|\S*)""")
_DEEPEST = 12


class Field(NamedTuple):
    """A key of a mapping, or an entry of a list."""

    line: int
    node: Any

    @property
    def text(self) -> str | None:
        """As written, without its quotes. None for a list or a mapping."""
        return str(self.node.value) if isinstance(self.node, yaml.ScalarNode) else None

    @property
    def is_quoted(self) -> bool:
        return self.text is not None and bool(self.node.style)

    @property
    def parts(self) -> dict[Any, Field]:
        """Of a key that is written twice, the later one wins."""
        if isinstance(self.node, yaml.MappingNode):
            return {str(k.value): Field(k.start_mark.line + 1, v) for k, v in self.node.value}
        entries = self.node.value if isinstance(self.node, yaml.SequenceNode) else ()
        return {n: Field(each.start_mark.line + 1, each) for n, each in enumerate(entries)}

    def data(self, depth: int = 0) -> Any:
        if self.text is None:
            parts = {k: v.data(depth + 1) for k, v in self.parts.items()} if depth < 8 else {}
            return parts if isinstance(self.node, yaml.MappingNode) else list(parts.values())
        with contextlib.suppress(yaml.YAMLError, ValueError):
            if self.node.tag.rpartition(":")[2] in ("int", "float", "bool", "null"):
                return yaml.constructor.SafeConstructor().construct_object(self.node)
        return self.text

    def texts(self, depth: int = 0) -> Iterator[tuple[int, str]]:
        """Every scalar in it, with its line."""
        if self.text is not None:
            yield self.node.start_mark.line + 1, self.text
        for each in self.parts.values() if depth < 4 else ():
            yield from each.texts(depth + 1)

    def at(self, path: Sequence[Any]) -> tuple[Field, int]:
        """As far along the path as is written out, and how many keys that is."""
        field = self
        for depth, key in enumerate(path):
            inner = field.parts.get(key) or field.parts.get(str(key))
            if inner is None:
                return field, depth
            field = inner
        return field, len(path)


class Key(NamedTuple):
    name: str
    field: Field
    #: The keys above it, with "" for an entry of a list. In an INI file, the section and the host.
    parents: tuple[str, ...]


class Document:
    def __init__(self, text: str) -> None:
        self.lines = text.split("\n")

    @functools.cached_property
    def _root(self) -> Any:
        loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
        with contextlib.suppress(yaml.YAMLError, RecursionError, ValueError):
            root = yaml.compose("\n".join(self.lines).replace("\t", " "), Loader=loader)
            return root if isinstance(root, yaml.CollectionNode) else None
        return None

    @property
    def is_yaml(self) -> bool:
        return self._root is not None

    @property
    def is_list(self) -> bool:
        """As a playbook or a file of tasks is."""
        return isinstance(self._root, yaml.SequenceNode)

    @functools.cached_property
    def _mappings(self) -> list[tuple[Any, tuple[str, ...]]]:
        found, seen = [], set()
        pending: list[tuple[Any, tuple[str, ...]]] = [(self._root, ())] if self._root else []
        while pending:
            node, parents = pending.pop()
            if isinstance(node, yaml.ScalarNode) or id(node) in seen or len(parents) > _DEEPEST:
                continue
            seen.add(id(node))
            if isinstance(node, yaml.MappingNode):
                found.append((node, parents))
                pending += [(v, (*parents, str(k.value))) for k, v in reversed(node.value)]
            else:
                pending += [(each, (*parents, "")) for each in reversed(node.value)]
        return found

    @functools.cached_property
    def keys(self) -> list[Key]:
        if self.is_yaml:
            return [
                Key(str(key.value), Field(key.start_mark.line + 1, value), parents)
                for node, parents in self._mappings
                for key, value in node.value
            ]
        found, section = [], ""
        for number, line in enumerate(map(str.strip, self.lines), 1):
            if line.startswith("["):
                section = line.strip("[]")
            elif line and not line.startswith(("#", ";")):
                host = "" if ":" in section else line.split()[0]
                for name, text in _ASSIGNMENT.findall(line):
                    mark = yaml.Mark("", 0, number - 1, 0, None, None)
                    node = yaml.ScalarNode("tag:yaml.org,2002:str", text.strip("\"'"), mark, mark)
                    found.append(Key(name, Field(number, node), (section.partition(":")[0], host)))
        return found

    def key(self, name: str, line: int) -> Key | None:
        """The one of that name at the line, or just above it."""
        named = [k for k in self.keys if k.name == name and line - 1 <= k.field.line <= line]
        return max(named, key=lambda each: each.field.line, default=None)

    def around(self, line: int) -> list[dict[Any, Field]]:
        """The entries of lists that hold the line, such as its play, blocks and task; the outermost first."""
        return [
            Field(0, node).parts
            for node, parents in self._mappings
            if parents[-1:] == ("",) and node.start_mark.line < line <= _last_line(node)
        ]

    def parts(self) -> list[tuple[int, int]]:
        """The first and last line of each entry of a list and of each key, the largest first."""
        spans = {
            (start.start_mark.line + 1, max(start.start_mark.line + 1, _last_line(end)))
            for node, parents in self._mappings
            for start, end in (*node.value[1:], *[(node, node)] * (parents[-1:] == ("",)))
        }
        return sorted(spans, key=lambda span: (span[0] - span[1], span))

    def task(self, line: int) -> dict[Any, Field]:
        starting = (
            n
            for n, parents in self._mappings
            if n.start_mark.line + 1 == line and parents[-1:] == ("",)
        )
        return Field(0, next(starting, None)).parts

    def line(self, number: int) -> str:
        return self.lines[number - 1].strip() if 0 < number <= len(self.lines) else ""


def _last_line(node: Any) -> int:
    """A block's end mark stands at the next token."""
    return int(node.end_mark.line) + (
        1
        if getattr(node, "flow_style", node.end_mark.column)
        or node.end_mark.column > node.start_mark.column
        else 0
    )


def split(where: str) -> tuple[str, int]:
    path, _, line = where.rpartition(":")
    return (path, int(line)) if line.isdigit() else (where, 0)
