"""What each ansible-playbook says about itself and its play, as opposed to about a task."""

from __future__ import annotations

import collections
import dataclasses
import os
from typing import TYPE_CHECKING, Any

from pbdebug.model import ENGINES, Side, Step
from pbdebug.runners.control import PROTOCOL, Message, Peer
from pbdebug.runners.lockstep import Gate
from pbdebug.session import diagnosis
from pbdebug.store import shelf

if TYPE_CHECKING:
    from pbdebug.session.live import LiveSession


@dataclasses.dataclass
class _Process:
    """What is known of one ansible-playbook, whichever side its plays run as."""

    facts: dict[str, Any] = dataclasses.field(default_factory=dict)
    engines: set[str] = dataclasses.field(default_factory=set)
    tail: collections.deque[str] = dataclasses.field(
        default_factory=lambda: collections.deque(maxlen=2000)
    )
    connected: bool = False
    #: Whether it reached the end of its playbooks.
    complete: bool = False
    exit: Message | None = None


class Reception:
    """`on_NAME` takes the message of that type. All run on the session's thread, under its lock."""

    def __init__(self, session: LiveSession, processes: int) -> None:
        self._session = session
        self.processes = [_Process() for _ in range(processes)]
        self.peers: dict[int, Peer] = {}
        self.hooks: dict[str, dict[str, list[str]]] = {}
        self._plays: list[list[str]] = []

    def update_run(self, **changes: Any) -> None:
        sides = []
        for number, engine in enumerate(ENGINES):
            own = min(number, len(self.processes) - 1)
            process = self.processes[own]
            live = engine in (process.engines or {ENGINES[self._session.intake.sides[own]]})
            predicted = self._session.options.compare == "shadow" and (
                not live or len(process.engines) == 2
            )
            hidden = ("mitogen", "lent") * (engine == "vanilla") + ("rc", "recap") * (not live)
            facts = {name: value for name, value in process.facts.items() if name not in hidden}
            sides.append(Side(engine, engine, live, predicted, **facts))
        self._session.board.run = dataclasses.replace(
            self._session.board.run, sides=(sides[0], sides[1]), **changes
        )

    def on_call(self, process: int, peer: None, message: Message) -> None:
        message["call"]()

    def on_hello(self, process: int, peer: Peer, message: Message) -> None:
        self.peers[process], self.processes[process].connected = peer, True
        self.processes[process].facts.update(
            {name: message[name] for name in ("ansible_core", "python", "system", "executable")}
        )
        self.update_run()
        if message["protocol"] != PROTOCOL:
            self._session.fail("The probe is from another version of pbdebug. Reinstall it.")
        if self._session.state == "stopping":
            peer.send({"t": "stop"})

    def on_hooks(self, process: int, peer: Peer, message: Message) -> None:
        self.hooks = {name: message[name] for name in ("applied", "missing")}
        self.update_run(
            unavailable={
                **self._session.board.run.unavailable,
                **diagnosis.unavailable(message["missing"]),
            }
        )
        if refusal := diagnosis.refusal(
            message["missing"], self.processes[process].facts["ansible_core"]
        ):
            self._session.fail(refusal)

    def on_mitogen(self, process: int, peer: Peer, message: Message) -> None:
        self.processes[process].facts.update(mitogen=message["version"], lent=message["lent"])
        if message["problem"]:
            self.update_run(
                unavailable={**self._session.board.run.unavailable, "Mitogen": message["problem"]}
            )
        self.on_hooks(process, peer, message)

    def on_run(self, process: int, peer: Peer, message: Message) -> None:
        if process:
            return
        self.update_run(
            playbooks=tuple(message["playbooks"]), settings=tuple(map(tuple, message["settings"]))
        )
        if self._session.options.remember:
            self._session.project = os.path.dirname(
                os.path.realpath(os.path.join(self._session.launch.cwd, message["playbooks"][0]))
            )
            for text, enabled in shelf.load_breakpoints(self._session.project):
                self._session.breakpoints.add(text).enabled = enabled

    def on_arguments(self, process: int, peer: Peer, message: Message) -> None:
        self.update_run(arguments=tuple(message["words"]))
        known = self._session.debugger.known_tasks()
        for each in (
            self._session.breakpoints if process == 0 and self._session.options.interactive else ()
        ):
            if not any(map(each.matches, known)):
                self._session.messages.append(
                    f"Breakpoint {each.number}: {each} matches no task loaded so far."
                )

    def on_known(self, process: int, peer: Peer, message: Message) -> None:
        self._session.known += map(Step.from_json, message["steps"])

    def on_plays(self, process: int, peer: Peer, message: Message) -> None:
        self._plays = message["plays"]

    def on_play(self, process: int, peer: Peer, message: Message) -> None:
        places = [where for where, _ in self._plays]
        if message["where"] in places:
            self._session.later_plays = [
                name for _, name in self._plays[places.index(message["where"]) + 1 :]
            ]

    def on_plan(self, process: int, peer: Peer, message: Message) -> None:
        planned = {
            step.order: step
            for step in (*self._session.upcoming, *map(Step.from_json, message["steps"]))
        }
        self._session.upcoming = sorted(planned.values(), key=lambda step: step.order)

    def on_source(self, process: int, peer: Peer, message: Message) -> None:
        self._session.recording.put_source(message["name"], message["text"])

    def on_redact(self, process: int, peer: Peer, message: Message) -> None:
        self._session.recording.redact(message["text"], message["token"])
        words = tuple(
            word.replace(message["text"], message["token"])
            for word in self._session.board.run.arguments
        )
        self.update_run(arguments=words)

    def on_output(self, process: int, peer: None, message: Message) -> None:
        self.processes[process].tail.append(message["text"])
        if not self._session.failed:
            self._session.intake.output(process, message["text"])

    def on_warning(self, process: int, peer: Peer, message: Message) -> None:
        self._session.intake.event("warning", message["text"], self._session.intake.sides[process])

    def on_notice(self, process: int, peer: Peer, message: Message) -> None:
        if message["text"] not in self._session.messages:
            self._session.messages.append(message["text"])
            self._session.intake.event(
                "notice", message["text"], self._session.intake.sides[process]
            )

    def on_recap(self, process: int, peer: Peer, message: Message) -> None:
        renamed = {"failures": "failed"}
        recap = {
            host: {renamed.get(k, k): n for k, n in counts.items()}
            for host, counts in message["recap"].items()
        }
        self.processes[process].facts["recap"] = recap

    def on_ask(self, process: int, peer: Peer | None, message: Message) -> None:
        def send(answer: str | None) -> None:
            assert peer
            peer.send({"t": "answer", "answer": answer})

        self._session.questions.ask(
            process, message["text"], message["private"], message.get("reply", send)
        )
        if self._session.state == "stopping":
            self._session.questions.cancel()

    def on_gate(self, process: int, peer: Peer, message: Message) -> None:
        if message["kind"] == "end":
            self.processes[process].complete = True
            self.processes[process].facts["rc"] = message["rc"]
            self._session.conductor.lockstep.finish(process)
            return
        if self._session.state == "stopping":
            peer.send({"t": "stop"})
            return
        if engine := message.get("engine"):
            self._session.intake.sides[process] = ENGINES.index(engine)
            if engine not in self.processes[process].engines:
                self.processes[process].engines.add(engine)
                self.update_run()
        step = Step.from_json(message["step"])
        for host in message["hosts"]:
            self._session.intake.host(host)
        gate = Gate(
            process,
            peer,
            message["kind"],
            step,
            message["hosts"],
            message["lockstep"],
            message.get("item", ""),
        )
        if gate.kind == "item":
            self._session.conductor.item_gates.append(gate)
        else:
            self._session.conductor.lockstep.arrive(gate)
            self._session.drop_upcoming(step)
        if self._session.state == "starting":
            self._session.state = "running"

    def on_closed(self, process: int, peer: Peer, message: Message) -> None:
        if peer is self.peers.get(process):
            self.processes[process].connected = False
        conductor = self._session.conductor
        conductor.item_gates = [gate for gate in conductor.item_gates if gate.peer is not peer]
        if conductor.gate and conductor.gate.peer is peer and self._session.state == "paused":
            conductor.resume()  # it was killed while paused

    def on_exit(self, process: int, peer: None, message: Message) -> None:
        self.processes[process].exit = message
        if message["rc"] is None and process in self.peers:
            self.peers[process].hang_up()

    def ended_early(self, number: int, process: _Process) -> None:
        assert process.exit
        rc = process.exit["rc"]
        process.complete = True
        process.facts["rc"] = 128 - rc if rc and rc < 0 else rc
        self._session.conductor.lockstep.finish(number)
        self._session.questions.cancel()
        if self._session.stopped or self._session.board.run.error:
            return
        error = diagnosis.from_output(list(process.tail), rc) if rc else None
        if rc is None or (error and "probe did not load" in error):
            self._session.fail(error or f"ansible-playbook was lost: {process.exit['problem']}.")
        elif error:
            self.update_run(error=error)
            # A twin run that lost a side before its first task, or to a signal, is not a comparison.
            if (not process.engines or rc < 0) and any(
                not each.complete for each in self.processes
            ):
                self._session.halt()
