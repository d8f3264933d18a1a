"""The console commands. Keys, the palette, help and scripts all come through this one table."""

from __future__ import annotations

import difflib
import json
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from pbdebug.model import Step, UsageError
from pbdebug.session.views import Origin, Reply

if TYPE_CHECKING:
    from pbdebug.session.base import Session
    from pbdebug.session.debugger import Debugger

Handler = Callable[["Session", str], "Reply | str | None"]
_H = TypeVar("_H", bound=Handler)


class Command(NamedTuple):
    name: str
    #: What follows the name. In brackets if it may be left out.
    usage: str
    help: str
    group: str  # Move, Break, Inspect, Mend or General
    key: str | None
    handler: Handler

    @property
    def needs_argument(self) -> bool:
        return bool(self.usage) and not self.usage.startswith("[")


COMMANDS: dict[str, Command] = {}


def _command(group: str, signature: str, help: str, key: str | None = None) -> Callable[[_H], _H]:
    name, _, usage = signature.partition(" ")

    def register(handler: _H) -> _H:
        COMMANDS[name] = Command(name, usage, help, group, key, handler)
        return handler

    return register


def execute(session: Session, line: str) -> Reply:
    name, argument = [*line.split(maxsplit=1), "", ""][:2]
    if not name or name.startswith("#"):
        return Reply()
    command = COMMANDS.get(name) or next((c for c in COMMANDS.values() if c.key == name), None)
    if command is None:
        near = difflib.get_close_matches(name, COMMANDS, 1)
        hint = f"Did you mean `{near[0]}`?" if near else "`help` lists them."
        raise UsageError(f"There is no command `{name.partition('=')[0]}`. {hint}")
    argument = argument.strip()
    if (command.needs_argument and not argument) or (argument and not command.usage):
        raise UsageError(f"Usage: {command.name} {command.usage}".rstrip())
    reply = command.handler(session, argument)
    return reply if isinstance(reply, Reply) else Reply(reply or "")


def complete(session: Session, line: str, variables: list[str]) -> list[str]:
    """Whole lines that finish the last word of `line`."""
    name, space, rest = line.lstrip().partition(" ")
    if not space:
        words, typed = list(COMMANDS), name
    elif name in ("host", "retry", "skip", "ignore"):
        words, typed = ["all", *session.board.hosts], rest
    elif name == "break" and " if " not in rest:
        words, typed = ["role:", "tag:", "module:", *(step.name for step in session.upcoming)], rest
    else:
        words, typed = variables, re.split(r"\W", rest)[-1]
    return list(
        dict.fromkeys(line + word[len(typed) :] for word in words if word.startswith(typed))
    )


def show(value: Any, compact: bool = False) -> str:
    """A value as the console prints it."""
    line = json.dumps(value, ensure_ascii=False)
    return line if compact or len(line) <= 100 else json.dumps(value, ensure_ascii=False, indent=2)


def _debugger(session: Session) -> Debugger:
    if session.debugger is None:
        raise UsageError("That needs a running play, and this is a recording.")
    return session.debugger


def _step(session: Session) -> Step:
    if not session.board.steps:
        raise UsageError("No task has been reached.")
    return session.board.steps[session.cursor.step]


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
    _command("Move", _name, _help, _key)(lambda session, _, how=_name: _forward(session, how))


@_command("Move", "divergence", "Run to the next problem, or move to it", "d")
def _divergence(session: Session, _: str) -> str | None:
    problems = session.board.roots("problem")
    later = [finding for finding in problems if finding.step > session.cursor.step]
    if not later and session.debugger and session.state != "ended":
        return session.debugger.resume("divergence")
    if not problems:
        return "No problem was found."
    session.show((later or problems)[0])
    return ("" if later else "Back at the first problem: ") + (later or problems)[0].title


@_command("Move", "back", "Look at the previous step; undoes nothing", "p")
def _back(session: Session, _: str) -> str | None:
    if session.cursor.step == 0:
        return "That is the first step."
    session.select(session.cursor.step - 1)
    return None


@_command("Move", "interrupt", "Pause before the next task", "ctrl+c")
def _interrupt(session: Session, _: str) -> str:
    return _debugger(session).interrupt()


@_command(
    "Break",
    "break [SPEC [if EXPR]]",
    "Pause at FILE:LINE, a task name, role:, tag: or module:NAME; alone, toggle this task",
    "b",
)
def _break(session: Session, spec: str) -> str:
    return _toggle(session, _step(session).where) if not spec else _add_breakpoint(session, spec)


def _add_breakpoint(session: Session, spec: str) -> str:
    added = session.breakpoints.add(spec)
    known = session.debugger.known_tasks() if session.debugger else session.board.steps
    count = len({step.where for step in known if added.matches(step)})
    if count:
        return f"Breakpoint {added.number}: {added} ({count} task{'s' * (count > 1)})"
    return f"Breakpoint {added.number}: {added} matches no task loaded so far; a dynamic include may yet."


@_command("Break", "toggle FILE:LINE", "Set or delete the breakpoint on the task at a line")
def _toggle(session: Session, where: str) -> str:
    wanted = type(session.breakpoints)().add(f'"{where}"')
    known = session.debugger.known_tasks() if session.debugger else session.board.steps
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


@_command("Break", "breakpoints", "List the breakpoints and watches")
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


_command("Break", "disable N|all", "Keep a breakpoint but pass it")(_switch(False))
_command("Break", "enable N|all", "Turn a breakpoint back on")(_switch(True))


@_command("Break", "delete N|all", "Delete a breakpoint")
def _delete(session: Session, number: str) -> str:
    for each in session.breakpoints.find(number):
        session.breakpoints.remove(each)
    return _breakpoints(session, "")


@_command("Break", "watch EXPR", "Pause when the expression's value changes for the selected host")
def _watch(session: Session, expression: str) -> str:
    return _debugger(session).watch(expression)


@_command("Break", "unwatch EXPR|all", "Stop watching")
def _unwatch(session: Session, expression: str) -> str:
    return _debugger(session).unwatch(expression)


@_command("Inspect", "print EXPR", "Evaluate Jinja for the selected host, lookups included")
def _print(session: Session, expression: str) -> str:
    if session.debugger:
        return session.debugger.evaluate(expression)
    recorded = {each.name: each.raw for each in session.variables(*session.cursor[:2])}
    if expression not in recorded:
        raise UsageError("A recording evaluates nothing: give the name of one of its variables.")
    return show(recorded[expression])


@_command("Inspect", "why VAR", "List every definition of a variable, in order of precedence")
def _why(session: Session, name: str) -> Reply:
    origins = _debugger(session).why(name)
    return Reply("\n".join(line for origin in origins for line in _explain(origin)), tuple(origins))


def _explain(origin: Origin) -> list[str]:
    indent = "  " * origin.depth
    title = f"{indent}{'uses ' if origin.depth else ''}{origin.name}"
    if not origin.definitions:
        return [f"{title}: not defined"]
    return [f"{title}:"] + [
        f"{indent}  {'*' if each.wins else ' '} {each.layer}: {show(each.value, compact=True)}"
        + (f"  ({each.where})" if each.where else "")
        + ("  <- wins" if each.wins else "")
        for each in origin.definitions
    ]


def _listing(variables: Any) -> list[str]:
    return [
        f"{each.name} = {show(each.raw, compact=True)}"
        + (f"  ({each.note})" if each.note else "")
        + (f"  -> {show(each.rendered, compact=True)}" if each.rendered != each.raw else "")
        + ("  (changed)" if each.changed else "")
        for each in variables
    ]


@_command("Inspect", "vars [TEXT]", "List the variables whose names hold TEXT; runs no lookup")
def _vars(session: Session, text: str) -> str:
    found = [each for each in session.variables(*session.cursor[:2]) if text in each.name]
    return "\n".join(_listing(found)) or "No such variable."


@_command("Inspect", "args", "Show this task's arguments as they will be rendered; runs no lookup")
def _args(session: Session, _: str) -> str:
    _debugger(session)
    lines = []
    for label, arguments in session.arguments(*session.cursor[:2]):
        lines += [f"item {label}:"] * (label is not None)
        lines += ["  " * (label is not None) + line for line in _listing(arguments)]
    return "\n".join(lines) or "No arguments."


@_command("Inspect", "reveal EXPR", "Show one secret value on screen; it is never stored")
def _reveal(session: Session, expression: str) -> Reply:
    if not session.can_reveal:
        raise UsageError("`reveal` works only in the TUI, where nothing keeps the value.")
    return Reply("Revealed on screen.", secret=_debugger(session).reveal(expression))


@_command("Inspect", "host NAME|all", "Select a host; with all, set and arg apply to every host")
def _host(session: Session, name: str) -> str:
    if name == "all":
        session.all_hosts = True
        return "Selected all hosts."
    number = session.board.host_number(name)
    if number is None and session.debugger:
        number = session.debugger.find_host(name)
    if number is None:
        near = difflib.get_close_matches(name, session.board.hosts, 5, 0.3)
        raise UsageError(
            f"There is no host {name!r}." + (f" Near: {', '.join(near)}." if near else "")
        )
    session.select(host=number)
    return f"Selected {name}."


@_command("Inspect", "where", "Print the play, role and include stack")
def _where(session: Session, _: str) -> str:
    step = _step(session)
    lines = [
        " ".join(
            filter(
                None, (f.kind, f.name, f.item and f"(item {f.item})", f.where and f"({f.where})")
            )
        )
        for f in step.stack
    ]
    lines.append(f"task {step.name} ({step.where})")
    if session.pause and session.pause.item:
        lines.append(session.pause.item)
    return "\n".join("  " * depth + line for depth, line in enumerate(lines))


@_command(
    "Mend",
    "set VAR=YAML",
    "Change a variable from here on; in twin, `set --mitogen ...` or `--vanilla` names a side",
)
def _set(session: Session, assignment: str) -> str:
    return _debugger(session).assign("set", assignment)


@_command("Mend", "arg NAME=YAML", "Change an argument of this task; takes a side as set does")
def _arg(session: Session, assignment: str) -> str:
    return _debugger(session).assign("arg", assignment)


@_command("Mend", "edit", "Open this task in $EDITOR and reload it", "e")
def _edit(session: Session, _: str) -> str:
    return _debugger(session).edit()


for _name, _key, _help in (
    ("retry", "r", "Run the failed task again (of a loop, the failed items), then pause"),
    ("skip", "", "Skip this task, then pause"),
    ("ignore", "", "Treat the failure as ignored, then pause"),
):
    _command("Mend", f"{_name} [HOST]", _help, _key or None)(
        lambda session, host, how=_name: _debugger(session).settle(how, host)
    )


@_command("General", "help", "List the keys and commands", "?")
def _help_text(session: Session, _: str) -> Reply:
    lines = [
        f"{each.key or '':7}{each.name + ' ' + each.usage:24}{each.help}"
        for each in COMMANDS.values()
    ]
    return Reply("\n".join(lines), action="help")


@_command("General", "quit", "Stop the play and leave", "q")
def _quit(session: Session, _: str) -> Reply:
    return Reply(action="quit")
