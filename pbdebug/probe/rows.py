"""The rows that the probe's messages carry, and that a recording keeps.

A row travels as a JSON list, so its reader gives it its names again with `_make`.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple, TypedDict

from .terms import Json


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
