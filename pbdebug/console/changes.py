"""The commands that change the play."""

from __future__ import annotations

import re
from typing import Literal

from pbdebug.console import wording
from pbdebug.console.expressions import bare, is_braced
from pbdebug.console.state import Console
from pbdebug.console.table import command
from pbdebug.model import Engine, Step, UsageError
from pbdebug.model.text import count
from pbdebug.session.api import FailureAction, Reloaded, Scope

_ASSIGNMENT = re.compile(r"(--all\s+)?(?:--(vanilla|mitogen)\s+)?([^\s=]+)\s*=\s*(.*)", re.DOTALL)
_WAY = re.compile(r"(?<!\S)--(?:(fresh)|(fork)|engine[ =]+(vanilla))(?!\S)")
_RETRY = "retry [HOST] [--fresh|--fork|--engine vanilla]"


def _overtaken(console: Console, done: Reloaded) -> list[Step]:
    """The tasks that have run already, and on which the edit would have had its effect."""
    summary, pause = console.summary, console.session.status().held
    earlier = summary.steps[: pause.step] if pause else []
    edited = [step for step in earlier if step.key in done.too_late]
    if edited or not (pause and pause.kind == "failed" and done.read):
        return edited
    cause = console.session.cause_at(Scope(pause.step, pause.hosts[0]))
    if not (cause and cause.origin and cause.origin.where.rpartition(":")[0] in done.read):
        return []
    places = [link.where.rpartition(":") for link in cause.chain if link.where]
    return [
        step
        for step in earlier
        if any(
            path == step.path and step.line <= int(line) <= step.end
            for path, _, line in places
            if line.isdigit()
        )
    ]


def _read_again(console: Console) -> list[str]:
    done = console.debugger.reload()
    advice = [
        f"'{step.name}' has run already, so your edit has no effect on it. `rewind {step.where}` goes back to it."
        for step in _overtaken(console, done)[:1]
    ]
    return [*advice, *wording.reloaded(done)]


def _assign(console: Console, what: Literal["set", "arg"], assignment: str) -> str:
    debugger, found = console.debugger, _ASSIGNMENT.fullmatch(assignment)
    if not found:
        raise UsageError(f"Usage: {what} {'VAR' if what == 'set' else 'NAME'}=YAML")
    everywhere, engine, name, text = found.groups()
    if is_braced(text):
        bare(text)
    host = None if console.all_hosts or everywhere else console.cursor.host
    said = debugger.assign(what, name, text, host, Engine(engine) if engine else None).text
    pause = console.session.status().held
    if host is not None and pause and pause.kind == "failed" and (others := len(pause.hosts) - 1):
        return f"{said} only. `{what} --all` also changes the {count(others, 'other failed host')}."
    return said


@command(
    "Mend",
    "set VAR=YAML",
    "Change a variable on this host, or with --all on each; in twin, `set --mitogen ...` or `--vanilla` names a side",
)
def _set(console: Console, assignment: str) -> str:
    return _assign(console, "set", assignment)


@command("Mend", "arg NAME=YAML", "Change an argument of this task; takes a side as set does")
def _arg(console: Console, assignment: str) -> str:
    return _assign(console, "arg", assignment)


@command(
    "Mend", "edit [FILE[:LINE]]", "Open the selected task, or a file, in $EDITOR; then reload", "e"
)
def _edit(console: Console, place: str) -> str:
    found = re.fullmatch(r"(.+?)(?::(\d+))?", place)
    if found:
        console.editor(console.debugger.path_of(found[1]), int(found[2] or 1))
    else:
        console.editor(*console.debugger.task_file(console.cursor.step))
    return "\n".join(_read_again(console)) or "Saved files are in force."


@command("Mend", "reload", "Read changed variable files, task files and modules again")
def _reload(console: Console, _: str) -> str:
    return "\n".join(_read_again(console)) or "No file has changed."


@command(
    "Mend",
    "rerun",
    "Run the selected earlier task now, on this host: for one that was skipped by mistake",
)
def _rerun(console: Console, _: str) -> str:
    read = wording.reloaded(console.debugger.reload())
    done = console.debugger.rerun(console.cursor)
    unheard = (
        ["Its handlers were not notified."]
        if console.step.notifies and done.status == "changed"
        else []
    )
    return "\n".join([*read, f"{console.step.name}: {wording.outcome(done)}", *unheard])


def _resolve(console: Console, verdict: FailureAction, name: str) -> str:
    debugger = console.debugger
    host = None if name in ("", "all") else console.host_named(name)
    pause = console.session.status().held
    again = verdict not in ("skip", "ignore") and pause is not None and pause.kind == "failed"
    read = _read_again(console) if again else []
    return "\n".join([*read, debugger.resolve_failure(verdict, host)[1].text])


@command(
    "Mend",
    "retry [HOST] [HOW]",
    "Reload, run the failed task or items again on every failed host, then pause. HOW, under Mitogen: --fresh, --fork or --engine vanilla",
    "r",
)
def _retry(console: Console, rest: str) -> str:
    found, name = _WAY.search(rest), _WAY.sub("", rest, 1).strip()
    if "--" in name and console.summary.host_number(name) is None:
        raise UsageError(f"Usage: {_RETRY}")
    if found is None:
        return _resolve(console, "retry", name)
    return _resolve(console, "fresh" if found[1] else "fork" if found[2] else "vanilla", name)


@command("Mend", "skip [HOST]", "Skip this task, then pause")
def _skip(console: Console, name: str) -> str:
    return _resolve(console, "skip", name)


@command("Mend", "ignore [HOST]", "Treat the failure as ignored, then pause")
def _ignore(console: Console, name: str) -> str:
    return _resolve(console, "ignore", name)
