"""The requests that change the play: set, arg and skip."""

from __future__ import annotations

import re
from typing import Any

import yaml

from .. import compat
from ..patching import hook
from ..secrets import learning, no_log, values
from ..secrets.masking import masker
from ..secrets.walking import leaves
from ..transport import link
from .state import Refusal, here, request

ALL = "*"
_MANAGER = "ansible.vars.manager:VariableManager"

#: Host (or ALL) to the variables set in the debugger.
_variables: dict[str, dict[str, Any]] = {}
_arguments: dict[tuple[str, str], dict[str, Any]] = {}  # by step key and host
_skipped: set[tuple[str, str]] = set()
_changes = 0
#: In `_variables`, for a host whose own set_fact or register has replaced a `set` since.
_SET_SINCE = object()


def version() -> int:
    return _changes


def note_change() -> None:
    """Variables that were worked out before now are stale."""
    global _changes
    _changes += 1
    here.variables = {}


def overrides_for(host: str) -> dict[str, Any]:
    found = {**_variables.get(ALL, {}), **_variables.get(host, {})}
    return {name: value for name, value in found.items() if value is not _SET_SINCE}


@hook(_MANAGER + ".get_vars", "stepping")
def _get_vars(
    original: Any, manager: Any, play: Any = None, host: Any = None, *args: Any, **kwargs: Any
) -> Any:
    variables = original(manager, play, host, *args, **kwargs)
    if _variables:
        ours = overrides_for(host.name if host else ALL)
        variables.update(ours)
        if isinstance(variables.get("vars"), dict):
            variables["vars"].update(ours)
    return variables


@hook(_MANAGER + ".set_nonpersistent_facts", "stepping")
def _set_fact(original: Any, manager: Any, host: Any, facts: Any) -> Any:
    """A later set_fact or register replaces a `set`, as it would any value but an extra variable."""
    if _variables:
        for name in overrides_for(str(host)).keys() & facts.keys() - manager.extra_vars.keys():
            _variables.setdefault(str(host), {})[name] = _SET_SINCE
    return original(manager, host, facts)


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
    return ALL if host is None else str(here.host(host).name)


def _override(host: str, name: str, value: Any) -> None:
    note_change()
    if host == ALL:
        for each in _variables.values():
            each.pop(name, None)
    _variables.setdefault(host, {})[name] = value


@request
def set_variable(host: str | None, name: str, text: str) -> Any:
    if not re.fullmatch(r"[A-Za-z_]\w*", name):
        raise Refusal(f"{name!r} is not a variable name. To change part of a value, set all of it.")
    value = _parse(text)
    if _is_magic(name):
        raise Refusal(f"Ansible works out {name} anew for every task, so it cannot be set.")
    if masker.hides(name) or name in learning.no_log_names:
        for _, leaf in leaves(value):
            learning.learn_argument(leaf)
    learning.learn_passwords(value)
    if link.queue is not None:  # paused at a loop item: this worker has its own copy
        for variables in here.variables.values():
            variables[name] = value
    elif name == here.step["loop_var"]:
        raise Refusal(
            f"The loop sets {name}. Step into the loop first, or set the list that it runs over."
        )
    else:
        _override(_hosts(host), name, value)
        here.variables = {}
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


@request
def set_argument(host: str | None, name: str, text: str) -> Any:
    value = _parse(text)
    task = here.task
    secret = bool(task.no_log) or name in no_log.secret_parameters(
        str(task.resolved_action or task.action)
    )
    if secret or masker.hides(name):
        learning.learn_argument(value)
    if link.queue is not None:
        _apply_arguments(task, {name: value})
    key, whom = here.step["key"], _hosts(host)
    for (step, _), given in _arguments.items():
        if step == key and whom == ALL:
            given.pop(name, None)
    _arguments.setdefault((key, whom), {})[name] = value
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
    return {**_arguments.get((key, ALL), {}), **_arguments.get((key, host), {})}


def mend_item(task: Any, host: str) -> None:
    if given := arguments_for(here.step["key"], host):
        _apply_arguments(task, given)


def skip_on(key: str, host: str) -> None:
    _skipped.add((key, host))


@request
def skip(host: str | None) -> None:
    if link.queue is not None:
        here.task.when = [False]
    else:
        skip_on(here.step["key"], _hosts(host))


def task_for(key: str, host: str, task: Any) -> Any:
    task = here.latest(task)
    given = arguments_for(key, host)
    skipped = (key, host) in _skipped or (key, ALL) in _skipped
    if not (given or skipped):
        return task
    copy = task.copy(exclude_parent=True, exclude_tasks=True)
    copy._parent = task._parent
    _apply_arguments(copy, given)
    if skipped:
        copy.when, copy.loop, copy.loop_with = [False], None, None
    return copy
