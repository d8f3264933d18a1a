"""The commands that run the play, or move the cursor through what has run."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pbdebug.session.commands.table import command, debugger_of

if TYPE_CHECKING:
    from pbdebug.session.base import Session


def _forward(session: Session, how: str) -> str | None:
    """Run the play, or, where the cursor looks at the past, move it."""
    at_play = session.pause is not None and session.cursor.step >= session.pause.step
    if session.debugger and session.state != "ended" and (at_play or how == "continue"):
        return session.debugger.resume(how)
    steps, here = session.board.steps, session.cursor.step
    if here >= len(steps) - 1:
        return (
            "That is the last step." if session.state == "ended" else "The task is still running."
        )
    inside = {"next": steps[here].site, "finish": steps[here].stack[-1].site}.get(how)
    later = range(here + 1, len(steps))
    if how == "continue":
        stops = (n for n in later if any(each.enabled for each in session.breakpoints.on(steps[n])))
    else:
        stops = (n for n in later if all(frame.site != inside for frame in steps[n].stack))
    session.select(next(stops, len(steps) - 1))
    return None


for _name, _key, _help in (
    ("next", "n", "Run this task on every host and pause before the next, over includes"),
    ("step", "s", "Step into an include, role or loop"),
    ("finish", "f", "Run to the end of this loop, include or role"),
    ("continue", "c", "Run to a breakpoint, an unhandled failure or the end"),
):
    command("Move", _name, _help, _key)(lambda session, _, how=_name: _forward(session, how))


@command("Move", "divergence", "Run to the next problem, or move to it", "d")
def _divergence(session: Session, _: str) -> str | None:
    problems = session.board.roots("problem")
    later = [finding for finding in problems if finding.step > session.cursor.step]
    if not later and session.debugger and session.state != "ended":
        return session.debugger.resume("divergence")
    if not problems:
        return "No problem was found."
    session.show((later or problems)[0])
    return ("" if later else "Back at the first problem: ") + (later or problems)[0].title


@command("Move", "back", "Look at the previous step; undoes nothing", "p")
def _back(session: Session, _: str) -> str | None:
    if session.cursor.step == 0:
        return "That is the first step."
    session.select(session.cursor.step - 1)
    return None


@command("Move", "interrupt", "Pause before the next task", "ctrl+c")
def _interrupt(session: Session, _: str) -> str:
    return debugger_of(session).interrupt()
