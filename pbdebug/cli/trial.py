"""pbdebug trial. Progress goes to stderr and the report to stdout."""

from __future__ import annotations

import argparse
import dataclasses
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path
from typing import TYPE_CHECKING

from pbdebug.cli import experiments
from pbdebug.cli.choices import required
from pbdebug.cli.messages import say
from pbdebug.cli.showing import browse, print_report
from pbdebug.model import Engine, Failure, Mode, UsageError
from pbdebug.model.exits import PROBLEM_FOUND, STOPPED, USAGE

if TYPE_CHECKING:
    from pbdebug.runners.options import Options
    from pbdebug.trial.leftovers import Leftovers, Survey
    from pbdebug.trial.search import Done

_MOST_RUNS, _FEWEST_RUNS = 25, 3


def add_options(parser: argparse.ArgumentParser) -> None:
    experiments.add_options(parser, needs_reset=True)
    add = parser.add_argument
    add(
        "--patch",
        type=Path,
        metavar="FILE",
        help="write the remedies there, as a diff that git apply takes",
    )
    add(
        "--most-runs",
        type=int,
        default=_MOST_RUNS,
        metavar="N",
        help=f"apply the playbook at most so often (default: {_MOST_RUNS})",
    )
    add("--tui", action="store_true", help="browse the comparison afterwards")


class _Runner:
    survey: Survey

    def __init__(self, options: Options, reset: str) -> None:
        self._options, self._reset = dataclasses.replace(options, compare=Mode.OFF), reset

    def run(self, engine: Engine, overlay: dict[str, str]) -> Done:
        from pbdebug.cli.headless import play
        from pbdebug.session.recorded import RecordedSession
        from pbdebug.trial.leftovers import Survey
        from pbdebug.trial.search import Done

        experiments.reset_hosts(self._reset, "the trial")
        began, is_mitogen = time.monotonic(), engine is Engine.MITOGEN
        options = dataclasses.replace(
            self._options, engine=engine, overlay=overlay, keeps_strategies=is_mitogen
        )
        with play(options, quiet=True) as session:
            if session.failed or not session.summary.steps:
                raise Failure(
                    f"Under {engine} no task could be compared. {session.summary.run.error or 'None ran.'}"
                )
        path = session.recording.path
        if not hasattr(self, "survey"):
            with RecordedSession.open(path) as first:
                self.survey = Survey(first)
        return Done(path, self._leftovers(began))

    def _leftovers(self, began: float) -> Leftovers:
        from pbdebug.cli.headless import play
        from pbdebug.trial.leftovers import Leftovers

        if not (scripts := self.survey.scripts()):
            return Leftovers()
        with tempfile.TemporaryDirectory(prefix="pbdebug-") as folder:
            options = dataclasses.replace(
                self._options,
                engine=Engine.VANILLA,
                survey=scripts,
                record=Path(folder, "survey.pbd"),
                tape="off",
            )
            with play(options, quiet=True) as session:
                return self.survey.read(session, time.monotonic() - began)


def _hosts(options: Options) -> str:
    from pbdebug.reports import wording
    from pbdebug.runners import executable

    command = [
        *executable.ansible_playbook(options.ansible, os.environ),
        *options.arguments,
        "--list-hosts",
    ]
    listed = subprocess.run(
        command, capture_output=True, text=True, errors="replace", check=False
    ).stdout
    names = sorted(set(re.findall(r"(?m)^ {6}(\S.*)$", listed)))
    return wording.hosts(names) or "the hosts of its inventory"


def main(args: argparse.Namespace, options: Options) -> int:
    from pbdebug.cli.headless import signals_interrupt
    from pbdebug.trial.remedies import Project
    from pbdebug.trial.search import Search

    if args.most_runs < _FEWEST_RUNS:
        raise UsageError(f"--most-runs must be {_FEWEST_RUNS} or more.")
    if args.patch and not os.access(args.patch.absolute().parent, os.W_OK):
        raise UsageError(f"--patch: cannot write into {args.patch.absolute().parent}.")
    say(
        f"This applies the playbook to {_hosts(options)}: twice if the engines agree, and up to {args.most_runs} times if not.\n"
        "Before each run it runs your --reset command, and whatever that destroys is lost."
    )
    if not experiments.is_agreed(args):
        return STOPPED
    search, status = (
        Search(
            _Runner(options, args.reset), Project(Path.cwd()), args.most_runs, options.silence, say
        ),
        0,
    )
    try:
        with signals_interrupt():
            search.go()
    except KeyboardInterrupt:
        status = STOPPED
    except (UsageError, Failure) as error:
        if search.report is None:
            raise
        say(f"pbdebug: {error}")
        status = USAGE
    if search.report is None:
        say("The trial ended before both engines had run, so it has proved nothing.")
        return status
    with search.report as session:
        session.trial = search.outcome(args.patch and str(args.patch))
        if args.patch and (patch := search.patch()):
            args.patch.write_bytes(patch.encode("utf-8", "surrogateescape"))
        if args.tui:
            browse(session)
        print_report(session, args)
        if status or (session.trial.verdict == "unknown" and not session.trial.remedies):
            return status or experiments.INCONCLUSIVE
        return PROBLEM_FOUND if session.trial.remedies else session.exit_status(required(args))
