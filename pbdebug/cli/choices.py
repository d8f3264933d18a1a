"""Turns parsed arguments and pbdebug.toml into what a run is asked to do."""

from __future__ import annotations

import dataclasses
import os
import sys
from argparse import Namespace
from pathlib import Path

from pbdebug.cli import config
from pbdebug.cli.messages import say
from pbdebug.model.errors import UsageError
from pbdebug.model.kinds import Depth, Engine, Mode
from pbdebug.runners import terminal
from pbdebug.runners.options import Options


def options_of(args: Namespace, build: bool = True) -> Options:
    ansible, given = args.ansible, vars(args)
    settings = (
        config.load(args.silence, None, given.get("seal_to", ()))
        if "silence" in given
        else config.Config()
    )
    options = Options(
        args.passed,
        compare=Mode(given.get("compare", "off")),
        engine=Engine(args.engine) if given.get("engine") else None,
        record=given.get("record"),
        seal_to=settings.seal_to,
        silence=settings.silence,
        policy=settings.policy,
        secret_names=settings.secret_names,
        exempt_names=settings.exempt_names,
        breakpoints=given.get("breakpoints", ()),
        terminal=bool(sys.stdin and sys.stdin.isatty()),
        live_output=given.get("live_output", False),
        stuck_after=given.get("stuck_after") or 0.0,
        tty=terminal.exists(),
        tape="off" if os.environ.get("PBDEBUG_TAPE") == "0" else "record",
    )
    if options.record and os.path.lexists(options.record):
        raise UsageError(f"{options.record} exists, and pbdebug never overwrites a recording.")
    if args.stack and build:
        from pbdebug.runners import stacks

        ansible = stacks.build(args.stack, say)
    return dataclasses.replace(options, ansible=ansible)


def options_from_outside(args: Namespace) -> Options:
    settings = config.load(vars(args).get("silence", ()), vars(args).get("project"), args.seal_to)
    return Options(
        (),
        Mode(args.compare),
        seal_to=settings.seal_to,
        silence=settings.silence,
        policy=settings.policy,
        secret_names=settings.secret_names,
        exempt_names=settings.exempt_names,
        foreign=True,
    )


def script_of(path: Path | None) -> list[str] | None:
    try:
        return None if path is None else path.read_text("utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        raise UsageError(
            f"--commands: cannot read {path}: {getattr(error, 'strerror', 'it is not UTF-8')}."
        ) from None


def required(args: Namespace) -> Depth | None:
    return Depth(args.require) if args.require else None


def on_terminal() -> bool:
    return all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout))
