"""Runs a playbook, with or without the TUI, to its report and exit status."""

from __future__ import annotations

import collections
import dataclasses
import itertools
import os
import signal
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from pbdebug.cli import resuming
from pbdebug.cli.choices import on_terminal, required, script_of
from pbdebug.cli.messages import say
from pbdebug.cli.showing import print_report
from pbdebug.model.errors import UsageError
from pbdebug.model.exits import FAILED, NOT_REPLAYED, STOPPED
from pbdebug.runners.options import Options

if TYPE_CHECKING:
    from pbdebug.session.live import LiveSession
    from pbdebug.session.resume.resuming import Resumption

#: With these, ansible-playbook prints something and runs no task.
_LISTINGS = ("--syntax-check", "--list-tasks", "--list-hosts", "--list-tags", "--version", "--help")


def only_lists(options: Options) -> bool:
    """ansible-playbook takes any abbreviation, and itself refuses one that is ambiguous."""
    given = itertools.takewhile("--".__ne__, options.arguments)
    words = [word for word in given if word.startswith("--")]
    return any(name.startswith(word) for word in words for name in _LISTINGS)


def _listing(options: Options) -> int:
    import subprocess

    from pbdebug.runners import executable

    command = executable.ansible_playbook(options.ansible, os.environ)
    return subprocess.call([*command, *options.arguments], close_fds=False)


def _report_replay(session: LiveSession, args: Namespace, options: Options) -> int:
    """A replay is reported as the diff of the recording and this run."""
    from pbdebug.session.diff import DiffSession

    source, status = session.summary.run.source, session.exit_status()
    session.close()
    assert source
    with DiffSession(Path(source.path), session.recording.path, options.silence) as compared:
        print_report(compared, args)
        return (
            status
            if status in (NOT_REPLAYED, FAILED, STOPPED)
            else compared.exit_status(required(args))
        )


def run(args: Namespace, options: Options, resumption: Resumption | None = None) -> int:
    from pbdebug.cli import headless

    if only_lists(options):
        return _listing(options)
    script, given = script_of(args.commands), vars(args)
    with headless.play(
        options,
        script,
        script_name=str(args.commands),
        show_output=given.get("show_output", False),
        resumption=resumption,
        on_change=given.get("on_change"),
    ) as session:
        headless.last_words(session)
        if options.tape == "offline" and session.summary.steps:
            return _report_replay(session, args, options)
        if session.summary.steps or args.format not in (None, "text"):
            try:
                print_report(session, args)
            except OSError:
                # After a hang-up, the terminal has gone.
                if session.summary.run.state != "stopped":
                    raise
    return session.exit_status(required(args))


def debug(args: Namespace, options: Options, resumption: Resumption | None = None) -> int:
    if only_lists(options):
        return _listing(options)
    if not on_terminal():
        instead = "demo --format text" if args.command == "demo" else "run"
        raise UsageError(
            f"The TUI needs a terminal, so nothing was run. Use `pbdebug {instead}` instead."
        )
    from pbdebug.runners.launch import Launch

    script = collections.deque(script_of(args.commands) or ())
    while True:
        # Ansible starts first, and loads while we import the rest.
        launch = Launch.begin(dataclasses.replace(options, interactive=True))
        from pbdebug.cli import headless
        from pbdebug.session.live import LiveSession
        from pbdebug.tui import app

        with LiveSession.attach(launch, resumption) as session:
            if os.environ.get("GPG_TTY"):  # gpg's agent asks there, and not on Ansible's terminal
                headless.wait_until_loaded(session)
            if (spec := app.run(session, script)) is None:
                return _after_the_screen(session, args, options)
            options, resumption = resuming.rewound(
                session, options, spec, vars(args).get("on_change")
            )


def _after_the_screen(session: LiveSession, args: Namespace, options: Options) -> int:
    from pbdebug.cli import headless
    from pbdebug.store.verdict import resume_command

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: session.stop(interrupt=True))
    session.finish()
    headless.last_words(session)
    if options.tape == "offline" and session.summary.steps:
        return _report_replay(session, args, options)
    if session.summary.steps and args.format:
        print_report(session, args)
    elif session.summary.steps and (args.command != "demo" or args.record):
        say(f"Recorded in {session.path}. `pbdebug open` browses it; `pbdebug report` prints it.")
        if command := resume_command(session.summary, session.path):
            say(f"To go on from here: {command}")
    session.close()
    return session.exit_status(required(args))
