"""The commands that look at variables, arguments, hosts and the stack."""

from __future__ import annotations

from collections.abc import Iterable

from pbdebug.console.expressions import bare
from pbdebug.console.state import Console
from pbdebug.console.table import Reply, command
from pbdebug.console.wording import show
from pbdebug.model import UsageError
from pbdebug.session.api import Origin, Variable


@command("Inspect", "print EXPR", "Evaluate Jinja for the selected host, lookups included")
def _print(console: Console, expression: str) -> str:
    if console.session.debugger:
        return _evaluate(console, bare(expression))
    recorded = {each.name: each.raw for each in console.session.variables(console.cursor)}
    if expression not in recorded:
        raise UsageError("A recording evaluates nothing: give the name of one of its variables.")
    return show(recorded[expression])


def _evaluate(console: Console, expression: str) -> str:
    at, pause = console.cursor, console.session.status().held
    if not console.all_hosts:
        return show(console.debugger.evaluate(at, expression))
    hosts: Iterable[int] = range(len(console.summary.hosts))
    if pause and pause.kind == "item":
        hosts = [at.host]
    elif pause and pause.kind == "before" and pause.together:
        hosts = pause.hosts
    values = {host: console.debugger.evaluate(at._replace(host=host), expression) for host in hosts}
    return "\n".join(f"{console.summary.hosts[n]}: {show(value)}" for n, value in values.items())


@command("Inspect", "why VAR", "List every definition of a variable, in order of precedence")
def _why(console: Console, name: str) -> Reply:
    origins = console.debugger.why(console.cursor, name)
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
def _vars(console: Console, text: str) -> str:
    found = [each for each in console.session.variables(console.cursor) if text in each.name]
    return "\n".join(_listing(found)) or "No such variable."


@command("Inspect", "args", "Show this task's arguments as they will be rendered; runs no lookup")
def _args(console: Console, _: str) -> str:
    if console.session.debugger is None:
        raise UsageError("A recording holds a task's arguments only in its result.")
    lines = []
    for label, arguments in console.session.arguments(console.cursor):
        lines += [f"item {label}:"] if label is not None else []
        lines += [("  " if label is not None else "") + line for line in _listing(arguments)]
    return "\n".join(lines) or "No arguments."


@command("Inspect", "reveal EXPR", "Show one secret value on screen; it is never stored")
def _reveal(console: Console, expression: str) -> Reply:
    if not console.can_reveal:
        raise UsageError("`reveal` works only in the TUI, where nothing keeps the value.")
    value = console.debugger.evaluate(console.cursor, bare(expression), reveal=True)
    return Reply("Revealed on screen.", secret=value if isinstance(value, str) else show(value))


@command("Inspect", "host NAME|all", "Select a host; with all, set and arg apply to every host")
def _host(console: Console, name: str) -> str:
    if name == "all":
        console.all_hosts = True
        return "Selected all hosts."
    console.select(host=console.host_named(name))
    return f"Selected {name}."


@command("Inspect", "where", "Print the play, role and include stack")
def _where(console: Console, _: str) -> str:
    step = console.step
    lines = [
        " ".join(
            filter(
                None, (f.kind, f.name, f.item and f"(item {f.item})", f.where and f"({f.where})")
            )
        )
        for f in step.stack
    ]
    lines.append(f"task {step.name} ({step.where})")
    if (pause := console.session.status().pause) and pause.item:
        lines.append(pause.item)
    return "\n".join("  " * depth + line for depth, line in enumerate(lines))
