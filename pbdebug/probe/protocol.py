"""Every message between the probe and pbdebug, as JSON lines tagged by `t`.

An `Event` is all that a recording needs. A `Wait` needs an answer. An `Order` goes to the probe.
A named row travels as a JSON list, so its reader gives it its names again with `_make`.
"""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, NewType, TypedDict, Union

VERSION = 3

Json = Any
EngineName = Literal["vanilla", "mitogen"]
Way = Literal["retry", "fresh", "fork", "vanilla"]
#: A secret in clear. It may be held in memory, and written nowhere.
Clear = NewType("Clear", str)

#: What stands for a secret: the name of its variable where that is known, and a keyed digest.
TOKEN = re.compile(r"<secret:(?:[A-Za-z0-9_]+_)?[0-9a-f]{6}>")
#: The keys of a failed result that say what went wrong. Ansible prints them.
PRINTED_OF_A_FAILURE = (
    "msg",
    "censored",
    "reason",
    "message",
    "rc",
    "stdout",
    "stderr",
    "module_stdout",
    "module_stderr",
)

#: Module to the arguments that end up in a file. Those in brackets are the probe's.
WRITTEN = {
    "template": ("(content)",),
    "copy": ("(content)", "(source file)"),
    "lineinfile": ("line", "value"),
    "blockinfile": ("block", "content"),
    "replace": ("replace",),
    "ini_file": ("value", "values"),
}
#: Among a task's recorded arguments, if it ran with --diff. A report may then show what it writes.
WITH_DIFF = "(diff)"
#: The actions that touch no host. They are never answered from a recording.
ON_THE_CONTROLLER = (
    "add_host",
    "assert",
    "debug",
    "fail",
    "group_by",
    "include_vars",
    "set_fact",
    "set_stats",
    "validate_argument_spec",
)


#: Variables that describe the whole inventory or play. They are recorded once, and not for each host.
ROSTER = (
    "groups",
    "ansible_current_hosts",
    "ansible_failed_hosts",
    "ansible_play_batch",
    "ansible_play_hosts",
    "ansible_play_hosts_all",
    "play_hosts",
)
#: Among a host's recorded variables: the names that `hostvars` lacks; before a name, the other value
#: that `hostvars` has for it; and whether a task had set one of them before the host's first.
NOT_IN_HOSTVARS, IN_HOSTVARS, SET_EARLIER = "(not in hostvars)", "(in hostvars) ", "(set earlier)"
#: Also there: the variables that are facts too, and are left out of the recorded `ansible_facts`.
INJECTED = "(injected)"
#: What JSON cannot tell of a part of a variable, and the positions that lead to that part. template:
#: Ansible would render it. secret: to a secret. key: its key is no text. other: it is some other object.
Mark = tuple[Literal["template", "secret", "date", "datetime", "key", "other"], list[int]]


class Frame(NamedTuple):
    kind: str  # play, role, import, include or handlers
    name: str
    where: str  # file:line, or ""
    #: For a dynamic include, the `site` of its own step.
    site: str
    item: str = ""  # the loop item of an include


class Node(NamedTuple):
    """One value in a payload."""

    path: str
    cls: str
    size: int | None
    refused: bool


class Job(NamedTuple):
    #: Whatever the task has given as `jid`.
    id: Json
    #: Starts with ~ where the home folder is unknown.
    folder: str
    #: The become user, or "" for the login user.
    account: str
    #: What a look found: running, finished or missing. None for a start, and for a prediction.
    state: str | None = None


class Fault(NamedTuple):
    stage: str  # connection, become, payload or engine
    text: str
    #: True if the engine raised before it tried to connect.
    early: bool


class Hazard(NamedTuple):
    """Something about a task that the controller can tell Mitogen treats differently."""

    kind: Literal[
        "runner", "module-utils", "start-up", "remote-tmp", "account", "respawn",
        "short-name", "override", "cached", "pinned", "exits",
    ]  # fmt: skip
    subject: str
    detail: str


class Trial(NamedTuple):
    """One call that could change nothing, and what came of it."""

    module: str
    #: check: the module ran in check mode. load: only its imports did. fetch: a file was read.
    #: real: the live engine's own call, whose result must equal that of check mode.
    how: Literal["check", "load", "fetch", "real"]
    status: str
    result: Json


class Experiment(NamedTuple):
    """Mitogen's look, repeated with one thing changed."""

    change: Literal["fresh", "fork", "environment"]
    #: Whether the difference went.
    cured: bool


class Explanation(NamedTuple):
    """Why a task failed: a template, a condition, or an exception in its module."""

    problem: str
    where: str
    expression: str
    near: list[str]
    #: What a condition read: "result.rc = 1".
    values: Sequence[str] = ()
    #: The name of the file in `where`, in the recording.
    source: str = ""


class Clause(NamedTuple):
    """A condition, or a part of one."""

    keyword: str
    text: str
    where: str
    #: true, false, unreached, or the error that it raises.
    outcome: str
    values: list[str]
    depth: int
    #: Whether it stands on a block, import or role above the task.
    inherited: bool = False


class Reloaded(NamedTuple):
    #: The files whose changes are now in force.
    read: list[str]
    #: What has changed and cannot take effect in this run.
    ineffective: list[str]
    #: The fields of the paused step as they are now.
    step: dict[str, Json]
    #: The keys of the earlier steps whose tasks have been edited.
    too_late: Sequence[str] = ()


class Setting(NamedTuple):
    name: str
    value: str
    origin: str


class Play(NamedTuple):
    where: str
    name: str
    #: Its tasks, as far as they are known before it starts. Empty unless someone is looking.
    steps: list[StepData]


class Variable(NamedTuple):
    name: str
    raw: Json
    #: Equal to `raw` where there is nothing to render, or where it cannot be: see `note`.
    rendered: Json
    #: Why it is not rendered: "runs lookup('pipe')", "'x' is undefined", or "".
    note: str = ""
    #: Whether the task before set or changed it.
    changed: bool = False


class Arguments(NamedTuple):
    """A task's arguments for one loop item, or with no label for a task without a loop."""

    label: str | None
    values: list[Variable]


class Definition(NamedTuple):
    layer: str
    value: Json
    where: str  # file:line, or ""
    #: The file's name in the recording, with the line to jump to. Empty and 0 where there is none.
    source: str
    line: int
    wins: bool


class Origin(NamedTuple):
    """Every definition of one variable, the strongest first."""

    name: str
    definitions: list[Definition]
    #: 0 for the variable asked about; 1 for those its template uses, and so on.
    depth: int


class Match(NamedTuple):
    """The first host for which a condition is true, and the first error met on the way."""

    host: str | None
    problem: str | None


class Reading(NamedTuple):
    """A watched expression's value, or why it has none."""

    state: Literal["value", "undefined", "error"]
    value: Json


class Checked(NamedTuple):
    """One for each condition and each watch of a `check` request."""

    matches: list[Match]
    readings: list[Reading]


class TaskFingerprint(NamedTuple):
    """With its place in the play, what a task is known by in another run."""

    #: Digests of its name as written ("" if it has none), and of its module and raw arguments.
    name: str
    shape: str
    #: Whether one host runs it for all.
    once: bool
    #: Each block above it that has a rescue or an always, outermost first, with the section.
    guards: list[tuple[str, str]]
    #: Whether its failure on one host is a failure of all, as with any_errors_fatal.
    fatal: bool = False
    #: Whether its play runs in batches, so that `once` means once in each.
    serial: bool = False
    #: For set_fact, the names that it sets if it is not skipped.
    sets: tuple[str, ...] = ()


class Mismatch(NamedTuple):
    """Why a task cannot be answered from the recording."""

    #: lacking: the recording does not hold the answer. cut: it never reported back.
    kind: Literal["changed", "new", "moved", "cut", "lacking"]
    reason: str
    #: The difference, masked.
    lines: list[str]
    #: Whether there is a recorded result to go on with.
    can_keep: bool = False


class RecordedItem(NamedTuple):
    """What a replay needs of one loop item, or of a task without a loop."""

    #: -1 for the lookups and random values of the loop's own expression; -2 for those of its labels.
    item: int
    label: str | None
    status: str
    #: What the first action was given, masked. None if no action reached for a host.
    sent: dict[str, Json] | None
    #: How each action ended. None where that is secret or too large.
    calls: list[Json] | None
    #: Lookups and random values: name, terms, and [value] or None where that is secret.
    nondeterminism: list[Json]
    #: If they hold a secret: the three above in clear, encrypted as `replay/keeping.py` does it.
    sealed: str | None
    #: Whether the answers came from a recording, and none from the host.
    replayed: bool
    #: In a run that touches no host, how it departs from the recording.
    mismatch: Mismatch | None
    #: A keyed digest of each entry of `sent` that holds a secret. That of "" tells the key.
    digests: dict[str, str] | None = None


class ReplayPlan(NamedTuple):
    """What the recording has to say of a task that one host is about to run."""

    #: replay: it finished. partial: it failed, so only its finished items are replayed.
    #: again: it runs, with the random values that it had. afresh: it runs, with new ones.
    #: The rest are as in `Mismatch`.
    how: Literal["replay", "partial", "again", "afresh", "new", "moved", "cut"]
    recorded_items: list[RecordedItem]
    #: For work that is done once for the play: the host that did it.
    done_by: str = ""
    #: Whether it must report the changes that it made before, as handlers or later tasks wait for them.
    owes: bool = False
    #: Whether it had failed, and a rescue had dealt with that.
    rescued: bool = False


class Read(NamedTuple):
    """A variable that a template or a condition has really used."""

    #: * stands for every variable, as in `{{ hostvars[h] | to_json }}`.
    name: str
    #: The keys and indexes that were followed into it.
    path: list[Json]
    #: Whose it is, if it came through `hostvars` or is a delegate's. "" for the task's own.
    host: str
    #: Whether there was a value at the end of the path.
    defined: bool
    #: The file:line of the Jinja that has read it, or "".
    where: str
    #: The loop items that have, from 0. Empty outside a loop's items.
    items: list[int]
    #: Whether a condition has, such as `when`.
    in_condition: bool = False

    @property
    def subject(self) -> str:
        """The name under which its definitions are listed. Each fact and group has its own."""
        apart = self.name in ("ansible_facts", "groups") and self.path
        return f"{self.name}.{self.path[0]}" if apart else self.name


class DefinedAt(NamedTuple):
    layer: str
    where: str  # file:line, or ""
    #: The key of the step that has set it, or "".
    step: str
    #: The host on which that step ran, if it is not the reader's.
    host: str


class Defined(NamedTuple):
    subject: str
    host: str  # as in `Read`
    #: The one that wins, and then those that it beats.
    places: list[DefinedAt]


class HostPath(NamedTuple):
    path: str
    #: write or read, for a module's argument; command, for a word of a command line.
    how: str
    #: The delegate, or "".
    host: str
    items: list[int]


class Cure(NamedTuple):
    """A change of one variable, with which the failing expression has been tried and has worked."""

    name: str
    #: beaten: the value at `detail`, which it beats. merged: merged into that. renamed: the value of
    #: the name or key `detail`. converted: as the type `detail`.
    change: Literal["beaten", "merged", "renamed", "converted"]
    detail: str


class Evidence(NamedTuple):
    """What the probe has found out about an expression that has failed, or that has made its task fail."""

    kind: Literal["undefined", "condition", "error", "syntax", "plugin"]
    #: The loop item, from 0; -1 outside one.
    item: int
    #: What that expression has read.
    reads: list[Read]
    #: For undefined: its path ends at the key that is not there.
    missing: Read | None
    #: The type of the value that lacks that key, and the keys that it has.
    holder: str
    keys: list[str]
    cures: list[Cure]


class Flow(NamedTuple):
    """What one task depends on, on one host."""

    reads: list[Read]
    definitions: list[Defined]
    paths: list[HostPath]
    evidence: Evidence | None = None


class Absence(NamedTuple):
    """Something that the run has left out."""

    #: include: a task in a file that has not been included. variables: any file of variables that has
    #: not been loaded. setting: one in an ansible.cfg that Ansible does not take from there.
    kind: Literal[
        "tags", "limit", "pattern", "run_once", "handler", "file", "include", "variables", "setting"
    ]
    #: The name of the task, play, handler or file, and its file:line.
    subject: str
    where: str
    #: What has left it out: an option, a pattern, the host that ran it, the handler that wins, or why.
    by: str
    #: The first of the hosts that are left out, and how many there are.
    hosts: list[str]
    host_count: int
    #: For variables and include: each name that it would set, with its line.
    names: tuple[tuple[str, int], ...] = ()


class Process(NamedTuple):
    """One of a stuck task's, on its host."""

    #: 0 for the first, 1 for its children, and so on.
    depth: int
    pid: int
    command: str
    #: What it waits for, as a clause. "" if that is not known.
    waiting: str


class Look(NamedTuple):
    """What a task that is still running waits for."""

    key: str
    host: str
    #: For how long it had run.
    seconds: int
    #: connection: the host does not answer. output: a process that it has left behind keeps its output open.
    kind: Literal[
        "input", "lock", "socket", "output", "sleep", "busy", "file", "connection", "unknown"
    ]
    #: A sentence.
    text: str
    processes: list[Process]


class Inventory(NamedTuple):
    sources: list[str]
    #: The first of its hosts by name, to tell it from another.
    hosts: list[str]
    #: The names of the first of its groups.
    groups: tuple[str, ...] = ()


class StepData(TypedDict):
    """The fields of `model.Step`."""

    key: str
    site: str
    name: str
    action: str
    path: str
    line: int
    end: int
    source: str
    stack: list[Frame]
    order: list[int]
    tags: list[str]
    loop_var: str | None
    register: str | None
    notifies: list[str]
    listens: list[str]
    resets: bool
    fingerprint: TaskFingerprint | None


#: The fields of `model.Trace` that are not empty.
TraceData = dict[str, Json]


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
