"""Causes as report.schema.json has them, and in words for the formats for people."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from pbdebug.model.causes import Cause, Link

Json = dict[str, Any]


def _place(link: Link) -> Json:
    path, _, line = link.where.rpartition(":")
    if line.isdigit():
        return {"file": path, "line": int(line)}
    return {"option": link.option} if link.option else {}


def as_data(cause: Cause, clean: Callable[[Any], Any]) -> Json:
    found = {
        "kind": cause.heading,
        "task": cause.task,
        "hosts": cause.hosts,
        "summary": cause.summary,
        "certainty": cause.certainty.value,
        "origin": (cause.origin and _place(cause.origin)) or None,
        "chain": [{"text": link.text, **_place(link)} for link in cause.chain],
        "fix": cause.fix,
    }
    return {
        name: _cleaned(value, clean) if name not in ("kind", "certainty") else value
        for name, value in found.items()
    }


def _cleaned(value: Any, clean: Callable[[Any], Any]) -> Any:
    """A host may be called file or line, and the keys must stay."""
    if isinstance(value, dict):
        return {key: clean(each) for key, each in value.items()}
    return [_cleaned(each, clean) for each in value] if isinstance(value, list) else clean(value)


def place(link: Json | None) -> str:
    if not link:
        return ""
    return f"{link['file']}:{link['line']}" if "file" in link else str(link.get("option", ""))


def symptom_at(cause: Json) -> str:
    return place(cause["chain"][0]) if cause["chain"] else ""


def summary(cause: Json) -> str:
    return (
        f"{cause['summary']} (This is likely, not proved.)"
        if cause["certainty"] == "likely"
        else str(cause["summary"])
    )


def links(cause: Json) -> Iterator[tuple[str, str, bool]]:
    """Each place with its text, and whether it is the origin. The first only repeats the heading."""
    origin = place(cause["origin"])
    last = max(
        (n for n, link in enumerate(cause["chain"]) if origin and place(link) == origin), default=-1
    )
    for number, link in enumerate(cause["chain"]):
        if number or number == last:
            yield place(link), link["text"], number == last
