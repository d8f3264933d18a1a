"""pbdebug bisect. Progress goes to stderr and the answer to stdout."""

from __future__ import annotations

import argparse
import dataclasses
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from pbdebug.cli import experiments
from pbdebug.cli.messages import say
from pbdebug.model import Engine, Failure, UsageError, printable
from pbdebug.model.exits import STOPPED

if TYPE_CHECKING:
    from pbdebug.bisect import Behaviour, Observation, Search
    from pbdebug.runners.options import Options
    from pbdebug.runners.stacks.ranges import Range


def add_options(parser: argparse.ArgumentParser) -> None:
    package = parser.add_mutually_exclusive_group(required=True)
    package.add_argument("--mitogen", metavar="OLD..NEW", help="search these releases of Mitogen")
    package.add_argument("--core", metavar="OLD..NEW", help="search these releases of ansible-core")
    experiments.add_options(parser, needs_reset=False)


def main(args: argparse.Namespace, options: Options) -> int:
    from pbdebug import bisect
    from pbdebug.runners.stacks import ranges

    if options.record:
        raise UsageError("bisect runs the playbook many times, so it cannot take --record.")
    package, text = ("mitogen", args.mitogen) if args.core is None else ("ansible-core", args.core)
    if package == "mitogen" and (options.compare, options.engine) == ("off", "vanilla"):
        raise UsageError("With --compare off --engine vanilla, Mitogen would not be used.")
    if package == "mitogen" and options.compare == "off":
        options = dataclasses.replace(options, engine=Engine.MITOGEN)
    say(f"Listing the releases of {package} in {text}")
    span = ranges.resolve(package, text, args.stack, options.ansible)
    releases = list(map(str, span.releases))
    say(f"{len(releases)} releases, {releases[0]} to {releases[-1]}.")
    say(f"{span.other} is held at {span.held} ({span.reason}).")
    twice = ", applying each task twice" if options.compare == "twin" else ""
    say(
        f"The playbook will run on your hosts up to {bisect.most_runs(len(releases))} times{twice}, "
        "and once more for each release that starts but has to be skipped."
    )
    if not experiments.is_agreed(args):
        return STOPPED
    search = bisect.Search(
        releases,
        lambda release: _trial(span, release, options, args.reset),
        say,
        rejection_counts=package != "mitogen" and options.compare == "off",
    )
    search.run()
    for line in _answer(search, span):
        print(printable(line, one_line=True))
    return experiments.INCONCLUSIVE if search.drift else 0


def _trial(span: Range, release: str, options: Options, reset: str | None) -> Behaviour:
    from pbdebug.bisect import CannotRun, behaviour
    from pbdebug.cli.headless import play
    from pbdebug.runners import stacks
    from pbdebug.runners.stacks.request import Unfit

    try:
        environment = stacks.build(span.spec(release), lambda text: say(f"  {text}"))
    except Unfit as refusal:
        raise CannotRun(str(refusal), tried=False) from None
    experiments.reset_hosts(reset, "bisect")
    say(f"  Running the playbook with {span.package} {release}")
    with tempfile.TemporaryDirectory(prefix="pbdebug-") as folder:
        trial = dataclasses.replace(options, ansible=environment, record=Path(folder, "trial.pbd"))
        try:
            with play(trial, quiet=True) as session:
                if session.failed:  # half a run would pass for a change
                    raise CannotRun(session.summary.run.error or "pbdebug failed.")
                return behaviour(session.summary, hosts_reset=bool(reset))
        except (Failure, UsageError) as error:
            raise CannotRun(str(error)) from None


def _answer(search: Search, span: Range) -> Iterator[str]:
    first, last = search.seen[search.first], search.seen[search.last]
    yield f"{span.package} {search.first} to {search.last}, with {span.other} {span.held}"
    if search.skipped:
        skipped = [release for release in search.releases if release in search.skipped]
        yield f"Skipped, because they cannot run: {', '.join(skipped)}"
    if search.drift:
        yield f"The second run of {search.first} differs from its first:"
        yield from _changes(first, search.drift)
        yield "Inconclusive: the hosts changed between runs. Restore them with --reset COMMAND."
    elif search.changed is None:
        for mark, title in first.problems.items():
            yield f"  in both: {title}: {_place(mark)}"
        if first.outcomes != last.outcomes:
            yield "Some tasks ended differently. To search for that, add --compare off."
        what = "task outcomes" if first.by_outcomes else "problems"
        yield f"No change: {search.first} and {search.last} give the same {what}."
    else:
        before, changed = search.seen[search.before], search.seen[search.changed]
        yield f"From {search.before} to {search.changed}:"
        yield from _changes(before, changed)
        if before.python != changed.python:
            yield f"Python differs too: {before.python}, then {changed.python}."
        if untested := search.untested_before_change():
            yield f"The change may have come in a skipped release: {', '.join(untested)}"
        if changed.differs(last):
            yield f"More changes follow. To find the next, bisect {search.changed}..{search.last}"
        yield f"First changed: {search.changed}"


def _changes(before: Behaviour, after: Behaviour) -> Iterator[str]:
    for word, one, other in (("gone", before, after), ("new", after, before)):
        for mark, title in one.problems.items():
            if mark not in other.problems:
                yield f"  {word}: {title} [{mark.what}, {mark.field}]: {_place(mark)}"
    if after.error and after.error != before.error:
        yield f"  now ends early: {after.error}"
    if before.by_outcomes:
        for word, one, other in (("was", before, after), ("now", after, before)):
            for mark in sorted(
                one.outcomes - other.outcomes, key=lambda m: (len(m.path), m.path, m)
            ):
                yield f"  {word}: {mark.what}: {_place(mark)}"


def _place(mark: Observation) -> str:
    from pbdebug.reports import wording

    return f"{wording.task(mark._asdict())} on {wording.hosts(mark.hosts)}"
