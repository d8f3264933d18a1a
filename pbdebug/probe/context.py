"""Where the play is: the run, the task in a worker, and the task's loop item.

A worker inherits the `RunContext` when it forks. What only one feature needs is a class of that
feature's own, and `context[ThatClass]` gives the one instance, which lives as long as the context.
"""

from __future__ import annotations

import collections
import contextlib
import os
import signal
import threading
from collections.abc import Iterator
from typing import Any, Callable, TypeVar

from .protocol import FromProbe, Go, ItemEnded, OnHost, Settings
from .rows import StepData
from .terms import EngineName

State = TypeVar("State")
#: A host's name and a task's id.
Identity = tuple[str, str]
PROBE_FOLDER = os.path.dirname(os.path.abspath(__file__))
#: Sent to a worker whose task is stuck. From 2.22, Ansible's workers use SIGUSR1 themselves.
LOOK_SIGNAL, GIVE_UP_SIGNAL = signal.SIGURG, signal.SIGUSR2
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


class _Context:
    def __init__(self) -> None:
        self._states: dict[type, Any] = {}

    def __getitem__(self, kind: type[State]) -> State:
        state: State | None = self._states.get(kind)
        if state is None:
            state = self._states.setdefault(kind, kind())
        return state


class QueuedTask(_Context):
    """A task for one host, from when the strategy comes to it until its result is processed."""

    #: Set by the time of `at_gate`, and shared by the hosts that run the task together.
    step: StepData
    #: What pbdebug said when it let the step go. Shared too.
    order: Go
    #: Hands the task to a worker. A retry calls it again.
    launch: Callable[[], Any]

    def __init__(self, host: Any, task: Any, variables: Any, play_context: Any) -> None:
        super().__init__()
        self.host, self.play_context = host, play_context
        self.identity: Identity = (host.name, task._uuid)
        #: As the strategy has it, and as it is to run after the user's edits.
        self.original = self.task = task
        #: None for a meta task, and in the main process once the worker has started.
        self.variables = variables
        #: Every host that is at this step.
        self.hosts: list[str] = [host.name]
        #: The name as Ansible has rendered it for its banner.
        self.name: str | None = None
        #: For a retry under Mitogen: fresh, fork or vanilla.
        self.way = ""
        self.began = 0.0


class TaskContext(_Context):
    """The task that a worker runs."""

    #: Set by the time of `around_task`.
    about: OnHost

    def __init__(self, queued: QueuedTask, executor: Any) -> None:
        super().__init__()
        self.queued, self.executor = queued, executor
        #: None for a task without a loop.
        self.items: list[Any] | None = None
        #: The item that is running, if one is.
        self.item: ItemContext | None = None
        #: Seconds spent paused or predicting, which are not the task's own.
        self.idle = 0.0
        #: Messages that go out together, after each loop item and after the task.
        self.outbox: list[FromProbe] = []


class ItemContext(_Context):
    """One loop item, or the whole of a task without a loop."""

    def __init__(self, task: TaskContext, number: int) -> None:
        super().__init__()
        self.task, self.executor = task, task.executor
        #: From 0.
        self.number = number
        self.value = None if task.items is None else task.items[number]
        #: Masked. None for a task without a loop.
        self.label: str | None = None
        #: From `item_ended` on: its status, its result, and the message that reports them.
        self.status = ""
        self.result: dict[str, Any] = {}
        self.report: ItemEnded | None = None

    @property
    def progress(self) -> str:
        items = self.task.items
        return "" if items is None else f"item {self.number + 1} of {len(items)}"


class RunContext(_Context):
    settings: Settings

    def __init__(self) -> None:
        super().__init__()
        self.main_pid = os.getpid()
        self.in_worker = False
        #: What is needed for, to the hook points that this Ansible or Mitogen lacks.
        self.missing: dict[str, list[str]] = {}
        #: The engine of the play in progress, as its strategy's class shows it.
        self.engine: EngineName = "vanilla"
        self.strategy: Any = None
        self.iterator: Any = None
        #: Whether the strategy moves all hosts together.
        self.lockstep = False
        #: The tasks that have been given to a worker, and whose results are not processed yet.
        self.running: dict[Identity, QueuedTask] = {}
        #: The latest step of every task that has been given to a worker.
        self.steps: dict[Identity, StepData] = {}
        #: Failures that the strategy has not been shown yet.
        self.held: collections.deque[Any] = collections.deque()
        #: The modules that have been saved again during the run.
        self.edited_modules: set[str] = set()
        self.stopping = False
        #: The tasks that the user has given up, until their results come.
        self.given_up: set[Identity] = set()
        #: In a worker: its task. None if it runs beside the play, and `side_task` then says why.
        self.task: TaskContext | None = None
        self.side_task = ""

    @property
    def in_main(self) -> bool:
        """False in a worker, and also in Mitogen's multiplexer."""
        return os.getpid() == self.main_pid

    @property
    def item(self) -> ItemContext | None:
        return self.task.item if self.task else None

    @property
    def replays(self) -> bool:
        return self.settings["tape"] in ("resume", "offline", "plan")

    @property
    def offline(self) -> bool:
        """Whether no host may be contacted: in --replay, and while a resume is planned."""
        return self.settings["tape"] in ("offline", "plan")

    @property
    def plans(self) -> bool:
        return self.settings["tape"] == "plan"

    @property
    def may_look(self) -> bool:
        """Whether a stuck task may be looked at."""
        return (
            bool(self.settings["interactive"] or self.settings["stuck_after"]) and not self.offline
        )

    def compares(self, *modes: str) -> bool:
        return self.settings["compare"] in modes


class _Looking(threading.local):
    """While `active`, this thread prints nothing and may run no lookup."""

    active = False
    lookup: str | None = None  # the last one refused
    #: The lookups that may run all the same.
    allowed: frozenset[str] = frozenset()


run = RunContext()
looking = _Looking()


@contextlib.contextmanager
def no_side_effects(allowed: frozenset[str] = frozenset()) -> Iterator[None]:
    before = (looking.active, looking.allowed)
    looking.active, looking.allowed, looking.lookup = True, allowed, None
    try:
        yield
    finally:
        looking.active, looking.allowed = before
