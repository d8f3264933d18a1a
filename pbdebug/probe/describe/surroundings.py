"""Records what an expression can see beside its host's own variables: `groups` and `hostvars`."""

from __future__ import annotations

import contextlib
import json
import os
import sys
from collections.abc import Iterable
from typing import Any

from ansible import constants

from .. import compat
from ..context import QueuedTask, looking, no_side_effects, run
from ..events import Layer, Merge, Message, Write
from ..faults import shielded
from ..feature import Feature, Proceed
from ..secrets import values
from ..terms import IN_HOSTVARS, NOT_IN_HOSTVARS, ROSTER, SET_EARLIER
from ..transport import link
from . import steps, variables

#: The layers of precedence that `hostvars` does not have.
_OF_THE_PLAY = ("role ", "play vars", "task vars", "include params")
#: So many hosts that run no task have their variables recorded.
_MOST_IDLE = 50


class _Apart:
    def __init__(self) -> None:
        self.layers: list[Layer] = []
        #: By host: what was last recorded.
        self.before: dict[str, dict[str, Any]] = {}
        #: The hosts whose variables a task has set since they were recorded, with the number of that step.
        self.behind: dict[str, int] = {}


def _own_value(name: str, layers: list[Layer]) -> Any:
    found = [each.data[name] for each in layers if name in each.data]
    is_merged = constants.DEFAULT_HASH_BEHAVIOUR == "merge" and isinstance(found[-1], dict)
    return "[cut: merged from several places]" if is_merged and len(found) > 1 else found[-1]


def unlike_hostvars(host: str, now: Any) -> dict[str, Any]:
    """How `hostvars` differs from the variables of the host's task, where that has changed."""
    state, scoped, own = run[_Apart], set[Any](), []
    for layer in state.layers:
        if layer.name.startswith(_OF_THE_PLAY):
            scoped.update(layer.data)
        elif layer.data:
            own.append(layer)
    shared = {name for layer in own for name in layer.data.keys() & scoped}
    found = {NOT_IN_HOSTVARS: scoped - shared}
    for name in shared:
        if (value := _own_value(name, own)) is not compat.raw_variable(now, name):
            found[IN_HOSTVARS + str(name)] = value
    before = state.before.get(host)
    delta: dict[str, Any] = dict.fromkeys((before or {}).keys() - found.keys())
    if state.behind.pop(host, None) is not None and before is None:
        delta[SET_EARLIER] = [True]
    for name, value in found.items():
        if before and name in before and variables.same(before[name], value):
            continue
        if name == NOT_IN_HOSTVARS:
            delta[name] = [sorted(map(str, value))]
        else:
            delta[name] = variables.recorded(name.removeprefix(IN_HOSTVARS), value)
    state.before[host] = found
    return delta


def _collections() -> dict[str, str]:
    found = {}
    for name, module in list(sys.modules.items()):
        if name.startswith("ansible_collections.") and name.count(".") == 2:
            with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
                with open(os.path.join(module.__path__[0], "MANIFEST.json"), "rb") as file:
                    version = json.load(file)["collection_info"]["version"]
                found[name.partition(".")[2]] = values.name(version)
    return found


class Surroundings(Feature):
    def __init__(self) -> None:
        self._roster: dict[str, Any] = {}
        self._keys: list[str] = []
        self._manager: Any = None
        self._written: set[str] = set()
        self._is_quiet = False

    def variables_merged(self, merge: Merge) -> None:
        if merge.task and not looking.active:
            run[_Apart].layers = merge.layers

    def variables_written(self, write: Write) -> None:
        run[_Apart].behind[write.host] = len(self._keys)
        self._written.add(write.host)

    def around_display(self, message: Message, proceed: Proceed) -> Any:
        return None if self._is_quiet else proceed()

    def _send_hostvars(self, hosts: Iterable[str], key: str) -> None:
        """Ansible has not asked for these, so neither a warning nor an error is the user's business."""
        for name in hosts:
            self._is_quiet = True
            try:
                with no_side_effects():
                    host = self._manager._inventory.get_host(name)
                    found = self._manager.get_vars(host=host, include_hostvars=False)
            except Exception:
                continue
            finally:
                self._is_quiet = False
            _, changed = variables.learn_secrets(name, found)
            boxed = {values.name(k): variables.recorded(str(k), v) for k, v in changed.items()}
            boxed.update(variables.injected(found, changed))
            link.send(
                {"t": "hostvars", "key": key, "host": steps.host_name(name), "variables": boxed}
            )

    def _catch_up(self) -> None:
        """For the hosts that were changed before the latest step, and have not run it."""
        behind = run[_Apart].behind
        if late := [host for host, since in behind.items() if since < len(self._keys)]:
            for host in late:
                del behind[host]
            self._send_hostvars(late, self._keys[-1])

    def step_reached(self, queued: QueuedTask) -> None:
        if run.lockstep:
            self._catch_up()
        self._keys.append(queued.step["key"])
        now = {name: compat.raw_variable(queued.variables or {}, name) for name in ROSTER}
        changed = {k: v for k, v in now.items() if v is not None and self._roster.get(k) != v}
        if changed:
            self._roster.update({name: value.copy() for name, value in changed.items()})
            named = {
                name: {values.name(k): list(map(steps.host_name, v)) for k, v in value.items()}
                if isinstance(value, dict)
                else list(map(steps.host_name, value))
                for name, value in changed.items()
            }
            link.send_with_next({"t": "roster", "key": self._keys[-1], "variables": named})

    def _send_the_rest(self) -> None:
        self._catch_up()
        if versions := _collections():
            link.send({"t": "collections", "versions": versions})
        # Another vars plugin might ask a server about a host that the user has left out.
        is_stock = all(
            each.endswith("host_group_vars") for each in constants.VARIABLE_PLUGINS_ENABLED
        )
        if self._keys and is_stock:
            state = run[_Apart]
            idle = [
                name
                for name in self._manager._inventory.hosts
                if not (name in state.before or name in self._written)
            ]
            self._send_hostvars(idle[:_MOST_IDLE], "")

    def around_run(self, executor: Any, proceed: Proceed) -> Any:
        self._manager = executor._variable_manager
        try:
            return proceed()
        finally:
            with shielded("recording the variables of hosts that ran no task"):
                self._send_the_rest()
