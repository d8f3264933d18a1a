"""Runs uv. Every question for a package index goes through it, so the user's settings apply."""

from __future__ import annotations

import subprocess
from pathlib import Path

import uv

from pbdebug.model import Failure, UsageError
from pbdebug.runners.stacks.index import index_options, uv_environment


class UvError(UsageError):
    """The text is uv's own."""

    @property
    def unsatisfiable(self) -> bool:
        """The index answered, and has nothing that fits."""
        return "No solution found" in str(self)


def run(*arguments: str | Path, stdin: str = "", lock: int | None = None) -> str:
    """uv inherits `lock`, so that it holds it to its end even if pbdebug is killed."""
    options = ["--color=never", "--no-progress", "--quiet"]
    if arguments[0] == "python":  # --quiet would hide its answer too
        options.pop()
    else:
        options.append("--no-python-downloads")
    if arguments[0] == "pip":
        options += index_options()
    try:
        done = subprocess.run(
            [uv.find_uv_bin(), *arguments, *options],
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            env=uv_environment(),
            pass_fds=() if lock is None else (lock,),
        )
    except OSError as error:
        raise Failure(f"Cannot run uv: {error}. Reinstall pbdebug.") from None
    if done.returncode:
        raise UvError(done.stderr.strip() or f"uv ended with status {done.returncode}.")
    return done.stdout
