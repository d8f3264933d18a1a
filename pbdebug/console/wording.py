"""Sentences for what a session reports as values."""

from __future__ import annotations

import json
from typing import Any, assert_never

from pbdebug.compare.rules import fixes
from pbdebug.model import Cell, LogEntry, causes, diffs, failed, failures
from pbdebug.model.causes import Cause
from pbdebug.session import api
from pbdebug.store import handlers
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
            more = f" and {len(hosts) - 3} more" if len(hosts) > 3 else ""
            return f"failed on {', '.join(hosts[:3])}{more}"
        case api.DebuggerKeyword(value):
            return f"the task before has debugger: {value}"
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
        case api.Unmatched(each, _, "the run"):
            return (
                f"Breakpoint {each.number}: no host came to {each}. `why ran {each.spec}` says why."
            )
        case api.Unmatched(each, _, by) if by:
            return f"Breakpoint {each.number}: {each} did not run, because {by} left it out."
        case api.Unmatched(each, final):
            what = "matched no task" if final else "matches no task loaded so far"
            return f"Breakpoint {each.number}: {each} {what}."
        case api.RetryWorked(step, way):
            return f"That worked. To keep it: {fixes.for_way(way, summary.steps[step])}"
        case api.Wrote(host, lines):
            return "\n".join(f"  {host} | {line}" for line in lines)
        case api.Logged(each, host, readings):
            texts = (
                read.value
                if isinstance(read.value, str) and read.state == "value"
                else reading(read)
                for read in readings
            )
            return f"{host}: {each.message(dict(zip(each.logged, texts, strict=True)))}"
        case api.Looked(look):
            lead = f"After {look.seconds} s on {look.host}: {look.text}"
            return "\n".join([lead, *(f"  {line}" for line in process_tree(look))])
        case api.Missed(spec):
            return f"{spec} did not come up, so the play has paused after its place."
        case api.Planned(lines):
            return "\n".join(lines)
        case LogEntry():
            return told.text
        case _:
            assert_never(told)


def process_tree(look: api.Look) -> list[str]:
    return [
        f"{each.pid:>7} {'  ' * each.depth}{each.command}"
        + (f": {each.waiting}" if each.waiting else "")
        for each in look.processes
    ]


def cause(found: Cause) -> str:
    return "\n".join(causes.lines(found))


def failure(cell: Cell, found_cause: Cause | None = None, lines: int = 20) -> str:
    """What explains it first, and then what the task said."""
    found = [cause(found_cause)] if found_cause else []
    if why := cell.explanation:
        found.append(
            (f"{why.where}: " if why.where else "")
            + why.problem
            + (f" in {why.expression}" if why.expression else "")
        )
        found += [f"  {value}" for value in why.values]
    details = (
        failures.ending(each, lines) for each in failures.details(failures.first_failed(cell)[1])
    )
    return "\n".join([*found, failures.ending(failures.of_cell(cell) or "failed", lines), *details])


def handlers_at_risk(summary: Summary) -> str:
    names = list(dict.fromkeys(each.name for each in handlers.lost(summary)))
    return (
        f"If it fails, the pending handler{('s' if len(names) > 1 else '')} {', '.join(names)} will not run without force_handlers."
        if names
        else ""
    )


def outcome(done: api.Outcome) -> str:
    result = done.result if isinstance(done.result, dict) else {"result": done.result}
    if failed(done.status):
        return f"{done.status}: {failures.ending(failures.of_result(result), 20)}"
    if diff := diffs.unified(result):
        return "\n".join([done.status, *diff])
    if "stdout" in result:
        texts = (str(result.get(key) or "").rstrip() for key in ("stdout", "stderr"))
        return "\n".join([f"{done.status}, exit status {result.get('rc')}", *filter(None, texts)])
    rest = {key: value for key, value in result.items() if key not in ("changed", "failed", "diff")}
    return f"{done.status}: {show(rest)}" if rest else done.status


def reloaded(done: api.Reloaded) -> list[str]:
    lines = [f"Read again: {', '.join(done.read)}."] if done.read else []
    return lines + [f"No effect in this run: {each}." for each in done.ineffective]
