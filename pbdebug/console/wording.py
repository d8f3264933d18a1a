"""Sentences for what a session reports as values."""

from __future__ import annotations

import json
from typing import Any, assert_never

from pbdebug.compare.rules import fixes
from pbdebug.model import Event
from pbdebug.session import api
from pbdebug.store.summary import Summary


def show(value: Any, compact: bool = False) -> str:
    """A value as the console prints it."""
    line = json.dumps(value, ensure_ascii=False)
    return line if compact or len(line) <= 100 else json.dumps(value, ensure_ascii=False, indent=2)


def reading(read: api.Reading) -> str:
    if read.state == "value":
        return show(read.value, compact=True)
    return "(undefined)" if read.state == "undefined" else f"({read.value})"


def reason(why: api.Reason) -> str:
    """A few words for a header; none where the user asked for the pause."""
    match why:
        case api.Stepped() | api.Interrupted():
            return ""
        case api.HitBreakpoint(number):
            return f"breakpoint {number}"
        case api.WatchChanged(expression):
            return f"watch {expression} changed"
        case api.HostsFailed(hosts):
            more = f" and {len(hosts) - 3} more" * (len(hosts) > 3)
            return f"failed on {', '.join(hosts[:3])}{more}"
        case api.NewProblem():
            return "new problem"
        case _:
            assert_never(why)


def notice(told: api.Notice, summary: Summary) -> str:
    match told:
        case api.WatchChanged(expression, host, before, after):
            return f"watch {expression} on {host}: {reading(before)} -> {reading(after)}"
        case api.ConditionFailed(number, problem):
            return f"Breakpoint {number}: {problem}; taken as false."
        case api.Unmatched(each, final):
            what = "matched no task" if final else "matches no task loaded so far"
            return f"Breakpoint {each.number}: {each} {what}."
        case api.RetryWorked(step, way):
            return f"That worked. To keep it: {fixes.for_way(way, summary.steps[step])}"
        case Event():
            return told.text
        case _:
            assert_never(told)
