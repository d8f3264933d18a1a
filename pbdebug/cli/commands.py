"""One function for each command, returning its exit status."""

from __future__ import annotations

import dataclasses
import time
from argparse import Namespace
from typing import TYPE_CHECKING

from pbdebug.cli import config, repro, resuming, why
from pbdebug.cli.choices import on_terminal, options_from_outside, options_of, required
from pbdebug.cli.messages import say
from pbdebug.cli.playing import debug, only_lists, run
from pbdebug.cli.showing import browse, print_report
from pbdebug.keys import checked, keyring
from pbdebug.model.errors import UsageError
from pbdebug.model.exits import PROBLEM_FOUND, STOPPED
from pbdebug.model.text import count

if TYPE_CHECKING:
    from pbdebug.session.api import Session


def debug_command(args: Namespace) -> int:
    options = dataclasses.replace(options_of(args, build=on_terminal()), remember=True)
    return debug(args, *resuming.asked(args, options))


def run_command(args: Namespace) -> int:
    if args.worker and not only_lists(options := options_of(args, build=False)):
        from pbdebug.cli import workers
        from pbdebug.session.recorded import RecordedSession

        path, status = workers.record(args, options)
        with RecordedSession.open(path) as session:
            print_report(session, args)
            own = session.exit_status(required(args))
        return own if own == PROBLEM_FOUND and status != STOPPED else status or own
    return run(args, *resuming.asked(args, options_of(args)))


def demo_command(args: Namespace) -> int:
    from pbdebug.cli import demo

    with demo.prepared(options_of(args)) as options:
        return run(args, options) if args.format else debug(args, options)


def bisect_command(args: Namespace) -> int:
    from pbdebug.cli import bisect

    return bisect.main(args, options_of(args, build=False))


def trial_command(args: Namespace) -> int:
    from pbdebug.cli import trial

    return trial.main(args, options_of(args))


def exec_command(args: Namespace) -> int:
    from pbdebug.cli import wrapping

    if not (command := args.wrapped[args.wrapped[:1] == ["--"] :]):
        raise UsageError("Name a command: `pbdebug exec -- molecule test`.")
    if args.tui and not on_terminal():
        raise UsageError("--tui needs a terminal, so nothing was run.")
    asks = dict.fromkeys(("interactive", "terminal", "tty"), args.tui)
    return wrapping.main(
        command, dataclasses.replace(options_from_outside(args), **asks), args.into, args.only
    )


def bundle_command(args: Namespace) -> int:
    from pbdebug.runners import bundle

    options = options_from_outside(args)
    try:
        readers = [keyring().lasting_public(), *options.seal_to]
    except UsageError as error:
        if not (readers := list(options.seal_to)):
            raise UsageError(f"{error} Nobody could read the runs, so give --seal-to.") from None
        say(str(error))
    bundle.write(args.project, dataclasses.replace(options, seal_to=readers))
    plugins = f"{bundle.PLUGIN},host_list,script,auto,yaml,ini,toml"
    print(
        f"Wrote {bundle.FOLDER}/ and inventory_plugins/{bundle.PLUGIN}.py. Switch it on in ansible.cfg:\n\n"
        f"    [defaults]\n    inventory_plugins = inventory_plugins\n\n    [inventory]\n    enable_plugins = {plugins}\n\n"
        "or, for a playbook in that folder, in the environment:\n\n"
        f"    ANSIBLE_INVENTORY_ENABLED={plugins}\n\n"
        f"If you have such a list already, put {bundle.PLUGIN} first in it. Each run then writes a .pbdlog file into\n"
        f"$PBDEBUG_INTO, or else among ansible-runner's artifacts, or else into {bundle.FOLDER}/recordings/.\n"
        "`pbdebug import FILE --record run.pbd` makes a recording of it. The file is sealed to your key,\n"
        "and to each one that is given with --seal-to."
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
    settings, parts = (
        config.load(args.silence, None, args.seal_to),
        list(map(importing.part_of, found)),
    )
    importing.write(path, parts, headers, settings.silence, settings.seal_to)
    if not all(map(spools.key_of, headers)):
        say(
            f"Only names, statuses and failure messages were imported: {keyring().why_closed()}, for `pbdebug bundle --seal-to KEY`."
        )
    say(f"Recorded in {path}. `pbdebug open` browses it; `pbdebug report` prints it.")
    return 0


def key_command(args: Namespace) -> int:
    print(keyring().lasting_public())
    return 0


def share_command(args: Namespace) -> int:
    from pbdebug.store import opening, state_dir

    readers = None if args.open else checked(args.to, "--to")
    opening.share(args.recording or state_dir.latest(), args.record, readers)
    if args.open:
        say(
            f"Wrote {args.record}, which anyone can read. Only known secrets are masked, so look through it first."
        )
    else:
        say(f"Wrote {args.record}, sealed to you and to {count(len(args.to), 'other key')}.")
    return 0


def dap_command(args: Namespace) -> int:
    from pbdebug.cli import editor

    editor.serve()
    return 0


def _recorded(args: Namespace) -> Session:
    from pbdebug.session.recorded import RecordedSession
    from pbdebug.store import state_dir

    path, silence = args.recording or state_dir.latest(), config.load(args.silence).silence
    return RecordedSession.open(path, silence, thoroughly=args.command == "report")


def open_command(args: Namespace) -> int:
    with _recorded(args) as session:
        browse(session)
    return 0


def report_command(args: Namespace) -> int:
    with _recorded(args) as session:
        print_report(session, args)
        return session.exit_status(required(args))


def why_command(args: Namespace) -> int:
    return why.main(args)


def repro_command(args: Namespace) -> int:
    return repro.main(args)


def diff_command(args: Namespace) -> int:
    from pbdebug.session.diff import DiffSession

    with DiffSession(
        args.recordings[0], args.recordings[1], config.load(args.silence).silence, args.diff
    ) as session:
        if args.tui:
            browse(session)
        else:
            print_report(session, args)
        return session.exit_status(required(args))


def list_command(args: Namespace) -> int:
    from pbdebug.model import printable
    from pbdebug.session.recorded import RecordedSession
    from pbdebug.store import state_dir
    from pbdebug.store.verdict import outcome_of

    for path in state_dir.recordings():
        try:
            with RecordedSession.open(path) as session:
                run, said = session.summary.run, outcome_of(session.summary)
            when = time.strftime("%Y-%m-%d %H:%M", time.localtime(run.started))
            line = f"{when}  {' '.join(run.playbooks)}  {said}  {path}"
        except UsageError as error:
            line = str(error)
        print(printable(line, one_line=True))
    say(
        f"The newest {state_dir.KEEP} are kept, and all from the last {state_dir.KEEP_SECONDS // 86400} days."
    )
    return 0


def doctor_command(args: Namespace) -> int:
    from pbdebug.cli import doctor

    return doctor.examine(options_of(args))
