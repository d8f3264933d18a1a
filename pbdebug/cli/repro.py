"""pbdebug repro: the smallest project that shows a recording's first failure or divergence."""

from __future__ import annotations

import functools
import os
import re
import subprocess
import tempfile
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from pbdebug.cli.messages import say
from pbdebug.model.errors import UsageError

if TYPE_CHECKING:
    from pbdebug.session.recorded import RecordedSession

_SECONDS = 60


def add_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("recording", type=Path, nargs="?", metavar="RECORDING")
    add("--into", type=Path, required=True, metavar="DIR", help="a new or empty folder")
    add(
        "--anonymize",
        action="store_true",
        help="replace host names, addresses, users and home paths",
    )
    add(
        "--ansible",
        type=Path,
        metavar="PATH",
        help="the ansible-playbook to try the project with (default: the one on PATH, else pbdebug's)",
    )


def _write(files: dict[str, str], folder: Path) -> None:
    for name in files:
        if not (folder / name).resolve().is_relative_to(folder.resolve()):
            raise UsageError(f"The recording names a file outside the project: {name!r}.")
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with (folder / name).open("x", encoding="utf-8", errors="backslashreplace") as file:
            file.write(text)


def _try(ansible: Path | None, files: dict[str, str], options: Sequence[str]) -> str:
    from pbdebug.model import Mode
    from pbdebug.repro import making
    from pbdebug.runners.options import Options
    from pbdebug.session.api import State
    from pbdebug.session.live import LiveSession

    with tempfile.TemporaryDirectory(prefix="pbdebug-") as root:
        # The user's own settings would bring in their inventory, plugins and log.
        _write({"ansible.cfg": "", **files}, folder := Path(root, "project"))
        env = {name: value for name, value in os.environ.items() if not name.startswith("ANSIBLE_")}
        given = Options(
            ["site.yml", *options],
            Mode.OFF,
            ansible=ansible,
            record=Path(root, "run.pbd"),
            tape="off",
            cwd=folder,
            env=env,
        )
        with LiveSession.start(given) as session:
            has_ended = session.wait(lambda status: status.state is State.ENDED, _SECONDS)
            return making.signature(session) if has_ended else ""


def _refusal(session: RecordedSession, ansible: Path | None) -> str:
    """Before 2.19, Ansible has no sandbox for Jinja, so someone else's templates could do anything."""
    from pbdebug.runners import executable
    from pbdebug.store import state_dir

    run = session.summary.run
    own = (
        state_dir.recordings_of(os.path.join(run.directory, run.playbooks[0]))
        if run.playbooks
        else []
    )
    path = session.recording.path.resolve()
    if path.parent == state_dir.folder("recordings").resolve() or path in map(Path.resolve, own):
        return ""
    command = [*executable.ansible_playbook(ansible, os.environ), "--version"]
    said = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True).stdout
    version = re.search(r"core (\d+)\.(\d+)", said)
    if version and (int(version[1]), int(version[2])) >= (2, 19):
        return ""
    return "the recording was not made here, and only ansible-core 2.19 or later runs its Jinja in a sandbox"


def _disguise(session: RecordedSession) -> Callable[[str], str]:
    from pbdebug.reports.identities import aliases_for

    aliases = aliases_for(session)
    for host in session.summary.run.inventory.hosts if session.summary.run.inventory else ():
        aliases.host(host)
    # Without its dash, an alias can stand in the name of a variable.
    return lambda text: re.sub(r"(host|user|address)-(?=\d)", r"\1", aliases.replace(text))


def main(args: Namespace) -> int:
    from pbdebug.repro import making, readme
    from pbdebug.session.recorded import RecordedSession
    from pbdebug.store import state_dir

    if os.path.lexists(args.into) and (not args.into.is_dir() or any(args.into.iterdir())):
        raise UsageError(f"{args.into} is not empty. Name a new folder with --into.")
    with RecordedSession.open(args.recording or state_dir.latest_even_without_a_task()) as session:
        if sealed := session.summary.run.sealed:
            raise UsageError(
                f"A reproduction needs the sealed part of the recording, and {sealed}."
            )
        if session.recording.format < 3:
            raise UsageError(
                "This recording is too old to tell what each task read. Record the run again."
            )
        disguise = _disguise(session) if args.anonymize else str
        run = functools.partial(_try, args.ansible)
        made = making.make(session, run, _refusal(session, args.ansible), disguise)
        _write({**made.files, "README.md": disguise(readme.text(session, made))}, args.into)
    said = f"It is untested: {made.untested}." if made.untested else "It gives the same error."
    say(
        f"Wrote {args.into}. {said} Only known secrets are left out, so look through it before you pass it on."
    )
    return 0
