"""Finds a Python that a release of ansible-core supports on the controller."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from packaging.version import Version

from pbdebug.runners.stacks import uv
from pbdebug.runners.stacks.request import Unfit


def supported(core: Version) -> range:
    """The minor versions of Python 3. Ansible supports three, and moves up every second series."""
    oldest = 9 + (core.minor - 14) // 2
    return range(oldest, oldest + 3)


def installed(core: Version) -> Path | None:
    """The running Python if it will do. Otherwise the oldest, which suits old Mitogen best."""
    if sys.version_info.minor in supported(core):
        return Path(sys.executable)
    fitting = [python for python in _others() if python[0] in supported(core)]
    return min(fitting, key=lambda python: python[0])[1] if fitting else None


def minor_for(core: Version) -> int:
    """Of the Python that `obtain` gives."""
    if sys.version_info.minor in supported(core):
        return sys.version_info.minor
    return min(
        (minor for minor, _ in _others() if minor in supported(core)), default=supported(core)[0]
    )


def obtain(core: Version, progress: Callable[[str], None]) -> Path:
    if python := installed(core):
        return python
    minors = supported(core)
    wanted = f"3.{minors[0]}"
    progress(f"Downloading Python {wanted} for ansible-core {core}")
    try:
        uv.run("python", "install", "--no-bin", wanted)
        return Path(uv.run("python", "find", "--system", "--managed-python", wanted).strip())
    except uv.UvError as error:
        raise Unfit(
            f"ansible-core {core} needs Python {wanted} to 3.{minors[-1]}. None is installed, "
            f"and uv could not download one:\n{error}"
        ) from None


@functools.cache
def _others() -> list[tuple[int, Path]]:
    return [*_pyenv(), *_known_to_uv()]


def _pyenv() -> Iterator[tuple[int, Path]]:
    """Its shims run only the version that is selected, so look behind them."""
    roots = [os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv"]
    roots += [Path(folder).parent for folder in os.get_exec_path() if Path(folder).name == "shims"]
    for root in roots:
        for python in sorted(Path(root).glob("versions/3.*/bin/python3"), reverse=True):
            name = re.fullmatch(r"3\.(\d+)\.\d+", python.parents[1].name)
            if name and os.access(python, os.X_OK):
                yield int(name[1]), python


def _known_to_uv() -> Iterator[tuple[int, Path]]:
    """Those on PATH, and those that uv manages."""
    with contextlib.suppress(uv.UvError):
        listing = uv.run("python", "list", "--only-installed", "--output-format=json")
        for python in json.loads(listing):
            parts = python["version_parts"]
            if (python["implementation"], python["variant"], parts["major"]) == (
                "cpython",
                "default",
                3,
            ):
                yield parts["minor"], Path(python["path"]).absolute()
