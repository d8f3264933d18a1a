"""All that a front end may use: a session, its debugger, and the values that they exchange."""

from __future__ import annotations

import abc
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple, Protocol, Self

from pbdebug.compare.noise import Noise, Window
from pbdebug.compare.values import differences
from pbdebug.model import (
    Cell,
    Depth,
    Engine,
    Group,
    HostSet,
    LogEntry,
    Mode,
    Severity,
    Step,
    UsageError,
    failures,
)
from pbdebug.model.causes import Cause
from pbdebug.model.exits import NOT_COMPARED, PROBLEM_FOUND
from pbdebug.model.trials import TrialOutcome
from pbdebug.probe.rows import (
    Absence,
    Arguments,
    Clause,
    Definition,
    Look,
    Origin,
    Reading,
    Reloaded,
    Variable,
)
from pbdebug.probe.terms import Json, Way
from pbdebug.session import failure_groups
from pbdebug.session.breakpoints import Breakpoint, Breakpoints, check_expression
from pbdebug.session.failure_groups import FailureGroup
from pbdebug.session.status import (
    Change,
    ConditionFailed,
    DebuggerKeyword,
    FailureAction,
    HitBreakpoint,
    HostsFailed,
    Interrupted,
    Logged,
    Looked,
    Missed,
    NewProblem,
    Notice,
    Pause,
    PauseKind,
    PauseOn,
    Planned,
    Prompt,
    Reason,
    Resume,
    RetryWorked,
    Scope,
    State,
    Status,
    Stepped,
    Unmatched,
    WatchChanged,
    Wrote,
)
from pbdebug.store.summary import Summary

__all__ = [
    "Activity",
    "Arguments",
    "Breakpoint",
    "Breakpoints",
    "Change",
    "Clause",
    "ConditionFailed",
    "Debugger",
    "DebuggerKeyword",
    "Definition",
    "FailureAction",
    "FailureGroup",
    "HitBreakpoint",
    "Hooks",
    "HostsFailed",
    "Interrupted",
    "Logged",
    "Look",
    "Looked",
    "Missed",
    "NewProblem",
    "Notice",
    "Origin",
    "Outcome",
    "Pause",
    "PauseKind",
    "PauseOn",
    "Planned",
    "Prompt",
    "Reading",
    "Reason",
    "Reloaded",
    "Resume",
    "RetryWorked",
    "Scope",
    "Session",
    "State",
    "Status",
    "Stepped",
    "Turn",
    "Unmatched",
    "Variable",
    "Watch",
    "WatchChanged",
    "Way",
    "Wrote",
    "check_expression",
]


_NOT_OF_A_DIFF = "Ask that of one recording, and not of a diff."


class Activity(NamedTuple):
    """What a running host is waiting for."""

    #: starting, connecting, become, transferring, executing, rehearsing or polling, with
    #: "retry 2 of 5" or "item 3" after a comma.
    phase: str
    #: On the time.monotonic() clock.
    since: float
    side: int


class Watch(NamedTuple):
    host: str
    reading: Reading


class Turn(NamedTuple):
    """A change of a value."""

    step: int
    #: Whether that task has set it. Otherwise it has the value as that task starts.
    is_set: bool
    reading: Reading


class Outcome(NamedTuple):
    """Of a task that was run beside the play."""

    status: str
    result: Json


class Hooks(NamedTuple):
    """Feature to hook points."""

    applied: Mapping[str, Sequence[str]]
    missing: Mapping[str, Sequence[str]]


class Debugger(Protocol):
    """Moves, inspects and mends a live play.

    A method may wait for an answer from Ansible, but never for a task, and holds no lock meanwhile.
    It raises UsageError for what cannot be done, which leaves the play as it was.
    """

    def resume(self, how: Resume, host: int | None = None) -> None:
        """`host` is the one whose loop `step` goes into."""

    def interrupt(self) -> bool:
        """Pause before the next task. False if the play is not running."""

    def look(self, host: int) -> None:
        """See what the host's running task waits for. The answer comes as a notice."""

    def give_up(self, host: int) -> LogEntry:
        """End the host's running task as failed, and let the other hosts go on."""

    def why_never(self, wanted: Breakpoint) -> str:
        """Why no task that it matches can still come up, as a clause; or "" if one can."""

    def pause_on(self, kinds: frozenset[PauseOn]) -> None:
        """At first, it is the two kinds of failure."""

    def known_tasks(self) -> list[Step]: ...

    def find_host(self, name: str) -> int | None:
        """A host of the inventory that no task has reached yet."""

    def mask(self, line: str) -> str:
        """A typed command with its secrets masked."""

    def reveal(self, at: Scope, expression: str) -> Json:
        """Its value, with nothing masked."""

    def why(self, at: Scope, name: str) -> list[Origin]: ...

    def watches(self) -> Mapping[str, Watch]: ...

    def watch(self, host: int, expression: str) -> Watch: ...

    def unwatch(self, expression: str) -> None: ...

    def assign(
        self,
        what: Literal["set", "arg"],
        name: str,
        yaml: str,
        host: int | None,
        engine: Engine | None = None,
    ) -> LogEntry:
        """Change a variable or an argument; with no host, on all. Returns what was recorded."""

    def preview(self, at: Scope, lookups: bool) -> Outcome: ...

    def adhoc(self, at: Scope, module: str, arguments: str) -> Outcome: ...

    def rerun(self, at: Scope) -> Outcome: ...

    def task_file(self, step: int) -> tuple[str, int]: ...

    def path_of(self, shown: str) -> str:
        """A file that a step or a definition names, as this process can open it."""

    def reload(self) -> Reloaded:
        """Read again the files that have been saved."""

    def check_rewind(self, spec: str) -> None:
        """Raise UsageError unless this run can be started again and replayed up to that task."""

    def resolve_failure(self, verdict: FailureAction, host: int | None) -> tuple[HostSet, LogEntry]:
        """Apply it to the host, or to all that wait here, and pause again after that."""


class Session(abc.ABC):
    """A live play, a recording or a diff. The defaults are those of a run that is over.

    Reading is quick and safe from any thread. Only methods that say so wait for Ansible.
    """

    debugger: Debugger | None = None
    #: For the comparison that a trial ends with.
    trial: TrialOutcome | None = None

    def __init__(self, summary: Summary, path: Path | None) -> None:
        self.summary = summary
        #: The recording; None for a diff.
        self.path = path
        self.breakpoints = Breakpoints()

    def status(self) -> Status:
        return Status()

    def subscribe(self, listener: Callable[[Change], None]) -> Callable[[], None]:
        """The listener is called from any thread, often, and must not block. Returns the undoing."""
        return lambda: None

    def notices(self) -> Sequence[Notice]:
        """All so far, in order."""
        return ()

    @abc.abstractmethod
    def cell(self, step: int, host: int, side: int) -> Cell | None: ...

    def cells(self, step: int, host: int) -> tuple[Cell | None, Cell | None]:
        return self.cell(step, host, 0), self.cell(step, host, 1)

    @abc.abstractmethod
    def source(self, name: str) -> str | None:
        """A file's masked text, by `Step.source` or `Definition.source`."""

    def source_name(self, path: str) -> str:
        """Under which `source` has the latest text of that file."""
        return path

    @abc.abstractmethod
    def output_length(self, side: int) -> int: ...

    @abc.abstractmethod
    def output(self, side: int, start: int, count: int) -> list[str]:
        """Lines of what ansible-playbook printed, without colours. Only live sides have any."""

    @abc.abstractmethod
    def variables(self, at: Scope) -> list[Variable]:
        """By name. On the paused step it waits for Ansible, which renders them without lookups."""

    # A live play answers the next four with its variables as they are now, and waits for Ansible to do so.
    # A recording answers with them as they were then. They raise UsageError where there is no answer.

    def evaluate(self, at: Scope, expression: str, lookups: bool = False) -> Json:
        """A recording runs no lookup in any case."""
        raise UsageError(_NOT_OF_A_DIFF)

    def explain(self, at: Scope) -> list[tuple[str | None, list[Clause]]]:
        """The step's conditions, for each loop item."""
        raise UsageError(_NOT_OF_A_DIFF)

    def render(self, at: Scope, file: str) -> str:
        """A template as it would be written; with no name, the step's own."""
        raise UsageError(_NOT_OF_A_DIFF)

    def arguments(self, at: Scope) -> list[Arguments]:
        """As written and as rendered, by loop item."""
        raise UsageError(_NOT_OF_A_DIFF)

    def history(self, host: int, expression: str) -> list[Turn]:
        """Each change of its value so far."""
        raise UsageError(_NOT_OF_A_DIFF)

    def sent(self, at: Scope) -> dict[str, Json]:
        """The rendered arguments of a task that has run, masked. Empty where they are not known."""
        return {}

    def failure_groups(self, step: int) -> list[FailureGroup]:
        """The hosts that have failed the step, by reason."""
        messages = partial(self._failure_messages, step)
        return list(failure_groups.of_step(self.summary, step, messages, self._addresses))

    def groups(self, step: int, failures: list[FailureGroup]) -> list[Group]:
        """As the summary's, but with a group for each of those reasons."""
        return failure_groups.split(self.summary.groups(step), failures)

    def _failure_messages(self, step: int, side: int, hosts: HostSet) -> Mapping[int, str]:
        return {host: failures.of_cell(self.cell(step, host, side) or Cell(None)) for host in hosts}

    def _addresses(self, host: int) -> list[str]:
        return []

    def slowest_host(self, step: int) -> tuple[int, float] | None:
        """With its seconds."""
        return None

    def looks(self) -> list[Look]:
        """At tasks that were stuck, in order."""
        return []

    def causes(self, host: str | None = None) -> list[Cause]:
        """Of each failure so far, and of an error that has ended the run."""
        return []

    def idle_changes(self) -> list[str]:
        """For a diff: what was changed between the runs, and has led to nothing."""
        return []

    def cause_at(self, at: Scope) -> Cause | None:
        """Of that task's failure on that host."""
        return None

    def why_at(self, at: Scope, question: Literal["ran", "changed"]) -> Cause:
        """For a task that is over."""
        raise UsageError(_NOT_OF_A_DIFF)

    def why_value_at(self, at: Scope, expression: str) -> Cause:
        raise UsageError(_NOT_OF_A_DIFF)

    def why(self, question: Literal["ran", "changed"], task: str, host: str | None) -> list[Cause]:
        """The task is named as for `break`. It may be one that never came up."""
        raise UsageError(_NOT_OF_A_DIFF)

    def why_value(self, expression: str, task: str, host: str | None) -> list[Cause]:
        raise UsageError(_NOT_OF_A_DIFF)

    def absences(self) -> list[Absence]:
        """What the run has left out."""
        return []

    def differing(self, at: Scope, first: Json, second: Json) -> set[str]:
        """The keys under which two results differ by more than noise, as the rules see it."""
        module, noise = self.summary.steps[at.step].module, self._noise()
        noise.learn(at.host, module, first, second)
        found = differences(noise, at.host, first, second, module)
        return {path.partition(".")[0].partition("[")[0] for path, _, _ in found}

    def _noise(self) -> Noise:
        run = self.summary.run
        noise = Noise(same_run=run.compare is not Mode.DIFF)
        noise.windows = (Window.of(run), Window.of(run))
        return noise

    def host_seconds(self) -> dict[int, float]:
        """Each host's time in tasks."""
        return {}

    def activity(self, at: Scope) -> Activity | None:
        return None

    def answer(self, prompt: Prompt, text: str | None) -> None:
        """None is end of input."""
        raise UsageError("Nothing is asking.")

    def lend_terminal(self) -> None:  # noqa: B027
        """Join the user's terminal to the program that wants it. Returns when that is done."""

    def stop(self, interrupt: bool = False) -> None:  # noqa: B027
        """Start no further task. With `interrupt`, also end the running one, as Ctrl-C would."""

    def close(self) -> None:  # noqa: B027
        """Stop the play if it is still going, wait for it, and close the recording."""

    def exit_status(self, require: Depth | None = None) -> int:
        if self.summary.roots(Severity.PROBLEM):
            return PROBLEM_FOUND
        if failure := self._play_status():
            return failure
        return NOT_COMPARED if require and self.summary.coverage().short_of(require) else 0

    def _play_status(self) -> int:
        return 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
