"""What one engine did, or would do, for one task or loop item on one host."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple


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

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Trace:
        fields = dict(data)
        for name, kind in _PARTS.items():
            if part := fields.get(name):
                fields[name] = kind(
                    **{k: tuple(v) if type(v) is list else v for k, v in part.items()}
                )
        for name in ("calls", "arguments"):
            fields[name] = tuple(
                Call(**{**call, "nodes": tuple(map(Node._make, call["nodes"]))})
                for call in fields.get(name, ())
            )
        for name in ("started", "looked"):
            fields[name] = tuple(Job(*job) for job in fields.get(name, ()))
        if fields.get("fault"):
            fields["fault"] = Fault(*fields["fault"])
        return cls(**fields)


_PARTS: dict[str, Any] = {"connection": Connection, "become": Become, "interpreter": Interpreter}
