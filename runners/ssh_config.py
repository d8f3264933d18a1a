"""Asks `ssh -G` what a command line means. It runs outside Ansible, and connects to nothing."""

from __future__ import annotations

import functools
import glob
import os
import pwd
import re
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence

_INCLUDE = re.compile(r"(?im)^\s*include[\s=]+(.+)$")
_MATCH_EXEC = re.compile(r"(?im)^\s*match\b.*\bexec\b")


class Resolver:
    def __init__(self, cwd: str, env: Mapping[str, str]) -> None:
        self._cwd, self._env = cwd, env
        self._ask = functools.cache(self._ask_ssh)
        self._resolved = functools.cache(self._resolve)
        self._runs_commands = functools.cache(self._has_match_exec)

    def resolve(self, argv: Sequence[str]) -> tuple[dict[str, str], list[str]] | None:
        """The effective options, and those that a config file set. None if ssh cannot be asked."""
        return self._resolved(tuple(argv))

    def _resolve(self, argv: tuple[str, ...]) -> tuple[dict[str, str], list[str]] | None:
        ssh = self._program(argv[0])
        given = re.findall(r"(?:^|\0)-[a-zA-Z46]*?F\0?([^\0]+)", "\0".join(argv[1:]))
        files = given[-1:] or [_home() + "/.ssh/config", "/etc/ssh/ssh_config"]
        if not ssh or any(self._runs_commands(os.path.join(self._cwd, path)) for path in files):
            return None
        resolved = self._ask((ssh, *argv[1:]))
        defaults = self._ask((ssh, "-F", os.devnull, "host"))
        if resolved is None or defaults is None:
            return None
        return resolved, sorted(
            key for key, value in resolved.items() if defaults.get(key) != value
        )

    def _program(self, name: str) -> str | None:
        """Never a wrapper script: it could do anything."""
        for candidate in (name, "ssh") if os.path.basename(name) == "ssh" else ("ssh",):
            path = shutil.which(candidate, path=self._env.get("PATH"))
            if path and _is_binary(path):
                return path
        return None

    def _ask_ssh(self, argv: tuple[str, ...]) -> dict[str, str] | None:
        try:
            done = subprocess.run(
                [argv[0], "-G", *argv[1:]],
                cwd=self._cwd,
                env=self._env,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=10,
                check=True,
            )
        except (OSError, ValueError, subprocess.SubprocessError):
            return None
        options: dict[str, str] = {}
        for line in done.stdout.decode("utf-8", "replace").splitlines():
            key, _, value = line.partition(" ")
            value = f"{options[key]} {value}" if key in options else value
            options[sys.intern(key)] = sys.intern(value)  # a fleet's hosts share nearly all of them
        return options

    def _has_match_exec(self, path: str, depth: int = 0) -> bool:
        """`ssh -G` would run such a command once more than ansible-playbook does."""
        try:
            with open(path, encoding="utf-8", errors="replace") as file:
                text = file.read()
        except OSError:
            return False
        patterns = [word.strip('"') for line in _INCLUDE.findall(text) for word in line.split()]
        included = [
            found
            for pattern in patterns
            for base in (_home() + "/.ssh", "/etc/ssh")
            for found in glob.glob(os.path.join(base, re.sub("^~(?=/)", _home(), pattern)))
        ]
        deeper = depth < 16 and any(self._runs_commands(each, depth + 1) for each in included)
        return bool(_MATCH_EXEC.search(text)) or deeper


@functools.cache
def _is_binary(path: str) -> bool:
    try:
        with open(path, "rb") as file:
            return b"\0" in file.read(64)
    except OSError:
        return False


@functools.cache
def _home() -> str:
    """ssh goes by the account, not by HOME."""
    try:
        return pwd.getpwuid(os.getuid()).pw_dir
    except KeyError:
        return os.path.expanduser("~")
