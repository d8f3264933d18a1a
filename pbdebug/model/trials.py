"""What a trial has found out, beyond its findings."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple


class TrialRun(NamedTuple):
    #: What was tried, as in "Mitogen, with fork isolation at site.yml:4".
    what: str
    recording: str


class Remedy(NamedTuple):
    """What has become of one divergence."""

    task: str
    path: str
    #: What has cured it; None if nothing has.
    cure: str | None
    tried: tuple[str, ...]


@dataclass(frozen=True)
class TrialOutcome:
    #: patch: safe with the patch. unknown: the reset does not reset, or the trial was cut short.
    verdict: Literal["safe", "patch", "unsafe", "unknown"]
    #: In a sentence or two.
    conclusion: str
    runs: tuple[TrialRun, ...]
    remedies: tuple[Remedy, ...] = ()
    patch: str | None = None
    #: Vanilla's time over that of Mitogen with the patch.
    speed_up: float | None = None
    #: Each host on which what the runs left behind was not compared, with the reason.
    unsurveyed: tuple[str, ...] = ()
