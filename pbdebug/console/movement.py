"""The commands that run the play, or move the cursor through what has run."""

from __future__ import annotations

import functools
from collections.abc import Iterable

from pbdebug.console import wording
from pbdebug.console.expressions import bare
from pbdebug.console.state import Console
from pbdebug.console.table import Reply, command
from pbdebug.model import Severity, UsageError
from pbdebug.session.api import Breakpoints, Resume, State, Turn
from pbdebug.store.verdict import verdict


def _holds(turns: list[Turn], step: int) -> bool:
    """Whether the value is true as that step starts."""
    earlier = [each for each in turns if each.step + each.is_set <= step]
    return bool(earlier and earlier[-1].reading == ("value", True))


def go_to_a_stop(console: Console, steps: range, last: int, more: Iterable[str] = ()) -> str | None:
    """Move the cursor to the first of those steps with a breakpoint, or where a watched value changes."""
    session = console.session
    watched = {*more, *console.watched, *(session.debugger.watches() if session.debugger else ())}
    changes = {
        turn.step: f"{text} changes here, to {wording.reading(turn.reading)}."
        for text in sorted(watched)
        for turn in session.history(console.cursor.host, text)
    }

    @functools.cache
    def history(condition: str) -> list[Turn]:
        return session.history(console.cursor.host, f"true if ({condition}) else false")

    def stops(step: int) -> bool:
        on = session.breakpoints.on(console.summary.steps[step])
        return step in changes or any(
            each.enabled and (not each.condition or _holds(history(each.condition), step))
            for each in on
        )

    console.select(found := next(filter(stops, steps), last))
    return changes.get(found)


def _forward(console: Console, how: str) -> str | None:
    """Run the play, or, where the cursor looks at the past, move it."""
    status, debugger = console.session.status(), console.session.debugger
    at_play = status.pause is not None and console.cursor.step >= status.pause.step
    if debugger and status.state is not State.ENDED and (at_play or how == "continue"):
        debugger.resume(Resume(how), console.cursor.host if status.pause else None)
        return None
    steps, here = console.summary.steps, console.cursor.step
    if here >= len(steps) - 1:
        ended = status.state is State.ENDED
        return "That is the last step." if ended else "The task is still running."
    inside = {"next": steps[here].site, "finish": steps[here].stack[-1].site}.get(how)
    later = range(here + 1, len(steps))
    if how == "continue":
        return go_to_a_stop(console, later, len(steps) - 1)
    stops = (n for n in later if all(frame.site != inside for frame in steps[n].stack))
    console.select(next(stops, len(steps) - 1))
    return None


for _name, _key, _help in (
    ("next", "n", "Run this task on every host and pause before the next, over includes"),
    ("step", "s", "Step into an include, role or loop"),
    ("finish", "f", "Run to the end of this loop, include or role"),
    ("continue", "c", "Run to a breakpoint, an unhandled failure or the end"),
):
    command("Move", _name, _help, _key)(lambda console, _, how=_name: _forward(console, how))


@command(
    "Move",
    "until SPEC",
    "Run to a task, named as for break; the key runs to the one under the cursor",
    "u",
)
def _until(console: Console, spec: str) -> None:
    wanted, debugger = Breakpoints().add(spec), console.debugger
    if why := debugger.why_never(wanted):
        raise UsageError(f"Nothing was run, as {wanted.spec} will not come up: {why}.")
    console.session.breakpoints.add_once(wanted.spec)
    try:
        debugger.resume(Resume.CONTINUE)
    except UsageError:
        console.session.breakpoints.drop_once()
        raise


@command("Move", "divergence", "Run to the next problem, or move to it", "d")
def _divergence(console: Console, _: str) -> str | None:
    problems = console.summary.roots(Severity.PROBLEM)
    later = [finding for finding in problems if finding.step > console.cursor.step]
    if not later and console.session.debugger and console.session.status().state is not State.ENDED:
        console.debugger.resume(Resume.DIVERGENCE)
        return None
    if not problems:
        return verdict(console.summary).headline
    console.show((later or problems)[0])
    return ("" if later else "Back at the first problem: ") + (later or problems)[0].title


@command("Move", "back", "Look at the previous step; undoes nothing", "p")
def _back(console: Console, _: str) -> str | None:
    if console.cursor.step == 0:
        return "That is the first step."
    console.select(console.cursor.step - 1)
    return None


@command("Move", "reverse", "Look back to the last breakpoint or change of a watch; undoes nothing")
def _reverse(console: Console, _: str) -> str | None:
    return go_to_a_stop(console, range(console.cursor.step - 1, -1, -1), 0)


@command(
    "Move",
    "history EXPR",
    "List each change of a variable on this host, and move to the last one before the cursor",
)
def _history(console: Console, expression: str) -> str:
    at, steps = console.cursor, console.summary.steps
    turns = console.session.history(at.host, bare(expression))
    if not turns:
        return f"{expression} is never defined on {console.summary.hosts[at.host]}."
    chosen = next((each for each in reversed(turns) if each.step < at.step), turns[-1])
    console.select(chosen.step)
    return "\n".join(
        f"{'>' if each is chosen else ' '} {wording.reading(each.reading)}  "
        f"{'set by' if each.is_set else 'from'} '{steps[each.step].name}' ({steps[each.step].where})"
        for each in turns
    )


@command(
    "Move",
    "rewind SPEC",
    "Start again, replay up to that earlier task and pause there; hosts are not rewound",
)
def _rewind(console: Console, spec: str) -> Reply:
    console.debugger.check_rewind(spec)
    text = "Starting again. The hosts are not rewound: they keep every change made so far."
    return Reply(text, action="rewind", spec=spec)


@command("Move", "interrupt", "Pause before the next task", "ctrl+c")
def _interrupt(console: Console, _: str) -> str:
    if console.debugger.interrupt():
        return "Pausing before the next task."
    return "The play is not running. q quits."
