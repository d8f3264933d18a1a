"""Finds a shell script that asks a question in a loop. With stdin closed it never blocks, and never ends."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence
from typing import Callable

from .processes import Process

_RUNS_A_SCRIPT = re.compile(r"(?:\S*/)?(?:sh|bash|dash|ksh|zsh)(?: -[a-bd-z]+)* ([^-\s]\S*)")
_COMMAND = re.compile(
    r"(?:^|[;&|({]|\b(?:do|then|else)\b)\s*(while|until|for|done|read)\b([^;&|]*)"
)
_MOST_SCRIPTS = 3


def line_that_asks(text: str) -> int | None:
    """Of a `read` from stdin inside a loop, unless the loop only goes through a file or a pipe."""
    loops: list[list[int]] = []
    piped: list[bool] = []
    for number, line in enumerate(text.split("\n"), 1):
        for found in _COMMAND.finditer(line.partition("#")[0]):
            word, rest = found.groups()
            if word == "read":
                if loops and "<" not in rest and not found[0].startswith("|"):
                    loops[-1].append(number)
            elif word != "done":
                loops.append([])
                piped.append(found[0].startswith("|"))
            elif loops:
                asking, is_piped = loops.pop(), piped.pop()
                if asking and not is_piped and "<" not in rest:
                    return asking[0]
    return None


def asking(members: Sequence[Process], shell: Callable[[str], str]) -> tuple[Process, int] | None:
    """The process, and the line of its script."""
    named = [(each, _RUNS_A_SCRIPT.match(each.command)) for each in reversed(members)]
    for process, path in [(each, found[1]) for each, found in named if found][:_MOST_SCRIPTS]:
        whole = path if path.startswith("/") else f"/proc/{process.pid}/cwd/{path}"
        quoted = shlex.quote(whole)
        if line := line_that_asks(shell(f"test -f {quoted} && head -c 65536 {quoted}; true")):
            return process, line
    return None
