"""What each ansible-playbook says about itself and its play, as opposed to about a task."""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Iterator
from typing import Any, assert_never

from pbdebug.model import Engine, Side
from pbdebug.model.reading import read
from pbdebug.probe import protocol, rows
from pbdebug.recorder import early_exit
from pbdebug.recorder.journal import Journal

Told = (
    protocol.Hello
    | protocol.Hooks
    | protocol.MitogenLoaded
    | protocol.RunBegan
    | protocol.CommandLine
    | protocol.Recap
    | protocol.RunEnded
    | protocol.Broke
)


@dataclasses.dataclass
class Process:
    """What is known of one ansible-playbook."""

    #: The side that its current play runs as.
    side: int
    #: Fields of `Side`.
    facts: dict[str, Any] = dataclasses.field(default_factory=dict)
    engines: set[Engine] = dataclasses.field(default_factory=set)
    tail: collections.deque[str] = dataclasses.field(
        default_factory=lambda: collections.deque(maxlen=2000)
    )
    #: Whether no task of its can start any more.
    complete: bool = False


class Processes:
    def __init__(self, journal: Journal, engine: Engine | None) -> None:
        self._journal = journal
        self._mode = journal.summary.run.compare
        self._all = [Process(engine.side if engine else n) for n in range(self._mode.processes)]
        #: Feature to hook points.
        self.applied: dict[str, list[str]] = {}
        self.missing: dict[str, list[str]] = {}
        #: Whether pbdebug itself cannot go on. The run's error says why.
        self.broken = False
        self._describe_sides()

    def __getitem__(self, number: int) -> Process:
        return self._all[number]

    def __iter__(self) -> Iterator[Process]:
        return iter(self._all)

    def take(self, number: int, event: Told) -> None:
        process, amend = self._all[number], self._journal.amend_run
        match event["t"]:
            case "hello":
                process.facts.update(
                    ansible_core=event["ansible_core"],
                    python=event["python"],
                    system=event["system"],
                    executable=event["executable"],
                )
                if event["protocol"] != protocol.VERSION:
                    self.fail("The probe is from another version of pbdebug. Reinstall it.")
            case "hooks":
                self.applied, self.missing = event["applied"], event["missing"]
                self._unavailable(early_exit.unavailable(self.missing))
                run = self._journal.summary.run
                amend(taped=run.taped and "tape" not in self.missing)
                if refusal := early_exit.refusal(
                    self.missing, process.facts["ansible_core"], bool(run.source)
                ):
                    self.fail(refusal)
            case "mitogen":
                process.facts.update(mitogen=event["version"], lent=event["lent"])
                if event["problem"]:
                    self._unavailable({"Mitogen": event["problem"]})
            case "run":
                if number == 0:
                    settings = tuple(map(tuple, event["settings"]))
                    amend(playbooks=tuple(event["playbooks"]), settings=settings)
                    amend(inventory=read(rows.Inventory, event["inventory"]), check=event["check"])
            case "arguments":
                amend(arguments=tuple(event["words"]))
            case "recap":
                process.facts["recap"] = {
                    host: {"failed" if k == "failures" else k: n for k, n in counts.items()}
                    for host, counts in event["recap"].items()
                }
            case "end":
                process.complete, process.facts["rc"] = True, event["rc"]
                if event.get("error"):
                    amend(error=event["error"])
            case "broke":
                self.fail(event["text"])
            case _:
                assert_never(event)
        self._describe_sides()

    def runs_as(self, number: int, engine: Engine) -> None:
        process = self._all[number]
        process.side = engine.side
        if engine not in process.engines:
            process.engines.add(engine)
            self._describe_sides()

    def fail(self, text: str) -> None:
        if not self.broken:
            self.broken = True
            self._journal.amend_run(error=text)

    def ended_early(self, number: int, rc: int | None, problem: str, expected: bool) -> None:
        """It exited before the end of its playbooks. `expected` if it was told to stop."""
        process = self._all[number]
        process.complete, process.facts["rc"] = True, 128 - rc if rc and rc < 0 else rc
        self._describe_sides()
        if expected or self._journal.summary.run.error or rc == 0:
            return
        if rc is None:
            self.fail(f"ansible-playbook was lost: {problem}.")
        elif "ansible_core" not in process.facts and early_exit.lacked_probe(process.tail):
            self.fail(early_exit.NO_PROBE)
        else:
            self._journal.amend_run(error=early_exit.from_output(list(process.tail), rc))

    def _unavailable(self, more: dict[str, str]) -> None:
        self._journal.amend_run(unavailable={**self._journal.summary.run.unavailable, **more})

    def _describe_sides(self) -> None:
        sides = []
        for engine in Engine:
            process = self._all[min(engine.side, len(self._all) - 1)]
            live = engine in process.engines if process.engines else engine.side == process.side
            predicted = self._mode.predicts and (not live or len(process.engines) == 2)
            hidden = (("mitogen", "lent") if engine is Engine.VANILLA else ()) + (
                ("rc", "recap") if not live else ()
            )
            facts = {name: value for name, value in process.facts.items() if name not in hidden}
            sides.append(Side(engine.value, engine, live, predicted, **facts))
        self._journal.amend_run(sides=(sides[0], sides[1]))
