"""Fixes that come with YAML to paste. A blank line parts the sentence from the YAML."""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from pbdebug.model import Step, Trace
from pbdebug.probe.terms import Way

_INTERPRETER = "ansible_python_interpreter"


def _at(step: Step) -> str:
    return f"the task at {step.where}" if step.where else "the task"


def reset(step: Step, trace: Trace | None = None) -> str:
    yaml = "- ansible.builtin.meta: reset_connection"
    # Mitogen has a connection for each interpreter, and resets only that of the meta task.
    file, _, line = (trace.origins.get(_INTERPRETER, "") if trace else "").rpartition(":")
    if (
        trace
        and trace.interpreter
        and file == step.path
        and step.line <= int(line or 0) <= step.end
    ):
        yaml += f"\n  vars:\n    {_INTERPRETER}: {json.dumps(shlex.join(trace.interpreter.argv))}"
    return f"Put this before {_at(step)}:\n\n{yaml}"


def fork(step: Step) -> str:
    return f"Add this to {_at(step)}:\n\nvars:\n  mitogen_task_isolation: fork"


def vanilla(step: Step) -> str:
    play = step.stack[0].where if step.stack else ""
    where = f"the play at {play}" if play else "the play"
    return f"Add this to {where}, or move the task to a play that has it:\n\nstrategy: linear"


def chdir(step: Step, folder: str) -> str:
    if step.module not in ("command", "shell", "script"):
        return f"Use absolute paths in {_at(step)}. Vanilla starts in {folder}."
    return f"Add this to {_at(step)}:\n\nargs:\n  chdir: {json.dumps(folder)}"


def start_with(step: Step, trace: Trace, environment: Mapping[str, str]) -> str:
    """Vanilla takes no arguments in an interpreter's name, so they go in a script."""
    python = trace.interpreter.argv if trace.interpreter and trace.interpreter.argv else ["python3"]
    words = ["exec", "env", *(f"{name}={value}" for name, value in environment.items()), *python]
    script = json.dumps(f'#!/bin/sh\n{shlex.join(words)} "$@"\n')
    path = "/usr/local/bin/python-for-ansible"
    return (
        f"Start Python with {' and '.join(environment)}. Put this before {_at(step)}, "
        f"and give that task `vars: {{{_INTERPRETER}: {path}}}`:\n\n"
        f"- ansible.builtin.copy:\n    dest: {path}\n    content: {script}\n"
        f'    mode: "0755"\n  become: true'
    )


def for_way(way: Way, step: Step) -> str:
    return reset(step) if way == "fresh" else fork(step) if way == "fork" else vanilla(step)


def full_name(step: Step, module: str) -> str:
    return f"Name the module of {_at(step)} in full:\n\n{module}:"


class Edit(NamedTuple):
    #: before: a task to put before it. add: keywords for it. rename: its module's name.
    how: Literal["before", "add", "rename"]
    #: The task's file:line.
    where: str
    yaml: str


def as_edit(fix: str) -> Edit | None:
    """What one of the fixes above does to a task, if it is one of those."""
    found = re.fullmatch(
        r"(?s)(Put this before|Add this to|Name the module of) the task at (.+?:\d+)(?: in full)?:\n\n(.*)",
        fix,
    )
    if found is None:
        return None
    how: Any = {"Put": "before", "Add": "add", "Name": "rename"}[found[1].split()[0]]
    return Edit(how, found[2], found[3])
