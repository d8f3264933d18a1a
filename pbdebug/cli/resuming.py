"""Turns --resume, --replay and `rewind` into the options of a run."""

from __future__ import annotations

import dataclasses
import itertools
import os
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from pbdebug.keys import keyring
from pbdebug.model.errors import UsageError
from pbdebug.model.kinds import Mode
from pbdebug.runners.options import Options

if TYPE_CHECKING:
    from pbdebug.session.live import LiveSession
    from pbdebug.session.resume.asking import OnChange
    from pbdebug.session.resume.resuming import Resumption

_REPEATED = ("compare", "engine", "ansible", "stack", "resume_key", "format", "require")


def add_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--resume",
        metavar="RECORDING",
        help="replay that run's finished work, and go live where each host stopped; `last` is this playbook's latest run that no later one has replaced",
    )
    add(
        "--from",
        dest="start",
        metavar="SPEC",
        help="with --resume, go live at that earlier task, named as for break",
    )
    add(
        "--on-change",
        choices=("ask", "run", "keep", "stop"),
        help="at a finished task that cannot be replayed (default: ask; stop without a terminal)",
    )
    add(
        "--resume-key",
        type=Path,
        metavar="FILE",
        help="a password file with which the run can be resumed where your key is not, and its secrets do not expire",
    )
    add(
        "--replay",
        metavar="RECORDING",
        help="run against that recording's results, touch no host, and compare the two",
    )


def own_words(args: Namespace) -> list[str]:
    """pbdebug's part of the command that would resume this run."""
    given = {name: getattr(args, name) for name in _REPEATED}
    pairs = [(name, value) for name, value in given.items() if value and value != "shadow"]
    pairs += [("silence", pattern) for pattern in args.silence]
    pairs += [("seal_to", key) for key in args.seal_to]
    options = [
        word for name, value in pairs for word in ("--" + name.replace("_", "-"), str(value))
    ]
    return [
        "pbdebug",
        *(["run"] if args.command == "run" else []),
        *options,
        *(["--live-output"] if args.live_output else []),
        *(["--stuck-after", f"{args.stuck_after:g}"] if args.stuck_after else []),
    ]


def _recording(name: str, options: Options, offline: bool) -> Path:
    from pbdebug.session.resume import latest

    if name != "last":
        return Path(name)
    newest = latest.paths(options.arguments)[:1] if offline else []
    return newest[0] if newest else latest.to_resume(options.arguments)


def asked(args: Namespace, options: Options) -> tuple[Options, Resumption | None]:
    if args.resume and args.replay:
        raise UsageError("--resume goes on with the hosts and --replay touches none. Give one.")
    if args.start and not args.resume:
        raise UsageError("--from says where a resume goes live, so it needs --resume.")
    if args.resume_key:
        keyring().use_password(args.resume_key)
    options = dataclasses.replace(options, own=own_words(args), resume_key=keyring().password)
    if not (name := args.resume or args.replay):
        return options, None
    if options.compare is Mode.TWIN:
        raise UsageError("--compare twin applies each task twice, so it cannot resume or replay.")
    if any("<secret:" in word for word in options.arguments):
        raise UsageError(
            "An argument holds <secret:...>, where a value was masked. Put the value back."
        )
    if args.replay:
        options = dataclasses.replace(options, compare=Mode.OFF)
    path = _recording(name, options, bool(args.replay))
    return _answered(options, path, args.start or "", bool(args.replay), args.on_change)


def _answered(
    options: Options, path: Path, start: str, offline: bool, on_change: OnChange | None
) -> tuple[Options, Resumption]:
    from pbdebug.session.resume import latest
    from pbdebug.session.resume.resuming import Resumption
    from pbdebug.session.resume.source import Tape
    from pbdebug.store.run_notes import Claim

    tape = Tape(path, start, offline)
    try:
        claim = None if offline else Claim(path, tape.run.started, insists=bool(start))
    except UsageError:
        tape.close()
        raise
    newest = next(latest.runs(options.arguments), None)
    if newest and newest.summary.run.started > tape.run.started:
        tape.later = newest.path
    if on_change in (None, "ask"):
        on_change = "ask" if options.terminal else "stop"
    options = dataclasses.replace(
        options,
        tape="offline" if offline else "resume",
        earlier_keys=tape.keys,
        from_main=tape.from_main,
        hash_seed=tape.run.hash_seed,
    )
    return options, Resumption(tape, claim, on_change or "stop")


def rewound(
    session: LiveSession, options: Options, spec: str, on_change: OnChange | None
) -> tuple[Options, Resumption]:
    """Close the session, and give the run that replays it up to that task."""
    saved = tuple(session.breakpoints.saved())
    session.close(to_be_resumed=True)
    if named := options.record:
        stem = named.stem.partition(".rewind")[0]
        later = (named.with_name(f"{stem}.rewind{n}{named.suffix}") for n in itertools.count(1))
        options = dataclasses.replace(
            options, record=next(p for p in later if not os.path.lexists(p))
        )
    options = dataclasses.replace(options, breakpoints=())
    options, resumption = _answered(options, session.recording.path, spec, False, on_change)
    return options, dataclasses.replace(resumption, hurry=True, breakpoints=saved)
