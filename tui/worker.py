"""Runs the calls that wait for Ansible, in order, away from the screen's thread."""

from __future__ import annotations

import queue
import threading
from collections.abc import Callable, Hashable
from typing import Any, Generic, TypeVar

from textual.message_pump import MessagePump

from pbdebug.model import Failure, UsageError
from pbdebug.probe import log

T = TypeVar("T")
#: The errors whose text is for the user.
Refusal = UsageError | Failure


class Worker:
    def __init__(self, owner: MessagePump) -> None:
        self._owner = owner
        self._jobs: queue.SimpleQueue[Any] = queue.SimpleQueue()
        #: Calls whose outcome has not been delivered yet.
        self.pending = 0
        # A daemon, so that an expression that never returns cannot keep the user from quitting.
        threading.Thread(target=self._serve, name="pbdebug-console", daemon=True).start()

    def submit(self, call: Callable[[], T], done: Callable[[T | Refusal], None]) -> None:
        self.pending += 1
        self._jobs.put((call, done))

    def close(self) -> None:
        self._jobs.put(None)

    def _serve(self) -> None:
        while job := self._jobs.get():
            call, done = job
            try:
                outcome = call()
            except Exception as error:
                log.fault("working for the TUI", error)
                outcome = error
            try:
                self._owner.call_later(self._deliver, done, outcome)
            except RuntimeError:  # the event loop has closed
                return

    def _deliver(self, done: Callable[[Any], None], outcome: Any) -> None:
        self.pending -= 1
        if isinstance(outcome, Exception) and not isinstance(outcome, Refusal):
            outcome = Failure(f"pbdebug failed at that: {type(outcome).__name__}: {outcome}")
        done(outcome)


class Fetched(Generic[T]):
    """A value read through the worker. Requests made during a read collapse into the last."""

    def __init__(self, worker: Worker, arrived: Callable[[], None]) -> None:
        self._worker, self._arrived = worker, arrived
        self.value: T | None = None
        self.error = ""
        #: What `value` was read for.
        self.key: Hashable = None
        self._busy = False

    def want(self, key: Hashable, call: Callable[[], T]) -> None:
        def done(outcome: T | Refusal) -> None:
            self._busy, self.key = False, key
            if isinstance(outcome, UsageError | Failure):
                self.value, self.error = None, str(outcome)
            else:
                self.value, self.error = outcome, ""
            self._arrived()

        if key != self.key and not self._busy:
            self._busy = True
            self._worker.submit(call, done)
