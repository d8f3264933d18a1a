"""The user's state directory: recordings that were not given a name, and saved breakpoints."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import shutil
import tempfile
import time
from pathlib import Path

import platformdirs

from pbdebug.model import UsageError

#: A recording goes once it is neither among the newest KEEP nor younger than KEEP_SECONDS.
KEEP = 20
KEEP_SECONDS = 7 * 24 * 3600
_LISTED = 50
_WITHOUT_A_TASK = "no-task"
_OURS = "run-????????-??????-*.auto.pbd"


def folder(name: str, create: bool = False) -> Path:
    state = platformdirs.user_state_path("pbdebug")
    if create:
        try:
            state.mkdir(0o700, parents=True, exist_ok=True)
            (state / name).mkdir(0o700, exist_ok=True)
        except OSError as error:
            raise UsageError(f"Cannot use the state directory {state}: {error.strerror}.") from None
    return state / name


def recordings() -> list[Path]:
    """Newest first."""
    return sorted(folder("recordings").glob(_OURS), reverse=True)


def latest() -> Path:
    if found := recordings():
        return found[0]
    raise UsageError(f"There is no recording in {folder('recordings')} yet. Name one.")


def keep_without_a_task(path: Path) -> None:
    """The latest run in which no task ran is kept for `why` alone. Its own name stays free."""
    with contextlib.suppress(OSError, UsageError):
        shutil.move(path, folder("recordings", create=True) / _WITHOUT_A_TASK)
    path.unlink(missing_ok=True)


def latest_even_without_a_task() -> Path:
    candidates = [*recordings()[:1], folder("recordings") / _WITHOUT_A_TASK]
    found = [each for each in candidates if each.exists()]
    return max(found, key=lambda each: each.stat().st_mtime) if found else latest()


def new_recording_path() -> Path:
    """Prune old recordings, and name the next."""
    now = time.time()
    try:
        place = folder("recordings", create=True)
    except UsageError:
        place = None
    if place is None or not os.access(place, os.W_OK):  # a read-only home must not stop a play
        place = Path(tempfile.mkdtemp(prefix="pbdebug-recording-"))
    for path in recordings()[KEEP - 1 :]:
        with contextlib.suppress(OSError):
            if now - path.stat().st_mtime > KEEP_SECONDS:
                path.unlink()
                path.with_name(path.name + "-journal").unlink()
    stamp = time.strftime("%Y%m%d-%H%M%S", time.gmtime(now))
    return place / f"run-{stamp}-{int(now % 1 * 1000):03}-{os.getpid()}.auto.pbd"


def _about(kind: str, path: str, create: bool = False) -> Path:
    return folder(kind, create) / (hashlib.sha256(os.fsencode(path)).hexdigest()[:24] + ".json")


def note_recording(playbook: str, recording: Path) -> None:
    """Also for one that was given a name: resuming an older one would repeat its work."""
    with contextlib.suppress(OSError, UsageError):
        every = [recording.absolute(), *recordings_of(playbook)]
        listed = list(map(str, dict.fromkeys(every)))[:_LISTED]
        _write(_about("latest", os.path.realpath(playbook), True), listed)


def recordings_of(playbook: str) -> list[Path]:
    """Newest first."""
    try:
        found = json.loads(_about("latest", os.path.realpath(playbook)).read_text())
    except (OSError, ValueError):
        return []
    return list(map(Path, found if isinstance(found, list) else [found]))


def load_breakpoints(project: str) -> list[tuple[str, bool]]:
    try:
        return [
            (str(text), bool(on))
            for text, on in json.loads(_about("breakpoints", project).read_text())
        ]
    except (OSError, ValueError, TypeError):
        return []


def save_breakpoints(project: str, breakpoints: list[tuple[str, bool]]) -> None:
    _write(_about("breakpoints", project, create=True), breakpoints)


def _write(path: Path, value: object) -> None:
    draft = path.with_suffix(f".{os.getpid()}")
    with open(draft, "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        json.dump(value, file)
    draft.replace(path)
