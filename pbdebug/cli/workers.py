"""pbdebug run --worker: other machines run the play, and their results become one recording."""

from __future__ import annotations

import dataclasses
import getpass
import os
import re
import signal
from argparse import Namespace
from functools import partial
from pathlib import Path

from pbdebug.cli.messages import say
from pbdebug.model import Failure, UsageError
from pbdebug.model.exits import FAILED, STOPPED
from pbdebug.recorder.merging import Part
from pbdebug.runners import executable
from pbdebug.runners.options import Options
from pbdebug.runners.workers import job, splitting
from pbdebug.runners.workspace import Workspace
from pbdebug.session import importing, spools
from pbdebug.store import state_dir

_NOT_WITH = (
    "stack",
    "ansible",
    "commands",
    "breakpoints",
    "resume",
    "replay",
    "resume_key",
    "live_output",
    "stuck_after",
)
#: The option that makes Ansible ask, and how its question starts.
_PASSWORDS = {
    r"-[bCDvKJ]*k[bCDvKJ]*|--ask-pass": "SSH password",
    r"-[bCDvkJ]*K[bCDvkJ]*|--ask-become-pass": "BECOME password",
    r"-[bCDvkK]*J[bCDvkK]*|--ask-vault-pass(?:word)?": "Vault password",
}


def _shares(args: Namespace, options: Options, project: Path) -> list[list[str]]:
    """None at all for a single worker, which runs the playbook as it is."""
    if len(args.worker) == 1:
        return []
    listing = splitting.list_hosts(
        [*executable.ansible_playbook(None, os.environ), *options.arguments]
    )
    reasons = splitting.hazards(project, job.arguments_for(project, options.arguments, None))
    reasons += (
        ["a play on localhost would run on one worker, and the others would not see what it sets"]
        if listing.on_localhost
        else []
    )
    if reasons and not args.split_anyway:
        listed = "".join(f"\n  {reason}" for reason in reasons)
        raise UsageError(
            f"Sharing the hosts out would change what this playbook means:{listed}\nUse one worker, or give --split-anyway."
        )
    if not listing.hosts:
        raise UsageError("No host matches the playbook.")
    return splitting.shares(listing.hosts, min(len(args.worker), len(listing.hosts)))


def _listed(files: list[Path]) -> str:
    return ", ".join(map(str, files))


def _print(name: str, everything: bool, line: str) -> None:
    if everything or line.startswith(("PLAY [", "TASK [", "RUNNING HANDLER [")):
        say(f"{name}: {line if everything else line.rstrip(' *')}")


def record(args: Namespace, options: Options) -> tuple[Path, int]:
    """The recording, and the exit status if no finding outranks it."""
    if used := [name for name in _NOT_WITH if getattr(args, name)]:
        raise UsageError(
            f"A worker runs its own Ansible and cannot be paused, so --worker takes no --{used[0].replace('_', '-').removesuffix('points')}."
        )
    if options.compare == "twin":
        raise UsageError("--worker takes --compare shadow, rehearse or off.")
    project, workspace = Path.cwd(), Workspace()
    try:
        shares = _shares(args, options, project)
        asked = [
            prompt
            for flag, prompt in _PASSWORDS.items()
            if any(re.fullmatch(flag, word) for word in options.arguments)
        ]
        passwords = {rf"^{prompt}.*:\s*$": getpass.getpass(f"{prompt}: ") for prompt in asked}
        private = job.pack(project, workspace.path / "sent", options, shares)
        say(f"Sending {project} to {len(shares) or 1} worker{('s' if len(shares) > 1 else '')}.")
        if private.sent:
            say(
                f"These may hold credentials, and go too, as the project needs them: {_listed(private.sent)}"
            )
        if private.kept:
            say(
                f"These may hold credentials, and stay here, as nothing names them: {_listed(private.kept)}"
            )
        jobs = {}
        for number, command in enumerate(args.worker[: len(shares) or 1]):
            name = f"worker {number + 1}"
            jobs[name] = job.Job(
                command,
                workspace.path / "sent",
                workspace.path / str(number),
                partial(_print, name, args.show_output),
            )
            jobs[name].start(
                job.arguments_for(project, options.arguments, number if shares else None), passwords
            )
        stopped = _wait(list(jobs.values()))
        path = options.record or state_dir.new_recording_path()
        _merge(path, jobs, shares or [[]], options, project)
    finally:
        workspace.remove()
    codes = [each.rc for each in jobs.values()]
    return path, STOPPED if stopped else FAILED if None in codes else next(filter(None, codes), 0)


def _wait(jobs: list[job.Job]) -> bool:
    """Return whether the user stopped them."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        for each in jobs:
            each.thread.join()
    except KeyboardInterrupt:
        say("Stopping the workers' commands. One on another machine may go on with the play.")
        for each in jobs:
            each.stop()
        for each in jobs:
            each.thread.join(20)
        return True
    finally:
        signal.signal(signal.SIGTERM, before)
    return False


def _merge(
    path: Path, jobs: dict[str, job.Job], shares: list[list[str]], options: Options, project: Path
) -> None:
    parts, headers = [], []
    for (name, each), hosts in zip(jobs.items(), shares, strict=True):
        if found := each.spools():
            spool = dataclasses.replace(spools.find(found[0], may_be_cut=True)[0], name=name)
            headers.append(spool.header())
            parts.append(importing.part_of(spool, name, hosts))
        else:
            each.rc = each.rc or None
            parts.append(Part(name, (), (), hosts, each.last_words()))
    if not headers:
        raise Failure("\n".join(f"{part.name} has left no results: {part.lost}" for part in parts))
    importing.write(path, parts, headers, options.silence, options.seal_to, str(project))
