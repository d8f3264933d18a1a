"""Where things stand in a YAML or JSON file, from the marks that YAML's own parser leaves."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml


class Key(NamedTuple):
    line: int
    #: Its value as written; None for a list or mapping.
    text: str | None
    #: The keys above it.
    parents: tuple[str, ...]


class Outline(NamedTuple):
    #: The first line of each mapping, in the file's order.
    mappings: list[int]
    #: First line to last line, of the outermost list entry that starts there and is a mapping.
    ends: dict[int, int]
    keys: dict[str, list[Key]]


def read(lines: list[str]) -> Outline | None:
    """None if the file is not a YAML list or mapping."""
    # JSON may be indented with tabs, which YAML forbids.
    text = "\n".join(lines).replace("\t", " ")
    try:
        root = yaml.compose(text, Loader=getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    except (yaml.YAMLError, RecursionError, ValueError):
        return None
    if not isinstance(root, yaml.CollectionNode):
        return None
    found = Outline([], {}, {})
    for node, parents, listed in _walk(root):
        first = node.start_mark.line + 1
        found.mappings.append(first)
        if listed and node.value:
            # An anchor may stand on the line above the first key.
            for start in (first, node.value[0][0].start_mark.line + 1):
                found.ends.setdefault(start, _last_line(node, lines))
        for key, value in node.value:
            written = value.value if isinstance(value, yaml.ScalarNode) else None
            place = Key(key.start_mark.line + 1, written, parents)
            found.keys.setdefault(str(key.value), []).append(place)
    return found


def _walk(root: Any) -> Iterator[tuple[Any, tuple[str, ...], bool]]:
    """Each mapping once, however many aliases it has, and whether it is an entry of a list."""
    pending: list[tuple[Any, tuple[str, ...], bool]] = [(root, (), False)]
    seen = set()
    while pending:
        node, parents, listed = pending.pop()
        if isinstance(node, yaml.ScalarNode) or id(node) in seen:
            continue
        seen.add(id(node))
        if isinstance(node, yaml.MappingNode):
            yield node, parents, listed
            pending += [(v, (*parents, str(k.value)), False) for k, v in reversed(node.value)]
        else:
            pending += [(each, parents, True) for each in reversed(node.value)]


def _last_line(node: Any, lines: list[str]) -> int:
    """A block's end mark stands at the next token, past any blank lines and comments."""
    end = node.end_mark
    if node.flow_style:
        return int(end.line) + 1
    last = min(end.line, len(lines) - 1)
    if last == end.line and not lines[last][: end.column].strip():
        last -= 1
    while last > node.start_mark.line and lines[last].lstrip()[:1] in ("", "#"):
        last -= 1
    return int(last) + 1
