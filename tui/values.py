"""Values as text, at a cost bounded by what is shown and not by the value."""

from __future__ import annotations

import json
from collections.abc import Iterator
from itertools import islice
from typing import Any

from pbdebug.tui.lines import LONGEST, wrap

_DEEPEST = 30


def brief(value: Any, limit: int = 300) -> str:
    """One line of JSON, cut soon after `limit` characters."""
    text = ""
    for token in _tokens(value, limit, 0):
        text += token
        if len(text) > limit:
            return text[:limit] + "…"
    return text


def _tokens(value: Any, limit: int, depth: int) -> Iterator[str]:
    if isinstance(value, dict | list | tuple):
        mapping = isinstance(value, dict)
        yield "{" if mapping else "["
        for number, each in enumerate(value if depth < _DEEPEST else ()):
            yield (", " if number else "") + (f"{str(each)[:limit]}: " if mapping else "")
            yield from _tokens(value[each] if mapping else each, limit, depth + 1)
        yield ("…" if depth >= _DEEPEST else "") + ("}" if mapping else "]")
    else:
        cut = value[:limit] if isinstance(value, str) else value
        yield json.dumps(cut, ensure_ascii=False, default=str)


def outline(value: Any, width: int, limit: int) -> list[str]:
    """An indented, wrapped outline of at most `limit` lines, and a mark if there is more."""
    lines = list(islice(_outline(value, "", width, 0), limit + 1))
    return lines if len(lines) <= limit else [*lines[:limit], f"… cut after {limit:,} lines"]


def _outline(value: Any, label: str, width: int, depth: int) -> Iterator[str]:
    indent = " " * min(depth * 2, width // 2)
    room = width - len(indent)
    if isinstance(value, str) and value:
        text = label + value
    else:
        text = label + brief(value, room)
        if isinstance(value, dict | list | tuple) and len(text) > room and depth < _DEEPEST:
            if label:
                yield indent + label[:LONGEST]
            for each in value:
                child = (value[each], f"{each}: ") if isinstance(value, dict) else (each, "- ")
                yield from _outline(*child, width, depth + bool(label))
            return
    for piece in wrap(text, room):
        yield indent + piece


def duration(seconds: float) -> str:
    if seconds >= 100:
        return f"{int(seconds // 60)}m{int(seconds % 60):02}"
    return f"{seconds:.2f}s" if seconds < 9.995 else f"{seconds:.1f}s"
