"""What was changed between two runs: lines of files, options, settings and versions."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from pbdebug.causes.answers import brief
from pbdebug.causes.documents import split
from pbdebug.causes.graph import Graph
from pbdebug.model.causes import Link
from pbdebug.model.text import without_tokens

_NONE, _YAML = range(0), (".yml", ".yaml")
_LONG = {"-e": "--extra-vars", "-l": "--limit", "-t": "--tags", "-i": "--inventory", "-u": "--user"}
_LONG.update({"-C": "--check", "-b": "--become", "-c": "--connection"})
_FLAGS = ("--check", "--become", "--diff", "-D", "--force-handlers", "--flush-cache", "--step")


class Edit(NamedTuple):
    #: wording: a comment, a blank line, or the name of a task that nothing refers to.
    kind: Literal["lines", "wording", "option", "setting", "version", "value", "fact"]
    #: Its text is a sentence that says what was changed.
    link: Link
    #: For one line of a list of changes.
    label: str
    path: str = ""
    #: Its lines in the first run's file, and in the second's.
    lines: tuple[range, range] = (_NONE, _NONE)

    def touches(self, side: int, path: str, first: int, last: int) -> bool:
        own = self.lines[side]
        return path == self.path and bool(own) and own[0] <= last and first <= own[-1]

    def is_at(self, side: int, where: str) -> bool:
        path, line = split(where)
        return self.touches(side, path, line, line)


def _said(old: list[str], new: list[str]) -> str:
    before, after = (brief(" ".join(map(str.strip, each)), 70) for each in (old, new))
    if before and after:
        return f"`{before}` became `{after}`."
    return f"`{after}` was added." if after else f"`{before}` was removed."


def _is_wording(graph: Graph, path: str, numbers: range) -> bool:
    document = graph.document(path)
    named = {
        graph.keyword_at(task, "name")
        for task in graph.tasks
        if task.path == path and not task.handler and "name" in graph.keywords(task)
    }
    comment = "{#" if path.endswith(".j2") else ("#", ";", "---")
    return all(
        f"{path}:{n}" in named
        or document.line(n).startswith(comment)
        or not (document.line(n) or path.endswith(".j2"))
        for n in numbers
    )


def _mean_the_same(graphs: tuple[Graph, Graph], path: str, pair: tuple[range, range]) -> bool:
    """As where only quotes or a comment at the end of a line have changed."""
    found = [
        [
            (k.name, k.parents, k.field.node.tag, k.field.data())
            for k in graph.document(path).keys
            if k.field.line in lines
        ]
        for graph, lines in zip(graphs, pair, strict=True)
    ]
    return len(pair[0]) == len(pair[1]) == 1 and bool(found[0]) and found[0] == found[1]


def _of_a_file(graphs: tuple[Graph, Graph], path: str) -> Iterator[Edit]:
    texts = [graph.document(path).lines for graph in graphs]
    if texts[0] == texts[1]:
        return
    has_same_tokens = graphs[0].run.tokens == graphs[1].run.tokens != ""
    old, new = (each if has_same_tokens else list(map(without_tokens, each)) for each in texts)
    for how, i, j, k, m in difflib.SequenceMatcher(
        None, old, new, autojunk=len(new) > 2000
    ).get_opcodes():
        if how == "equal":
            continue
        pairs = [(range(i + 1, j + 1), range(k + 1, m + 1))]
        if j - i == m - k:
            pairs = [(range(a, a + 1), range(b, b + 1)) for a, b in zip(*pairs[0], strict=True)]
        for pair in pairs:
            is_wording = all(_is_wording(g, path, n) for g, n in zip(graphs, pair, strict=True))
            is_wording = is_wording or (path.endswith(_YAML) and _mean_the_same(graphs, path, pair))
            real = [n for n in pair[1] if not _is_wording(graphs[1], path, range(n, n + 1))]
            where = f"{path}:{next(iter(real), max(1, min(pair[1].start, len(new))))}"
            quoted = [[text[n - 1] for n in own] for text, own in zip(texts, pair, strict=True)]
            if any(map(str.strip, (*quoted[0], *quoted[1]))) or not is_wording:
                link = Link(_said(*quoted), where)
                yield Edit("wording" if is_wording else "lines", link, where, path, pair)


def _options(words: tuple[str, ...]) -> dict[str, list[str]]:
    """By the option as it was typed."""
    found: dict[str, list[str]] = {}
    pending = list(words)
    while pending:
        word = pending.pop(0)
        if not word.startswith("-") or re.fullmatch("-v+|--verbose", word):
            continue
        name, _, value = word.partition("=") if word[:2] == "--" else (word[:2], "", word[2:])
        if not (value or _LONG.get(name, name) in _FLAGS) and pending and pending[0][:1] != "-":
            value = pending.pop(0)
        found.setdefault(name, []).append(without_tokens(value))
    return found


def long_name(option: str) -> str:
    return _LONG.get(option, option)


def _differing(
    before: Mapping[str, str | None], after: Mapping[str, str | None]
) -> Iterator[tuple[str, str]]:
    """Each name with a sentence."""
    for name in {**after, **before}:
        old, new = (each.get(name) for each in (before, after))
        if old != new:
            yield name, _said(*([] if v is None else [f"{name} {v}"] for v in (old, new)))


def _versions(graph: Graph) -> dict[str, str | None]:
    side = next((each for each in graph.run.sides if each.live), graph.run.sides[0])
    return {
        "ansible-core": side.ansible_core,
        "Mitogen": side.mitogen,
        **graph.history.collections(),
    }


def between(graphs: tuple[Graph, Graph]) -> list[Edit]:
    found = [
        edit
        for path in graphs[1].paths
        if path in graphs[0].paths
        for edit in _of_a_file(graphs, path)
    ]
    if all(graph.run.arguments for graph in graphs):
        given = [_options(graph.run.arguments) for graph in graphs]
        typed = {long_name(name): name for each in given for name in each}
        options = ({long_name(k): " ".join(v) for k, v in each.items()} for each in given)
        found += [
            Edit("option", Link(text, option=typed[name]), typed[name])
            for name, text in _differing(*options)
        ]
    settings = [
        {
            name: re.sub(r"ansible-local-\w+", "", without_tokens(value))
            for name, value, origin in graph.run.settings
            if origin == "environment"
        }
        for graph in graphs
    ]
    found += [
        Edit("setting", Link(f"In the environment, {text}"), name)
        for name, text in _differing(*settings)
    ]
    old, new = map(_versions, graphs)
    found += [
        Edit(
            "version", Link(f"{name} went from {old[name]} to {new[name]}."), f"{name} {new[name]}"
        )
        for name in new
        if old.get(name) and new[name] and old[name] != new[name]
    ]
    return found
