"""Makes a recording from what runs with no parent have left."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import pbdebug
from pbdebug.model import Engine, Mode, Run, Side, UsageError
from pbdebug.probe.protocol import SpoolHeader
from pbdebug.probe.rows import StepData
from pbdebug.recorder.merging import Part, merge
from pbdebug.session.spools import Spool, key_of
from pbdebug.store import Recording

_WITHOUT_KEY = "it was imported without a key that opens it. Have whoever made the bundle import it, or make the bundle again with --seal-to"


def part_of(spool: Spool, name: str = "", hosts: Sequence[str] = ()) -> Part:
    def steps() -> Iterator[StepData]:
        return (event["step"] for event in spool.events(b'{"t":"step"') if event["t"] == "step")

    return Part(name or spool.name, steps(), spool.events(), hosts)


def write(
    path: Path,
    parts: Sequence[Part],
    headers: Sequence[SpoolHeader],
    silence: Sequence[str],
    seal_to: Sequence[str],
    directory: str = "",
) -> None:
    """Nothing is left at `path` if it fails."""
    if len({header["compare"] for header in headers}) > 1:
        raise UsageError(
            "These were recorded with different --compare modes. Import each by itself."
        )
    engine = headers[0]["engine"]
    run = Run(
        Mode(headers[0]["compare"]),
        (Side("vanilla", Engine.VANILLA), Side("mitogen", Engine.MITOGEN)),
        min(max(min(header["started"] for header in headers), 0), time.time()),
        directory=directory or headers[0]["directory"],
        silence=tuple(silence),
        pbdebug=pbdebug.__version__,
        taped=True,
        gated=False,
        sealed="" if all(map(key_of, headers)) else _WITHOUT_KEY,
    )
    recording = Recording.create(path, seal_to)
    try:
        merge(parts, run, recording, Engine(engine) if engine else None)
    except BaseException:
        recording.close()
        path.unlink()
        raise
    recording.close()
