"""The commands for breakpoints and watches."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from pbdebug.model import Step, UsageError
from pbdebug.session.breakpoints import Breakpoints
from pbdebug.session.commands.table import Handler, command, debugger_of, selected_step

if TYPE_CHECKING:
    from pbdebug.session.base import Session


@command(
    "Break",
    "break [SPEC [if EXPR]]",
    "Pause at FILE:LINE, a task name, role:, tag: or module:NAME; alone, toggle this task",
    "b",
)
def _break(session: Session, spec: str) -> str:
    return (
        _toggle(session, selected_step(session).where)
        if not spec
        else _add_breakpoint(session, spec)
    )


def _known_tasks(session: Session) -> list[Step]:
    return session.debugger.known_tasks() if session.debugger else session.board.steps


def _add_breakpoint(session: Session, spec: str) -> str:
    added = session.breakpoints.add(spec)
    known = _known_tasks(session)
    count = len({step.where for step in known if added.matches(step)})
    if count:
        return f"Breakpoint {added.number}: {added} ({count} task{'s' * (count > 1)})"
    return f"Breakpoint {added.number}: {added} matches no task loaded so far; a dynamic include may yet."


@command("Break", "toggle FILE:LINE", "Set or delete the breakpoint on the task at a line")
def _toggle(session: Session, where: str) -> str:
    wanted = Breakpoints().add(f'"{where}"')
    known = _known_tasks(session)
    task = next((step for step in known if wanted.matches(step)), None)
    if task is None:
        raise UsageError(f"No task is at {where}.")
    by_line = [each for each in session.breakpoints.on(task) if re.search(r":\d+$", each.spec)]
    for each in by_line:
        session.breakpoints.remove(each)
    return (
        f"Deleted the breakpoint at {task.where}."
        if by_line
        else _add_breakpoint(session, f'"{task.where}"')
    )


@command("Break", "breakpoints", "List the breakpoints and watches")
def _breakpoints(session: Session, _: str) -> str:
    lines = [
        f"{each.number:>2}  {each}  ({'enabled' if each.enabled else 'disabled'}, hits: {each.hits})"
        for each in session.breakpoints
    ]
    lines += [f"watch {expression} = {value}" for expression, value in session.watches.items()]
    return "\n".join(lines) or "No breakpoints."


def _switch(enabled: bool) -> Handler:
    def handler(session: Session, number: str) -> str:
        for each in session.breakpoints.find(number):
            each.enabled = enabled
        return _breakpoints(session, "")

    return handler


command("Break", "disable N|all", "Keep a breakpoint but pass it")(_switch(False))
command("Break", "enable N|all", "Turn a breakpoint back on")(_switch(True))


@command("Break", "delete N|all", "Delete a breakpoint")
def _delete(session: Session, number: str) -> str:
    for each in session.breakpoints.find(number):
        session.breakpoints.remove(each)
    return _breakpoints(session, "")


@command("Break", "watch EXPR", "Pause when the expression's value changes for the selected host")
def _watch(session: Session, expression: str) -> str:
    return debugger_of(session).watch(expression)


@command("Break", "unwatch EXPR|all", "Stop watching")
def _unwatch(session: Session, expression: str) -> str:
    return debugger_of(session).unwatch(expression)
