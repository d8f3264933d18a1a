"""Works out a resume's plan and asks its questions, while Ansible waits and before any host is touched."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Protocol

from pbdebug.probe.protocol import AtGate, AtPlanning, Event
from pbdebug.probe.terms import Clear
from pbdebug.runners.control import Peer
from pbdebug.session.resume import handovers, plan_text, stale
from pbdebug.session.resume.asking import REPLAYING, Asking
from pbdebug.session.resume.plan import Plan, Question, place_of
from pbdebug.session.resume.source import Tape
from pbdebug.session.resume.visits import Visits

#: Each pass but the last finds more that is to be handed over or asked again.
_MOST_PASSES = 8


class Listener(Protocol):
    def show(self, lines: list[str]) -> None: ...

    def note(self, text: str) -> None: ...

    def planned(self, plan: Plan) -> None: ...

    def give_up(self, text: str) -> None: ...


class _Doubt(NamedTuple):
    text: str
    offers: tuple[str, ...]
    #: Is given run or keep.
    settle: Callable[[str], None]


class Planning:
    def __init__(self, tape: Tape, asking: Asking, listener: Listener) -> None:
        self._tape, self._asking, self._listener = tape, asking, listener
        #: The connection on which Ansible waits, and on which its fork reports.
        self.peer: Peer | None = None
        self.passes = 0
        self._shown: list[str] = []
        self._must_repeat = False
        self._visits, self._matcher = Visits(), tape.matcher()

    def take(self, peer: Peer, message: Event | AtGate | AtPlanning) -> None:
        self.peer = peer
        if message["t"] == "gate":
            self._at_gate(peer, message)
        elif message["t"] != "planning":
            self._visits.take(message)
        elif not self.passes or (self.passes < _MOST_PASSES and self._amend()):
            self._begin_pass()
        else:
            self._conclude(message["error"])

    def answer(self, word: str | None) -> None:
        if self.peer:
            self.peer.send({"t": "answer", "answer": None if word is None else Clear(word)})

    def _begin_pass(self) -> None:
        self.passes += 1
        self._visits, self._matcher, self._must_repeat = Visits(), self._tape.matcher(), False
        self.answer("pass")

    def _at_gate(self, peer: Peer, gate: AtGate) -> None:
        if gate["together"] and self._matcher.is_through:
            peer.send({"t": "stop"})
            return
        found = self._tape.match(self._matcher, self._visits.steps[gate["key"]], gate["hosts"])
        self._visits.matched.update({(gate["key"], host): each for host, each in found.items()})
        plans = {host: each.plan for host, each in found.items() if each.plan}
        peer.send({"t": "go", "by_item": [], "verdicts": {}, "plans": plans})

    def _amend(self) -> bool:
        """Return whether the pass has shown anything that changes what the next would see."""
        visits, tape = self._visits.in_order, self._tape
        found = list(handovers.find(visits, self._matcher, tape.number, tape.handovers))
        tape.handovers += found
        return bool(found) or any(
            [handovers.mark_taken_back(visits), stale.mark(visits, tape.reopen)]
        )

    def _conclude(self, error: str) -> None:
        plan = Plan(self._visits.in_order)
        if (lines := plan_text.plan(self._tape, plan.repeats)) != self._shown:
            self._shown = lines
            self._listener.show(lines)
        doubts = [*self._unfinished(error), *self._unsure_undoers()]
        doubts += [self._of_question(plan, each) for each in plan.questions]
        policy = self._asking.policy
        stopping = [
            d for d in doubts if policy == "stop" or (policy == "keep" and len(d.offers) < 2)
        ]
        if stopping:
            self._stop(stopping)
        else:
            self._ask(plan, doubts)

    def _unfinished(self, error: str) -> list[_Doubt]:
        # An error before the first task is one that Ansible is about to show itself.
        error = error or (self._visits.error if self._visits.in_order else "")
        if not error or self._matcher.is_through:
            return []
        text = f"The plan could not be worked out to its end: {error.rstrip('.')}."
        return [_Doubt(text, ("goes on all the same",), lambda _: None)]

    def _unsure_undoers(self) -> list[_Doubt]:
        def settle(site: str, answer: str) -> None:
            if answer == "keep":
                self._tape.lay_out(harmless=site)
                self._must_repeat = True

        offers = ("runs the block again", "keeps the block's finished tasks")
        return [
            _Doubt(
                f"{plan_text.task(step)} ran after the failure, and reports no change. Whether it has undone the work of its block is not known.",
                offers,
                partial(settle, site),
            )
            for site, step in self._tape.unsure.items()
        ]

    def _of_question(self, plan: Plan, question: Question) -> _Doubt:
        text = plan_text.mismatch(
            question.step, (v.host for v in question.visits), question.mismatch
        )

        def settle(answer: str) -> None:
            plan.choices.update({place_of(v.step, v.host): answer for v in question.visits})
            self._listener.note(
                f"{text}\n{'It runs' if answer == 'run' else 'Its recorded result is kept'}."
            )

        return _Doubt(text, REPLAYING[: 1 + question.mismatch.can_keep], settle)

    def _ask(self, plan: Plan, doubts: list[_Doubt]) -> None:
        """All at once. The front end shows them one after the other."""
        answers: list[tuple[_Doubt, str]] = []

        def decided(doubt: _Doubt, answer: str | None) -> None:
            if answer is None:
                self._stop([doubt])
                return
            answers.append((doubt, answer))
            if len(answers) == len(doubts):
                self._settle(plan, answers)

        if not doubts:
            self._settle(plan, [])
        for doubt in doubts:
            self._asking.decide(doubt.text, doubt.text, doubt.offers, partial(decided, doubt))

    def _settle(self, plan: Plan, answers: list[tuple[_Doubt, str]]) -> None:
        for doubt, answer in answers:
            doubt.settle(answer)
        if self._must_repeat:
            self._begin_pass()
        else:
            self._listener.planned(plan)
            self.answer("go")

    def _stop(self, doubts: list[_Doubt]) -> None:
        advice = "Nothing was run. `--on-change run` runs such tasks"
        if all(len(doubt.offers) > 1 for doubt in doubts):
            advice += ", and `--on-change keep` goes on with what they did before"
        self._listener.give_up("\n".join([*(doubt.text for doubt in doubts), advice + "."]))
