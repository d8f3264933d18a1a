"""The requests about a task that is running. Its worker does the rest."""

from __future__ import annotations

import os
from typing import Any

from .. import compat
from ..context import GIVE_UP_SIGNAL, LOOK_SIGNAL, run
from ..describe import steps
from .pause import Refusal


def _worker(host: str) -> Any:
    for worker in run.strategy._workers if run.strategy and run.may_look else ():
        if compat.is_alive(worker) and worker._host.name == steps.real_host_name(host):
            return worker
    raise Refusal(f"No task is running on {host}. It has ended, or waits for a free fork.")


def look(host: str) -> None:
    os.kill(_worker(host).pid, LOOK_SIGNAL)


def give_up(host: str) -> None:
    worker = _worker(host)
    run.given_up.add((worker._host.name, worker._task._uuid))
    os.kill(worker.pid, GIVE_UP_SIGNAL)
