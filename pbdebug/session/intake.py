"""Turns what the probes observe into cells, findings and rows of the recording."""

from __future__ import annotations

import dataclasses
import time
from typing import Any

from pbdebug.compare.comparison import Comparison
from pbdebug.compare.noise import Window
from pbdebug.model import ENGINES, Cell, Event, Step
from pbdebug.runners.control import Message
from pbdebug.runners.ssh_config import Resolver
from pbdebug.session.board import Board
from pbdebug.session.views import Activity
from pbdebug.store import Recording

_NO_TRACE = "pbdebug could not observe the task"


@dataclasses.dataclass
class _Running:
    activity: Activity
    items: list[Message] = dataclasses.field(default_factory=list)
    result: Message | None = None
    retry: str = ""


class Intake:
    def __init__(self, board: Board, recording: Recording, resolver: Resolver) -> None:
        self.board, self.recording, self._resolver = board, recording, resolver
        self.comparison = Comparison(board.findings, ENGINES, board.run.compare)
        #: For each process, the side that its current play runs as.
        self.sides = [0, 1]
        #: Job id to its host and file.
        self.jobs: dict[str, tuple[str, str]] = {}
        self.running: dict[tuple[int, int, int], _Running] = {}
        self.numbers: dict[str, int] = {}
        #: In twin mode: step, then host, to the one side that has run it so far.
        self.unpaired: dict[int, dict[int, int]] = {}
        self._failed_items: dict[tuple[int, int, int], list[Message]] = {}
        self._busy_until: dict[tuple[int, int], float] = {}
        self._lines = [0, 0]
        self._dirty: set[int] = set()
        self._stored_run: Any = None

    def host(self, name: str) -> int:
        number = self.board.host_number(name)
        if number is None:
            number = self.board.add_host(name)
            self.recording.put_host(number, name)
        return number

    def step(self, step: Step) -> int:
        if step.key not in self.numbers:
            self.numbers[step.key] = self.board.add_step(step)
            self._dirty.add(self.numbers[step.key])
        return self.numbers[step.key]

    def amend_step(self, number: int, **changes: Any) -> None:
        self.board.steps[number] = dataclasses.replace(self.board.steps[number], **changes)
        self._dirty.add(number)

    def event(self, kind: str, text: str, side: int | None = None, step: int | None = None) -> None:
        events = self.board.events
        events.append(Event(kind, len(self.board.steps) - 1 if step is None else step, side, text))
        self.recording.put_event(len(events) - 1, events[-1])

    def output(self, process: int, text: str) -> None:
        side = self.sides[process]
        self.recording.put_output(side, self._lines[side], text)
        self._lines[side] += 1

    def flush(self) -> None:
        """Write what is kept in memory, and commit."""
        board, changed = self.board, self.comparison.ledger.changed
        for number in self._dirty:
            self.recording.put_step(
                number, board.steps[number], board.groups(number), board.seconds[number]
            )
        for number in changed:
            self.recording.put_finding(board.findings[number])
        if board.run is not self._stored_run:
            self.recording.put_run(board.run)
        self.recording.commit()
        self._stored_run = board.run
        self._dirty.clear()
        changed.clear()

    def _address(self, process: int, message: Message) -> tuple[int, int, int]:
        return self.numbers[message["key"]], self.host(message["host"]), self.sides[process]

    def _place(self, step: int, host: int, statuses: dict[int, str], *compared: Any) -> None:
        before, findings, coverage = self.board.behaviour(step, host)
        findings, coverage = compared or (findings, coverage)
        pair = (statuses.get(0, before[0]), statuses.get(1, before[1]))
        self.board.place(step, host, (pair, findings, coverage))
        self._dirty.add(step)

    def on_start(self, process: int, message: Message) -> None:
        step, host, side = address = self._address(process, message)
        self.running[address] = _Running(Activity("starting", time.monotonic(), side))
        self._place(step, host, {side: "running"})
        if message.get("variables"):
            self.recording.put_variables(side, host, step, message["variables"])

    def on_phase(self, process: int, message: Message) -> None:
        if running := self.running.get(self._address(process, message)):
            running.retry = message.get("retry", running.retry)
            phase = ", ".join(filter(None, (message["phase"], message.get("item"), running.retry)))
            running.activity = running.activity._replace(phase=phase)

    def on_job(self, process: int, message: Message) -> None:
        job, folder = message["job"]
        self.jobs[job] = (message["host"], f"{folder}/{job}")

    def on_item(self, process: int, message: Message) -> None:
        address = self._address(process, message)
        if message.get("again") is False:  # a retry kept this item's earlier result
            earlier = self._failed_items.get(address, [])
            kept = (
                each
                for each in earlier
                if each["label"] == message["label"] and each["status"] in ("ok", "changed")
            )
            message = next(kept, {**message, "status": "ok", "result": None, "traces": {}})
        for trace in message["traces"].values():
            for job in trace.get("looked", ()):
                if job[3] == "finished":
                    self.jobs.pop(job[0], None)
        self.running[address].items.append(message)
        self.running[address].retry = ""

    def resolve(self, message: Message) -> None:
        """Add what ssh makes of each command line. It may start a process, so call it unlocked."""
        for trace in message.get("traces", {}).values():
            connection = trace.get("connection") or {}
            if connection.get("argv") and (found := self._resolver.resolve(connection["argv"])):
                connection["resolved"], connection["configured"] = found

    def on_result(self, process: int, message: Message) -> None:
        self.running[self._address(process, message)].result = message

    def on_status(self, process: int, message: Message) -> None:
        step, host, side = address = self._address(process, message)
        status = message["status"]
        running = self.running.pop(address, None)
        cells: list[Cell | None] = [None, None]
        if running is None and self.board.behaviour(step, host)[0][side]:  # a correction
            self.recording.put_status(address, status)
            cells = [self.recording.cell(step, host, each) for each in (0, 1)]
        else:
            items, result = (running.items, running.result or {}) if running else ([], {})
            self._failed_items.pop(address, None)
            if status in ("failed", "unreachable"):
                self._failed_items[address] = items
            cells[side] = self._store(address, status, items, result)
            if self.board.run.compare == "shadow" and any(
                ENGINES[1 - side] in item["traces"] for item in items
            ):
                cells[1 - side] = self._store((step, host, 1 - side), None, items, {})
        statuses = {n: cell.status or "predicted" for n, cell in enumerate(cells) if cell}
        if self.board.run.compare == "twin":
            if self.board.behaviour(step, host)[0][1 - side] in (None, "running"):
                self.unpaired.setdefault(step, {})[host] = side
                self._place(step, host, statuses)
                return
            self.unpaired.get(step, {}).pop(host, None)
            cells[1 - side] = self.recording.cell(step, host, 1 - side)
            self.comparison.noise.windows = (Window(self.board.run.started, time.time()),) * 2
        found, coverage = self.comparison.compare(
            step, self.board.steps[step], host, (cells[0], cells[1])
        )
        if running and running.result is None and self.board.run.compare != "off":
            coverage = _NO_TRACE
        self._place(step, host, statuses, found, coverage)

    def _store(
        self,
        address: tuple[int, int, int],
        status: str | None,
        items: list[Message],
        result: Message,
    ) -> Cell:
        step, _, side = address
        rows = [
            {
                "label": item["label"],
                "status": status and item["status"],
                "result": item["result"] if status else None,
                "trace": item["traces"].get(ENGINES[side]),
            }
            for item in items
        ]
        seconds = 0.0
        if result:
            seconds = max(0.0001, result["ended"] - result["began"] - result["idle"])
            # Hosts overlap, so a step's time is the time for which any of them was at work.
            since = max(result["began"], self._busy_until.get((step, side), 0.0))
            self.board.seconds[step][side] += max(0.0001, result["ended"] - since - result["idle"])
            self._busy_until[step, side] = max(since, result["ended"])
        cell = {
            "status": status,
            "seconds": round(seconds, 4),
            "result": result.get("result"),
            "explanation": result.get("explanation"),
            "items": rows,
        }
        return self.recording.put_cell(address, cell)

    def settle(self, step: int, stopped: bool = False) -> None:
        """The other side will never run this step on the hosts that it has not yet."""
        for host, side in self.unpaired.pop(step).items():
            cell = self.recording.cell(step, host, side)
            if cell and stopped:
                self._place(step, host, {}, (), "the run was stopped before the other side ran it")
            elif cell:
                found = self.comparison.one_sided(step, self.board.steps[step], host, side, cell)
                self._place(step, host, {}, found, f"only {ENGINES[side]} ran it")

    def abandon(self) -> None:
        """Keep the loop items of tasks that never reported back."""
        for (step, host, side), running in self.running.items():
            if running.items:
                self._store((step, host, side), "running", running.items, {})
            self._place(step, host, {}, (), "the run ended before the task did")
        self.running.clear()
