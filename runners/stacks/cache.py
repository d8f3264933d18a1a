"""One cached environment for each pair of releases, and set of other requirements."""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import platformdirs
from packaging.requirements import Requirement
from packaging.version import Version

from pbdebug.model import UsageError
from pbdebug.runners.stacks import published, pythons, uv
from pbdebug.runners.stacks.request import CORE, MITOGEN, Unfit

_IMPORTS = "import ansible.cli.playbook, ansible_mitogen.strategy, ansible_mitogen.connection"


def _home(core: Version, mitogen: Version, others: Sequence[str]) -> Path:
    more = "-" + hashlib.sha256(repr(sorted(others)).encode()).hexdigest()[:10] if others else ""
    return platformdirs.user_cache_path("pbdebug").absolute() / "stacks" / f"{core}-{mitogen}{more}"


def find(core: Version, mitogen: Version, others: Sequence[str] = ()) -> Path | None:
    """`ready` is written last, so a killed build is not found. Nor is one whose Python has gone."""
    home = _home(core, mitogen, others)
    whole = (home / "ready").exists() and (home / "bin/python").exists()
    return home if whole and not _substitute(home, core, mitogen, others) else None


def _substitute(
    home: Path, core: Version, mitogen: Version, others: Sequence[str]
) -> UsageError | None:
    """The error to give if the environment holds another release than was asked for."""
    folder = next(home.glob("lib/*/site-packages"), home)
    for package, version in ((CORE, core), (MITOGEN, mitogen)):
        if (got := published.installed_version(folder, package)) != version:
            return uv.substituted(f"{package}=={version}", got)
    for wanted in map(Requirement, others):
        got = published.installed_version(folder, wanted.name)
        if got and not wanted.specifier.contains(got, prereleases=True):
            return uv.substituted(str(wanted), got)
    return None


def create(
    core: Version, mitogen: Version, progress: Callable[[str], None], others: Sequence[str] = ()
) -> Path:
    # It is built in place, under a lock, because a virtual environment cannot be moved.
    home = _home(core, mitogen, others)
    try:
        with _locked(home, progress) as lock:
            if not find(core, mitogen, others):
                python = pythons.obtain(core, progress)
                progress(
                    f"Installing ansible-core {core} and Mitogen {mitogen}"
                    + "".join(f", {each}" for each in others)
                )
                shutil.rmtree(home, ignore_errors=True)
                try:
                    _install(
                        home, python, (f"{CORE}=={core}", f"{MITOGEN}=={mitogen}", *others), lock
                    )
                    if error := _substitute(home, core, mitogen, others):
                        raise error
                    _check_imports(home, core, mitogen)
                except BaseException:
                    shutil.rmtree(home, ignore_errors=True)
                    raise
                (home / "ready").touch()
    except OSError as error:
        raise UsageError(
            f"Cannot build in {home.parent}: {error.strerror}. XDG_CACHE_HOME chooses the place."
        ) from None
    return home


@contextlib.contextmanager
def _locked(home: Path, progress: Callable[[str], None]) -> Iterator[int]:
    home.parent.mkdir(0o700, parents=True, exist_ok=True)
    with open(f"{home}.lock", "w") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            progress("Waiting for another pbdebug that is building the same stack")
            fcntl.flock(file, fcntl.LOCK_EX)
        yield file.fileno()


def _install(home: Path, python: Path, wanted: Sequence[str], lock: int) -> None:
    try:
        uv.run("venv", "--no-project", "--python", python, home, lock=lock)
        # The collections in `ansible` take minutes to compile, and few of them are ever used.
        options = [
            *(["--compile-bytecode"] if len(wanted) == 2 else []),
            "--python",
            f"{home}/bin/python",
        ]
        uv.run("pip", "install", *options, *wanted, lock=lock)
    except uv.UvError as error:
        kind = Unfit if isinstance(error, uv.Unsatisfiable) else UsageError
        raise kind(f"Cannot install {' with '.join(wanted)}:\n{error}") from None


def _check_imports(home: Path, core: Version, mitogen: Version) -> None:
    # Importing Ansible reads its config and makes folders; neither must be the user's.
    with tempfile.TemporaryDirectory(prefix="pbdebug-") as scratch:
        config = Path(scratch, "ansible.cfg")
        config.touch()
        environment = {k: v for k, v in os.environ.items() if not k.startswith("ANSIBLE_")}
        environment |= {"ANSIBLE_CONFIG": str(config), "ANSIBLE_HOME": scratch}
        done = subprocess.run(
            [home / "bin/python", "-I", "-c", _IMPORTS],
            cwd=scratch,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2]
        raise Unfit(f"Mitogen {mitogen} does not load in ansible-core {core}: {cause}")
