"""Where a play stands: its state, why it has paused, and what it has to tell."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from typing import Literal, NamedTuple

from pbdebug.model import LogEntry, Step
from pbdebug.probe.rows import Look, Reading
from pbdebug.probe.terms import Way
from pbdebug.session.breakpoints import Breakpoint


class Scope(NamedTuple):
    step: int = 0
    host: int = 0
    item: int = 0


class State(StrEnum):
    STARTING = "starting"
    RUNNING = "running"
    PAUSED = "paused"
    STOPPING = "stopping"
    ENDED = "ended"


class Resume(StrEnum):
    STEP = "step"
    NEXT = "next"
    FINISH = "finish"
    CONTINUE = "continue"
    DIVERGENCE = "divergence"
    #: To the end, without pausing again.
    FREE = "free"


FailureAction = Way | Literal["skip", "ignore"]
#: What pauses a play that runs on, beside breakpoints.
PauseOn = Literal["failed", "unreachable", "problem"]
#: Before a task, before a loop item, at a failure that is held back, or at the end of the play.
PauseKind = Literal["before", "item", "failed", "end"]


@dataclass(frozen=True)
class Stepped:
    pass


@dataclass(frozen=True)
class Interrupted:
    pass


@dataclass(frozen=True)
class HitBreakpoint:
    number: int


@dataclass(frozen=True)
class WatchChanged:
    expression: str
    host: str
    before: Reading
    after: Reading


@dataclass(frozen=True)
class HostsFailed:
    hosts: tuple[str, ...]


@dataclass(frozen=True)
class NewProblem:
    pass


@dataclass(frozen=True)
class DebuggerKeyword:
    """The task before has `debugger:` with this value."""

    value: str


Reason = (
    Stepped
    | Interrupted
    | HitBreakpoint
    | WatchChanged
    | HostsFailed
    | NewProblem
    | DebuggerKeyword
)


@dataclass(frozen=True)
class ConditionFailed:
    """A breakpoint's condition raised an error, and was taken as false."""

    number: int
    problem: str


@dataclass(frozen=True)
class Unmatched:
    breakpoint: Breakpoint
    #: False while a dynamic include may still bring a match.
    final: bool
    #: If it names a task that is loaded: what has left that out, such as --tags web, or else "the run".
    left_out_by: str = ""


@dataclass(frozen=True)
class Missed:
    """The task that `until` was running to can no longer come up."""

    spec: str


@dataclass(frozen=True)
class RetryWorked:
    step: int
    way: Way


@dataclass(frozen=True)
class Wrote:
    """Lines from a command that is still running."""

    host: str
    lines: tuple[str, ...]


@dataclass(frozen=True)
class Planned:
    """What a resume will replay, and where each host goes live."""

    lines: tuple[str, ...]


@dataclass(frozen=True)
class Logged:
    """A breakpoint that has a message was hit. There is a reading for each of its expressions."""

    breakpoint: Breakpoint
    host: str
    readings: tuple[Reading, ...]


@dataclass(frozen=True)
class Looked:
    """At a task that is stuck."""

    look: Look


#: A `LogEntry` here is one of the recording's notices.
Notice = (
    WatchChanged
    | ConditionFailed
    | Unmatched
    | RetryWorked
    | Wrote
    | Planned
    | Logged
    | Looked
    | Missed
    | LogEntry
)


@dataclass(frozen=True, eq=False)
class Pause:
    """Each is a new object, even at the same place as the last."""

    kind: PauseKind
    step: int
    reason: Reason
    #: Those that wait here, in Ansible's order.
    hosts: tuple[int, ...] = ()
    #: Whether all hosts move together, so that none can come to this step later.
    together: bool = True
    #: For an item: "item 2 of 5: nginx".
    item: str = ""
    #: What the pause is about, where that is one host or one finding.
    focus: Scope | None = None


@dataclass(frozen=True, eq=False)
class Prompt:
    """A question from Ansible. Give the answer to `Session.answer`."""

    text: str
    private: bool
    asker: str = "Ansible"


@dataclass(frozen=True)
class Status:
    """Replaced whole, so that it is never paused without its pause."""

    state: State = State.ENDED
    pause: Pause | None = None
    prompts: tuple[Prompt, ...] = ()
    #: The tasks still ahead in this play. Dynamic includes add theirs when they are read.
    upcoming: Sequence[Step] = ()
    #: The tasks of the plays after this one.
    later: Sequence[Step] = ()
    #: Whether Ansible is evaluating a condition or a watch.
    evaluating: bool = False
    #: Whether a program has asked something on /dev/tty. See `Session.lend_terminal`.
    terminal_wanted: bool = False
    #: Whether Ansible has read its inventory and vault passwords.
    loaded: bool = True

    @property
    def at_rest(self) -> bool:
        return self.state in (State.PAUSED, State.ENDED)

    @property
    def held(self) -> Pause | None:
        """The pause, unless it is the end of the play."""
        return self.pause if self.state is State.PAUSED else None


class Change(Enum):
    PROGRESSED = auto()
    PAUSED = auto()
    RESUMED = auto()
    ASKED = auto()
    ENDED = auto()
