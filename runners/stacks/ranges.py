"""The stacks that bisect goes through: a range of one package, with the other held still."""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from pbdebug.model import UsageError
from pbdebug.runners import executable, stacks
from pbdebug.runners.stacks import published, pythons
from pbdebug.runners.stacks.request import CORE, MITOGEN, OLDEST, check_supported, parse

_MITOGEN_VERSION = "import mitogen; print(*mitogen.__version__, sep='.')"


@dataclass(frozen=True)
class Range:
    package: str
    #: Oldest first.
    releases: list[Version]
    other: str
    held: Version
    #: Where `held` came from, for the user.
    reason: str
    others: Sequence[str] = ()

    def spec(self, release: str) -> str:
        return ",".join([f"{self.package}=={release}", f"{self.other}=={self.held}", *self.others])


def resolve(package: str, text: str, stack: str | None, ansible: Path | None) -> Range:
    """`text` is OLD..NEW. With NEW left out, the range ends at the newest release."""
    versions = _bounds(package, text)
    other = CORE if package == MITOGEN else MITOGEN
    named, others = parse(stack) if stack is not None else ({}, [])
    if package in named:
        raise UsageError(f"--stack must leave out {package}, because that is being bisected.")
    releases = sorted(r for r in published.descending(package, versions) if not r.is_prerelease)
    if len(releases) < 2:
        found = f"only {releases[0]}" if releases else "no release"
        raise UsageError(f"The package index has {found} of {package} in {text}; bisect needs two.")
    if other == CORE and others:  # `ansible` brings its own
        held = stacks.core_for(others, named.get(CORE, SpecifierSet()), _own_version(CORE, ansible))
        return Range(package, releases, other, held, "it fits --stack", others)
    if not named and (own := _own_version(other, ansible)):
        return Range(package, releases, other, own, "the version in your own Ansible", others)
    held, whole = _newest_fitting(other, named.get(other, SpecifierSet()), releases)
    reason = "the newest that fits the whole range" if whole else "none fits the whole range"
    return Range(package, releases, other, held, "from --stack" if named else reason, others)


def _bounds(package: str, text: str) -> SpecifierSet:
    old, dots, new = text.partition("..")
    try:
        first, last = Version(old if dots else ""), Version(new) if new else None
    except InvalidVersion:
        example = "0.3.7..0.3.30" if package == MITOGEN else "2.18.0..2.19.3"
        raise UsageError(
            f"{text!r} is not a range. Write it as OLD..NEW, like {example}."
        ) from None
    if last and last <= first:
        raise UsageError(f"In the range {text}, the older release must come first.")
    check_supported(package, first)
    return SpecifierSet(f">={first.public}" + (f",<={last.public}" if last else ""))


def _newest_fitting(
    other: str, versions: SpecifierSet, ends: list[Version]
) -> tuple[Version, bool]:
    """Also whether it fits both ends of the range. If none does, the newest of all."""
    newest = None
    for version in published.descending(other, versions, by_series=other == CORE):
        newest = newest or version
        if other == CORE:
            refused = [published.refusal(end, version) for end in (ends[0], ends[-1])]
            if not any(refused) and pythons.installed(version):
                return version, True
        elif published.accepted_cores(version)[0] <= ends[0].release[:2]:
            return version, not published.refusal(version, ends[-1])
    if newest is None:
        raise UsageError(f"The package index has no release that matches {other}{versions}.")
    return newest, False


def _own_version(package: str, ansible: Path | None) -> Version | None:
    """None unless it is a published release that pbdebug supports."""
    banner = _output(*executable.ansible_playbook(ansible, os.environ), "--version")
    if package == CORE:
        found = re.search(r"\[core ([\d.]+)\]", banner)
    else:
        python = re.search(r"^ *python version = .* \((/.*)\)$", banner, re.MULTILINE)
        found = python and re.match(
            r"(\d+\.\d+\.\d+)$", _output(python[1], "-I", "-c", _MITOGEN_VERSION)
        )
    if not found or Version(found[1]) < OLDEST[package]:
        return None
    return published.newest(package, SpecifierSet(f"=={found[1]}"))


def _output(*command: str) -> str:
    try:
        return subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=60
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        return ""
