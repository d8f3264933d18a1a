"""Starts the process that evaluates, feeds it what it asks for, and ends it if it takes too long."""

from __future__ import annotations

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from typing import Any

from pbdebug.evaluator.questions import Answer, Dialect, Need, Question

SECONDS = 10
_KEPT = ("PATH", "PYTHONPATH", "PYTHONUSERBASE", "HOME", "LD_LIBRARY_PATH")
Supply = Callable[[Need, str], Any]


class Evaluator:
    def __init__(self, dialect: Dialect, hash_seed: int) -> None:
        self._dialect, self._hash_seed = dialect, hash_seed
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._exits = contextlib.ExitStack()

    def _start(self) -> subprocess.Popen[bytes]:
        # Ansible reads its settings and makes folders as it is imported.
        folder = self._exits.enter_context(tempfile.TemporaryDirectory(prefix="pbdebug-"))
        open(settings := os.path.join(folder, "ansible.cfg"), "x").close()
        environment = {name: os.environ[name] for name in _KEPT if name in os.environ}
        environment.update(ANSIBLE_CONFIG=settings, ANSIBLE_HOME=folder, ANSIBLE_LOCAL_TEMP=folder)
        environment.update(PYTHONUTF8="1", PYTHONHASHSEED=str(self._hash_seed % 2**32))
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "pbdebug.evaluator.server", json.dumps(self._dialect)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd=folder,
            env=environment,
            start_new_session=True,
        )
        self._exits.enter_context(process)
        self._exits.callback(process.kill)
        return process

    def ask(self, question: Question, moment: str, supply: Supply) -> Answer:
        """While `moment` stays the same, what was supplied is kept."""
        with self._lock:
            process = self._process = self._process or self._start()
            assert process.stdin and process.stdout
            timer = threading.Timer(SECONDS, process.kill)
            timer.start()
            try:
                message: Any = [moment, question]
                while True:
                    process.stdin.write(json.dumps(message).encode() + b"\n")
                    process.stdin.flush()
                    if not (line := process.stdout.readline()).endswith(b"\n"):
                        raise BrokenPipeError
                    kind, subject = json.loads(line)
                    if kind in ("value", "undefined", "error", "unknown"):
                        return Answer(kind, subject)
                    message = supply(kind, subject)
            except BrokenPipeError:
                self._stop()
                return Answer(
                    "unknown", f"it takes more than {SECONDS} seconds, or too much memory"
                )
            except BaseException:
                self._stop()
                raise
            finally:
                timer.cancel()

    def _stop(self) -> None:
        self._process = None
        with contextlib.suppress(BrokenPipeError):
            self._exits.close()

    def close(self) -> None:
        if process := self._process:
            process.kill()
        with self._lock:
            self._stop()
