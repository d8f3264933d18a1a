"""Holds the strategy at a gate before each task, until pbdebug lets it go.

Under a lockstep strategy there is one gate for all hosts; under any other, one for each host.
"""

from __future__ import annotations

import threading
import time
from typing import Any, Literal, NoReturn

from ansible.errors import AnsibleError, AnsibleParserError

from .. import compat
from ..context import QueuedTask, run
from ..describe import steps
from ..dispatch import tell
from ..feature import Feature, Proceed
from ..protocol import Go
from ..secrets import values
from ..transport import link
from . import edits, overrides
from .pause import Pause
from .requests import poll, wait

_STOPPED = 130


def halt() -> NoReturn:
    """Let the running task end, then leave through Ansible's own clean-up."""
    strategy = run.strategy
    while strategy and any(map(compat.is_alive, strategy._workers)):
        compat.serve_workers(strategy)
        time.sleep(0.02)
    raise SystemExit(_STOPPED)


def gate(kind: Literal["before", "failed"], hosts: list[str]) -> Go:
    if run.settings["passive"]:
        tell.waiting()
        return {"t": "go", "by_item": [], "verdicts": {}, "plans": {}}
    link.send(
        {
            "t": "gate",
            "kind": kind,
            "side": run.settings["side"],
            "key": run[Pause].step["key"],
            "hosts": [steps.host_name(host) for host in hosts],
            "together": run.lockstep,
            "item": "",
        }
    )
    if kind == "before":
        tell.waiting()
    order = wait(link.channel)
    run[Pause].variables = {}
    return order or halt()


def _work_out_variables(queued: QueuedTask) -> None:
    task = edits.latest(queued.original)
    queued.variables = compat.variables_for(
        run.strategy, run.iterator._play, queued.host, task, delegated=True
    )


class Gates(Feature):
    vital = True

    def fault_met(self, where: str, vital: bool) -> None:
        """Only the main thread can leave. Any other leaves that to it."""
        if vital and not run.settings["passive"]:
            run.stopping = True
            if not run.in_worker and threading.current_thread() is threading.main_thread():
                halt()

    def around_run(self, executor: Any, proceed: Proceed) -> Any:
        try:
            status = proceed()
        except AnsibleError as error:
            if run.settings["foreign"]:
                rc = 4 if isinstance(error, AnsibleParserError) else 1
                link.send({"t": "end", "rc": rc, "error": values.text(error)})
            raise
        if isinstance(status, int) and (run[Pause].visited or run.settings["passive"]):
            link.send({"t": "end", "rc": int(status), "error": None})
            if run.settings["interactive"]:  # so that variables can still be looked at
                run[Pause].variables = {}
                wait(link.channel)
        return status

    def play_began(self, play: Any) -> None:
        edits.mend_play(play)

    def step_reached(self, queued: QueuedTask) -> None:
        queued.task = edits.latest(queued.original)

    def at_gate(self, queued: QueuedTask) -> None:
        pause, version = run[Pause], overrides.version()
        pause.step, pause.play, pause.task = queued.step, run.iterator._play, queued.original
        pause.play_context = queued.play_context
        pause.visited[queued.step["key"]] = (pause.play, pause.task)
        current = queued.variables and not edits.is_edited(queued.original)
        pause.variables = {queued.host.name: queued.variables} if current else {}
        names = [steps.host_name(each) for each in queued.hosts]
        link.send_with_next(
            {"t": "step", "step": queued.step, "hosts": names, "engine": run.engine}
        )
        queued.order = gate("before", queued.hosts)
        if queued.variables and version != overrides.version():
            queued.variables = None

    def task_queued(self, queued: QueuedTask) -> None:
        if queued.variables is None or edits.is_edited(queued.original):
            _work_out_variables(queued)
        if queued.way == "fork":
            queued.variables["mitogen_task_isolation"] = "fork"
        queued.task = overrides.task_for(queued.step["key"], queued.host.name, queued.original)

    def around_meta(self, queued: QueuedTask, proceed: Proceed) -> Any:
        queued.task = overrides.task_for(queued.step["key"], queued.host.name, queued.original)
        key, host = queued.step["key"], steps.host_name(queued.host.name)
        try:
            results = proceed()
        except AnsibleError as error:  # it ends the whole run
            said = {"failed": True, "msg": values.text(error)}
            link.send({"t": "status", "key": key, "host": host, "status": "failed", "result": said})
            raise
        status = compat.Result(results[0]).outcome if results else "ok"
        link.send({"t": "status", "key": key, "host": host, "status": status})
        return results

    def worker_starting(self) -> None:
        """The last moment to stop: the strategy may have waited long for a free worker."""
        poll()
        if run.stopping:
            halt()
