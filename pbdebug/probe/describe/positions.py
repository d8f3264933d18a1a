"""Finds the line of a variable or an expression, where its value does not know."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Iterable
from typing import Any

from .. import compat
from ..context import run
from ..events import Rendering
from . import sources
from .outline import Key

_ASSIGNMENT = re.compile(r"""(?<!\S)([A-Za-z_]\w*)\s*=\s*("[^"]*"|'[^']*'|\S*)""")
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


def of_rendering(rendering: Rendering, line: int, file: str = "") -> tuple[str, int] | None:
    """Where a line of its text, or of a `file` that it includes, stands."""
    if file:
        return file, line
    if rendering.file:  # Ansible takes such a first line off before Jinja counts
        return rendering.file, line + 1 if rendering.text.startswith("#jinja2:") else line
    text = condition_in(rendering) or rendering.text
    if (position := compat.position(text)) is None:
        return None
    path, first = position
    if "\n" not in text and len(text) < 40:
        return position
    # A block of text starts below its key, and YAML may have joined its lines.
    written = sources.lines(path)[first - 1 : first + max(line, 20)]
    wanted = "".join(text.split("\n")[line - 1 : line]).strip()
    found = (n for n, each in enumerate(written) if n >= line - 1 and wanted in each)
    return path, first + next(found, 0)
