"""Where the play is, shared by the hooks and the requests. Workers inherit it when they fork."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any, Callable

from .. import compat
from ..channel import Sink
from ..describe import steps
from ..protocol import Go, Order, ReplayPlan, Reply, StepData, encode
from ..secrets import values
from ..transport import link, no_side_effects

#: Request name to handler. A handler returns the reply's value, or raises Refusal.
requests: dict[str, Callable[..., Any]] = {}


class Refusal(Exception):
    """A request cannot be met. The text is for the user."""


def request(handler: Callable[..., Any]) -> Callable[..., Any]:
    requests[handler.__name__] = handler
    return handler


class Here:
    def __init__(self) -> None:
        self.strategy: Any = None
        self.iterator: Any = None
        self.sequence: steps.Sequence
        self.play: Any = None
        self.task: Any = None
        #: Step key to its play and task.
        self.visited: dict[str, tuple[Any, Any]] = {}
        self.step: StepData
        #: Variables already worked out at this pause, by host.
        self.variables: dict[str, Any] = {}
        #: (host, task id) to the step that is queued or running.
        self.queued: dict[tuple[str, str], StepData] = {}
        #: When the latest worker was started.
        self.began = 0.0
        #: Step key to the hosts that pause before each of its loop items.
        self.by_item: dict[str, set[str]] = {}
        #: The held failures at this pause, by host.
        self.failures: dict[str, compat.Result] = {}
        #: For a retried loop: the items that need not run again, with their results.
        self.done_items: list[tuple[Any, Any]] = []
        #: For a worker that runs beside the play: preview, adhoc or rerun.
        self.side_task = ""
        self.context: Any = None
        #: Gives a task as its file now has it.
        self.latest: Callable[[Any], Any] = lambda task: task
        #: For a retry under Mitogen: fresh, fork or vanilla.
        self.way = ""
        #: Variable name to the tasks that set it, by set_fact or register.
        self.setters: dict[str, list[Any]] = {}
        self.stopping = False
        #: Whether a worker has left without a result, as it was told to stop.
        self.abandoned = False
        #: By step key and host, until the task starts.
        self.plans: dict[tuple[str, str], ReplayPlan] = {}

    @contextlib.contextmanager
    def at(self, key: str | None) -> Iterator[None]:
        """Look from an earlier step's task, with its own variables and today's facts."""
        now = (self.play, self.task, self.variables)
        if key in self.visited and key != self.step["key"]:
            (self.play, self.task), self.variables = self.visited[key], {}
        try:
            yield
        finally:
            self.play, self.task, self.variables = now

    def host(self, shown: str) -> Any:
        name = steps.real_host_name(shown)
        found = self.strategy and self.strategy._inventory.get_host(name)
        if not found:
            raise Refusal(f"The inventory has no host {shown!r}.")
        return found

    def variables_of(self, shown: str) -> Any:
        host = self.host(shown)
        if host.name not in self.variables:
            with no_side_effects():
                found = compat.variables_for(self.strategy, self.play, host, self.latest(self.task))
            self.variables[host.name] = found
        return self.variables[host.name]


here = Here()


def _serve(message: Order, channel: Sink) -> None:
    if message["t"] == "stop":
        here.stopping = True
    elif message["t"] == "request":
        reply: Reply = {"t": "reply", "id": message["id"], "value": None, "error": None}
        try:
            reply["value"] = requests[message["name"]](**message["arguments"])
        except Exception as error:
            reply["error"] = values.text(" ".join(str(error).split()) or type(error).__name__)
        link.before_sending()
        channel.send(encode(reply))


def wait(channel: Sink) -> Go | None:
    """Answer requests until told to go on. None means stop."""
    while not here.stopping:
        message = channel.receive()
        if message is None:
            here.stopping = True
        elif message["t"] == "go":
            return message
        else:
            _serve(message, channel)
    return None


def poll() -> None:
    """Answer what has come while tasks run."""
    if link.settings["passive"]:
        return
    while message := link.channel.receive(wait=False):
        _serve(message, link.channel)
    here.stopping = here.stopping or link.channel.closed
