"""Times contenders side by side, so that a machine whose speed drifts still gives fair ratios."""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import workloads


class Sample(NamedTuple):
    wall: float
    cpu: float


def _busy() -> float:
    """CPU seconds of the whole machine, which alone counts sshd and detached processes too."""
    user, nice, system = map(int, Path("/proc/stat").read_text().split()[1:4])
    return (user + nice + system) / os.sysconf("SC_CLK_TCK")


def timed(work: Callable[[], object]) -> Sample:
    before, began = _busy(), time.perf_counter()
    work()
    return Sample(time.perf_counter() - began, _busy() - before)


def call(command: Sequence[object], folder: Path, **env: str) -> float:
    """Run it to its end, and return its peak memory in MB."""
    with open(folder / "stderr", "w+") as errors:
        process = subprocess.Popen(
            list(map(str, command)),
            cwd=folder,
            env={**workloads.environment(folder), **env},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=errors,
        )
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode not in (0, 10):
            errors.seek(0)
            sys.exit(f"{command} exited with {process.returncode}: {errors.read()[-2000:]}")
    return usage.ru_maxrss / 1024


def interleaved(
    contenders: Mapping[str, Callable[[], object]], rounds: int, reset: Callable[[], None]
) -> dict[str, list[Sample]]:
    """Every other round goes backwards."""
    samples: dict[str, list[Sample]] = {name: [] for name in contenders}
    for number in range(rounds):
        for name in list(contenders)[:: -1 if number % 2 else 1]:
            reset()
            samples[name].append(timed(contenders[name]))
        walls = "  ".join(f"{each[-1].wall:.1f}" for each in samples.values())
        print(f"round {number + 1} of {rounds}: {walls}", file=sys.stderr, flush=True)
    return samples


def ratio(measured: Sequence[float], base: Sequence[float]) -> str:
    """The median of each round's own ratio, with the lowest and the highest."""
    ratios = [one / other for one, other in zip(measured, base, strict=True)]
    return f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"


def table(title: str, heading: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    lines = [f"| {' | '.join(row)} |" for row in (heading, *rows)]
    print("", title, "", lines[0], "|---" * len(heading) + "|", *lines[1:], sep="\n", flush=True)
