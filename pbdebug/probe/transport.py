"""The probe's way out.

Workers send through Ansible's own result queue and the main process forwards. That keeps one order
for everything, and lets the main process learn a secret before it prints a result that holds it.
"""

from __future__ import annotations

import os
import threading
from typing import Any, Callable, NoReturn, TypeVar

from . import compat
from .channel import Channel, Sink
from .context import run
from .protocol import FromProbe, Wait, encode
from .terms import Clear

Listener = TypeVar("Listener", bound=Callable[..., None])
_OURS = "pbdebug"


class Link:
    channel: Sink

    def __init__(self) -> None:
        self._path = ""
        #: A worker's queue of results. None elsewhere, and in a process that must send nothing.
        self.queue: Any = None
        self._listeners: dict[str, Callable[..., None]] = {}
        self.before_sending: Callable[[], None] = lambda: None
        self.on_sent: Callable[[bytes, int], None] = lambda data, known: None
        #: How many secrets the main process has dealt with. In a worker: how many at its fork.
        self.secrets_known = 0
        self._held = b""
        self._forwarding = threading.Lock()
        self.listener(self._forward)
        self.listener(self._hold)

    def open(self, path: str, sink: Sink | None = None) -> None:
        self._path = path
        self.use(sink or Channel.connect(path))

    def use(self, sink: Sink) -> None:
        self.channel, self._held = sink, b""
        # A copy left open in a worker or Mitogen's multiplexer would hide the main process's end.
        os.register_at_fork(after_in_child=self.channel.close)

    def listener(self, function: Listener) -> Listener:
        """Declare a function that a worker may have the main process call."""
        self._listeners[_topic(function)] = function
        return function

    def tell(self, listener: Callable[..., None], *args: Any) -> None:
        """Call a listener in the main process."""
        self.before_sending()
        if self.queue is not None:
            self.queue.put((_OURS, _topic(listener), args))
        elif run.in_main:
            listener(*args)

    def deliver(self, item: Any) -> None:
        """In the main process, for what `is_ours` on a worker's queue."""
        self._listeners[item[1]](*item[2])

    def _forward(self, data: bytes, known: int) -> None:
        with self._forwarding:
            held, self._held = self._held, b""
            self.channel.send(held + data)
        self.on_sent(data, known)

    def _hold(self, data: bytes, known: int) -> None:
        with self._forwarding:
            self._held += data
        self.on_sent(data, known)

    def send(self, *messages: FromProbe) -> None:
        self.tell(self._forward, b"".join(map(encode, messages)), self.secrets_known)

    def send_with_next(self, *messages: FromProbe) -> None:
        """For what another message follows at once, so that pbdebug is woken only once."""
        self.tell(self._hold, b"".join(map(encode, messages)), self.secrets_known)

    def redact(self, tokens: dict[Clear, str]) -> None:
        """From the main process, after all that it holds."""
        with self._forwarding:
            held, self._held = self._held, b""
            self.channel.send(held)
            self.channel.redact(tokens)

    def dial(self, message: Wait) -> Channel:
        """Open a connection of its own, for a worker or thread that must wait for an answer."""
        channel = Channel.connect(self._path)
        channel.send(encode(message))
        return channel

    def end_if_orphaned(self) -> None:
        if self.queue is not None and os.getppid() != run.main_pid:
            os._exit(1)

    def end_worker(self) -> NoReturn:
        """At once, with no result, but after what has been sent."""
        compat.flush(self.queue)
        os._exit(0)


def _topic(function: Callable[..., None]) -> str:
    return f"{function.__module__}.{function.__name__}"


def is_ours(item: Any) -> bool:
    return type(item) is tuple and item[:1] == (_OURS,)


link = Link()


class Abandoned:
    """Whether a worker has left without a result, as it was told to stop."""

    happened = False


@link.listener
def _note_abandoned() -> None:
    run[Abandoned].happened = True


def abandon_task() -> NoReturn:
    link.tell(_note_abandoned)
    link.end_worker()
