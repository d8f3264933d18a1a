"""A session's report. `content` gathers the facts once, and each format lays them out."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, TextIO

from pbdebug.model import UsageError

if TYPE_CHECKING:
    from pbdebug.session.api import Session

FORMATS = ("text", "json", "markdown", "html", "junit")


def write(
    session: Session,
    format: str,
    stream: TextIO,
    *,
    colour: bool = False,
    anonymize: bool = False,
    in_full: bool = False,
) -> None:
    if format not in FORMATS:
        raise UsageError(f"There is no format {format!r}. Choose from {', '.join(FORMATS)}.")
    from pbdebug.reports.content import Report

    if anonymize:
        from pbdebug.reports.identities import aliases_for

        report = Report(session, aliases_for(session).replace, in_full)
    else:
        report = Report(session, None, in_full)
    render = importlib.import_module(f"{__name__}.as_{format}").render
    encoding = getattr(stream, "encoding", None) or "utf-8"
    for piece in render(report, colour) if format == "text" else render(report):
        # A locale that lacks a character must not lose the report.
        stream.write(piece.encode(encoding, "backslashreplace").decode(encoding))
    stream.flush()
