"""Text in, text out. Keys, the palette, help and scripts all come through one table of commands."""

from __future__ import annotations

import difflib
import re

from pbdebug.console.state import Console
from pbdebug.console.table import COMMANDS, Reply, command
from pbdebug.model import UsageError

# Importing a module declares its commands, and help lists them in this order.
from pbdebug.console import movement, breakpoints, inspection, questions, changes, stuck  # noqa: F401  # isort: skip

__all__ = ["COMMANDS", "Console", "Reply", "complete", "execute"]


def execute(console: Console, line: str) -> Reply:
    """Run one command. It may wait for an answer from Ansible, but never for a task.

    Raises UsageError for a wrong command, which leaves the play as it was.
    """
    name, argument = [*line.split(maxsplit=1), "", ""][:2]
    if not name or name.startswith("#"):
        return Reply()
    found = COMMANDS.get(name) or next((c for c in COMMANDS.values() if c.key == name), None)
    if found is None:
        near = difflib.get_close_matches(name, COMMANDS, 1)
        hint = f"Did you mean `{near[0]}`?" if near else "`help` lists them."
        raise UsageError(f"There is no command `{name.partition('=')[0]}`. {hint}")
    argument = argument.strip()
    if (found.needs_argument and not argument) or (argument and not found.usage):
        raise UsageError(f"Usage: {found.name} {found.usage}".rstrip())
    try:
        reply = found.handler(console, argument)
    finally:
        console.on_change()
    return reply if isinstance(reply, Reply) else Reply(reply or "")


def complete(console: Console, line: str, variables: list[str]) -> list[str]:
    """Whole lines that finish the last word of `line`."""
    name, space, rest = line.lstrip().partition(" ")
    if not space:
        words, typed = list(COMMANDS), name
    elif name in ("host", "retry", "skip", "ignore", "look", "give-up"):
        words, typed = ["all", *console.summary.hosts], rest
        words += ["--fresh", "--fork", "--engine vanilla"] if name == "retry" else []
    elif name == "rewind":
        words, typed = [step.name for step in console.summary.steps], rest
    elif name in ("break", "until") and " if " not in rest:
        words, typed = (
            [
                "role:",
                "tag:",
                "module:",
                *(step.name for step in console.session.status().upcoming),
            ],
            rest,
        )
    else:
        words, typed = variables, re.split(r"\W", rest)[-1]
    return list(
        dict.fromkeys(line + word[len(typed) :] for word in words if word.startswith(typed))
    )


@command("General", "help", "List the keys and commands", "?")
def _help_text(console: Console, _: str) -> Reply:
    lines = [
        f"{each.key or '':7}{each.name + ' ' + each.usage:26}{each.help}"
        for each in COMMANDS.values()
    ]
    return Reply("\n".join(lines), action="help")


@command("General", "quit", "Stop the play and leave", "q")
def _quit(console: Console, _: str) -> Reply:
    return Reply(action="quit")
