"""A job written in one folder and looked for in another. This lies within one side."""

from __future__ import annotations

import posixpath
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pbdebug.compare import ssh
from pbdebug.compare.rules.base import LIKELY, SHOWN, UNKNOWN, Hit, hit
from pbdebug.model import Certainty, Job, Step, Trace


class Start(NamedTuple):
    job: Job
    trace: Trace
    step: Step


class Mismatch(NamedTuple):
    start: Start
    look: Job
    trace: Trace


def could_be_equal(first: str, second: str) -> bool:
    """A leading ~ or ~user is unknown: say no only if no home folder would make the two agree."""
    folders = [posixpath.normpath(folder) for folder in (first, second)]
    tails = [
        f"/{folder.partition('/')[2]}".rstrip("/") if folder.startswith("~") else None
        for folder in folders
    ]
    if tails[0] is None and tails[1] is None:
        return folders[0] == folders[1]
    if tails[0] is None or tails[1] is None:
        known, tail = (folders[0], tails[1]) if tails[0] is None else (folders[1], tails[0])
        return known.endswith(tail or "")
    if folders[0].partition("/")[0] == folders[1].partition("/")[0]:
        return tails[0] == tails[1]
    return tails[0].endswith(tails[1]) or tails[1].endswith(tails[0])


def mismatch(trace: Trace, starts: Mapping[str, Start]) -> Mismatch | None:
    for look in trace.looked:
        start = starts.get(look.id)
        # A job that was found is no fault, whatever the two paths look like.
        if start and look.state in (None, "missing"):
            elsewhere = start.trace.delegate != trace.delegate and ssh.machine(
                start.trace
            ) != ssh.machine(trace)
            if elsewhere or not could_be_equal(start.job.folder, look.folder):
                return Mismatch(start, look, trace)
    return None


def _reason(found: Mismatch) -> tuple[str, str, str, Certainty]:
    start, look, trace = found
    if start.trace.delegate != trace.delegate:
        hosts = [each.delegate or "the host itself" for each in (start.trace, trace)]
        return (
            "delegation",
            f"The job starts on {hosts[0]} and is looked for on {hosts[1]}.",
            "Give both tasks the same delegate_to.",
            SHOWN,
        )
    if start.job.account != look.account:
        users = [account or "the login user" for account in (start.job.account, look.account)]
        return (
            "become",
            f"The job starts as {users[0]} and is looked for as {users[1]}, each in their own home folder.",
            "Give both tasks the same become and become_user.",
            SHOWN,
        )
    if start.trace.async_dir != trace.async_dir:
        return (
            "ansible_async_dir",
            "The two tasks have a different ansible_async_dir.",
            "Set ansible_async_dir once, for both tasks.",
            SHOWN,
        )
    if trace.engine == "mitogen" and trace.async_dir != "~/.ansible_async":
        return (
            "ansible_async_dir",
            "Mitogen starts a job in ~/.ansible_async whatever ansible_async_dir says, while async_status follows the setting.",
            "Leave ansible_async_dir at its default.",
            SHOWN if could_be_equal(start.job.folder, "~/.ansible_async") else LIKELY,
        )
    # One setting that starts with ~ gave two folders, so ~ was expanded in two ways.
    if (trace.async_dir or "").startswith("~"):
        return (
            "HOME",
            "The two tasks expand ~ differently. Most likely $HOME, under which the job is written, is not the home folder in passwd.",
            "Set ansible_async_dir to the absolute path of $HOME/.ansible_async.",
            LIKELY,
        )
    fix = "Set ansible_async_dir to the folder in which the job is written."
    return "cause not known", "The two folders differ, and the cause is not known.", fix, UNKNOWN


def describe(labels: Sequence[str], found: Sequence[Mismatch | None]) -> Hit | None:
    sides = {labels[side]: each for side, each in enumerate(found) if each}
    if not sides:
        return None
    first = next(iter(sides.values()))
    reason, cause, fix, certainty = _reason(first)
    who = "Both sides look" if len(sides) == 2 else f"{next(iter(sides)).capitalize()} looks"
    variable = "ansible_async_dir"
    return hit(
        "async-mismatch",
        f"{who} for the async job where it was not written ({reason})",
        "async_dir",
        [
            each and f"written in {each.start.job.folder}, looked for in {each.look.folder}"
            for each in found
        ],
        evidence=[
            line
            for label, each in sides.items()
            for line in (
                f"{label}: '{each.start.step.name}' writes in {each.start.job.folder}",
                f"{label}: async_status looks in {each.look.folder}",
            )
        ],
        cause=cause,
        fix=fix,
        certainty=certainty,
        keys=((reason, *sides),),
        predicted=all(each.trace.predicted for each in sides.values()),
        setting=variable if variable in first.trace.origins else None,
        defined_at=first.trace.origins.get(variable) or first.start.step.where or None,
    )
