"""Runs uv. Every question for a package index goes through it, so the user's settings apply."""

from __future__ import annotations

import re
import subprocess
from pathlib import Path

import uv

from pbdebug.model import Failure, UsageError
from pbdebug.runners.stacks.index import index_options, uv_environment, working_folder


class UvError(UsageError):
    """The text is uv's own."""


class Unsatisfiable(UvError):
    """The index has nothing that fits."""


class Unseen(Unsatisfiable):
    """uv calls a request unsatisfiable also where it could not see the package at all."""


def _error(said: str, status: int) -> UvError:
    """uv gives one exit status for all of these, so only its words tell them apart."""
    if "No solution found" not in said:
        return UvError(said or f"uv ended with status {status}.")
    unseen = re.search(r"was not found in|40[13]|network was disabled", " ".join(said.split()))
    return Unseen(said) if unseen else Unsatisfiable(said)


def substituted(wanted: str, got: object) -> UsageError:
    return UsageError(
        f"uv was asked for {wanted} and chose {got or 'nothing'}. An `override-dependencies` "
        "setting of uv's, or UV_OVERRIDE, replaces it. Remove that, or set UV_NO_CONFIG=1."
    )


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
            cwd=working_folder(),
            pass_fds=() if lock is None else (lock,),
        )
    except OSError as error:
        raise Failure(f"Cannot run uv: {error}. Reinstall pbdebug.") from None
    if done.returncode:
        raise _error(done.stderr.strip(), done.returncode)
    return done.stdout
