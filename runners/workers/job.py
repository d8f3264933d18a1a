"""What is sent to a worker, and one worker's run from `transmit` to `process`."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import re
import shlex
import shutil
import signal
import subprocess
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from pbdebug.keys import keyring
from pbdebug.model import UsageError
from pbdebug.probe import log
from pbdebug.runners import bundle, executable
from pbdebug.runners.options import Options
from pbdebug.runners.workers import private_files

_OURS = ".pbdebug"
_LEFT_OUT = shutil.ignore_patterns(
    ".git",
    ".hg",
    ".venv",
    "venv",
    ".tox",
    ".cache",
    "node_modules",
    "__pycache__",
    "*.pbd",
    "*.pbdlog",
    bundle.FOLDER,
    _OURS,
)
_LARGEST = 200 << 20
_HOST_KEYS = "ANSIBLE_HOST_KEY_CHECKING"
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def _files(project: Path, folder: Path) -> Iterator[Path]:
    """With links and empty folders, and without `folder`, which may lie in the project."""
    for parent, folders, files in os.walk(project):
        left_out = _LEFT_OUT(parent, [*folders, *files])
        folders[:] = [
            n for n in folders if n not in left_out and not folder.is_relative_to(Path(parent, n))
        ]
        kept = (name for name in (*folders, *files) if name not in left_out)
        yield from (Path(parent, name).relative_to(project) for name in kept)


def pack(
    project: Path, folder: Path, options: Options, shares: Sequence[Sequence[str]]
) -> private_files.Private:
    """Fill ansible-runner's private data folder: the project, the probe, Mitogen and each worker's hosts."""
    files, size = [], 0
    for file in _files(project, folder):
        files.append(file)
        if (size := size + (project / file).lstat().st_size) > _LARGEST:
            raise UsageError(
                f"--worker sends the current folder, and it holds over {_LARGEST >> 20} MB. Start in a smaller one."
            )
    private = private_files.sort(project, files, options.arguments, keyring().path)
    (folder / "project").mkdir(parents=True)
    for file in sorted({*files} - {*private.kept}):
        source, target = project / file, folder / "project" / file
        if source.is_symlink() or source.is_file():
            shutil.copy2(source, target, follow_symlinks=False)
        elif source.is_dir():
            target.mkdir()
    ours = folder / "project" / _OURS
    masked = dataclasses.replace(options, masks_output=True, seal_to=[keyring().public])
    bundle.write_probe(ours, masked, checks_host_keys_by_environment=_HOST_KEYS in os.environ)
    executable.lend_mitogen(folder / "links")
    shutil.copytree(folder / "links", ours / "lent", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.rmtree(folder / "links")
    for number, hosts in enumerate(shares):
        (ours / f"hosts-{number}").write_text("".join(f"{name}\n" for name in hosts), "utf-8")
    return private


def arguments_for(project: Path, given: Sequence[str], share: int | None) -> list[str]:
    """The project lies elsewhere there, so a path into it is made relative."""
    inside = re.compile(rf"^(@|--[a-z-]+=@?)?{re.escape(str(project))}/")
    words = [inside.sub(lambda found: found[1] or "", word) for word in given]
    return words if share is None else [*words, "--limit", f"@{_OURS}/hosts-{share}"]


class Job:
    def __init__(
        self, command: str, folder: Path, results: Path, printed: Callable[[str], None]
    ) -> None:
        self.command, self._folder, self.results, self._printed = command, folder, results, printed
        #: ansible-playbook's exit status, if the worker came to tell it.
        self.rc: int | None = None
        self._said: list[str] = []
        self._process: subprocess.Popen[bytes] | None = None

    def start(self, arguments: Sequence[str], passwords: Mapping[str, str]) -> None:
        self.results.mkdir(0o700)
        with open(self.results / "stderr", "wb") as errors:
            pipe = subprocess.PIPE
            self._process = subprocess.Popen(
                self.command,
                shell=True,
                stdin=pipe,
                stdout=pipe,
                stderr=errors,
                start_new_session=True,
            )
        threading.Thread(target=self._transmit, args=(arguments, passwords), daemon=True).start()
        self.thread = threading.Thread(target=self._receive, daemon=True)
        self.thread.start()

    def _transmit(self, arguments: Sequence[str], passwords: Mapping[str, str]) -> None:
        from ansible_runner import interface

        assert self._process and self._process.stdin
        env = {
            "PBDEBUG_WORKER": _OURS,
            "PBDEBUG_ARTIFACT": "0",
            "ANSIBLE_INVENTORY_PLUGINS": f"{_OURS}/probe/boot",
            "ANSIBLE_INVENTORY_ENABLED": "pbdebug_probe",
            _HOST_KEYS: os.environ.get(_HOST_KEYS, "True"),
        }
        with contextlib.suppress(OSError), self._process.stdin as stream:  # `_receive` says why
            interface.run(
                streamer="transmit",
                _output=stream,
                private_data_dir=str(self._folder),
                binary="ansible-playbook",
                cmdline=shlex.join(arguments),
                envvars=env,
                passwords=dict(passwords),
                settings={"suppress_output_file": True},
                fact_cache_type="",  # or it would replace the project's own
                suppress_env_files=True,
                omit_event_data=True,
                cancel_callback=lambda: False,
            )

    def _receive(self) -> None:
        from ansible_runner import interface

        assert self._process
        try:
            interface.run(
                streamer="process",
                _input=self._process.stdout,
                private_data_dir=str(self.results),
                event_handler=self._event,
                status_handler=lambda status, **_: self._said.append(
                    str(status.get("job_explanation", ""))
                ),
                quiet=True,
                cancel_callback=lambda: False,
            )
            self.rc = int((self.results / "artifacts/rc").read_text())
        except Exception as error:
            log.fault("running on a worker", error)
            self._said += [] if isinstance(error, FileNotFoundError) else [str(error)]
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(10)
        self.stop()

    def _event(self, event: dict[str, Any]) -> bool:
        for line in _COLOUR.sub("", str(event.get("stdout", ""))).splitlines():
            self._said = [*self._said[-20:], line]
            self._printed(line)
        return False  # keep it off the disk

    def stop(self) -> None:
        if self._process and self._process.poll() is None:
            with contextlib.suppress(OSError):
                os.killpg(self._process.pid, signal.SIGTERM)

    def spools(self) -> list[Path]:
        return sorted((self.results / "artifacts").glob("*.pbdlog"))

    def last_words(self) -> str:
        errors = (self.results / "stderr").read_text("utf-8", "replace").strip().splitlines()
        lines = errors[-3:] or [line for line in self._said if line.strip()][-3:]
        return " ".join(lines)[:600] or "it said nothing"
