"""The commands that look at variables, arguments, hosts and the stack."""

from __future__ import annotations

import functools
from collections.abc import Iterable

from pbdebug.console import wording
from pbdebug.console.expressions import bare
from pbdebug.console.state import Console
from pbdebug.console.table import Reply, command
from pbdebug.console.wording import show
from pbdebug.model import UsageError, failed
from pbdebug.model.causes import Cause
from pbdebug.session.api import Origin, State, Variable


@command(
    "Inspect", "print EXPR", "Evaluate Jinja for the selected host; a live play runs its lookups"
)
def _print(console: Console, asked: str) -> str:
    evaluate = functools.partial(console.session.evaluate, expression=bare(asked), lookups=True)
    at, pause = console.cursor, console.session.status().held
    if not console.all_hosts:
        return show(evaluate(at))
    hosts: Iterable[int] = range(len(console.summary.hosts))
    if pause and pause.kind == "item":
        hosts = [at.host]
    elif pause and pause.kind == "before" and pause.together:
        hosts = pause.hosts
    elif not console.session.debugger:
        hosts = [n for n in hosts if any(console.summary.behaviour(at.step, n).statuses)]
    values = {host: evaluate(at._replace(host=host)) for host in hosts}
    return "\n".join(f"{console.summary.hosts[n]}: {show(value)}" for n, value in values.items())


@command(
    "Inspect",
    "why [EXPR]",
    "Say why the task failed, was skipped or changed; or where a value comes from, with every definition of a variable. `why ran TASK` and `why changed TASK` ask about another task",
)
def _why(console: Console, asked: str) -> Reply:
    session, at = console.session, console.cursor
    question, _, task = asked.partition(" ")
    if question in ("ran", "changed") and task:
        found = session.why(
            "ran" if question == "ran" else "changed", task.strip(), console.summary.hosts[at.host]
        )
        return Reply("\n".join(map(wording.cause, found)))
    if not asked:
        return Reply(wording.cause(_about_the_task(console)))
    if session.status().state is State.ENDED or not asked.isidentifier():
        return Reply(wording.cause(session.why_value_at(at, bare(asked))))
    origins = console.debugger.why(at, asked)
    lines = [line for origin in origins for line in _explain(origin)]
    return Reply("\n".join([*lines, *_made_from(console, asked, origins)]), tuple(origins))


def _about_the_task(console: Console) -> Cause:
    at, pause = console.cursor, console.session.status().held
    statuses = console.summary.behaviour(at.step, at.host).statuses
    if pause and pause.kind == "before" and pause.step == at.step:
        raise UsageError("This task has not run yet. Name a variable: why VAR.")
    cause = console.session.cause_at(at) if any(map(failed, statuses)) else None
    return cause or console.session.why_at(at, "changed" if "changed" in statuses else "ran")


def _made_from(console: Console, name: str, origins: list[Origin]) -> list[str]:
    """A set_fact has rendered its template already, so only the recording knows what that read."""
    winners = (each.definitions[0].layer for each in origins if each.definitions)
    if not any(layer.startswith("set_fact") for layer in winners):
        return []
    chain = console.session.why_value_at(console.cursor, name).chain
    return [
        "made from:",
        *(f"  {link.text}" + (f"  ({link.place})" if link.place else "") for link in chain),
    ]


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


@command("Inspect", "args", "Show this task's arguments as written and as rendered; runs no lookup")
def _args(console: Console, _: str) -> str:
    lines = []
    for label, arguments in console.session.arguments(console.cursor):
        lines += [f"item {label}:"] if label is not None else []
        lines += [("  " if label is not None else "") + line for line in _listing(arguments)]
    return "\n".join(lines) or "No arguments."


@command("Inspect", "reveal EXPR", "Show one secret value on screen; it is never stored")
def _reveal(console: Console, expression: str) -> Reply:
    if not console.can_reveal:
        raise UsageError("`reveal` works only in the TUI, where nothing keeps the value.")
    value = console.debugger.reveal(console.cursor, bare(expression))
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
