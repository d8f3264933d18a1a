"""--stack: chooses the pair of releases that a request means, and gives its environment."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from pbdebug.runners.stacks import cache, published, pythons
from pbdebug.runners.stacks.request import CORE, MITOGEN, OLDEST, Unfit, parse, pinned

Progress = Callable[[str], None]


def build(spec: str, progress: Progress) -> Path:
    """The folder of the environment for 'ansible-core==X,mitogen==Y', or for any other requirements.

    Raises UsageError for a request that cannot be met; Unfit, if other releases might do.
    """
    versions, others = parse(spec)
    wanted = {CORE: SpecifierSet(), MITOGEN: SpecifierSet(), **versions}
    core, mitogen = pinned(wanted[CORE]), pinned(wanted[MITOGEN])
    exact = bool(core and mitogen)
    if core and mitogen and (home := cache.find(core, mitogen, others)):
        return home
    if not exact:
        progress(f"Looking for the newest releases that fit {spec}")
    refusals = []
    for core in _cores(wanted[CORE]):
        try:
            if others:
                core = published.core_beside(others, core, wanted[CORE])
            mitogen = _mitogen_for(core, wanted[MITOGEN])
            home = cache.create(core, mitogen, progress, others)
        except Unfit as refusal:
            refusals.append(refusal)
        else:
            if not exact:
                progress(f"Using ansible-core {core} and Mitogen {mitogen}")
            return home
    raise refusals[0] if refusals else _unpublished(CORE, wanted[CORE])


def core_for(others: list[str], versions: SpecifierSet, preferred: Version | None) -> Version:
    """A release that the other requirements allow."""
    refusals = []
    fits = [preferred] if preferred and preferred in versions else []
    for core in itertools.chain(fits, _cores(versions)):
        try:
            return published.core_beside(
                others, core, SpecifierSet(f"=={core}") if core is preferred else versions
            )
        except Unfit as refusal:
            refusals.append(refusal)
    raise refusals[0] if refusals else _unpublished(CORE, versions)


def _cores(versions: SpecifierSet) -> Iterator[Version]:
    """The newest of each series. Those that would need a Python downloaded come last."""
    later = []
    for core in published.descending(CORE, versions, by_series=True):
        if pythons.installed(core):
            yield core
        else:
            later.append(core)
    yield from later


def _mitogen_for(core: Version, versions: SpecifierSet) -> Version:
    refusal = None
    for mitogen in published.descending(MITOGEN, versions):
        if cache.find(core, mitogen) or not (refusal := published.refusal(mitogen, core)):
            return mitogen
        if core.release[:2] >= published.accepted_cores(mitogen)[0]:
            break  # too new for this release, so for every older one too
    raise Unfit(refusal) if refusal else _unpublished(MITOGEN, versions)


def _unpublished(package: str, versions: SpecifierSet) -> Unfit:
    latest = published.newest(package, SpecifierSet())
    return Unfit(
        f"The package index has no release that matches {package}{versions}. "
        f"pbdebug works with {OLDEST[package]} and later; the newest is {latest}."
    )
