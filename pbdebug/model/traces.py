"""What one engine did, or would do, for one task or loop item on one host."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pbdebug.model.reading import with_tuples


@dataclass(frozen=True, slots=True)
class Connection:
    plugin: str
    transport: str
    #: The ssh command line up to and including the host. Empty for other transports.
    argv: tuple[str, ...] = ()
    #: The user's ssh_args, ssh_common_args and ssh_extra_args, in words.
    user_args: tuple[str, ...] = ()
    #: What `ssh -G` made of `argv` at the time; None where it could not be asked.
    resolved: Mapping[str, str] | None = None
    #: The options in `resolved` that an ssh config file changed from ssh's defaults.
    configured: tuple[str, ...] = ()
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
    user: str | None = None
    #: The command line up to the command that it wraps.
    argv: tuple[str, ...] = ()
    password: str | None = None


@dataclass(frozen=True, slots=True)
class Interpreter:
    #: As the target splits it. Empty if discovery would have to connect to find out.
    argv: tuple[str, ...]
    source: str


class Node(NamedTuple):
    path: str
    cls: str
    size: int | None
    refused: bool


@dataclass(frozen=True, slots=True)
class Call:
    name: str
    #: The pickle's size. None if there is none: vanilla's arguments, or a failure before pickling.
    size: int | None
    nodes: tuple[Node, ...]
    count: int = 1
    error: str | None = None


class Job(NamedTuple):
    id: str
    #: Starts with ~ where the home folder is unknown.
    folder: str
    #: The become user, or "" for the login user.
    account: str
    #: What a look found: running, finished or missing. None for a start, and for a prediction.
    state: str | None = None


class Fault(NamedTuple):
    stage: str  # connection, become or payload
    text: str
    #: True if the engine raised before it tried to connect.
    early: bool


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
    #: Variable name to file:line, for the connection variables in force.
    origins: Mapping[str, str] = field(default_factory=dict)
    #: Pane (connection, payload, async, or all) to the reason why it is unknown.
    unknown: Mapping[str, str] = field(default_factory=dict)

    @staticmethod
    def fields_from_json(data: Mapping[str, Any]) -> dict[str, Any]:
        """Any of the fields, so that those which many traces share are read once."""
        return {
            name: _READERS[name](value) if name in _READERS and value is not None else value
            for name, value in data.items()
        }


def _calls(calls: list[Any]) -> tuple[Call, ...]:
    return tuple(Call(**{**call, "nodes": tuple(map(Node._make, call["nodes"]))}) for call in calls)


def _jobs(jobs: list[Any]) -> tuple[Job, ...]:
    return tuple(Job(*job) for job in jobs)


_READERS: dict[str, Callable[[Any], Any]] = {
    "connection": lambda data: Connection(**with_tuples(data)),
    "become": lambda data: Become(**with_tuples(data)),
    "interpreter": lambda data: Interpreter(**with_tuples(data)),
    "calls": _calls,
    "arguments": _calls,
    "started": _jobs,
    "looked": _jobs,
    "fault": Fault._make,
}
