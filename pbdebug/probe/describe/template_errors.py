"""Finds the expression behind an undefined variable or a bad template."""

from __future__ import annotations

import difflib
import os
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from .. import compat, jinja
from ..context import ItemContext, TaskContext, looking, run
from ..events import NO_ANSWER, Read, Rendering
from ..feature import Feature
from ..protocol import Explanation
from ..secrets import values
from ..secrets.masking import masker
from . import positions, sources, steps

_UNDEFINED = re.compile(r"'(\w+)' is undefined")
_ATTRIBUTE = re.compile(r"has no attribute '(\w+)'")
#: The same words from a module or plugin. Jinja's are "'dict object' has" or "of type 'dict' has".
_PYTHONS = re.compile(r"(?:' object|(?:module|type object) '[\w.]+') has no attribute '\w+'")
_PLUGIN = re.compile(r"(?i)no (filter|test) named '([\w.]+)'|could not load \"([\w.]+)\"")
_TEMPLATING = re.compile(
    r"(?i)templat|conditional|expression|error while resolving|finalization of task args"
)


class _Seen:
    """What has been rendered for a task since its latest item ended."""

    def __init__(self) -> None:
        self.renderings: list[Rendering] = []
        self.undefined: list[Read] = []


class _Culprit(NamedTuple):
    rendering: Rendering
    line: int
    #: The included file in which it stands, or "".
    file: str = ""

    @property
    def text(self) -> str:
        return "\n".join(sources.lines(self.file)) if self.file else self.rendering.text

    @property
    def template(self) -> str:
        return jinja.braced(self.text) if self.rendering.bare and not self.file else self.text


class TemplateErrors(Feature):
    def rendering_began(self, rendering: Rendering) -> None:
        if run.task and not (looking.active or rendering.asking):
            run.task[_Seen].renderings.append(rendering)

    def variables_read(self, rendering: Rendering, reads: list[Read]) -> None:
        if run.task and not looking.active:
            run.task[_Seen].undefined += [read for read in reads if not read.defined]

    def item_began(self, item: ItemContext) -> None:
        item.task[_Seen].renderings, item.task[_Seen].undefined = [], []


def _suspects(seen: _Seen) -> Iterator[_Culprit]:
    """Each rendering, the latest first, and the files that it includes."""
    for rendering in reversed(seen.renderings):
        yield _Culprit(rendering, 1)
        searched = compat.raw_variable(rendering.variables, "ansible_search_path") or ()
        folders = [os.path.join(folder, part) for folder in searched for part in ("templates", "")]
        pending, found = jinja.included_files(rendering.text), set()
        while pending:
            name = pending.pop(0)
            paths = (os.path.join(f, name) for f in (*folders, os.path.dirname(rendering.file)))
            if (path := next(filter(os.path.isfile, paths), None)) and path not in found:
                found.add(path)
                yield (included := _Culprit(rendering, 1, path))
                pending += jinja.included_files(included.text)


def _keys_near(read: Read, name: str) -> Any:
    """The keys of the mapping that lacks `name`, as far as they stand there unrendered."""
    holder = None if read.scope is None else compat.raw_variable(read.scope, read.name)
    for key in read.path[: read.path.index(name)]:
        try:
            holder = dict.get(holder, key) if isinstance(holder, dict) else holder[key]  # type: ignore[index]
        except (LookupError, TypeError):
            return ()
    return holder if isinstance(holder, dict) else ()


def _near(name: str, candidates: Any) -> list[str]:
    return difflib.get_close_matches(name, sorted(set(map(str, candidates))), 3, 0.6)


def _undefined(seen: _Seen, found: re.Match[str]) -> tuple[_Culprit | None, str, list[str]]:
    name, problem, near = found[1], found[0], list[str]()
    reads = [each for each in seen.undefined if name in (each.name, *each.path)]
    # Jinja stops at the first that it cannot do without. Earlier ones had a default or a test.
    read = next((each for each in reads if not _is_guarded(each)), reads[-1] if reads else None)
    if read is None:
        return None, problem, near
    if name in read.path:
        near = _near(name, _keys_near(read, name))
        problem = (
            f"{'.'.join(map(str, (read.name, *read.path[: read.path.index(name)])))} {problem}"
        )
    elif read.scope is not None:
        near = _near(name, read.scope)
    return _Culprit(read.rendering, read.line, read.file), problem, near


def _is_guarded(read: Read) -> bool:
    return jinja.is_guarded(
        _Culprit(read.rendering, read.line, read.file).template, read.name, read.line
    )


def _find(seen: _Seen, message: str) -> tuple[_Culprit | None, str, list[str]]:
    """The place, the problem, and names like the one that is missing."""
    said = _PYTHONS.sub("", message)
    if found := _UNDEFINED.search(said) or _ATTRIBUTE.search(said):
        return _undefined(seen, found)
    if found := _PLUGIN.search(said):
        for suspect in _suspects(seen):
            if line := jinja.line_of_plugin(suspect.template, found[found.lastindex or 0]):
                return suspect._replace(line=line), found[0], []
        return None, found[0], []
    if not _TEMPLATING.search(message):
        return None, "", []
    for suspect in _suspects(seen):
        if mistake := jinja.mistake(suspect.template):
            return suspect._replace(line=mistake.line), f"syntax error: {mistake.message}", []
    # Some other error in an expression: name the line only if there is no doubt.
    failed = [each for each in seen.renderings if each.answer is NO_ANSWER and not each.parent]
    tags = [(each, tag) for each in failed for tag in jinja.tags(_Culprit(each, 1).template)]
    if len(tags) != 1:
        return None, "", []
    return _Culprit(tags[0][0], tags[0][1].first_line), message.strip().splitlines()[0][-200:], []


def _expression(culprit: _Culprit) -> str:
    if culprit.rendering.bare and not culprit.file:
        return culprit.text.strip()
    if condition := positions.condition_in(culprit.rendering):
        return str(condition).strip()
    lines = culprit.text.split("\n")
    tags = [t for t in jinja.tags(culprit.text) if t.first_line <= culprit.line <= t.last_line]
    line = lines[culprit.line - 1] if culprit.line <= len(lines) else ""
    start, end = (line.find(tags[0].text), line.rfind(tags[-1].text)) if tags else (-1, -1)
    if min(start, end) < 0:
        return " ".join((tags[0].text if tags else line).split())
    closed = tags[-1].text.endswith("}")
    return line[start : end + len(tags[-1].text) if closed else None].strip()


def explain(context: TaskContext, task: Any, message: str) -> Explanation | None:
    """None unless the failure is a template's."""
    culprit, problem, near = _find(context[_Seen], message)
    if not problem:
        return None
    own = steps.position(task)
    at = culprit and positions.of_rendering(culprit.rendering, culprit.line, culprit.file)
    # What stands in an encrypted file is not shown.
    shown = _expression(culprit) if culprit and (not at or sources.lines(at[0])) else ""
    at = at if at and sources.lines(at[0]) else own
    hidden = task.no_log or sources.is_hidden(*at)
    return Explanation(
        values.text(problem),
        sources.where(at),
        "<no_log>" if hidden else values.text(masker.mask_source(shown)),
        list(map(values.name, near)),
        (),
        "" if at[0] == own[0] or task.no_log else sources.send(at[0]),
    )
