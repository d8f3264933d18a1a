"""What a failed task said, in the one form that every front end and rule shows."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from pbdebug.model.steps import Cell, failed

_MOST_ITEMS = 10
_TELLING = ("msg", "censored", "reason", "stderr", "module_stderr")


def of_result(result: Any) -> str:
    if not isinstance(result, Mapping):
        return "" if result is None else str(result)
    # On a terminal, as without pipelining, a module's errors come out on its stdout.
    keys = (*_TELLING, "module_stdout")
    lines = [str(result[key]).replace("\r\n", "\n").strip() for key in keys if result.get(key)]
    if result.get("rc"):
        if not any(result.get(key) for key in keys[3:]):  # it said why on stdout, if anywhere
            lines += filter(None, [str(result.get("stdout") or "").strip()])
        lines.insert(bool(result.get("msg")), f"exit status {result['rc']}")
    if isinstance(result.get("failed_when_result"), str | bool) and result["failed_when_result"]:
        lines.append(f"failed_when: {result['failed_when_result']}")
    return "\n".join(dict.fromkeys(lines))


def ending(text: str, lines: int, characters: int = 3000) -> str:
    """Its first lines say what failed, and its last say why. Leave out the middle."""
    every = text.split("\n")
    if len(every) > lines:
        kept = max(lines - 3, 1)
        every = [*every[:2], f"… {len(every) - 2 - kept:,} lines …", *every[-kept:]]
    room = max(characters // len(every), 300)
    return "\n".join(
        x if len(x) <= room else f"{x[: room // 2]} … {x[-room // 2 :]}" for x in every
    )


def of_cell(cell: Cell) -> str:
    items = [item for item in cell.items if item.label is not None and failed(item.status)]
    lines = [of_result(cell.result)]
    lines += [f"item {item.label}: {of_result(item.result)}" for item in items[:_MOST_ITEMS]]
    if len(items) > _MOST_ITEMS:
        lines.append(f"and {len(items) - _MOST_ITEMS} more items")
    return "\n".join(filter(None, lines))


def in_full(result: Any) -> str:
    """With the traceback, for a rule to look for evidence in."""
    traceback = result.get("exception") if isinstance(result, Mapping) else None
    return f"{of_result(result)}\n{traceback or ''}".strip() or "failed"


def is_the_modules_own(result: Any) -> bool:
    """Whether a module ran to its end and reported this, as opposed to crashing or not starting."""
    if not isinstance(result, Mapping) or result.get("unreachable"):
        return False
    return "module_stderr" not in result and (
        "rc" in result or "invocation" in result or not result.get("exception")
    )
