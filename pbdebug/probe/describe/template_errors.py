"""Finds the expression behind an undefined variable or a bad template."""

from __future__ import annotations

import difflib
import os
import re
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

from .. import compat, jinja
from ..context import ItemContext, TaskContext, looking, run
from ..events import NO_ANSWER, Read, Rendering
from ..feature import Feature
from ..rows import Explanation
from ..secrets import values
from ..secrets.masking import masker
from ..transport import link
from . import positions, sources, steps

_UNDEFINED = re.compile(r"'(\w+)' is undefined")
_ATTRIBUTE = re.compile(r"has no (?:attribute '([^']+)'|(?:attribute|element) (-?\d+))")
#: Ansible refuses what an expression has given.
_NO_BOOLEAN = re.compile(r"Conditional result .*|Conditionals must have a boolean result")
_NO_LIST = re.compile(
    r"`loop` value must resolve to a 'list'[^.]*|Invalid data passed to 'loop'[^:]*"
)
#: The same words from a module or plugin. Jinja's are "'dict object' has" or "of type 'dict' has".
_PYTHONS = re.compile(r"(?:' object|(?:module|type object) '[\w.]+') has no attribute '\w+'")
_PLUGIN = re.compile(r"(?i)no (filter|test) named '([\w.]+)'|could not load \"([\w.]+)\"")
_TEMPLATING = re.compile(
    r"(?i)templat|conditional|expression|error while resolving|finalization of task args"
)

_PREAMBLE = re.compile(
    r"^.*(?:Task failed|resolving value for '[^']+'|rendering template|original message|error occurred on \(.*\)): "
)


class _Seen:
    """What has been rendered for a task since its latest item ended."""

    def __init__(self) -> None:
        self.renderings: list[Rendering] = []
        #: For each outermost one.
        self.reads: dict[Rendering, list[Read]] = {}

    @property
    def undefined(self) -> list[Read]:
        return [read for reads in self.reads.values() for read in reads if not read.defined]


class Culprit(NamedTuple):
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


class Found(NamedTuple):
    """The expression that has failed."""

    culprit: Culprit | None
    problem: str
    kind: Literal["undefined", "error", "syntax", "plugin"] = "error"
    #: For undefined: the name or key, the read that lacks it if that is known, and names like it.
    name: str = ""
    read: Read | None = None
    near: Sequence[str] = ()
    #: The type that it must give.
    wanted: type = object


@link.listener
def _record_template(path: str, folders: list[str]) -> None:
    """With the files that it includes."""
    if path not in run[sources.Files].sent:
        sources.send(path)
        text = "\n".join(sources.lines(path))
        has_parts = any(word in text for word in ("include", "import", "extends"))
        for name in jinja.included_files(text) if has_parts else ():
            if found := _included(name, folders):
                _record_template(found, folders)


def _folders(rendering: Rendering) -> list[str]:
    searched = compat.raw_variable(rendering.variables, "ansible_search_path") or ()
    folders = [os.path.join(folder, part) for folder in searched for part in ("templates", "")]
    return [*map(str, folders), os.path.dirname(rendering.file)]


def _included(name: str, folders: list[str]) -> str | None:
    return next(filter(os.path.isfile, (os.path.join(each, name) for each in folders)), None)


class TemplateErrors(Feature):
    def rendering_began(self, rendering: Rendering) -> None:
        if run.task and not (looking.active or rendering.asking):
            run.task[_Seen].renderings.append(rendering)
            is_new = rendering.file and rendering.file not in run[sources.Files].sent
            if is_new and not (run.task.executor._task.no_log or run.plans):
                link.tell(_record_template, rendering.file, _folders(rendering))

    def variables_read(self, rendering: Rendering, reads: list[Read]) -> None:
        if run.task and not looking.active:
            run.task[_Seen].reads[rendering] = reads

    def item_began(self, item: ItemContext) -> None:
        # Ansible raises an error in the loop's own expression only once it has tried the condition.
        if item.task.items is not None:
            item.task[_Seen].renderings, item.task[_Seen].reads = [], {}


def _suspects(seen: _Seen) -> Iterator[Culprit]:
    """Each rendering, the latest first, and the files that it includes."""
    for rendering in reversed(seen.renderings):
        yield Culprit(rendering, 1)
        pending, found = jinja.included_files(rendering.text), set()
        while pending:
            if (path := _included(pending.pop(0), _folders(rendering))) and path not in found:
                found.add(path)
                yield (included := Culprit(rendering, 1, path))
                pending += jinja.included_files(included.text)


def _keys_near(read: Read, depth: int) -> Any:
    """The keys of the mapping that so many keys lead to, as far as they stand there unrendered."""
    holder = None if read.scope is None else compat.raw_variable(read.scope, read.name)
    for key in read.path[:depth]:
        try:
            holder = dict.get(holder, key) if isinstance(holder, dict) else holder[key]  # type: ignore[index]
        except (LookupError, TypeError):
            return ()
    return holder if isinstance(holder, dict) else ()


def near(name: str, candidates: Any) -> list[str]:
    return difflib.get_close_matches(name, sorted(set(map(str, candidates))), 3, 0.6)


def _failed(seen: _Seen) -> list[Rendering]:
    """The latest outermost rendering that has raised an error, and those inside it that have."""
    failed = [each for each in seen.renderings if each.answer is NO_ANSWER]
    outermost = [each for each in failed if not each.parent][-1:]
    return [each for each in failed if outermost and root_of(each) is outermost[0]]


def root_of(rendering: Rendering) -> Rendering:
    while rendering.parent:
        rendering = rendering.parent
    return rendering


def _only_suspect(seen: _Seen) -> Culprit | None:
    """Name a line only if there is no doubt."""
    for each in reversed(_failed(seen)):
        tags = list(jinja.tags(Culprit(each, 1).template))
        if line := tags[0].first_line if len(tags) == 1 else jinja.line_of_error(each.error):
            return Culprit(each, line)
    return None


def _undefined(seen: _Seen, found: re.Match[str]) -> Found:
    name, problem = found[found.lastindex or 0], found[0]
    reads = [each for each in seen.undefined if name in map(str, (each.name, *each.path))]
    roots = _failed(seen)[:1]
    reads = [each for each in reads if root_of(each.rendering) in roots] or reads
    # Jinja stops at the first that it cannot do without. Earlier ones had a default or a test.
    needed = [each for each in reads if not _is_guarded(each)]
    lines = [jinja.line_of_error(each.rendering.error) for each in needed]
    raised = [each for each, line in zip(needed, lines) if each.line == line and not each.file]
    read = next(iter(raised or needed), None)
    if read is None:  # a key of a loop's variable in the template, or of what a filter goes through
        for each in reversed(_failed(seen)):
            if line := jinja.line_of_key(Culprit(each, 1).template, name):
                return Found(Culprit(each, line), problem, "undefined", name)
    if (read := read or next(reversed(reads), None)) is None:
        return Found(
            _only_suspect(seen),
            f"a value {problem}" if problem.startswith("has") else problem,
            "undefined",
            name,
        )
    like: list[str] = []
    if name in (keys := list(map(str, read.path))):
        like = near(name, _keys_near(read, keys.index(name)))
        problem = f"{'.'.join([read.name, *keys[: keys.index(name)]])} {problem}"
    elif read.scope is not None:
        like = near(name, read.scope)
    return Found(
        Culprit(read.rendering, read.line, read.file), problem, "undefined", name, read, like
    )


def _is_guarded(read: Read) -> bool:
    return jinja.is_guarded(
        Culprit(read.rendering, read.line, read.file).template, read.name, read.line
    )


def _refused(seen: _Seen, task: Any, message: str) -> Found | None:
    """For an expression that has given a value of the wrong type."""
    outermost = [each for each in reversed(seen.renderings) if not each.parent]
    if found := _NO_BOOLEAN.search(message):
        last = next((each for each in outermost if each.bare), None)
        return Found(
            Culprit(last, 1) if last else None, "the condition gives no boolean", wanted=bool
        )
    if found := _NO_LIST.search(message):
        last = next((each for each in outermost if each.text == task.loop), None)
        return Found(Culprit(last, 1) if last else None, found[0], wanted=list)
    return None


def find(context: TaskContext, task: Any, message: str) -> Found | None:
    """None unless the failure is a template's."""
    seen, said = context[_Seen], _PYTHONS.sub("", message)
    if found := _UNDEFINED.search(said) or _ATTRIBUTE.search(said):
        return _undefined(seen, found)
    if found := _PLUGIN.search(said):
        name = found[found.lastindex or 0]
        for suspect in _suspects(seen):
            if line := jinja.line_of_plugin(suspect.template, name):
                return Found(suspect._replace(line=line), found[0], "plugin", name)
        return Found(None, found[0], "plugin", name)
    if refused := _refused(seen, task, message):
        return refused
    failed = _failed(seen)
    is_raised = any(each.error and str(each.error)[-40:] in message for each in failed)
    if not (is_raised or _TEMPLATING.search(message)):
        return None
    for suspect in _suspects(seen):
        if mistake := jinja.mistake(suspect.template):
            return Found(
                suspect._replace(line=mistake.line), f"syntax error: {mistake.message}", "syntax"
            )
    errors = [each.error for each in failed if each.error]
    said = str(errors[-1]) if errors and str(errors[-1])[-40:] in message else message
    problem = _PREAMBLE.sub("", said.strip().splitlines()[0])
    culprit = _only_suspect(seen)
    return culprit and Found(culprit, problem)


def renderings(context: TaskContext) -> list[Rendering]:
    return context[_Seen].renderings


def reads_of(context: TaskContext, outermost: Rendering) -> list[Read]:
    return context[_Seen].reads.get(outermost, [])


def _expression(culprit: Culprit) -> str:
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


def explain(found: Found, task: Any) -> Explanation:
    culprit = found.culprit
    own = steps.position(task)
    at = culprit and positions.of_rendering(
        culprit.rendering, culprit.line, culprit.file, found.name
    )
    # What stands in an encrypted file is not shown.
    shown = _expression(culprit) if culprit and (not at or sources.lines(at[0])) else ""
    at = at if at and sources.lines(at[0]) else own
    hidden = task.no_log or sources.is_hidden(*at)
    return Explanation(
        values.text(found.problem),
        sources.where(at),
        "<no_log>" if hidden else values.text(masker.mask_source(shown)),
        list(map(values.name, found.near)),
        (),
        "" if at[0] == own[0] or task.no_log else sources.send(at[0]),
    )
