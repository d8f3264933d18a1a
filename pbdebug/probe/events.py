"""What the hooks hand to the features. A feature may change the fields that say so."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

#: As a read's name: every variable of that scope, as in `{{ vars | to_json }}`.
EVERYTHING = "*"
NO_ANSWER: Any = object()


@dataclass(eq=False)
class Rendering:
    """One template or expression that Ansible renders."""

    text: str
    variables: Any
    #: Whether it has no braces, as in `when`.
    bare: bool = False
    #: Whether Ansible only asks if it is a template, and renders nothing.
    asking: bool = False
    #: The .j2 file that it is the text of, or "".
    file: str = ""
    #: The rendering that needed this one's value.
    parent: Rendering | None = None
    #: A feature that sets this beforehand keeps Ansible from rendering it.
    answer: Any = NO_ANSWER
    #: What it has raised.
    error: BaseException | None = None


@dataclass(eq=False)
class Read:
    """One use of a variable by a template or expression."""

    name: str
    #: The keys and indexes that were followed into it.
    path: tuple[Any, ...]
    rendering: Rendering
    #: The variables among which it was looked up. None where that is not known.
    scope: Any
    #: The host named through `hostvars`; "" for the rendering's own variables.
    host: str = ""
    defined: bool = True
    line: int = 1
    #: The included file in which it stands, or "".
    file: str = ""


class Write(NamedTuple):
    """A task has set variables or groups of a host."""

    kind: Literal["set_fact", "facts", "include_vars", "add_host", "groups"]
    host: str
    names: list[str]
    #: The result that the strategy is processing. None where a worker has asked for it earlier.
    result: Any


class Layer(NamedTuple):
    """One level of Ansible's variable precedence."""

    #: In Ansible's words.
    name: str
    data: Any
    #: The files that were read for it, weakest first, each with what it holds.
    files: list[tuple[str, Any]]


@dataclass
class Merge:
    """How Ansible has worked out the variables of a host, for a task or for `hostvars`."""

    play: Any
    host: Any
    task: Any
    #: Weakest first. A feature that changes `variables` adds its layer.
    layers: list[Layer] = field(default_factory=list)
    variables: Any = None


@dataclass
class Message:
    """Something that Ansible is about to print or log."""

    display: Any
    #: May be changed.
    text: str
    #: Display's other arguments.
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


class Prompt(NamedTuple):
    kind: Literal["password", "input", "pause"]
    text: str
    private: bool
    #: For a pause: whether it ends by itself.
    timed: bool = False


class EngineCall(NamedTuple):
    """A call that an action makes into its engine. Both engines offer the same methods."""

    method: str
    #: Its arguments by name.
    given: dict[str, Any]
    task: Any
    connection: Any


@dataclass
class ModuleSource:
    """A module that an engine is about to send."""

    path: str
    #: These two may be changed.
    source: bytes
    arguments: dict[str, Any]
    #: Under Mitogen: its connection. Setting `copied` has the module sent under a new path.
    connection: Any = None
    copied: bool = False


class PluginCall(NamedTuple):
    """A call of a lookup, or of a filter that gives another value each time."""

    name: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
