"""The commands for breakpoints and watches."""

from __future__ import annotations

import re

from pbdebug.console import wording
from pbdebug.console.expressions import bare
from pbdebug.console.state import Console
from pbdebug.console.table import Handler, command
from pbdebug.model import Step, UsageError
from pbdebug.session.api import Breakpoints, State


@command(
    "Break",
    "break [SPEC [if EXPR]]",
    "Pause at FILE:LINE, a task name, role:, tag: or module:NAME; alone, toggle this task",
    "b",
)
def _break(console: Console, spec: str) -> str:
    return _toggle(console, console.step.where) if not spec else _add_breakpoint(console, spec)


def _known_tasks(console: Console) -> list[Step]:
    return (
        console.session.debugger.known_tasks()
        if console.session.debugger
        else console.summary.steps
    )


def _add_breakpoint(console: Console, spec: str) -> str:
    added = console.session.breakpoints.add(spec)
    known = _known_tasks(console)
    count = len({step.where for step in known if added.matches(step)})
    if count:
        return f"Breakpoint {added.number}: {added} ({count} task{('s' if count > 1 else '')})"
    return f"Breakpoint {added.number}: {added} matches no task loaded so far; a dynamic include may yet."


@command("Break", "toggle FILE:LINE", "Set or delete the breakpoint on the task at a line")
def _toggle(console: Console, where: str) -> str:
    wanted = Breakpoints().add(f'"{where}"')
    known = _known_tasks(console)
    task = next((step for step in known if wanted.matches(step)), None)
    if task is None:
        raise UsageError(f"No task is at {where}.")
    by_line = [
        each for each in console.session.breakpoints.on(task) if re.search(r":\d+$", each.spec)
    ]
    for each in by_line:
        console.session.breakpoints.remove(each)
    return (
        f"Deleted the breakpoint at {task.where}."
        if by_line
        else _add_breakpoint(console, f'"{task.where}"')
    )


@command("Break", "breakpoints", "List the breakpoints and watches")
def _breakpoints(console: Console, _: str) -> str:
    lines = [
        f"{each.number:>2}  {each}  ({'enabled' if each.enabled else 'disabled'}, hits: {each.hits})"
        for each in console.session.breakpoints
    ]
    watches = console.session.debugger.watches() if console.session.debugger else {}
    lines += [f"watch {text} = {wording.reading(each.reading)}" for text, each in watches.items()]
    lines += [f"watch {text}" for text in console.watched]
    return "\n".join(lines) or "No breakpoints."


def _switch(enabled: bool) -> Handler:
    def handler(console: Console, number: str) -> str:
        for each in console.session.breakpoints.find(number):
            console.session.breakpoints.enable(each, enabled)
        return _breakpoints(console, "")

    return handler


command("Break", "disable N|all", "Keep a breakpoint but pass it")(_switch(False))
command("Break", "enable N|all", "Turn a breakpoint back on")(_switch(True))


@command("Break", "delete N|all", "Delete a breakpoint")
def _delete(console: Console, number: str) -> str:
    for each in console.session.breakpoints.find(number):
        console.session.breakpoints.remove(each)
    return _breakpoints(console, "")


@command("Break", "watch EXPR", "Pause when the expression's value changes for the selected host")
def _watch(console: Console, expression: str) -> str:
    expression = bare(expression)
    if console.session.status().state is State.ENDED:
        count = len(console.session.history(console.cursor.host, expression))
        console.watched.append(expression)
        return f"Watching {expression}. `continue` and `reverse` stop where it changes: {count} in all."
    watch = console.debugger.watch(console.cursor.host, expression)
    return f"Watching {expression} on {watch.host}: {wording.reading(watch.reading)}"


@command("Break", "unwatch EXPR|all", "Stop watching")
def _unwatch(console: Console, expression: str) -> str:
    watched = console.session.debugger.watches() if console.session.debugger else {}
    if expression not in ("all", *watched, *console.watched):
        raise UsageError(f"{expression} is not watched. `breakpoints` lists the watches.")
    console.watched = [each for each in console.watched if expression not in ("all", each)]
    for each in watched:
        if expression in ("all", each):
            console.debugger.unwatch(each)
    return "No longer watching."
