"""The requests that change the play: set, arg and skip."""

from __future__ import annotations

import re
from typing import Any

import yaml

from .. import compat
from ..context import run
from ..events import Layer, Merge, Write
from ..feature import Feature
from ..secrets import learning, no_log, values
from ..secrets.masking import masker
from ..secrets.walking import leaves
from . import edits
from .pause import Pause, Refusal

ALL = "*"

#: Among the variables, for a host whose own set_fact or register has replaced a `set` since.
_SET_SINCE = object()


class _Given:
    def __init__(self) -> None:
        #: Host (or ALL) to the variables set in the debugger.
        self.variables: dict[str, dict[str, Any]] = {}
        #: These two by step key and host.
        self.arguments: dict[tuple[str, str], dict[str, Any]] = {}
        self.skipped: set[tuple[str, str]] = set()
        self.changes = 0


def version() -> int:
    return run[_Given].changes


def note_change() -> None:
    """Variables that were worked out before now are stale."""
    run[_Given].changes += 1
    run[Pause].variables = {}


def overrides_for(host: str) -> dict[str, Any]:
    found = {**run[_Given].variables.get(ALL, {}), **run[_Given].variables.get(host, {})}
    return {name: value for name, value in found.items() if value is not _SET_SINCE}


def _parse(text: str) -> Any:
    if text.startswith(("{{", "{%")):
        return compat.trust(text)
    try:
        return compat.trust(yaml.safe_load(text) if text else "")
    except yaml.YAMLError as error:
        raise Refusal(
            f"The value is not YAML: {getattr(error, 'problem', 'it does not parse')}."
        ) from None


def _hosts(host: str | None) -> str:
    return ALL if host is None else str(run[Pause].host(host).name)


def _override(host: str, name: str, value: Any) -> None:
    note_change()
    if host == ALL:
        for each in run[_Given].variables.values():
            each.pop(name, None)
    run[_Given].variables.setdefault(host, {})[name] = value


def set_variable(host: str | None, name: str, text: str) -> Any:
    if not re.fullmatch(r"[A-Za-z_]\w*", name):
        raise Refusal(f"{name!r} is not a variable name. To change part of a value, set all of it.")
    value = _parse(text)
    if _is_magic(name):
        raise Refusal(f"Ansible works out {name} anew for every task, so it cannot be set.")
    if learning.is_watched(name):
        for _, leaf in leaves(value):
            learning.learn_argument(leaf, name)
    learning.learn_passwords(value)
    if run.in_worker:  # paused at a loop item: this worker has its own copy
        for variables in run[Pause].variables.values():
            variables[name] = value
    elif name == run[Pause].step["loop_var"]:
        raise Refusal(
            f"The loop sets {name}. Step into the loop first, or set the list that it runs over."
        )
    else:
        _override(_hosts(host), name, value)
        run[Pause].variables = {}
    return values.variable(name, value)


def _is_magic(name: str) -> bool:
    own = (
        "inventory_hostname",
        "inventory_hostname_short",
        "group_names",
        "playbook_dir",
        "role_name",
    )
    shared = ("hostvars", "groups", "vars", "omit", "environment", "role_path", "role_names")
    modes = (
        "ansible_check_mode",
        "ansible_diff_mode",
        "ansible_version",
        "ansible_playbook_python",
    )
    return name in own + shared + modes or name.startswith("ansible_play_")


def set_argument(host: str | None, name: str, text: str) -> Any:
    value = _parse(text)
    task = run[Pause].task
    secret = bool(task.no_log) or name in no_log.secret_parameters(
        str(task.resolved_action or task.action)
    )
    if secret or masker.hides(name):
        learning.learn_argument(value, name)
    if run.in_worker:
        _apply_arguments(task, {name: value})
    key, whom = run[Pause].step["key"], _hosts(host)
    for (step, _), given in run[_Given].arguments.items():
        if step == key and whom == ALL:
            given.pop(name, None)
    run[_Given].arguments.setdefault((key, whom), {})[name] = value
    return no_log.HIDDEN if secret else values.variable(name, value)


def _apply_arguments(task: Any, given: dict[str, Any]) -> None:
    arguments = dict(task.args)
    if "cmd" in given and task.action.rpartition(".")[2] in ("command", "shell", "raw", "script"):
        given = {"_raw_params" if name == "cmd" else name: value for name, value in given.items()}
        arguments.pop("cmd", None)
    if "_raw_params" in arguments and given.keys() & {"cmd", "argv", "file"}:
        del arguments["_raw_params"]  # the free-form spelling of the same argument
    task.args = {**arguments, **given}


def arguments_for(key: str, host: str) -> dict[str, Any]:
    return {
        **run[_Given].arguments.get((key, ALL), {}),
        **run[_Given].arguments.get((key, host), {}),
    }


def mend_item(task: Any, key: str, host: str) -> None:
    if given := arguments_for(key, host):
        _apply_arguments(task, given)


def skip_on(key: str, host: str) -> None:
    run[_Given].skipped.add((key, host))


def skip(host: str | None) -> None:
    if run.in_worker:
        run[Pause].task.when = [False]
    else:
        skip_on(run[Pause].step["key"], _hosts(host))


def task_for(key: str, host: str, task: Any) -> Any:
    task = edits.latest(task)
    given = arguments_for(key, host)
    skipped = (key, host) in run[_Given].skipped or (key, ALL) in run[_Given].skipped
    if not (given or skipped):
        return task
    copy = compat.copy_task(task)
    _apply_arguments(copy, given)
    if skipped:
        copy.when, copy.loop, copy.loop_with = [False], None, None
    return copy


class Overrides(Feature):
    def variables_merged(self, merge: Merge) -> None:
        if run[_Given].variables:
            ours = overrides_for(merge.host.name if merge.host else ALL)
            merge.variables.update(ours)
            merge.layers.append(Layer("set in the debugger", ours, []))
            if isinstance(merge.variables.get("vars"), dict):
                merge.variables["vars"].update(ours)

    def variables_written(self, write: Write) -> None:
        """A later set_fact or register replaces a `set`, as it would any but an extra variable."""
        if run[_Given].variables and write.kind == "set_fact":
            extra = run.strategy._variable_manager.extra_vars
            for name in overrides_for(write.host).keys() & {*write.names} - extra.keys():
                run[_Given].variables.setdefault(write.host, {})[name] = _SET_SINCE
