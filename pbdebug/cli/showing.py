"""Puts a session before the user: as a report, or in the TUI."""

from __future__ import annotations

import os
import sys
from argparse import Namespace
from typing import TYPE_CHECKING

from pbdebug.cli.choices import on_terminal
from pbdebug.model.errors import UsageError

if TYPE_CHECKING:
    from pbdebug.session.api import Session


def print_report(session: Session, args: Namespace) -> None:
    from pbdebug import reports

    if args.command == "demo" and not args.record:
        session.path = None  # it goes with the demo's folder
    colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    if args.format not in (None, "text") and hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    reports.write(
        session,
        args.format or "text",
        sys.stdout,
        colour=colour,
        anonymize=args.anonymize,
        in_full=args.details,
    )


def browse(session: Session) -> None:
    if not on_terminal():
        raise UsageError(
            "The TUI needs a terminal. `pbdebug report` and `pbdebug diff` print instead."
        )
    if not session.summary.steps:
        raise UsageError("The recording holds no task. `pbdebug report` says why.")
    from pbdebug.tui import app

    app.run(session)
