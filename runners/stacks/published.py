"""Which releases are published, and which ansible-core a Mitogen release says it accepts."""

from __future__ import annotations

import functools
import importlib.metadata
import re
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from pbdebug.model import UsageError
from pbdebug.runners.stacks import pythons, uv
from pbdebug.runners.stacks.request import CORE, MITOGEN, OLDEST, Unfit

# uv leaves out the releases that its Python is too old for, and this one is too old for none.
_ANY_PYTHON = ("--python", sys.executable, "--python-version", "3.99")


def newest(package: str, versions: SpecifierSet) -> Version | None:
    requirement = f"{package}{versions & f'>={OLDEST[package]}'}"
    with tempfile.TemporaryDirectory(prefix="pbdebug-") as folder:
        answer = Path(folder, "requirements.txt")
        options = ("--no-deps", "--no-header", "--resolution=highest", "--output-file", answer)
        try:
            uv.run("pip", "compile", "-", *options, *_ANY_PYTHON, stdin=requirement)
        except uv.UvError as error:
            if type(error) is uv.Unsatisfiable:
                return None
            raise UsageError(f"Cannot look up {package} in the package index:\n{error}") from None
        found = re.search(rf"^{package}==([^\s;]+)", answer.read_text(), re.MULTILINE)
    if not (found and versions.contains(found[1], prereleases=True)):
        raise uv.substituted(requirement, found and found[1])
    return Version(found[1])


def core_beside(others: Sequence[str], newest_core: Version, versions: SpecifierSet) -> Version:
    """The release of that series which the other requirements allow: `ansible` asks for one of its own."""
    series = f"{CORE}{versions & f'=={newest_core.major}.{newest_core.minor}.*'}"
    python = ("--python", sys.executable, "--python-version", f"3.{pythons.minor_for(newest_core)}")
    with tempfile.TemporaryDirectory(prefix="pbdebug-") as folder:
        answer = Path(folder, "requirements.txt")
        try:
            uv.run(
                "pip",
                "compile",
                "-",
                "--output-file",
                answer,
                *python,
                stdin="\n".join([series, *others]),
            )
        except uv.UvError as error:
            kind = Unfit if type(error) is uv.Unsatisfiable else UsageError
            raise kind(f"Cannot install {', '.join(others)} with {series}:\n{error}") from None
        found = re.search(rf"^{CORE}==([^\s;]+)", answer.read_text(), re.MULTILINE)
    if not found:
        raise uv.substituted(series, None)
    return Version(found[1])


def descending(package: str, versions: SpecifierSet, by_series: bool = False) -> Iterator[Version]:
    """uv cannot list releases, so ask again and again for the newest below the last."""
    version = newest(package, versions)
    while version:
        yield version
        below = f"<{version.major}.{version.minor}" if by_series else f"<{version}"
        version = newest(package, versions & below)


def installed_version(folder: Path, package: str) -> Version | None:
    found = importlib.metadata.distributions(name=package, path=[str(folder)])
    return next((Version(each.version) for each in found), None)


@functools.cache
def accepted_cores(mitogen: Version) -> tuple[tuple[int, ...], tuple[int, ...] | None]:
    """The oldest and newest series. Later releases of Mitogen name no newest."""
    with tempfile.TemporaryDirectory(prefix="pbdebug-") as folder:
        options = ("--no-deps", "--python", sys.executable, "--target", folder)
        try:
            uv.run("pip", "install", *options, f"{MITOGEN}=={mitogen}")
        except uv.UvError as error:
            kind = Unfit if isinstance(error, uv.Unsatisfiable) else UsageError
            raise kind(f"Cannot fetch Mitogen {mitogen}:\n{error}") from None
        if (got := installed_version(Path(folder), MITOGEN)) != mitogen:
            raise uv.substituted(f"{MITOGEN}=={mitogen}", got)
        loaders = Path(folder, "ansible_mitogen/loaders.py")
        text = loaders.read_text("utf-8") if loaders.exists() else ""
    pattern = r"^ANSIBLE_VERSION_(MIN|MAX) = \((\d+), *(\d+)\)"
    limits = {end: (int(a), int(b)) for end, a, b in re.findall(pattern, text, re.MULTILINE)}
    return limits.get("MIN", (0, 0)), limits.get("MAX")


def refusal(mitogen: Version, core: Version) -> str | None:
    oldest, latest = accepted_cores(mitogen)
    if latest and core.release[:2] > latest:
        return f"Mitogen {mitogen} accepts ansible-core up to {latest[0]}.{latest[1]}, not {core}."
    if core.release[:2] < oldest:
        return f"Mitogen {mitogen} accepts ansible-core from {oldest[0]}.{oldest[1]}, not {core}."
    return None
