"""What passes between pbdebug and the process that evaluates."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

#: [value] or [value, marks], as a recording holds a variable.
Boxed = list[Any]
#: own: the task's variables. hostvars: those of one host. roster: `groups` and the play's hosts.
#: source: the text of a template. The answer is what is needed, or for a source a list that holds it;
#: or else a text that says why the recording does not have it.
Need = Literal["own", "hostvars", "roster", "source"]


class Dialect(NamedTuple):
    """How the recorded run has rendered."""

    #: Up to ansible-core 2.18, a template gives text, and what looks like a list is parsed again.
    is_old: bool
    #: With jinja2_native, it does not.
    is_native: bool
    #: Whether the recording tells a template from text that looks like one.
    has_marks: bool
    #: What `ansible_managed` is, if that is known.
    managed: str | None


class Question(NamedTuple):
    #: value: data whose texts are all templates, as a task's arguments are. file: a template's name.
    kind: Literal["expression", "condition", "value", "file"]
    subject: Any
    #: More variables, such as a loop's item.
    extra: dict[str, Boxed]


class Answer(NamedTuple):
    state: Literal["value", "undefined", "error", "unknown"]
    #: The value, or else the reason.
    value: Any
