"""What lies ahead of a live play, and what its running hosts are waiting for."""

from __future__ import annotations

import time
from typing import assert_never

from pbdebug.model import Step
from pbdebug.model.reading import read
from pbdebug.probe.protocol import OutlineEvent, PhaseChanged
from pbdebug.probe.rows import Play
from pbdebug.session.api import Activity


class Outline:
    """Its lists are replaced, never changed, so that a status can hold them."""

    def __init__(self) -> None:
        #: Every task loaded so far, for breakpoints to be checked against.
        self.known: list[Step] = []
        self.upcoming: list[Step] = []
        self.later: list[Step] = []
        self._plays: list[Play] = []

    def take(self, event: OutlineEvent) -> None:
        match event["t"]:
            case "known":
                self.known = [*self.known, *read(list[Step], event["steps"])]
            case "plan":
                steps = (*self.upcoming, *read(list[Step], event["steps"]))
                planned = {step.order: step for step in steps}
                self.upcoming = sorted(planned.values(), key=lambda step: step.order)
            case "plays":
                self._plays = list(map(Play._make, event["plays"]))
            case "play":
                places = [play.where for play in self._plays]
                if event["where"] in places:
                    later = self._plays[places.index(event["where"]) + 1 :]
                    self.later = [read(Step, step) for play in later for step in play.steps]
            case _:
                assert_never(event)

    def reach(self, reached: Step) -> None:
        self.upcoming = [step for step in self.upcoming if step.order > reached.order]


class Activities:
    def __init__(self) -> None:
        #: By step key, host and process: the activity, and which retry it is on.
        self._all: dict[tuple[str, str, int], tuple[Activity, str]] = {}

    def start(self, process: int, key: str, host: str, side: int) -> None:
        self._all[key, host, process] = (Activity("starting", time.monotonic(), side), "")

    def change(self, process: int, event: PhaseChanged) -> None:
        at = (event["key"], event["host"], process)
        if at in self._all:
            activity, retry = self._all[at]
            retry = event["retry"] or retry
            phase = ", ".join(filter(None, (event["phase"], event["item"], retry)))
            self._all[at] = (activity._replace(phase=phase), retry)

    def end_item(self, process: int, key: str, host: str) -> None:
        if found := self._all.get((key, host, process)):
            self._all[key, host, process] = (found[0], "")

    def end(self, process: int, key: str, host: str) -> None:
        self._all.pop((key, host, process), None)

    def of(self, key: str, host: str) -> Activity | None:
        found = self._all.get((key, host, 0)) or self._all.get((key, host, 1))
        return found[0] if found else None
