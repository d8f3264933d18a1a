"""Small changes to a playbook's text that keep its comments and its layout."""

from __future__ import annotations

import difflib
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import yaml


class CannotEdit(Exception):
    """The file is written in a way that the change cannot be fitted into."""


class Splice(NamedTuple):
    start: int
    end: int
    text: str


def _entries(node: Any) -> Iterator[tuple[Any, Any]]:
    """Each entry of each list, with its list; the outermost first."""
    pending, seen = [node], set()
    while pending:
        if id(node := pending.pop(0)) not in seen:
            seen.add(id(node))
            if isinstance(node, yaml.SequenceNode):
                yield from ((each, node) for each in node.value)
                pending += node.value
            elif isinstance(node, yaml.MappingNode):
                pending += [value for _, value in node.value]


def _flow(value: Any) -> str:
    """As JSON, which a file in either language takes."""
    return json.dumps(value, ensure_ascii=False)


class Document:
    def __init__(self, text: str) -> None:
        self.text, self._newline = text, "\r\n" if "\r\n" in text else "\n"
        try:
            self._root = yaml.compose(text, Loader=yaml.BaseLoader)
        except yaml.YAMLError as error:
            raise CannotEdit from error

    def _entry(self, line: int, keyword: str = "") -> tuple[Any, Any]:
        """The play, task or role that starts on the line. An anchor may stand on the line before."""
        found = [
            (node, holder)
            for node, holder in _entries(self._root)
            if line - 1 in (node.start_mark.line, self._first_key_line(node))
            if not keyword or self._key(node, keyword)
        ]
        if not found or (len(found) > 1 and found[0][1] is found[1][1]):
            raise CannotEdit
        return found[0]

    @staticmethod
    def _first_key_line(node: Any) -> int:
        return (
            int(node.value[0][0].start_mark.line)
            if isinstance(node, yaml.MappingNode) and node.value
            else -1
        )

    @staticmethod
    def _key(node: Any, name: str) -> Any:
        pairs = node.value if isinstance(node, yaml.MappingNode) else ()
        return next((pair for pair in pairs if pair[0].value.rpartition(".")[2] == name), None)

    def _block(self, data: Any, column: int) -> str:
        lines = yaml.safe_dump(data, sort_keys=False, allow_unicode=True, width=1000).splitlines()
        return "".join(" " * column + line + self._newline for line in lines)

    def _after(self, pair: Any, text: str) -> Splice:
        """On the line after a key's value."""
        key, node = pair
        while (
            isinstance(node, yaml.CollectionNode)
            and not node.flow_style
            and node.start_mark.index > key.start_mark.index
        ):
            key, node = (
                node.value[-1] if isinstance(node, yaml.MappingNode) else (key, node.value[-1])
            )
        end = max(node.end_mark.index, key.end_mark.index)
        end = len(self.text[:end].rstrip())
        stop = self.text.find("\n", end) + 1
        return (
            Splice(stop, stop, text)
            if stop
            else Splice(len(self.text), len(self.text), self._newline + text)
        )

    def _add(self, node: Any, data: dict[str, Any]) -> Iterator[Splice]:
        for name, value in data.items():
            pair = self._key(node, name)
            if pair is None and node.flow_style:
                at = self.text.index("{", node.start_mark.index) + 1
                yield Splice(at, at, f"{_flow(name)}: {_flow(value)}{', ' if node.value else ''}")
            elif pair is None:
                column = node.value[0][0].start_mark.column
                yield self._after(
                    self._key(node, "hosts") or node.value[-1], self._block({name: value}, column)
                )
            elif (
                pair[1].start_mark.index < pair[0].start_mark.index
            ):  # an alias, which others share
                raise CannotEdit
            elif isinstance(value, dict) and isinstance(pair[1], yaml.MappingNode):
                yield from self._add(pair[1], value)
            elif (
                isinstance(pair[1], yaml.ScalarNode)
                and pair[1].value
                and not isinstance(value, dict)
            ):
                plain = (
                    isinstance(value, str)
                    and re.fullmatch(r"[a-z]+", value)
                    and not node.flow_style
                )
                yield Splice(
                    pair[1].start_mark.index,
                    pair[1].end_mark.index,
                    value if plain else _flow(value),
                )
            else:
                raise CannotEdit

    def add(self, line: int, data: dict[str, Any], keyword: str = "") -> list[Splice]:
        """Give keywords to the entry on that line that has `keyword`. A mapping is merged into one that is there."""
        node, holder = self._entry(line, keyword)
        if isinstance(node, yaml.MappingNode):
            return list(self._add(node, data))
        if not isinstance(node, yaml.ScalarNode):
            raise CannotEdit
        start, end = node.start_mark.index, node.end_mark.index  # a role by its name alone
        if holder.flow_style:
            return [Splice(start, end, _flow({"role": node.value, **data}))]
        return [
            Splice(start, start, "role: "),
            self._after((node, node), self._block(data, node.start_mark.column)),
        ]

    def put_before(self, line: int, task: dict[str, Any]) -> list[Splice]:
        node, holder = self._entry(line)
        if holder.flow_style:
            return [Splice(node.start_mark.index, node.start_mark.index, _flow(task) + ", ")]
        dash = self.text.rindex("-", 0, node.start_mark.index)
        start = self.text.rfind("\n", 0, dash) + 1
        start += self.text.startswith("\ufeff", start)
        column = dash - start
        while above := re.search(
            r"(?m)^[ \t]*#.*\n\Z", self.text[:start]
        ):  # its comment stays with it
            start = above.start()
        return [Splice(start, start, self._block([task], column))]

    def rename(self, line: int, old: str, new: str) -> list[Splice]:
        node, _ = self._entry(line, old)
        key = self._key(node, old)[0]
        return [Splice(key.start_mark.index, key.end_mark.index, _flow(new) if key.style else new)]

    def with_(self, splices: Iterable[Splice]) -> str:
        text = self.text
        # Of two at one place, the deeper one belongs to what stands above.
        for each in sorted(
            set(splices), key=lambda s: (-s.start, len(s.text) - len(s.text.lstrip()), s.text)
        ):
            text = text[: each.start] + each.text + text[each.end :]
        return text


def unified_diff(path: str, before: str, after: str) -> str:
    """As `git apply` takes it."""
    old, new = (re.findall(r"[^\n]*\n|[^\n]+", text) for text in (before, after))
    diff = difflib.unified_diff(old, new, f"a/{path}", f"b/{path}")
    return "".join(
        line if line.endswith("\n") else line + "\n\\ No newline at end of file\n" for line in diff
    )
