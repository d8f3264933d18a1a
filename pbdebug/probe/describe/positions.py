"""Finds the line that defines a variable, where its value does not know."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Iterable
from typing import Any

from .. import compat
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
    for path in (*inventory_files(), *sources.loaded):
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
        return path, nearby[-1] if nearby else line  # a block value starts below its key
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
    places = [place for place in hits[path] if owner in place.parents[-2:]] or hits[path]
    return path, next((place.line for place in places if place.line >= after), places[-1].line)


@functools.cache
def inventory_files() -> list[str]:
    from ansible import context

    found = []
    for source in context.CLIARGS.get("inventory") or ():
        names = sorted(os.listdir(source)) if os.path.isdir(source) else [""]
        found += [os.path.abspath(os.path.join(source, each)) for each in names]
    return [path for path in found if os.path.isfile(path) and not os.access(path, os.X_OK)]
