"""The commands that need a live play: moving it, looking into it, and mending it."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

from pbdebug.model import ENGINES, Step, UsageError
from pbdebug.runners.control import Peer
from pbdebug.runners.lockstep import Gate
from pbdebug.session.breakpoints import check_expression
from pbdebug.session.conductor import watch_value
from pbdebug.session.views import Definition, Origin, show

if TYPE_CHECKING:
    from pbdebug.session.live import LiveSession

_ASSIGNMENT = re.compile(r"(?:--(vanilla|mitogen)\s+)?([^\s=]+)\s*=\s*(.*)", re.DOTALL)


class Debugger:
    def __init__(self, session: LiveSession) -> None:
        self._session = session
        self._conductor = session.conductor

    def known_tasks(self) -> list[Step]:
        session = self._session
        return [*session.board.steps, *session.upcoming, *session.known]

    def _paused(self) -> Gate:
        if self._conductor.gate is None:
            ended = self._session.state in ("ended", "stopping")
            raise UsageError(
                "The play has ended." if ended else "The play is running. Pause it first (Ctrl-C)."
            )
        return self._conductor.gate

    def peer(self) -> Peer:
        """The process that can answer for the paused task, or for the end of the play."""
        session = self._session
        if session.pause and session.pause.kind == "end" and session.peers:
            return next(
                (peer for peer in session.peers.values() if not peer.closed), session.peers[0]
            )
        return self._paused().peer

    def _look(self, request: str, /, **arguments: Any) -> Any:
        """Ask about the task under the cursor."""
        step = self._session.board.steps[self._session.cursor.step]
        return self.peer().request(request, key=step.key, **arguments)

    def _host(self) -> str:
        self.peer()
        return self._session.board.hosts[self._session.cursor.host]

    def _hosts(self) -> list[str]:
        gate = self._conductor.gate
        if self._session.all_hosts and not (gate and gate.kind == "item"):
            return (
                gate.hosts
                if gate and gate.together and gate.kind == "before"
                else list(self._session.board.hosts)
            )
        return [self._host()]

    def _record(self, text: str, side: int | None = None) -> str:
        session = self._session
        with session.lock:
            session.intake.event(
                "intervention", text, side, session.pause.step if session.pause else None
            )
        session.wake()
        return text

    def find_host(self, name: str) -> int | None:
        """A host of the inventory that no task has reached yet."""
        try:
            shown = self.peer().request("find_host", name=name)
        except UsageError:
            return None
        with self._session.lock:
            return self._session.intake.host(shown)

    def echo(self, line: str) -> str:
        """A typed command with its secrets masked."""
        for peer in self._session.peers.values():
            if not peer.closed:
                return str(peer.request("mask", text=line))
        return re.sub(r"(?s)^(\s*(?:set|arg)\s[^=]*=).*", r"\1…", line)

    def resume(self, how: str) -> str | None:
        session, conductor = self._session, self._conductor
        with session.lock:
            gate = self._paused()
            step, host = gate.step, session.board.hosts[session.cursor.host]
            conductor.mode, conductor.inside = how, None
            conductor.problems_before = len(session.board.roots("problem"))
            if how == "next":
                conductor.inside = step.site
            elif how == "finish" and gate.kind == "item":
                conductor.mode = "next"
            elif how == "finish":
                conductor.inside = step.stack[-1].site
            if how == "step" and gate.kind == "before" and step.loop_var:
                conductor.looping = (
                    step.key,
                    host if host in gate.hosts or not gate.together else gate.hosts[0],
                )
            elif how not in ("step", "next"):
                conductor.looping = None
            conductor.resume()
        session.wake()
        return None

    def run_out(self) -> None:
        """Go on to the end without pausing again."""
        with self._session.lock:
            self._conductor.mode, self._conductor.looping = "free", None
            if self._conductor.gate:
                self._conductor.resume()
        self._session.wake()

    def interrupt(self) -> str:
        with self._session.lock:
            if self._session.state not in ("running", "starting"):
                return "The play is not running. q quits."
            self._conductor.mode = "interrupt"
        self._session.wake()
        return "Pausing before the next task."

    def evaluate(self, expression: str) -> str:
        expression = _bare(expression)
        shown = {
            host: show(self._look("evaluate", host=host, expression=expression))
            for host in self._hosts()
        }
        return "\n".join(
            f"{host}: {value}" if self._session.all_hosts else value
            for host, value in shown.items()
        )

    def reveal(self, expression: str) -> str:
        value = self._look("evaluate", host=self._host(), expression=_bare(expression), reveal=True)
        return value if isinstance(value, str) else show(value)

    def why(self, name: str) -> list[Origin]:
        found = self._look("why", host=self._host(), name=name)
        self._session.catch_up()  # the files that it names are on their way into the recording
        return [
            Origin(each, [Definition(*row) for row in rows], depth) for each, rows, depth in found
        ]

    def watch(self, expression: str) -> str:
        expression, host = _bare(expression), self._host()
        value = watch_value(self._paused(), host, expression)
        with self._session.lock:
            self._conductor.watched[expression], self._session.watches[expression] = host, value
        return f"Watching {expression} on {host}: {value}"

    def unwatch(self, expression: str) -> str:
        watched = self._conductor.watched
        if expression != "all" and expression not in watched:
            raise UsageError(f"{expression} is not watched. `breakpoints` lists the watches.")
        with self._session.lock:
            for each in list(watched) if expression == "all" else [expression]:
                del watched[each], self._session.watches[each]
        return "No longer watching."

    def _at_task(self) -> list[Gate]:
        """The gate of each process that waits at the paused task."""
        paused = self._paused()
        others = [
            gate
            for gate in self._conductor.lockstep.gates
            if gate.step.key == paused.step.key and gate is not paused
        ]
        return [paused, *others]

    def assign(self, verb: str, assignment: str) -> str:
        found = _ASSIGNMENT.fullmatch(assignment)
        if not found:
            raise UsageError(f"Usage: {verb} {'VAR' if verb == 'set' else 'NAME'}=YAML")
        (engine, name, text), session, paused = found.groups(), self._session, self._paused()
        if engine and session.options.compare != "twin":
            raise UsageError(f"--{engine} names a side of a twin run. Here one engine is live.")
        if "{{" in text and text.startswith("{{") and text.endswith("}}") and text.count("{{") == 1:
            check_expression(text[2:-2])
        peers = [gate.peer for gate in self._at_task()]
        if verb == "set":
            # At a loop item the worker has its own copy; the loop variable exists only there.
            worker = [paused.peer] if paused.kind == "item" else []
            peers = (
                worker
                if worker and name == paused.step.loop_var
                else [*worker, *session.peers.values()]
            )
        peers = [peer for peer in peers if not peer.closed and engine in (None, ENGINES[peer.side])]
        if not peers:
            raise UsageError(f"{engine} is not at this task.")
        host = None if session.all_hosts else self._host()
        request = "set_variable" if verb == "set" else "set_argument"
        shown = [peer.request(request, host=host, name=name, text=text) for peer in peers]
        scope = f"for {host or 'all hosts'}" + (f" under {engine}" if engine else "")
        if verb == "set" and paused.kind != "item":
            with session.lock:
                self._conductor.refresh_watches(paused)
        return self._record(
            f"{verb} {name}={show(shown[0], compact=True)} {scope}",
            ENGINES.index(engine) if engine else None,
        )

    def edit(self) -> str:
        gates, session = self._at_task(), self._session
        if gates[0].kind == "item":
            raise UsageError(
                "A task cannot be reloaded in the middle of its loop. Use `arg`, or `finish` first."
            )
        for gate in gates:  # each side notes how the file stands before the edit
            path, line = gate.peer.request("task_file")
        session.editor(path, line)
        changes: list[dict[str, Any]] = [gate.peer.request("reload_task") for gate in gates]
        session.catch_up()
        with session.lock:
            session.intake.amend_step(session.intake.numbers[gates[0].step.key], **changes[0])
            for gate in gates:
                gate.step = session.board.steps[session.intake.numbers[gate.step.key]]
        return self._record(f"edit: reloaded the task at {gates[0].step.where}")

    def settle(self, how: str, only: str) -> str:
        """retry, skip or ignore, on every host that it can apply to unless one is named."""
        paused, conductor = self._paused(), self._conductor
        if paused.kind != "failed" and how != "skip":
            raise UsageError(f"There is no failure to {how}: this task has not run yet.")
        if paused.kind == "failed":
            gates = conductor.failures
        else:
            gates = [paused] if paused.kind == "item" else self._at_task()
        hosts = list(dict.fromkeys(host for gate in gates for host in gate.hosts))
        everyone = only in ("", "all")
        if not everyone and only not in (
            hosts if paused.together or paused.kind != "before" else self._session.board.hosts
        ):
            raise UsageError(f"{only} is not at this task. These are: {', '.join(hosts[:10])}.")
        for gate in gates:
            if paused.kind == "failed":
                conductor.verdicts[gate.process] = {
                    host: how if everyone or host == only else "hold" for host in gate.hosts
                }
                self._expect_again(
                    gate,
                    [host for host in gate.hosts if how != "ignore" and (everyone or host == only)],
                )
            else:
                gate.peer.request("skip", host=None if everyone else only)
        whom = only
        if everyone:
            whom = "all hosts" if paused.kind == "before" else ", ".join(hosts)
        text = self._record(f"{how} {paused.item or paused.step.name!r} on {whom}")
        self.resume("next")
        return text

    def _expect_again(self, gate: Gate, hosts: list[str]) -> None:
        """Or a twin side's new result would be compared with the other's old failure."""
        with self._session.lock:
            for host in hosts:
                self._session.intake.on_start(gate.process, {"key": gate.step.key, "host": host})


def _bare(expression: str) -> str:
    """People write the braces out of habit."""
    if expression.startswith("{{") and expression.endswith("}}") and expression.count("{{") == 1:
        expression = expression[2:-2].strip()
    check_expression(expression)
    return expression
