"""pbdebug why: the cause of each failure in a recording, or the answer to one question."""

from __future__ import annotations

import json
import os
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from pbdebug.model.errors import UsageError

if TYPE_CHECKING:
    from pbdebug.model.causes import Cause
    from pbdebug.session.api import Session


def add_options(parser: ArgumentParser) -> None:
    add, ask = parser.add_argument, parser.add_mutually_exclusive_group().add_argument
    add("recording", type=Path, nargs="?", metavar="RECORDING")
    ask(
        "--ran", metavar="TASK", help="why that task or handler ran, or did not; named as for break"
    )
    ask("--changed", metavar="TASK", help="why that task changed, or changes on every run")
    ask(
        "--value",
        metavar="EXPR",
        help="the value of a Jinja expression, and where it came from",
    )
    add("--at", metavar="TASK", help="with --value, the task at whose start it is wanted")
    add("--host", metavar="NAME", help="answer for this host alone")
    add("--format", choices=("text", "json", "markdown"), default="text", help="default: text")


def _answer(session: Session, args: Namespace) -> list[Cause]:
    if bool(args.value) != bool(args.at):
        raise UsageError(
            "--value and --at go together, as in --value port --at 'Write the config'."
        )
    if args.value:
        return session.why_value(args.value, args.at, args.host)
    if args.ran or args.changed:
        return session.why("ran" if args.ran else "changed", args.ran or args.changed, args.host)
    if sealed := session.summary.run.sealed:
        raise UsageError(f"Causes need the sealed part of the recording, and {sealed}.")
    return session.causes(args.host)


def main(args: Namespace) -> int:
    from pbdebug.reports import as_markdown, as_text, causes
    from pbdebug.reports.content import FORMAT, Report
    from pbdebug.session.recorded import RecordedSession
    from pbdebug.store import state_dir

    with RecordedSession.open(args.recording or state_dir.latest_even_without_a_task()) as session:
        found, clean = _answer(session, args), Report(session).clean
    data = [causes.as_data(each, clean) for each in found]
    if args.format == "json":
        document = {"format": FORMAT, "causes": data}
        if args.value:
            for entry, cause in zip(data, found, strict=True):
                entry.update({"value": clean(cause.value[0])} if cause.value else {})
            document["value"] = data[0].get("value")
        print(json.dumps(document, indent=2))
    elif not data:
        print(
            f"No task failed{f' on {args.host}' if args.host else ''}. Ask about one with --ran, --changed or --value."
        )
    elif args.format == "markdown":
        print("\n\n".join(as_markdown.of_causes(data)))
    else:
        print(
            as_text.render_causes(data, sys.stdout.isatty() and not os.environ.get("NO_COLOR")),
            end="",
        )
    return 0
