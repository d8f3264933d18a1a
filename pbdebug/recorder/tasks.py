"""Turns what the probes observe of tasks into cells and findings."""

from __future__ import annotations

import dataclasses
from typing import Any, assert_never

from pbdebug.compare.comparison import Comparison, Judged
from pbdebug.compare.noise import Window
from pbdebug.model import Behaviour, Cell, Depth, Engine, Job, Mode, failed
from pbdebug.model.reading import read
from pbdebug.model.steps import depth_of
from pbdebug.probe import protocol, rows
from pbdebug.probe.protocol import ItemEnded, OnHost, ResultMade
from pbdebug.probe.rows import Flow
from pbdebug.recorder.journal import Journal
from pbdebug.store.flows import Address
from pbdebug.store.tape import MAIN

Observed = (
    protocol.TaskStarted
    | protocol.JobStarted
    | ItemEnded
    | protocol.ItemKept
    | ResultMade
    | protocol.TaskEnded
    | protocol.ItemRecorded
    | protocol.FlowRecorded
    | protocol.Withdrawn
    | protocol.SharedValue
    | protocol.HostvarsSeen
    | protocol.SshResolved
)
_ENGINES = (Engine.VANILLA.value, Engine.MITOGEN.value)
CUT_OFF = "it was cut off, and may have taken effect"


@dataclasses.dataclass
class _Running:
    items: list[ItemEnded] = dataclasses.field(default_factory=list)
    result: ResultMade | None = None
    #: For each call, whether a recording answered it.
    replayed: set[bool] = dataclasses.field(default_factory=set)
    flow: Flow | None = None
    #: For a retry: the numbers of the loop items that did not run again.
    kept: set[int] = dataclasses.field(default_factory=set)


def _joined(first: Flow | None, second: Flow | None) -> Flow | None:
    if not (first and second):
        return first or second
    definitions = {each[:2]: each for each in (*first.definitions, *second.definitions)}
    reads = first.reads + [each for each in second.reads if each not in first.reads]
    return Flow(
        reads,
        list(definitions.values()),
        first.paths + second.paths,
        first.evidence or second.evidence,
    )


def _of_items(flow: Flow, items: set[int]) -> Flow:
    reads = (each._replace(items=sorted(items.intersection(each.items))) for each in flow.reads)
    paths = (each._replace(items=sorted(items.intersection(each.items))) for each in flow.paths)
    return Flow([r for r in reads if r.items], flow.definitions, [p for p in paths if p.items])


class Tasks:
    def __init__(self, journal: Journal) -> None:
        self._journal, self._summary = journal, journal.summary
        self._recording, self._mode = journal.recording, journal.summary.run.compare
        self.comparison = Comparison(
            self._summary.findings,
            _ENGINES,
            self._mode,
            complain=journal.notice,
            host_number=self._summary.host_number,
        )
        self.comparison.ledger.changed = journal.changed_findings
        #: Job id to its host and file.
        self.jobs: dict[str, tuple[str, str]] = {}
        #: In twin mode: step, then host, to the one side that has run it so far.
        self.unpaired: dict[int, dict[int, int]] = {}
        self._running: dict[Address, _Running] = {}
        self._failed_items: dict[Address, list[ItemEnded]] = {}
        self._busy_until: dict[tuple[int, int], float] = {}
        self._ssh: dict[tuple[str, ...], dict[str, Any]] = {}
        #: By side, host and account: its latest step, that state, and the step that changed each value.
        self._states: dict[Any, tuple[int, dict[str, str], dict[str, int]]] = {}
        self._values: dict[tuple[int, int], int | None] = {}
        self._last_change: dict[int, int] = {}

    def _stored(self, process: int, variables: dict[str, Any]) -> dict[str, Any]:
        return {k: self._values[process, v] if type(v) is int else v for k, v in variables.items()}

    def take(self, process: int, side: int, event: Observed) -> None:
        match event["t"]:
            case "ssh":
                self._ssh[tuple(event["argv"])] = {
                    "resolved": event["resolved"],
                    "named": event["named"],
                    "configured": event["configured"],
                }
            case "value":
                self._values[process, event["id"]] = self._recording.put_value(event["value"])
            case "start":
                step, host, _ = self.begin(side, event)
                if changes := self._stored(process, event["variables"]):
                    self._recording.put_variables(side, host, step, changes)
            case "hostvars":
                changes = self._stored(process, event["variables"])
                if process == 0:
                    self._recording.put_hostvars(event["key"], event["host"], changes)
            case "job":
                self.jobs[event["id"]] = (event["host"], f"{event['folder']}/{event['id']}")
            case "item":
                self._item(self._address(side, event), event)
            case "take":
                self._take(side, event, rows.RecordedItem._make(event["take"]))
            case "flow":
                self._flow(self._address(side, event), event["flow"])
            case "withdrawn":
                address = self._address(side, event)
                del self._running[address]
                self._journal.unplace(*address[:2])
            case "kept":
                self._kept(self._address(side, event), event)
            case "result":
                self._running[self._address(side, event)].result = event
            case "status":
                self._status(self._address(side, event), event["status"], event.get("result"))
            case _:
                assert_never(event)

    def _address(self, side: int, on: OnHost) -> Address:
        return self._journal.number(on["key"]), self._journal.host(on["host"]), side

    def _place(
        self,
        step: int,
        host: int,
        statuses: dict[int, str],
        judged: Judged | None = None,
        depth: Depth = Depth.UNSEEN,
    ) -> None:
        before = self._summary.behaviour(step, host)
        pair = (statuses.get(0, before.statuses[0]), statuses.get(1, before.statuses[1]))
        now = Behaviour(pair, *judged, depth) if judged else before._replace(statuses=pair)
        self._journal.place(step, host, now)

    def begin(self, side: int, on: OnHost) -> Address:
        step, host, _ = address = self._address(side, on)
        self._running[address] = _Running()
        self._place(step, host, {side: "running"})
        return address

    def _item(self, address: Address, item: ItemEnded) -> None:
        for trace in item["traces"].values():
            if connection := trace.get("connection"):
                connection.update(self._ssh.get(tuple(connection.get("argv", ())), {}))
            if trace.get("target"):
                self._date_changes(address, trace)
            for job in (Job(*row) for row in trace.get("looked", ())):
                if job.state == "finished":
                    self.jobs.pop(job.id, None)
        self._running[address].items.append(item)

    def _take(self, side: int, on: OnHost, take: rows.RecordedItem) -> None:
        if not on["key"]:
            self._recording.tape.put(MAIN, MAIN, take)
            return
        step, host, _ = address = self._address(side, on)
        self._recording.tape.put(step, host, take)
        self._running[address].replayed.update([take.replayed] if take.sent is not None else [])

    def _flow(self, address: Address, flow: Flow) -> None:
        """What the main process renders, for a meta task or an include, comes outside the task."""
        if running := self._running.get(address):
            running.flow = (
                flow
                if running.flow is None
                else _joined(*read(tuple[Flow, Flow], (running.flow, flow)))
            )
        else:
            self._recording.add_flow(
                address, _joined(self._recording.flows.get(address), read(Flow, flow))
            )

    def _store_flow(self, address: Address, running: _Running, is_retry: bool) -> None:
        flows, flow = self._recording.flows, running.flow
        if running.kept and (earlier := flows.get(address)):
            flow = _joined(_of_items(earlier, running.kept), flow and read(Flow, flow))
        if flow or is_retry:
            flows.put(address, flow)

    def _date_changes(self, address: Address, trace: rows.TraceData) -> None:
        """Note, for each value of a process's state, the task after which it last changed."""
        step, host, _ = address
        state = trace["target"]["state"]
        key = (trace["engine"], host, trace.get("delegate"), state.get("user"), state.get("python"))
        seen, before, changed = self._states.get(key, (step, {}, {}))
        blamed = max(seen, self._last_change.get(host, seen))
        moved = {name for name in state.keys() & before.keys() if state[name] != before[name]}
        changed = {**changed, **dict.fromkeys(moved, blamed)}
        self._states[key] = (step, {**before, **state}, changed)
        trace["target"]["changed_by"] = changed

    def _kept(self, address: Address, kept: protocol.ItemKept) -> None:
        self._running[address].kept.add(kept["item"])
        for item in self._failed_items.get(address, ()):
            if item["label"] == kept["label"] and item["status"] in ("ok", "changed"):
                self._running[address].items.append(item)
                return

    def _status(self, address: Address, status: str, result: Any) -> None:
        step, host, side = address
        running = self._running.pop(address, None)
        earlier = self._summary.behaviour(step, host).statuses
        cells: list[Cell | None] = [None, None]
        if status == "changed":
            self._last_change[host] = step
        if running is None and earlier[side]:  # a correction
            if result is None:
                self._recording.cells.put_status(address, status)
            else:
                self._recording.cells.put_result(address, status, result)
            cells = [self._recording.cell(step, host, each) for each in (0, 1)]
        else:
            items = running.items if running else []
            if running:
                self._store_flow(address, running, is_retry=address in self._failed_items)
            self._failed_items.pop(address, None)
            if failed(status):
                self._failed_items[address] = items
            made = running.result if running else None
            cells[side] = self._store(address, status, items, made, result)
            if self._mode.predicts and any(_ENGINES[1 - side] in item["traces"] for item in items):
                cells[1 - side] = self._store((step, host, 1 - side), None, items, None)
        statuses = {n: cell.status or "predicted" for n, cell in enumerate(cells) if cell}
        if running and running.result:
            window = Window(self._summary.run.started, running.result["ended"])
            self.comparison.noise.windows = (window, window)
        if self._mode is Mode.TWIN:
            if earlier[1 - side] in (None, "running"):
                self.unpaired.setdefault(step, {})[host] = side
                self._place(step, host, statuses)
                return
            self.unpaired.get(step, {}).pop(host, None)
            # Each side masks what it knows, and what only one knows must not pass for a difference.
            cells[1 - side] = self._recording.cell(step, host, 1 - side)
            cells = self._journal.eraser.value(cells)
        judged = self.comparison.compare(
            step, self._summary.steps[step], host, (cells[0], cells[1])
        )
        depth = depth_of(cells, judged.coverage)
        if running and running.result is None and self._mode is not Mode.OFF:
            judged = judged._replace(coverage="pbdebug could not observe the task")
            depth = Depth.UNSEEN
        elif running and running.replayed == {True}:
            depth = Depth.REPLAYED
        self._place(step, host, statuses, judged, depth)

    def _store(
        self,
        address: Address,
        status: str | None,
        items: list[ItemEnded],
        made: ResultMade | None,
        result: Any = None,
    ) -> Cell:
        """`result` is for a failure that no worker has reported."""
        step, _, side = address
        rows = [
            {
                "label": item["label"],
                "value": item["value"],
                "status": status and item["status"],
                "result": item["result"] if status else None,
                "trace": item["traces"].get(_ENGINES[side]),
            }
            for item in items
        ]
        seconds = 0.0
        if made:
            seconds = max(0.0001, made["ended"] - made["began"] - made["idle"])
            # Hosts overlap, so a step's time is the time for which any of them was at work.
            since = max(made["began"], self._busy_until.get((step, side), 0.0))
            self._summary.seconds[step][side] += max(0.0001, made["ended"] - since - made["idle"])
            self._busy_until[step, side] = max(since, made["ended"])
        cell = {
            "status": status,
            "seconds": round(seconds, 4),
            "result": result or (made["result"] if made else None),
            "explanation": made["explanation"] if made else None,
            "items": rows,
        }
        return self._recording.cells.put(address, cell)

    def close_unpaired(self, step: int, stopped: bool = False) -> None:
        """The other side will never run this step on the hosts that it has not yet."""
        for host, side in self.unpaired.pop(step).items():
            cell = self._recording.cell(step, host, side)
            if cell is None or "running" in self._summary.behaviour(step, host).statuses:
                continue
            if stopped:
                judged = Judged((), "the run was stopped before the other side ran it")
            else:
                judged = self.comparison.one_sided(
                    step, self._summary.steps[step], host, side, cell
                )
            self._place(step, host, {}, judged, depth_of([cell], judged.coverage))

    def abandon(self) -> None:
        """Keep the loop items of tasks that never reported back."""
        for (step, host, side), running in self._running.items():
            if running.items:
                self._store((step, host, side), "running", running.items, None)
            self._place(step, host, {}, Judged((), CUT_OFF))
        self._running.clear()

    def forget_hosts(self) -> None:
        """The hosts so far are done with, and others follow."""
        for each in (self._ssh, self._states, self._values, self._failed_items, self._busy_until):
            each.clear()
        self.comparison.forget_hosts()
