"""A session on a recording. It executes nothing and changes nothing."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pbdebug.model import Cell
from pbdebug.session.base import Session
from pbdebug.session.board import Board
from pbdebug.session.views import Variable
from pbdebug.store import Recording


class RecordedSession(Session):
    def __init__(self, board: Board, recording: Recording) -> None:
        super().__init__(board, recording.path)
        self.recording = recording

    @staticmethod
    def open(path: Path, silence: Sequence[str] = ()) -> RecordedSession:
        recording = Recording.open(path)
        run = recording.run()
        board = Board(dataclasses.replace(run, silence=(*run.silence, *silence)))
        for name in recording.hosts():
            board.add_host(name)
        for step in recording.steps():
            board.add_step(*step)
        board.findings, board.events = recording.findings(), recording.events()
        return RecordedSession(board, recording)

    def cell(self, step: int, host: int, side: int) -> Cell | None:
        with self.lock:
            return self.recording.cell(step, host, side)

    def source(self, name: str) -> str | None:
        with self.lock:
            return self.recording.source(name)

    def output_length(self, side: int) -> int:
        with self.lock:
            return self.recording.output_length(side)

    def output(self, side: int, start: int, count: int) -> list[str]:
        with self.lock:
            return self.recording.output(side, start, count)

    def raw_variables(self, step: int, host: int) -> tuple[dict[str, Any], set[str]]:
        """The values as the step started, and the names that had changed since the step before."""
        with self.lock:
            changes = self.recording.variable_changes(0, host, step)
            changes = changes or self.recording.variable_changes(1, host, step)
        merged = {name: boxed for _, delta in changes for name, boxed in delta.items()}
        fresh = set(changes[-1][1]) if len(changes) > 1 and changes[-1][0] == step else set()
        return {name: boxed[0] for name, boxed in merged.items() if boxed}, fresh

    def variables(self, step: int, host: int) -> list[Variable]:
        values, fresh = self.raw_variables(step, host)
        return [
            Variable(name, raw, raw, changed=name in fresh) for name, raw in sorted(values.items())
        ]

    def close(self) -> None:
        with self.lock:
            self.recording.close()
