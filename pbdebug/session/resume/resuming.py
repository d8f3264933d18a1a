"""A live play's side of being answered from a recording."""

from __future__ import annotations

import collections
from collections.abc import Callable
from dataclasses import dataclass

from pbdebug.model import Step
from pbdebug.probe.protocol import AtMismatch, ItemRecorded
from pbdebug.probe.rows import Mismatch, RecordedItem, ReplayPlan
from pbdebug.probe.terms import Clear
from pbdebug.recorder.journal import Journal
from pbdebug.runners.control import Peer
from pbdebug.session.api import Planned
from pbdebug.session.breakpoints import Breakpoints
from pbdebug.session.lockstep import Gate
from pbdebug.session.prompts import Questions, Reply
from pbdebug.session.resume import plan_text
from pbdebug.session.resume.asking import REPLAYING, Asking, OnChange
from pbdebug.session.resume.past import reaches_a_host
from pbdebug.session.resume.plan import Place, Plan, place_of
from pbdebug.session.resume.planning import Planning
from pbdebug.session.resume.source import Tape
from pbdebug.store import handlers
from pbdebug.store.run_notes import Claim


@dataclass(frozen=True)
class Resumption:
    """What a front end asks for."""

    tape: Tape
    #: None for --replay, which touches no host.
    claim: Claim | None
    on_change: OnChange = "stop"
    #: For `rewind`: whether nothing pauses until a host goes live.
    hurry: bool = False
    #: Breakpoints of the run before, as `Breakpoints.saved` gives them.
    breakpoints: tuple[tuple[str, bool], ...] = ()


class Resuming:
    def __init__(
        self,
        asked: Resumption,
        journal: Journal,
        questions: Questions,
        tell: Callable[[Planned], None],
        stop: Callable[[], None],
    ) -> None:
        self.tape, self.claim = asked.tape, asked.claim
        self._journal, self._tell, self._stop = journal, tell, stop
        self._asking = Asking(asked.on_change, questions)
        self.planning = Planning(self.tape, self._asking, self)
        self._plan, self._matcher = Plan([]), self.tape.matcher()
        self._target = Breakpoints().add(asked.tape.source.start) if asked.hurry else None
        self._waiting: dict[Gate, dict[str, ReplayPlan]] = {}
        #: By step key and host: what has not been answered from the recording.
        self._live: set[tuple[str, str]] = set()
        self._acted: set[Place] = set()
        #: Ansible's own questions come again after each pass. By text, in order; in memory only.
        self._typed: dict[str, list[str | None]] = collections.defaultdict(list)
        self._times: collections.Counter[tuple[int, bool, str]] = collections.Counter()
        self._is_planned = False
        #: Why the recording is not one of this run, once that is known.
        self.refusal: str | None = None
        #: Whether a task could not be replayed, and so was not run.
        self.gave_up = False
        path = self.tape.source.path
        if self.tape.source.offline:
            self.show([f"Replaying {path}. No host will be contacted."])
        else:
            self.show([f"Resuming {path}. No host is contacted until the plan is worked out."])

    def check(self) -> None:
        if why := self.tape.refusal(self._journal.summary.run):
            self.refusal = f"{self.tape.source.path} cannot be resumed: {why}. Nothing was run."
            self._stop()

    def show(self, lines: list[str]) -> None:
        self._tell(Planned(tuple(self._journal.event("intervention", line).text for line in lines)))

    def note(self, text: str) -> None:
        self._journal.notice(text)

    def planned(self, plan: Plan) -> None:
        self._plan, self._matcher, self._is_planned = plan, self.tape.matcher(), True

    def give_up(self, text: str) -> None:
        if not (self.gave_up or self.refusal):
            self.gave_up = True
            self._journal.amend_run(error=self._journal.eraser.text(text))
        self._stop()

    def ask_once(self, text: str, ask: Callable[[Reply], None], reply: Reply) -> None:
        """For a question of Ansible's, such as a vars_prompt."""
        if self.planning.peer is None:
            return ask(reply)
        key, typed = (self.planning.passes, self._is_planned, text), self._typed[text]
        self._times[key] += 1
        if self._times[key] <= len(typed):
            return reply(typed[self._times[key] - 1])

        def answered(answer: str | None) -> None:
            typed.append(answer)
            reply(answer)

        return ask(answered)

    def arrive(self, gate: Gate) -> bool:
        """Return whether a rewind has come to its end here."""
        found = self.tape.match(self._matcher, gate.step, gate.hosts)
        live = set() if self.tape.source.offline else self._made_live(gate)
        plans = self._waiting[gate] = {
            host: each.plan for host, each in found.items() if each.plan and host not in live
        }
        replayed = [host for host, plan in plans.items() if plan.how == "replay"]
        self._live.update((gate.step.key, host) for host in gate.hosts if host not in replayed)
        if self._target and (self._target.matches(gate.step) or len(replayed) < len(gate.hosts)):
            self._target = None
            return True
        return False

    def _made_live(self, gate: Gate) -> set[str]:
        """The hosts on which a live task has notified this handler, or replaced the file that this task edits."""
        step, summary = gate.step, self._journal.summary
        overwritten = self._plan.overwritten
        live = {h for h in gate.hosts if overwritten.get(place_of(step, h), set()) & self._acted}
        for each in handlers.notifications(summary) if step.handler else ():
            if each.ran is None and step.answers(each.name):
                names = (self._journal.host_names[host] for host in each.hosts)
                live.update(h for h in names if (summary.steps[each.by].key, h) in self._live)
        return set(gate.hosts) if live and step.fingerprint and step.fingerprint.once else live

    def plans(self, gate: Gate) -> dict[str, ReplayPlan]:
        """As the gate opens."""
        plans = self._waiting.pop(gate, {})
        if reaches_a_host(gate.step) and any((gate.step.key, h) in self._live for h in gate.hosts):
            self._touch()
        return plans

    def _touch(self) -> None:
        if self.claim and not self._journal.summary.run.check:
            self.claim.touch()

    @property
    def has_touched_a_host(self) -> bool:
        summary = self._journal.summary
        return bool(self._acted or summary.steps_with("running")) and not summary.run.check

    def recorded(self, event: ItemRecorded) -> None:
        item = RecordedItem(*event["take"])
        if item.sent is not None and not item.replayed:
            self._live.add((event["key"], event["host"]))
            self._acted.add(place_of(self._journal.step(event["key"]), event["host"]))

    def resolve(self, peer: Peer, met: AtMismatch) -> None:
        step, mismatch = self._journal.step(met["key"]), Mismatch(*met["mismatch"])

        def send(answer: str) -> None:
            if answer == "run":
                self._touch()
            peer.send({"t": "answer", "answer": Clear(answer)})

        choice = self._plan.choice(step, met["host"])
        if choice == "run" or (choice and mismatch.can_keep):
            send(choice)
        else:
            self._unplanned(step, met["host"], mismatch, send)

    def _unplanned(
        self, step: Step, host: str, mismatch: Mismatch, send: Callable[[str], None]
    ) -> None:
        """Only this host is left behind, as stopping here could leave another in the middle of a block."""
        text = plan_text.mismatch(step, [host], mismatch)

        def decided(answer: str | None) -> None:
            if answer:
                self.note(
                    f"{text}\n{'It runs' if answer == 'run' else 'Its recorded result is kept'}."
                )
            elif not self.gave_up:
                self.gave_up = True
                error = f"{text}\nThe plan had not foreseen that, so the play went on without the host. Resume this run to plan again."
                self._journal.amend_run(error=error)
            send(answer or "drop")

        key = (step.key, mismatch.reason, mismatch.can_keep)
        self._asking.decide(key, text, REPLAYING[: 1 + mismatch.can_keep], decided)
