"""A live play's side of being answered from a recording."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from pbdebug.probe.protocol import AtMismatch, Clear, Mismatch, ReplayPlan
from pbdebug.recorder.journal import Journal
from pbdebug.runners.control import Peer
from pbdebug.session.breakpoints import Breakpoints
from pbdebug.session.lockstep import Gate
from pbdebug.session.prompts import Questions
from pbdebug.session.resume import mismatches
from pbdebug.session.resume.source import Tape


@dataclass(frozen=True)
class Resumption:
    """What a front end asks for."""

    tape: Tape
    on_change: mismatches.OnChange = "stop"
    #: For `rewind`: whether nothing pauses until a host goes live.
    hurry: bool = False
    #: Breakpoints of the run before, as `Breakpoints.saved` gives them.
    breakpoints: tuple[tuple[str, bool], ...] = ()


class Resuming:
    def __init__(
        self, asked: Resumption, journal: Journal, questions: Questions, stop: Callable[[], None]
    ) -> None:
        self.tape, self._journal, self._stop = asked.tape, journal, stop
        self._offline = asked.tape.source.offline
        self._mismatches = mismatches.Mismatches(asked.on_change, self._offline, questions)
        self._target = Breakpoints().add(asked.tape.source.start) if asked.hurry else None
        self._cues: dict[Gate, dict[str, ReplayPlan]] = {}
        self._said: set[tuple[str, str]] = set()
        #: Why the recording is not one of this run, once that is known.
        self.refusal: str | None = None
        #: Whether the play was stopped at a task that could not be replayed.
        self.gave_up = False

    def check(self) -> None:
        if why := self.tape.refusal(self._journal.summary.run):
            self.refusal = f"{self.tape.source.path} cannot be resumed: {why}. Nothing was run."
            self._stop()

    def arrive(self, gate: Gate) -> bool:
        """Return whether a rewind has come to its end here."""
        plans = self._cues[gate] = self.tape.plans(gate.step, gate.hosts)
        replayed = len(plans) == len(gate.hosts) and all(c.how == "replay" for c in plans.values())
        if self._target and (self._target.matches(gate.step) or not replayed):
            self._target = None
            return True
        return False

    def plans(self, gate: Gate) -> dict[str, ReplayPlan]:
        return self._cues.pop(gate, {})

    def resolve(self, peer: Peer, met: AtMismatch) -> None:
        step, mismatch = self._journal.step(met["key"]), Mismatch._make(met["mismatch"])
        text = mismatches.describe(step, met["host"], mismatch)

        def decided(answer: str | None) -> None:
            if answer is None:
                self._give_up(text)
            elif (step.key, mismatch.reason) not in self._said:
                self._said.add((step.key, mismatch.reason))
                done = (
                    "It is unknown"
                    if self._offline
                    else "It runs"
                    if answer == "run"
                    else "Its recorded result is kept"
                )
                self._journal.notice(f"{text}\n{done}, on every host in that case.")
            peer.send({"t": "answer", "answer": None if answer is None else Clear(answer)})

        self._mismatches.resolve(step, text, mismatch, met["can_keep"], decided)

    def _give_up(self, text: str) -> None:
        if not self.gave_up:
            self.gave_up = True
            then = "goes on, with that task unknown" if self._offline else "runs such tasks"
            self._journal.amend_run(error=f"{text}\nStopped there. `--on-change run` {then}.")
            self._stop()
