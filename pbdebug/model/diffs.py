"""A result's `diff`, as the unified diff that people read."""

from __future__ import annotations

import difflib
import json
from collections.abc import Iterator, Mapping
from typing import Any

_MOST_LINES = 20_000
_NOT_SHOWN = {
    "dst_binary": "the file on the host is binary",
    "src_binary": "the new file is binary",
    "dst_larger": "the file on the host is too large to compare",
    "src_larger": "the new file is too large to compare",
}


def unified(result: Any) -> list[str]:
    """Of a task's result, or of each of its loop items'."""
    if not isinstance(result, Mapping):
        return []
    items = result.get("results")
    if isinstance(items, list) and "diff" not in result:
        return [line for item in items for line in unified(item)]
    given = result.get("diff")
    parts = given if isinstance(given, list) else [given]
    return [line for part in parts if isinstance(part, Mapping) for line in _part(part)]


def _lines(value: Any) -> list[str]:
    text = value if isinstance(value, str) else json.dumps(value, indent=2, sort_keys=True)
    return [] if value is None else text.splitlines()[:_MOST_LINES]


def _part(diff: Mapping[str, Any]) -> Iterator[str]:
    yield from (f"No diff: {why}." for key, why in _NOT_SHOWN.items() if key in diff)
    if "before" in diff and "after" in diff:
        names = [
            f"{side}: {diff.get(side + '_header', '')}".rstrip(": ") for side in ("before", "after")
        ]
        yield from difflib.unified_diff(
            _lines(diff["before"]), _lines(diff["after"]), names[0], names[1], lineterm=""
        )
    yield from _lines(diff.get("prepared"))
