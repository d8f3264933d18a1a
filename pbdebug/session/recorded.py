"""A session on a recording. It executes nothing and changes nothing."""

from __future__ import annotations

import dataclasses
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pbdebug.model import Cell
from pbdebug.session.api import Scope, Session, Variable
from pbdebug.store import Recording
from pbdebug.store.opening import open_recording
from pbdebug.store.summary import Summary


class RecordedSession(Session):
    def __init__(self, summary: Summary, recording: Recording) -> None:
        super().__init__(summary, recording.path)
        self.recording = recording
        self._lock = threading.RLock()

    @staticmethod
    def open(path: Path, silence: Sequence[str] = (), thoroughly: bool = False) -> RecordedSession:
        """`thoroughly` checks every page of the file, which takes a moment for a large one."""
        recording = open_recording(path)
        try:
            summary = recording.summary(thoroughly)
        except BaseException:
            recording.close()
            raise
        summary.run = dataclasses.replace(summary.run, silence=(*summary.run.silence, *silence))
        return RecordedSession(summary, recording)

    def cell(self, step: int, host: int, side: int) -> Cell | None:
        with self._lock:
            return self.recording.cell(step, host, side)

    def source(self, name: str) -> str | None:
        with self._lock:
            return self.recording.source(name)

    def output_length(self, side: int) -> int:
        with self._lock:
            return self.recording.output_length(side)

    def output(self, side: int, start: int, count: int) -> list[str]:
        with self._lock:
            return self.recording.output(side, start, count)

    def host_seconds(self) -> dict[int, float]:
        with self._lock:
            return self.recording.host_seconds()

    def _raw_variables(self, step: int, host: int) -> tuple[dict[str, Any], set[str]]:
        """The values as the step started, and the names that had changed since the step before."""
        with self._lock:
            changes = self.recording.variable_changes(0, host, step)
            changes = changes or self.recording.variable_changes(1, host, step)
        merged = {name: boxed for _, delta in changes for name, boxed in delta.items()}
        fresh = set(changes[-1][1]) if len(changes) > 1 and changes[-1][0] == step else set()
        return {name: boxed[0] for name, boxed in merged.items() if boxed}, fresh

    def variables(self, at: Scope) -> list[Variable]:
        values, fresh = self._raw_variables(at.step, at.host)
        return [
            Variable(name, raw, raw, changed=name in fresh) for name, raw in sorted(values.items())
        ]

    def close(self) -> None:
        with self._lock:
            self.recording.close()
