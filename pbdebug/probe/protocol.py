"""Every message between the probe and pbdebug, as JSON lines tagged by `t`.

An `Event` is all that a recording needs. A `Wait` needs an answer. An `Order` goes to the probe.
"""

from __future__ import annotations

import json
from typing import Any, Literal, TypedDict, Union

from .rows import (
    Absence,
    Explanation,
    Flow,
    Inventory,
    Look,
    Mismatch,
    Play,
    RecordedItem,
    ReplayPlan,
    Setting,
    StepData,
    TraceData,
)
from .terms import Clear, EngineName, Json

VERSION = 3


class Hello(TypedDict):
    t: Literal["hello"]
    protocol: int
    side: int
    ansible_core: str
    python: str
    system: str
    executable: str


class Hooks(TypedDict):
    """Feature to hook points."""

    t: Literal["hooks"]
    applied: dict[str, list[str]]
    missing: dict[str, list[str]]


class MitogenLoaded(TypedDict):
    t: Literal["mitogen"]
    version: str | None
    lent: bool
    problem: str | None


class RunBegan(TypedDict):
    t: Literal["run"]
    playbooks: list[str]
    settings: list[Setting]
    inventory: Inventory
    check: bool


class CommandLine(TypedDict):
    t: Literal["arguments"]
    words: list[str]


class TasksLoaded(TypedDict):
    t: Literal["known"]
    steps: list[StepData]


class TasksAhead(TypedDict):
    t: Literal["plan"]
    steps: list[StepData]


class PlaysLoaded(TypedDict):
    t: Literal["plays"]
    plays: list[Play]


class PlayBegan(TypedDict):
    t: Literal["play"]
    where: str


class SourceRead(TypedDict):
    t: Literal["source"]
    name: str
    text: str


class Printed(TypedDict):
    """A line of Ansible's own output."""

    t: Literal["output"]
    text: str


class Warned(TypedDict):
    t: Literal["warning"]
    text: str


class Noticed(TypedDict):
    """A fault of the probe's that the play survives."""

    t: Literal["notice"]
    text: str


class Broke(TypedDict):
    """The probe can no longer pause the play, and is stopping it."""

    t: Literal["broke"]
    text: str


class SshResolved(TypedDict):
    """What ssh makes of a command line. It comes before the first trace that holds that line."""

    t: Literal["ssh"]
    argv: list[str]
    #: None where ssh could not be asked.
    resolved: dict[str, str] | None
    #: Each option that a config file names, with its file:line.
    named: dict[str, str]
    #: Those of them that do not have ssh's default.
    configured: list[str]


class StepReached(TypedDict):
    t: Literal["step"]
    step: StepData
    hosts: list[str]
    engine: EngineName


class OnHost(TypedDict):
    key: str
    host: str


class TaskStarted(OnHost):
    t: Literal["start"]
    #: Name to [value] or [value, marks]; to the `id` of a `SharedValue`; or to None where it went out of scope.
    variables: dict[str, Json]


class SharedValue(TypedDict):
    """A large variable, sent once however many hosts have it."""

    t: Literal["value"]
    id: int
    #: [value] or [value, marks].
    value: list[Json]


class RosterChanged(TypedDict):
    t: Literal["roster"]
    key: str
    #: Those in `ROSTER` that have changed.
    variables: dict[str, Json]


class HostvarsSeen(OnHost):
    """The variables of a host that does not run that step. With no key, of one that runs none."""

    t: Literal["hostvars"]
    #: As in `TaskStarted`: what has changed since the host's last task.
    variables: dict[str, Json]


class CollectionsUsed(TypedDict):
    t: Literal["collections"]
    versions: dict[str, str]


class PhaseChanged(OnHost):
    t: Literal["phase"]
    phase: str
    item: str
    retry: str


class LiveOutput(OnHost):
    """Lines that a running command has written."""

    t: Literal["live"]
    lines: list[str]


class JobStarted(OnHost):
    t: Literal["job"]
    id: str
    folder: str


class ItemEnded(OnHost):
    """One loop item, or with no label the whole of a task without a loop."""

    t: Literal["item"]
    label: str | None
    #: The item itself, where it is more than its label.
    value: Json
    status: str
    result: Json
    traces: dict[str, TraceData]


class ItemKept(OnHost):
    """A retry did not run this item again."""

    t: Literal["kept"]
    label: str
    item: int


class ItemRecorded(OnHost):
    """With no key and host, it holds lookups that the main process has run."""

    t: Literal["take"]
    take: RecordedItem


class FlowRecorded(OnHost):
    """A second one for the same task and host adds to the first."""

    t: Literal["flow"]
    flow: Flow


class LeftOut(TypedDict):
    t: Literal["absences"]
    absences: list[Absence]


class Withdrawn(OnHost):
    """The task was started, and stopped before it did anything."""

    t: Literal["withdrawn"]


class ResultMade(OnHost):
    t: Literal["result"]
    result: Json
    explanation: Explanation | None
    began: float
    ended: float
    #: Seconds spent paused or predicting, which are not the task's own.
    idle: float


class _MaybeResult(TypedDict, total=False):
    #: For a failure that the strategy has found, such as an include that does not load.
    result: Json


class TaskEnded(OnHost, _MaybeResult):
    t: Literal["status"]
    status: str


class LookTaken(TypedDict):
    t: Literal["look"]
    look: Look


class DebuggerWanted(TypedDict):
    """A task has ended for which Ansible would start its own debugger."""

    t: Literal["debugger"]
    value: str


class Recap(TypedDict):
    t: Literal["recap"]
    recap: dict[str, dict[str, int]]


class RunEnded(TypedDict):
    t: Literal["end"]
    rc: int
    #: What Ansible raised, where nobody else sees its output.
    error: str | None


class ProjectListed(TypedDict):
    """After an error: the files in the project, so that one that was not found can be looked for."""

    t: Literal["files"]
    names: list[str]


class SpoolHeader(TypedDict):
    """The first line of the file that a run with no parent writes. Events follow it."""

    t: Literal["pbdebug"]
    protocol: int
    version: str
    started: float
    directory: str
    compare: str
    engine: EngineName | None
    #: Each reader's public key, with the run's key as that reader can get it.
    grants: list[tuple[str, str]]


class Redact(TypedDict):
    """Text that was sent before it was known to be secret. It is no `Event`, so no sink takes it."""

    t: Literal["redact"]
    #: Each spelling of each secret, with its token.
    tokens: dict[Clear, str]


class AtGate(TypedDict):
    t: Literal["gate"]
    kind: Literal["before", "item", "failed"]
    side: int
    key: str
    hosts: list[str]
    #: Whether the strategy moves all hosts together, so that nothing runs while it waits.
    together: bool
    #: For an item: "item 2 of 5: nginx".
    item: str


class Ask(TypedDict):
    t: Literal["ask"]
    side: int
    text: str
    private: bool


class AtMismatch(OnHost):
    """The answer is run or keep; or drop, to go on without the host."""

    t: Literal["mismatch"]
    side: int
    mismatch: Mismatch


class AtPlanning(TypedDict):
    """A resume has touched no host yet. The answer is pass or go.

    After pass, a copy of the process goes through the playbook with no hosts, and sends its events
    and gates on this same connection. Then this message comes again.
    """

    t: Literal["planning"]
    #: Why the pass before did not come to its end, or "".
    error: str


class Reply(TypedDict):
    t: Literal["reply"]
    id: int
    value: Json
    error: str | None


class Settings(TypedDict):
    t: Literal["settings"]
    side: int
    #: Whether another process goes first on the same hosts.
    second: bool
    engine: EngineName | None
    compare: str
    #: Whether standard input is a terminal, and whether there is one behind /dev/tty.
    terminal: bool
    tty: bool
    interactive: bool
    #: Whether another program has started it, and reads its output.
    foreign: bool
    #: Whether it waits for nobody, and goes on whatever becomes of the recording.
    passive: bool
    #: Whether what it prints is masked, and not only what it records.
    masks_output: bool
    phases: bool
    live_output: bool
    #: Seconds after which a running task is looked at. 0 for never.
    stuck_after: float
    #: For a trial. Whether a play's own `strategy` beats `engine`, as it beats ansible.cfg.
    keeps_strategies: bool
    #: By path, the text that Ansible is to find in place of the file's.
    overlay: dict[str, str]
    #: By host, a shell script that is run in place of the playbook's tasks.
    survey: dict[str, str]
    doctor: bool
    #: Module pattern to how far it may be rehearsed.
    policy: dict[str, str]
    #: Patterns for more names of secrets, and for names that are none.
    secret_names: list[str]
    exempt_names: list[str]
    #: record, resume, offline, or off. The pass that plans a resume makes it plan.
    tape: str
    #: The key for what this run keeps of secrets, or ""; and the keys of the runs that it is answered from.
    keeping_key: Clear
    earlier_keys: list[Clear]
    #: The password of --resume-key, with which format 2 kept them; or "".
    resume_key: Clear
    #: What those runs' main processes recorded.
    from_main: list[RecordedItem]
    lend: str
    key: Clear


class Go(TypedDict):
    t: Literal["go"]
    #: The hosts that pause before each loop item.
    by_item: list[str]
    #: At a failure, host to a `Way` of retrying, skip, ignore or hold. With none, every failure stands.
    verdicts: dict[str, str]
    #: By host. One without a plan is live.
    plans: dict[str, ReplayPlan]


class Stop(TypedDict):
    t: Literal["stop"]


class Answer(TypedDict):
    t: Literal["answer"]
    #: None is end of input.
    answer: Clear | None


RequestName = Literal[
    "adhoc",
    "arguments",
    "check",
    "evaluate",
    "explain",
    "find_host",
    "give_up",
    "look",
    "mask",
    "preview",
    "reload",
    "render",
    "rerun",
    "set_argument",
    "set_variable",
    "skip",
    "task_file",
    "variables",
    "why",
]


class Request(TypedDict):
    t: Literal["request"]
    id: int
    name: RequestName
    arguments: dict[str, Json]


RunEvent = Union[
    Hello, Hooks, MitogenLoaded, RunBegan, CommandLine, Warned, Noticed, Broke, Recap, RunEnded
]
OutlineEvent = Union[TasksLoaded, TasksAhead, PlaysLoaded, PlayBegan]
TaskEvent = Union[
    TaskStarted,
    PhaseChanged,
    JobStarted,
    ItemEnded,
    ItemKept,
    ItemRecorded,
    FlowRecorded,
    Withdrawn,
    ResultMade,
    TaskEnded,
]
Event = Union[
    RunEvent,
    OutlineEvent,
    TaskEvent,
    SharedValue,
    RosterChanged,
    HostvarsSeen,
    CollectionsUsed,
    LiveOutput,
    StepReached,
    Printed,
    SourceRead,
    SshResolved,
    LeftOut,
    ProjectListed,
    LookTaken,
    DebuggerWanted,
]
Wait = Union[AtGate, Ask, AtMismatch, AtPlanning]
FromProbe = Union[Event, Wait, Redact, Reply]
Order = Union[Settings, Go, Stop, Answer, Request]

_dumps = json.JSONEncoder(separators=(",", ":")).encode


def encode(message: FromProbe | Order) -> bytes:
    return _dumps(message).encode("ascii") + b"\n"


def decode(line: bytes) -> Any:
    """The message on a line. None for anything else: a killed process may leave half of one."""
    try:
        message = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return message if isinstance(message, dict) and isinstance(message.get("t"), str) else None
