"""Lets the strategy sleep until something happens, where it would poll.

Ansible looks for a free worker every 0.1 ms and for a result every 1 ms, which takes CPU from the
tasks. These waits end on the very events that it polls for, so the order of work stays the same.
"""

from __future__ import annotations

import select
import threading
from typing import Any

from . import ENABLED

#: Seconds. What has no event of its own, such as a killed worker, is noticed this late at most.
_NAP = 0.02

#: Set when a result reaches the strategy.
result_arrived = threading.Event()


def is_alive(worker: Any) -> bool:
    try:
        return bool(worker and worker.is_alive())
    except ValueError:  # closed already
        return False


def serve_workers(strategy: Any) -> None:
    """From 2.21, a worker may be waiting for the strategy's own thread to answer it."""
    getattr(strategy, "_process_rpc_queue", lambda: None)()


def until_a_worker_is_free(strategy: Any) -> None:
    while ENABLED and all(map(is_alive, strategy._workers)):
        serve_workers(strategy)
        exits = select.poll()
        for worker in strategy._workers:
            exits.register(worker.sentinel, select.POLLIN)
        if exits.poll(_NAP * 1000):
            return  # Ansible's own loop sees to the rest


def until_a_result_arrives(strategy: Any) -> None:
    result_arrived.clear()
    if ENABLED and not strategy._results:
        result_arrived.wait(_NAP)
