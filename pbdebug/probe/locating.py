"""Finds the line that defines a variable, where its value does not know."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Iterable
from typing import Any

from . import compat, sources

_DEFINITION = re.compile(r"""(?<![\w.])["']?([A-Za-z_]\w*)["']?\s*[:=](?=\s*["']?([^\s"',}]*))""")
_BOOLEANS = {True: ("true", "yes", "on"), False: ("false", "no", "off")}


@functools.cache
def _index(path: str, _edits: int) -> dict[str, list[tuple[int, str]]]:
    """Each name in a file, with the lines that give it a value and how that value starts."""
    found: dict[str, list[tuple[int, str]]] = {}
    for number, line in enumerate(sources.lines(path), 1):
        if not line.lstrip().startswith(("#", ";")):
            for key, value in _DEFINITION.findall(line):
                found.setdefault(key, []).append((number, value))
    return found


def index_new_files() -> None:
    edits = sources.edits()
    for path in (*inventory_files(), *sources.loaded):
        _index(path, edits)


def locate(
    key: str, value: Any, files: Iterable[str], owner: str = "", after: int = 0
) -> tuple[str, int] | None:
    """Where `key` is given `value`: by its tag, else by reading `files`.

    Of several lines, the first from line `after`, or from the one that names `owner` (a host or
    group). Between files that it cannot tell apart, it says nothing instead of guessing.
    """
    tagged, edits = compat.position(value), sources.edits()
    if tagged and tagged[1] == 1 and sources.is_json(tagged[0]):
        files = [tagged[0]]
    elif tagged:
        path, line = tagged
        nearby = [n for n, _ in _index(path, edits).get(key, ()) if line - 1 <= n <= line]
        return path, nearby[-1] if nearby else line  # a block value starts below its key
    scalar = isinstance(value, (str, int, float))
    spellings = _BOOLEANS[value] if isinstance(value, bool) else (str(value).lower(),)

    def fits(text: str) -> bool:
        exact = text.lower() in spellings
        return exact or not scalar or (bool(text) and spellings[0].startswith(text.lower() + " "))

    hits = {
        path: [n for n, text in _index(path, edits).get(key, ()) if fits(text)] for path in files
    }
    hits = {path: numbers for path, numbers in hits.items() if numbers}
    own = [path for path in hits if owner in re.split(r"/|\.(?:ya?ml|json)$", path)]
    if len(own or hits) != 1:
        return None
    path = next(iter(own or hits))
    if owner and len(hits[path]) > 1:
        heading = re.compile(rf"\s*\[?{re.escape(owner)}(?::vars\]|:|\s|$)")
        headings = [n for n, line in enumerate(sources.lines(path), 1) if heading.match(line)]
        same_line = [n for n in headings if n in hits[path]]
        after = next(iter(same_line or headings), after)
    return path, next((number for number in hits[path] if number >= after), hits[path][-1])


@functools.cache
def inventory_files() -> list[str]:
    from ansible import context

    found = []
    for source in context.CLIARGS.get("inventory") or ():
        names = sorted(os.listdir(source)) if os.path.isdir(source) else [""]
        found += [os.path.abspath(os.path.join(source, each)) for each in names]
    return [path for path in found if os.path.isfile(path) and not os.access(path, os.X_OK)]
