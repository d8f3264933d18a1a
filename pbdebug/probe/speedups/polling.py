"""Lets the strategy sleep until something happens, where it would poll.

Ansible looks for a free worker every 0.1 ms and for a result every 1 ms, which takes CPU from the
tasks. These waits end on the very events that it polls for, so the order of work stays the same.
"""

from __future__ import annotations

import threading
from typing import Any

from .. import compat
from ..context import QueuedTask, run
from ..feature import Feature, Proceed

#: Seconds. What has no event of its own, such as a killed worker, is noticed this late at most.
_NAP = 0.02


class Polling(Feature):
    def __init__(self) -> None:
        self._arrived = threading.Event()

    def task_queued(self, queued: QueuedTask) -> None:
        compat.wait_for_a_worker(run.strategy, _NAP, lambda: None)

    def result_arrived(self) -> None:
        self._arrived.set()

    def around_processing(self, draining: bool, proceed: Proceed) -> Any:
        self._arrived.clear()
        strategy = run.strategy
        if draining and strategy._pending_results > len(run.held) and not strategy._results:
            self._arrived.wait(_NAP)
        return proceed()
