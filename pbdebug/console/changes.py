"""The commands that change the play."""

from __future__ import annotations

import re
from typing import Literal

from pbdebug.console.expressions import bare, is_braced
from pbdebug.console.state import Console
from pbdebug.console.table import command
from pbdebug.model import Engine, UsageError
from pbdebug.session.api import Verdict

_ASSIGNMENT = re.compile(r"(?:--(vanilla|mitogen)\s+)?([^\s=]+)\s*=\s*(.*)", re.DOTALL)
_WAY = re.compile(r"(?<!\S)--(?:(fresh)|(fork)|engine[ =]+(vanilla))(?!\S)")
_RETRY = "retry [HOST] [--fresh|--fork|--engine vanilla]"


def _assign(console: Console, what: Literal["set", "arg"], assignment: str) -> str:
    debugger, found = console.debugger, _ASSIGNMENT.fullmatch(assignment)
    if not found:
        raise UsageError(f"Usage: {what} {'VAR' if what == 'set' else 'NAME'}=YAML")
    engine, name, text = found.groups()
    if is_braced(text):
        bare(text)
    host = None if console.all_hosts else console.cursor.host
    return debugger.assign(what, name, text, host, Engine(engine) if engine else None).text


@command(
    "Mend",
    "set VAR=YAML",
    "Change a variable from here on; in twin, `set --mitogen ...` or `--vanilla` names a side",
)
def _set(console: Console, assignment: str) -> str:
    return _assign(console, "set", assignment)


@command("Mend", "arg NAME=YAML", "Change an argument of this task; takes a side as set does")
def _arg(console: Console, assignment: str) -> str:
    return _assign(console, "arg", assignment)


@command("Mend", "edit", "Open this task in $EDITOR and reload it", "e")
def _edit(console: Console, _: str) -> str:
    console.editor(*console.debugger.task_file())
    return console.debugger.reload_task().text


def _resolve(console: Console, verdict: Verdict, name: str) -> str:
    debugger = console.debugger
    host = None if name in ("", "all") else console.host_named(name)
    return debugger.resolve_failure(verdict, host)[1].text


@command(
    "Mend",
    "retry [HOST] [HOW]",
    "Run the failed task or items again, then pause. HOW, under Mitogen: --fresh, --fork or --engine vanilla",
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
