"""Keeps the probe's own faults away from the play, and reports them."""

from __future__ import annotations

import contextlib
import os
import traceback
from collections.abc import Iterator
from typing import TypeVar

from . import log
from .context import run
from .transport import link

Error = TypeVar("Error", bound=BaseException)


def intended(error: Error) -> Error:
    """Mark an error that a hook or feature means Ansible to get."""
    vars(error)["_pbdebug_intended"] = True
    return error


def is_intended(error: BaseException) -> bool:
    return "_pbdebug_intended" in vars(error)


@contextlib.contextmanager
def shielded(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        report_fault(what, error)


def report_fault(what: str, error: BaseException, vital: bool = False) -> None:
    # The class alone: the text may hold a secret that is not known as one yet.
    text = f"The probe failed while {what} ({type(error).__name__})"
    with contextlib.suppress(Exception):
        log.fault(what, error)
        if vital and not run.settings["passive"]:
            link.send({"t": "broke", "text": f"{text}, so it stopped the play."})
        else:
            link.send({"t": "notice", "text": f"{text}; the play is unaffected."})
        if os.environ.get("PBDEBUG_TRACEBACK"):
            lines = traceback.format_exception(type(error), error, error.__traceback__)
            link.send({"t": "notice", "text": "".join(lines)})
