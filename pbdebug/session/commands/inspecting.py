"""The commands that look at variables, arguments, hosts and the stack."""

from __future__ import annotations

import difflib
from typing import TYPE_CHECKING

from pbdebug.model import UsageError
from pbdebug.session.commands.table import command, debugger_of, selected_step
from pbdebug.session.views import Origin, Reply, Variable, show

if TYPE_CHECKING:
    from pbdebug.session.base import Session


@command("Inspect", "print EXPR", "Evaluate Jinja for the selected host, lookups included")
def _print(session: Session, expression: str) -> str:
    if session.debugger:
        return session.debugger.evaluate(expression)
    recorded = {each.name: each.raw for each in session.variables(*session.cursor[:2])}
    if expression not in recorded:
        raise UsageError("A recording evaluates nothing: give the name of one of its variables.")
    return show(recorded[expression])


@command("Inspect", "why VAR", "List every definition of a variable, in order of precedence")
def _why(session: Session, name: str) -> Reply:
    origins = debugger_of(session).why(name)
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


def _listing(variables: list[Variable]) -> list[str]:
    return [
        f"{each.name} = {show(each.raw, compact=True)}"
        + (f"  ({each.note})" if each.note else "")
        + (f"  -> {show(each.rendered, compact=True)}" if each.rendered != each.raw else "")
        + ("  (changed)" if each.changed else "")
        for each in variables
    ]


@command("Inspect", "vars [TEXT]", "List the variables whose names hold TEXT; runs no lookup")
def _vars(session: Session, text: str) -> str:
    found = [each for each in session.variables(*session.cursor[:2]) if text in each.name]
    return "\n".join(_listing(found)) or "No such variable."


@command("Inspect", "args", "Show this task's arguments as they will be rendered; runs no lookup")
def _args(session: Session, _: str) -> str:
    debugger_of(session)
    lines = []
    for label, arguments in session.arguments(*session.cursor[:2]):
        lines += [f"item {label}:"] * (label is not None)
        lines += ["  " * (label is not None) + line for line in _listing(arguments)]
    return "\n".join(lines) or "No arguments."


@command("Inspect", "reveal EXPR", "Show one secret value on screen; it is never stored")
def _reveal(session: Session, expression: str) -> Reply:
    if not session.can_reveal:
        raise UsageError("`reveal` works only in the TUI, where nothing keeps the value.")
    return Reply("Revealed on screen.", secret=debugger_of(session).reveal(expression))


@command("Inspect", "host NAME|all", "Select a host; with all, set and arg apply to every host")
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


@command("Inspect", "where", "Print the play, role and include stack")
def _where(session: Session, _: str) -> str:
    step = selected_step(session)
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
