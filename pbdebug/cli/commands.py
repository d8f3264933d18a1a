"""One function for each command, returning its exit status."""

from __future__ import annotations

import collections
import dataclasses
import itertools
import os
import signal
import sys
import time
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from pbdebug.cli import config, resuming, say
from pbdebug.model.errors import UsageError
from pbdebug.model.exits import FAILED, NOT_REPLAYED, PROBLEM_FOUND, STOPPED
from pbdebug.model.kinds import Depth, Engine, Mode, Severity
from pbdebug.runners import terminal
from pbdebug.runners.options import Options

if TYPE_CHECKING:
    from pbdebug.session.api import Session
    from pbdebug.session.live import LiveSession
    from pbdebug.session.resume.resuming import Resumption

#: With these, ansible-playbook prints something and runs no task.
_LISTINGS = ("--syntax-check", "--list-tasks", "--list-hosts", "--list-tags", "--version", "--help")


def _only_lists(options: Options) -> bool:
    """ansible-playbook takes any abbreviation, and itself refuses one that is ambiguous."""
    given = itertools.takewhile("--".__ne__, options.arguments)
    words = [word for word in given if word.startswith("--")]
    return any(name.startswith(word) for word in words for name in _LISTINGS)


def _required(args: Namespace) -> Depth | None:
    return Depth(args.require) if args.require else None


def _on_terminal() -> bool:
    return all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout))


def _options(args: Namespace, build: bool = True) -> Options:
    ansible, given = args.ansible, vars(args)
    settings = config.load(args.silence) if "silence" in given else config.Config()
    options = Options(
        args.passed,
        compare=Mode(given.get("compare", "off")),
        engine=Engine(args.engine) if given.get("engine") else None,
        record=given.get("record"),
        silence=settings.silence,
        policy=settings.policy,
        secret_names=settings.secret_names,
        exempt_names=settings.exempt_names,
        breakpoints=given.get("breakpoints", ()),
        terminal=bool(sys.stdin and sys.stdin.isatty()),
        live_output=given.get("live_output", False),
        tty=terminal.exists(),
        tape="off" if os.environ.get("PBDEBUG_TAPE") == "0" else "record",
    )
    if options.record and os.path.lexists(options.record):
        raise UsageError(f"{options.record} exists, and pbdebug never overwrites a recording.")
    if args.stack and build:
        from pbdebug.runners import stacks

        ansible = stacks.build(args.stack, say)
    return dataclasses.replace(options, ansible=ansible)


def _script(path: Path | None) -> list[str] | None:
    try:
        return None if path is None else path.read_text("utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        raise UsageError(
            f"--commands: cannot read {path}: {getattr(error, 'strerror', 'it is not UTF-8')}."
        ) from None


def _print_report(session: Session, args: Namespace) -> None:
    from pbdebug import reports

    if args.command == "demo" and not args.record:
        session.path = None  # it goes with the demo's folder
    colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    if args.format not in (None, "text") and hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    reports.write(
        session, args.format or "text", sys.stdout, colour=colour, anonymize=args.anonymize
    )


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
        _print_report(compared, args)
        return (
            status
            if status in (NOT_REPLAYED, FAILED, STOPPED)
            else compared.exit_status(_required(args))
        )


def run(args: Namespace, options: Options, resumption: Resumption | None = None) -> int:
    from pbdebug.cli import headless

    if _only_lists(options):
        return _listing(options)
    script, given = _script(args.commands), vars(args)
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
                _print_report(session, args)
            except OSError:
                # After a hang-up, the terminal has gone.
                if session.summary.run.state != "stopped":
                    raise
    return session.exit_status(_required(args))


def debug(args: Namespace, options: Options, resumption: Resumption | None = None) -> int:
    if _only_lists(options):
        return _listing(options)
    if not _on_terminal():
        instead = "demo --format text" if args.command == "demo" else "run"
        raise UsageError(
            f"The TUI needs a terminal, so nothing was run. Use `pbdebug {instead}` instead."
        )
    from pbdebug.runners.launch import Launch

    script = collections.deque(_script(args.commands) or ())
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
        _print_report(session, args)
    elif session.summary.steps and (args.command != "demo" or args.record):
        say(f"Recorded in {session.path}. `pbdebug open` browses it; `pbdebug report` prints it.")
        if command := resume_command(session.summary, session.path):
            say(f"To go on from here: {command}")
    session.close()
    return session.exit_status(_required(args))


def debug_command(args: Namespace) -> int:
    options = dataclasses.replace(_options(args, build=_on_terminal()), remember=True)
    return debug(args, *resuming.asked(args, options))


def run_command(args: Namespace) -> int:
    if args.worker and not _only_lists(options := _options(args, build=False)):
        from pbdebug.cli import workers
        from pbdebug.session.recorded import RecordedSession

        path, status = workers.record(args, options)
        with RecordedSession.open(path) as session:
            _print_report(session, args)
            own = session.exit_status(_required(args))
        return own if own == PROBLEM_FOUND and status != STOPPED else status or own
    return run(args, *resuming.asked(args, _options(args)))


def demo_command(args: Namespace) -> int:
    from pbdebug.cli import demo

    with demo.prepared(_options(args)) as options:
        return run(args, options) if args.format else debug(args, options)


def bisect_command(args: Namespace) -> int:
    from pbdebug.cli import bisect

    return bisect.main(args, _options(args, build=False))


def _from_outside(args: Namespace) -> Options:
    settings = config.load(vars(args).get("silence", ()), vars(args).get("project"))
    return Options(
        (),
        Mode(args.compare),
        silence=settings.silence,
        policy=settings.policy,
        secret_names=settings.secret_names,
        exempt_names=settings.exempt_names,
        foreign=True,
    )


def exec_command(args: Namespace) -> int:
    from pbdebug.cli import wrapping

    if not (command := args.wrapped[args.wrapped[:1] == ["--"] :]):
        raise UsageError("Name a command: `pbdebug exec -- molecule test`.")
    if args.tui and not _on_terminal():
        raise UsageError("--tui needs a terminal, so nothing was run.")
    asks = dict.fromkeys(("interactive", "terminal", "tty"), args.tui)
    return wrapping.main(
        command, dataclasses.replace(_from_outside(args), **asks), args.into, args.only
    )


def bundle_command(args: Namespace) -> int:
    from pbdebug.runners import bundle

    bundle.write(args.project, _from_outside(args))
    plugins = f"{bundle.PLUGIN},host_list,script,auto,yaml,ini,toml"
    print(
        f"Wrote {bundle.FOLDER}/ and inventory_plugins/{bundle.PLUGIN}.py. Switch it on in ansible.cfg:\n\n"
        f"    [defaults]\n    inventory_plugins = inventory_plugins\n\n    [inventory]\n    enable_plugins = {plugins}\n\n"
        "or, for a playbook in that folder, in the environment:\n\n"
        f"    ANSIBLE_INVENTORY_ENABLED={plugins}\n\n"
        f"If you have such a list already, put {bundle.PLUGIN} first in it. Each run then writes a .pbdlog file into\n"
        f"$PBDEBUG_INTO, or else among ansible-runner's artifacts, or else into {bundle.FOLDER}/recordings/.\n"
        "`pbdebug import FILE --record run.pbd` makes a recording of it."
    )
    return 0


def import_command(args: Namespace) -> int:
    from pbdebug.session import importing, spools
    from pbdebug.store import state_dir

    found = [spool for source in args.sources for spool in spools.find(source, args.allow_cut)]
    headers, path = (
        [spool.header() for spool in found],
        args.record or state_dir.new_recording_path(),
    )
    importing.write(
        path, list(map(importing.part_of, found)), headers, config.load(args.silence).silence
    )
    say(f"Recorded in {path}. `pbdebug open` browses it; `pbdebug report` prints it.")
    return 0


def dap_command(args: Namespace) -> int:
    from pbdebug.cli import editor

    editor.serve(_options)
    return 0


def _browse(session: Session) -> None:
    if not _on_terminal():
        raise UsageError(
            "The TUI needs a terminal. `pbdebug report` and `pbdebug diff` print instead."
        )
    if not session.summary.steps:
        raise UsageError("The recording holds no task. `pbdebug report` says why.")
    from pbdebug.tui import app

    app.run(session)


def _recorded(args: Namespace) -> Session:
    from pbdebug.session.recorded import RecordedSession
    from pbdebug.store import state_dir

    path, silence = args.recording or state_dir.latest(), config.load(args.silence).silence
    return RecordedSession.open(path, silence, thoroughly=args.command == "report")


def open_command(args: Namespace) -> int:
    with _recorded(args) as session:
        _browse(session)
    return 0


def report_command(args: Namespace) -> int:
    with _recorded(args) as session:
        _print_report(session, args)
        return session.exit_status(_required(args))


def diff_command(args: Namespace) -> int:
    from pbdebug.session.diff import DiffSession

    with DiffSession(
        args.recordings[0], args.recordings[1], config.load(args.silence).silence
    ) as session:
        if args.tui:
            _browse(session)
        else:
            _print_report(session, args)
        return session.exit_status(_required(args))


def list_command(args: Namespace) -> int:
    from pbdebug.model import printable
    from pbdebug.session.recorded import RecordedSession
    from pbdebug.store import state_dir

    for path in state_dir.recordings():
        try:
            with RecordedSession.open(path) as session:
                run, problems = session.summary.run, len(session.summary.roots(Severity.PROBLEM))
            when = time.strftime("%Y-%m-%d %H:%M", time.localtime(run.started))
            state = "cut short" if run.state == "running" else run.state
            line = f"{when}  {run.compare:6}  {state:9}  problems: {problems:<3} {' '.join(run.playbooks)}  {path}"
        except UsageError as error:
            line = str(error)
        print(printable(line, one_line=True))
    say(
        f"The newest {state_dir.KEEP} are kept, and all from the last {state_dir.KEEP_SECONDS // 86400} days."
    )
    return 0


def doctor_command(args: Namespace) -> int:
    from pbdebug.cli import doctor

    return doctor.examine(_options(args))
