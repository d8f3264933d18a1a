"""The probe's settings and its way out.

Workers send through Ansible's own result queue and the main process forwards. That keeps one order
for everything, and lets the main process learn a secret before it prints a result that holds it.
"""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Iterator
from typing import Any, Callable

from . import patching
from .channel import Channel, Sink
from .patching import hook
from .protocol import Clear, FromProbe, Settings, Wait, encode

_OURS = "pbdebug"
_QUEUE = "ansible.executor.task_queue_manager:FinalQueue"
#: The lookups that only read the controller's files and variables.
READING = frozenset(
    {
        "config",
        "dict",
        "env",
        "file",
        "fileglob",
        "first_found",
        "indexed_items",
        "items",
        "list",
        "nested",
        "sequence",
        "subelements",
        "template",
        "together",
        "varnames",
        "vars",
    }
)


class Link:
    def __init__(self) -> None:
        self.path = ""
        self.settings: Settings
        self.main_pid = 0
        self.channel: Sink
        self.queue: Any = None  # set in workers only
        self.listeners: dict[str, Callable[..., None]] = {
            "line": self._forward,
            "hold": self._hold,
        }
        self.before_sending: Callable[[], None] = lambda: None
        self.on_sent: Callable[[bytes, int], None] = lambda data, known: None
        #: How many secrets the main process has dealt with. In a worker: how many at its fork.
        self.secrets_known = 0
        self._held = b""
        self._forwarding = threading.Lock()

    def open(self, path: str, sink: Sink | None = None) -> None:
        self.path, self.main_pid = path, os.getpid()
        self.channel = sink or Channel.connect(path)
        # A copy left open in a worker or Mitogen's multiplexer would hide the main process's end.
        os.register_at_fork(after_in_child=self.channel.close)

    @property
    def is_main(self) -> bool:
        return os.getpid() == self.main_pid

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
        self.tell("line", b"".join(map(encode, messages)), self.secrets_known)

    def redact(self, tokens: dict[Clear, str]) -> None:
        """From the main process, after all that it holds."""
        with self._forwarding:
            held, self._held = self._held, b""
            self.channel.send(held)
            self.channel.redact(tokens)

    def send_with_next(self, *messages: FromProbe) -> None:
        """For what another message follows at once, so that pbdebug is woken only once."""
        self.tell("hold", b"".join(map(encode, messages)), self.secrets_known)

    def tell(self, topic: str, *args: Any) -> None:
        """Call a listener in the main process."""
        self.before_sending()
        if self.queue is not None:
            self.queue.put((_OURS, topic, args))
        elif os.getpid() == self.main_pid:
            self.listeners[topic](*args)

    def dial(self, message: Wait) -> Channel:
        """Open a connection of its own, for a worker or thread that must wait for an answer."""
        channel = Channel.connect(self.path)
        channel.send(encode(message))
        return channel

    def compares(self, *modes: str) -> bool:
        return self.settings["compare"] in modes

    def end_if_orphaned(self) -> None:
        if self.queue is not None and os.getppid() != self.main_pid:
            os._exit(1)


class _Looking(threading.local):
    """While set, this thread prints nothing and may run no lookup."""

    active = False
    lookup: str | None = None  # the last one refused
    #: The lookups that may run all the same.
    allowed: frozenset[str] = frozenset()


link = Link()
looking = _Looking()


class LookupRefused(Exception):
    pass


@contextlib.contextmanager
def no_side_effects(allowed: frozenset[str] = frozenset()) -> Iterator[None]:
    before = (looking.active, looking.allowed)
    looking.active, looking.allowed, looking.lookup = True, allowed, None
    try:
        yield
    finally:
        looking.active, looking.allowed = before


@hook("ansible.plugins.loader:lookup_loader.get", "stepping")
def _refuse_lookups(original: Any, name: str, *args: Any, **kwargs: Any) -> Any:
    if looking.active and str(name).removeprefix("ansible.builtin.") not in looking.allowed:
        looking.lookup = str(name)
        raise patching.intended(LookupRefused(name))
    return original(name, *args, **kwargs)


def is_ours(item: Any) -> bool:
    return type(item) is tuple and item[:1] == (_OURS,)


@hook(_QUEUE + ".put", "stepping")
def _put(original: Any, queue: Any, item: Any, *args: Any, **kwargs: Any) -> None:
    link.end_if_orphaned()  # nobody reads the queue any more, so a large item would block for ever
    if is_ours(item) or not looking.active:
        link.before_sending()
        original(queue, item, *args, **kwargs)


@hook(_QUEUE + ".get", "stepping", vital=True)
def _get(original: Any, queue: Any, *args: Any, **kwargs: Any) -> Any:
    while is_ours(item := original(queue, *args, **kwargs)):
        with shielded("forwarding"):
            link.listeners[item[1]](*item[2])
    return item


@contextlib.contextmanager
def shielded(what: str) -> Iterator[None]:
    """Keep a fault of ours away from the play, and report it."""
    try:
        yield
    except Exception as error:
        report_fault(what, error)


def report_fault(what: str, error: BaseException, vital: bool = False) -> None:
    # The class alone: the text may hold a secret that is not known as one yet.
    text = f"The probe failed while {what} ({type(error).__name__})"
    with contextlib.suppress(Exception):
        if vital and not link.settings["passive"]:
            link.send({"t": "broke", "text": f"{text}, so it stopped the play."})
        else:
            link.send({"t": "notice", "text": f"{text}; the play is unaffected."})
        if os.environ.get("PBDEBUG_TRACEBACK"):
            import traceback

            lines = traceback.format_exception(type(error), error, error.__traceback__)
            link.send({"t": "notice", "text": "".join(lines)})
