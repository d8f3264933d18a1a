"""Asks `ssh -G` what a command line means, once for each. It connects to nothing.

It runs in the probe because only here is a secret host or user known in clear, and ssh's `Host`
and `Match` blocks go by them.
"""

from __future__ import annotations

import functools
import glob
import os
import pwd
import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence

from ...context import run
from ...protocol import SshResolved
from ...secrets import learning, values
from ...secrets.masking import masker
from ...transport import link

_LINE = re.compile(r"\s*(\w+)[\s=]+(.*)")
_DEEPEST = 16  # as in ssh


class _Known:
    """Later workers inherit it."""

    def __init__(self) -> None:
        #: The masked command lines that pbdebug has been told about.
        self.announced: set[tuple[str, ...]] = set()
        self.defaults: dict[str, dict[str, str] | None] = {}


@link.listener
def _note(shown: tuple[str, ...], defaults: dict[str, dict[str, str] | None]) -> None:
    run[_Known].announced.add(shown)
    run[_Known].defaults.update(defaults)


def announce(argv: Sequence[str]) -> None:
    if masker.mask(argv[-1]) != argv[-1]:
        learning.learn(argv[-1].lower())  # as ssh will write it
    shown = tuple(values.described(argv))
    if shown not in run[_Known].announced:
        link.send_with_next(_resolve(argv, list(shown)))
        run[_Known].announced.add(shown)
        link.tell(_note, shown, run[_Known].defaults)


def _resolve(argv: Sequence[str], shown: list[str]) -> SshResolved:
    given = re.findall(r"(?:^|\0)-[a-zA-Z46]*?F\0?([^\0]+)", "\0".join(argv[1:]))
    files = given[-1:] or [_home() + "/.ssh/config", "/etc/ssh/ssh_config"]
    named: dict[str, str] = {}
    runs_commands = False
    for keyword, rest, where in (line for path in files for line in _lines(path)):
        named.setdefault(keyword, where)
        # `ssh -G` would run such a command once more than ansible-playbook does.
        runs_commands |= keyword == "match" and re.search(r"(?i)\bexec\b", rest) is not None
    ssh = None if runs_commands else _program(argv[0])
    resolved = _ask(ssh, *argv[1:]) if ssh else None
    if ssh and ssh not in run[_Known].defaults:
        run[_Known].defaults[ssh] = _ask(ssh, "-F", os.devnull, "host")
    defaults = run[_Known].defaults.get(ssh or "") or {}
    return {
        "t": "ssh",
        "argv": shown,
        "resolved": values.described(resolved),
        "named": values.described(named),
        "configured": [n for n in named if resolved and resolved.get(n) != defaults.get(n)],
    }


def _lines(path: str, depth: int = 0) -> Iterator[tuple[str, str, str]]:
    """Keyword, value and file:line, through every Include."""
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            lines = file.readlines()
    except OSError:
        return
    for number, found in enumerate(map(_LINE.match, lines), 1):
        if found and found[1].lower() != "include":
            yield found[1].lower(), found[2], f"{path}:{number}"
        elif found and depth < _DEEPEST:
            base = "/etc/ssh" if path.startswith("/etc/ssh/") else _home() + "/.ssh"
            for word in found[2].split():
                pattern = os.path.join(base, re.sub("^~(?=/)", _home(), word.strip('"')))
                for each in sorted(glob.glob(pattern)):
                    yield from _lines(each, depth + 1)


def _program(name: str) -> str | None:
    """Never a wrapper script: it could do anything."""
    for candidate in (name, "ssh") if os.path.basename(name) == "ssh" else ("ssh",):
        if path := shutil.which(candidate):
            with open(path, "rb") as file:
                if b"\0" in file.read(64):
                    return path
    return None


def _ask(ssh: str, *words: str) -> dict[str, str] | None:
    try:
        done = subprocess.run(
            [ssh, "-G", *words],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=10,
            check=True,
        )
    except (OSError, ValueError, subprocess.SubprocessError):
        return None
    options: dict[str, str] = {}
    for line in done.stdout.splitlines():
        key, _, value = line.partition(" ")
        options[key] = f"{options[key]} {value}" if key in options else value
    return options


@functools.cache
def _home() -> str:
    """ssh goes by the account, not by HOME."""
    try:
        return pwd.getpwuid(os.getuid()).pw_dir
    except KeyError:
        return os.path.expanduser("~")
