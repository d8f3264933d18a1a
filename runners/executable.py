"""Chooses the ansible-playbook to debug."""

from __future__ import annotations

import importlib.util
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from pbdebug.model import UsageError

_NAME = "ansible-playbook"


def ansible_playbook(given: Path | None, env: Mapping[str, str]) -> list[str]:
    """The command for `given`, else for the one on PATH, else for pbdebug's own."""
    if given is not None:
        return [str(_checked(given.expanduser(), env))]
    if on_path := shutil.which(_NAME, path=env.get("PATH", os.defpath)):
        return [os.path.abspath(on_path)]
    return own()


def own() -> list[str]:
    script = Path(sys.executable).with_name(_NAME)
    return [str(script)] if script.exists() else [sys.executable, "-m", "ansible.cli.playbook"]


def _checked(given: Path, env: Mapping[str, str]) -> Path:
    path = given
    if given.is_dir():
        found = [each for each in (given / "bin" / _NAME, given / _NAME) if each.is_file()]
        if not found:
            raise UsageError(f"--ansible: {given} holds no bin/{_NAME}.")
        path = found[0]
    elif not given.exists():
        named = shutil.which(given, path=env.get("PATH"))
        if not named:
            raise UsageError(f"--ansible: {given} does not exist.")
        path = Path(named)
    path = path.absolute()
    if not os.access(path, os.X_OK):
        raise UsageError(f"--ansible: {given} is not executable.")
    if not _is_ansible_playbook(path, env):
        raise UsageError(f"--ansible: {given} is not an {_NAME}.")
    return path


def _is_ansible_playbook(path: Path, env: Mapping[str, str]) -> bool:
    try:
        with path.open("rb") as file:
            if b"from ansible.cli.playbook import" in file.read(2048):
                return True
        # A wrapper, perhaps. Ask before handing it the user's arguments.
        asked = subprocess.run(
            [path, "--version"], env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=30
        )
    except (OSError, subprocess.TimeoutExpired):
        return False
    return b"playbook" in asked.stdout.partition(b"[core ")[0] and b"[core " in asked.stdout


def lend_mitogen(folder: Path) -> None:
    """Link our two Mitogen packages, and nothing else of ours, where the probe can import them."""
    folder.mkdir(0o700)
    for package in ("mitogen", "ansible_mitogen"):
        spec = importlib.util.find_spec(package)
        if spec and spec.origin:
            (folder / package).symlink_to(Path(spec.origin).parent)
