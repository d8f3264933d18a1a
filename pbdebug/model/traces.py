"""What one engine did, or would do, for one task or loop item on one host."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from pbdebug.probe.rows import Experiment, Fault, Hazard, Job, Node, Trial


@dataclass(frozen=True, slots=True)
class Connection:
    transport: str
    #: The ssh command line up to and including the host. Empty for other transports.
    argv: tuple[str, ...] = ()
    #: The user's ssh_args, ssh_common_args and ssh_extra_args, in words.
    user_args: tuple[str, ...] = ()
    #: What `ssh -G` made of `argv` at the time; None where it could not be asked.
    resolved: Mapping[str, str] | None = None
    #: The options in `resolved` that an ssh config file changed from ssh's defaults.
    configured: tuple[str, ...] = ()
    #: Each option that an ssh config file names, with its file:line.
    named: Mapping[str, str] = field(default_factory=dict)
    timeout: int | None = None
    retries: int | None = None
    password: str | None = None  # a masking token
    #: The hops before this one, under mitogen_via.
    via: tuple[str, ...] = ()
    #: The account that runs ansible-playbook.
    local_user: str = ""


@dataclass(frozen=True, slots=True)
class Become:
    """With no `method`, the engine was seen to run the task without become."""

    method: str | None = None
    user: str | int | None = None
    #: The command line up to the command that it wraps.
    argv: tuple[str, ...] = ()
    password: str | None = None


@dataclass(frozen=True, slots=True)
class Interpreter:
    #: As the target splits it. Empty if discovery would have to connect to find out.
    argv: tuple[str, ...]
    source: str
    #: The file or virtual environment behind it, where that could be seen.
    real: str | None = None
    #: Whether it is the Python that runs Ansible itself, as on the implicit localhost.
    ansibles_own: bool = False


@dataclass(frozen=True, slots=True)
class Call:
    name: str
    #: The pickle's size. None if there is none: vanilla's arguments, or a failure before pickling.
    size: int | None
    nodes: tuple[Node, ...]
    count: int = 1
    error: str | None = None


@dataclass(frozen=True, slots=True)
class Target:
    """The process that runs modules on the host, as it was just before the task."""

    #: user, groups, cwd, umask, env.NAME, import.NAME and so on: see docs/comparing.md.
    state: Mapping[str, str]
    #: The keys of `state` that can change what this task does.
    senses: tuple[str, ...] = ()
    #: How things stand at each path that the task names.
    paths: Mapping[str, str] = field(default_factory=dict)
    #: The other words in the task's arguments.
    words: tuple[str, ...] = ()
    #: Seconds since the process started.
    age: float | None = None
    #: Key of `state` to the step after which it last changed.
    changed_by: Mapping[str, int] = field(default_factory=dict)
    #: The task's variables that an interpreter reads only as it starts.
    start_up: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Trace:
    engine: str
    predicted: bool = False
    delegate: str | None = None
    connection: Connection | None = None
    become: Become | None = None
    interpreter: Interpreter | None = None
    #: The command given to the target, with its random parts starred out.
    command: str | None = None
    calls: tuple[Call, ...] = ()
    arguments: tuple[Call, ...] = ()
    async_dir: str | None = None
    started: tuple[Job, ...] = ()
    looked: tuple[Job, ...] = ()
    fault: Fault | None = None
    #: How many ssh attempts were dropped.
    dropped: int = 0
    #: Where Mitogen keeps its temporary files on the target.
    temp_dir: str | None = None
    #: Whether the task's own command ran on a pseudo-terminal.
    terminal: bool = False
    #: A token for the task's rendered arguments and environment, where both sides are in one run.
    inputs: str | None = None
    #: Whether this side, though not live, connected to look.
    rehearsed: bool = False
    target: Target | None = None
    #: How the module is loaded and run.
    runner: str | None = None
    #: One for each rehearsed call, in the same order on both sides.
    trials: tuple[Trial, ...] = ()
    experiments: tuple[Experiment, ...] = ()
    hazards: tuple[Hazard, ...] = ()
    #: Variable name to file:line, for the connection variables in force.
    origins: Mapping[str, str] = field(default_factory=dict)
    #: Pane (connection, payload, async, target, or all) to the reason why it is unknown.
    unknown: Mapping[str, str] = field(default_factory=dict)

    @property
    def connected(self) -> bool:
        """Whether this side really tried to reach the host."""
        return self.rehearsed or not self.predicted
