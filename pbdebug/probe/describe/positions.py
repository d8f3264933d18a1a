"""Finds the line of a variable or an expression, where its value does not know."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Iterable
from typing import Any

import yaml

from .. import compat, jinja
from ..context import run
from ..events import Rendering
from . import sources, steps
from .outline import Key

_ASSIGNMENT = re.compile(r"""(?<!\S)([A-Za-z_]\w*)\s*=\s*("[^"]*"|'[^']*'|\S*)""")
_NUMBER = re.compile(r"[-+]?(?:\d+(?:[_:]\d+)*(?:\.\d*)?|0x[\da-fA-F]+)")
_BOOLEANS = {True: ("true", "yes", "on"), False: ("false", "no", "off")}


@functools.cache
def _index(path: str, _edits: int) -> dict[str, list[Key]]:
    """Each name in a file, with the places that give it a value."""
    if parsed := sources.outline_of(path):
        return parsed.keys
    found: dict[str, list[Key]] = {}
    section = ""
    for number, line in enumerate(map(str.strip, sources.lines(path)), 1):  # an INI inventory
        if line.startswith("["):
            section = line.strip("[]").partition(":")[0]
        elif line and not line.startswith(("#", ";")):
            for name, text in _ASSIGNMENT.findall(line):
                place = Key(number, text.strip("\"'"), (section, line.split()[0]))
                found.setdefault(name, []).append(place)
    return found


def index_new_files() -> None:
    edits = sources.edits()
    for path in (*inventory_files(), *run[sources.Files].loaded):
        _index(path, edits)


def locate(
    key: str, value: Any, files: Iterable[str], owner: str = "", after: int = 0
) -> tuple[str, int] | None:
    """Where `key` is given `value`: by its tag, else by reading `files`.

    Of several lines, the one under `owner` (a host or group), or else the first from line `after`.
    Between files that it cannot tell apart, it says nothing instead of guessing.
    """
    tagged, edits = compat.position(value), sources.edits()
    if tagged and tagged[1] == 1 and sources.is_json(tagged[0]):
        files = [tagged[0]]
    elif tagged:
        path, line = tagged
        nearby = [k.line for k in _index(path, edits).get(key, ()) if line - 1 <= k.line <= line]
        return path, max(nearby, default=line)  # a block value starts below its key
    scalar = isinstance(value, (str, int, float))
    spellings = _BOOLEANS[value] if isinstance(value, bool) else (str(value).lower(),)

    def fits(text: str | None) -> bool:
        if text is None or not scalar:
            return not scalar
        if type(value) in (int, float) and _NUMBER.fullmatch(text):  # as 3.10 or 0644
            return text == str(value) or bool(yaml.safe_load(text) == value)
        return text.lower() in spellings or spellings[0].startswith(text.lower() + " ")

    hits = {path: [k for k in _index(path, edits).get(key, ()) if fits(k.text)] for path in files}
    hits = {path: places for path, places in hits.items() if places}
    own = [path for path in hits if owner in re.split(r"/|\.(?:ya?ml|json)$", path)]
    if len(own or hits) != 1:
        return None
    path = next(iter(own or hits))
    owned = [place for place in hits[path] if owner in place.parents[-2:]]
    places = owned or [place for place in hits[path] if not place.parents] or hits[path]
    return path, next((place.line for place in places if place.line >= after), places[-1].line)


@functools.cache
def inventory_files() -> list[str]:
    from ansible import context

    found = []
    for source in context.CLIARGS.get("inventory") or ():
        names = sorted(os.listdir(source)) if os.path.isdir(source) else [""]
        found += [os.path.abspath(os.path.join(source, each)) for each in names]
    return [path for path in found if os.path.isfile(path) and not os.access(path, os.X_OK)]


def condition_in(rendering: Rendering) -> Any:
    """Up to 2.18, Ansible renders a condition inside a template that it makes. That condition."""
    task = run.task and run.task.executor._task
    if compat.TAGGED or not task or not rendering.text.startswith("{% if "):
        return None
    written = (task.when, task.until, task.failed_when, task.changed_when, task.args.get("that"))
    listed = (each if isinstance(each, list) else [each] for each in written)
    texts = (text for each in listed for text in each if isinstance(text, str))
    return next((text for text in texts if f"{{% if {text} %}}" in rendering.text), None)


@functools.lru_cache(1000)
def _tag_with(name: str, line: str) -> str:
    """The first pair of braces that has the name."""
    found = (tag.text for tag in jinja.tags(line) if name in re.findall(r"\w+", tag.text))
    return next(found, line)


def _index_of(wanted: str, name: str, written: list[str]) -> int | None:
    """Where a line of a text is written. YAML may have joined several to make it."""
    found = next((n for n, each in enumerate(written) if wanted in each), None)
    if found is None and name:
        return _index_of(_tag_with(name, wanted), "", written)
    return found


@functools.lru_cache(1000)
def _by_its_text(
    wanted: str, name: str, task: tuple[str, int] | None, _edits: int
) -> tuple[str, int] | None:
    """Up to 2.18, arguments in one string and values in an INI inventory lose their place."""
    if task and task[0]:
        path, first = task
        written = sources.lines(path)[first - 1 : sources.last_line(path, first)]
        if (index := _index_of(wanted, name, written)) is not None:
            return path, first + index
    hits = [
        (path, number)
        for path in inventory_files()
        for number, each in enumerate(sources.lines(path), 1)
        if wanted in each
    ]
    return hits[0] if len(hits) == 1 else None


def of_rendering(
    rendering: Rendering, line: int, file: str = "", name: str = ""
) -> tuple[str, int] | None:
    """Where a line of its text, or of a `file` that it includes, stands. `name` is read there."""
    if file:
        return file, line
    if rendering.file:  # Ansible takes such a first line off before Jinja counts
        return rendering.file, line + 1 if rendering.text.startswith("#jinja2:") else line
    text = condition_in(rendering) or rendering.text
    position = compat.position(text)
    if position and "\n" not in text and len(text) < 40:
        return position
    wanted = "".join(text.split("\n")[line - 1 : line]).strip()
    if position is None:
        if compat.TAGGED or not (run.task and wanted):
            return None
        task = None if rendering.parent else steps.position(run.task.executor._task)
        return _by_its_text(wanted, name, task, sources.edits())
    path, first = position
    # A block of text starts below its key.
    written = sources.lines(path)[first + line - 2 : first + max(line, 20)]
    index = _index_of(wanted, name, written)
    return path, first if index is None else first + line - 1 + index
