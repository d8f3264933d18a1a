"""Collects what one engine does for one task or loop item."""

from __future__ import annotations

import contextlib
import functools
import os
import pwd
from collections.abc import Iterator
from typing import Any

from ansible import constants

from .. import locating, patching, sources, values
from ..link import link
from ..wire import Message

_AUTOMATIC = ("auto", "auto_legacy", "auto_silent", "auto_legacy_silent")
#: What the replay's stand-in for interpreter discovery finds.
UNDISCOVERED = "/undiscovered/python"

#: The trace being filled. None outside a task, so the hooks do nothing in other processes.
current: Trace | None = None
about: Message = {}
item = ""


class Trace:
    def __init__(self, engine: str, executor: Any, predicted: bool = False) -> None:
        self.engine, self.executor, self.predicted = engine, executor, predicted
        self.connection: Any = None
        #: The connection's name as the user gave it, and the variables and templar it was set from.
        self.connection_name = ""
        self.variables: Any = None
        self.templar: Any = None
        #: Whether the action reached for its connection at all; debug and set_fact do not.
        self.used = False
        #: The boundary methods now in progress, outermost first.
        self.within: list[str] = []
        self.discovering = self.discovered = False
        self.link: Message = {}
        self.become: Message | None = None
        self.interpreter: list[str] | None = None
        self.shebang: str | None = None
        self.command: str | None = None
        self.calls: list[Message] = []
        self.arguments: list[Message] = []
        self.async_dir: str | None = None
        self.job_folder: str | None = None
        self.started: list[list[Any]] = []
        self.looked: list[list[Any]] = []
        self.fault: list[Any] | None = None
        self.dropped = 0
        self.temp_dir: str | None = None
        self.unknown: dict[str, str] = {}
        #: For the replay: the outermost calls, and the executor's state before the first.
        self.crossings: list[Any] = []
        self.before: Any = None
        self._phase = ""

    @contextlib.contextmanager
    def watching(self, pane: str) -> Iterator[None]:
        """A hook that fails turns its pane to unknown, and the task goes on."""
        try:
            yield
        except Exception as error:
            self.unknown.setdefault(pane, f"pbdebug's hook failed: {type(error).__name__}: {error}")

    def phase(self, name: str) -> None:
        if link.settings["phases"] and not self.predicted and name != self._phase:
            self._phase = name
            link.send({"t": "phase", **about, "phase": name, "item": item})

    def add(self, calls: list[Message], call: Message) -> None:
        for earlier in calls[-8:]:
            if earlier["name"] == call["name"] and earlier["nodes"] == call["nodes"]:
                earlier["count"] = earlier.get("count", 1) + 1
                return
        calls.append(call)

    def option(self, name: str) -> Any:
        try:
            return self.connection.get_option(name)
        except Exception:  # this plugin has no such option
            return None

    def report(self, no_log: bool) -> Message:
        found: Message = {"engine": self.engine, "predicted": self.predicted}
        with self.watching("connection"):
            if self.connection is not None:
                found["connection"] = self._describe_connection()
                found["interpreter"] = self._describe_interpreter()
            found["origins"] = _origins(self.variables or {}, self.executor)
        for name in (
            "become",
            "calls",
            "arguments",
            "async_dir",
            "started",
            "looked",
            "fault",
            "dropped",
            "temp_dir",
        ):
            found[name] = getattr(self, name)
        found["delegate"] = self.executor._task.delegate_to
        found["command"] = "<no_log>" if no_log and self.command else self.command
        if no_log and self.fault:
            found["fault"] = [
                self.fault[0],
                self.fault[1].partition(":")[0] + ": <no_log>",
                self.fault[2],
            ]
        for pane in patching.missing.keys() & {"connection", "payload", "async"}:
            self.unknown.setdefault(pane, "a hook point has moved: " + patching.missing[pane][0])
        found["unknown"] = self.unknown
        return {name: values.described(value) for name, value in found.items() if value}

    def _describe_connection(self) -> Message:
        plugin = self.connection._load_name
        described = {
            "plugin": plugin,
            "transport": str(self.connection.transport),
            "local_user": _local_user(),
        }
        return {**described, **self.link}

    def _describe_interpreter(self) -> Message | None:
        if self.interpreter is None:
            return None
        value, origin = constants.config.get_config_value_and_origin(
            "INTERPRETER_PYTHON", variables=self.variables
        )
        if self.discovered or not value or value in _AUTOMATIC:
            origin = "discovery"
        elif origin.startswith(("var: ", "env: ")):
            origin = origin[5:]
        else:
            origin = "interpreter_python in " + os.path.basename(origin)
        return {
            "argv": [] if UNDISCOVERED in self.interpreter else self.interpreter,
            "source": origin,
        }


def begin(engine: str, executor: Any) -> Trace:
    global current
    current = Trace(engine, executor)
    return current


@functools.cache
def _local_user() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return str(os.getuid())


_SETTINGS = (
    "ansible_ssh_",
    "ansible_become",
    "ansible_host",
    "ansible_port",
    "ansible_user",
    "ansible_connection",
    "ansible_private_key_file",
    "ansible_python_interpreter",
    "ansible_async_dir",
    "ansible_timeout",
)


def _origins(variables: Any, executor: Any) -> dict[str, str]:
    host = str(executor._task.delegate_to or executor._host.name)
    found = {}
    for name in variables:
        if name.startswith(_SETTINGS) and not name.startswith(
            (
                "ansible_hostname",
                "ansible_user_",
                "ansible_userspace",
                "ansible_ssh_host_key_",
                "ansible_hostnqn",
            )
        ):
            position = locating.locate(name, variables[name], _variable_files(host), host)
            found[name] = (
                sources.where(position) if position and os.path.isfile(position[0]) else ""
            )
    return found


def _variable_files(host: str) -> Iterator[str]:
    for path in {*locating.inventory_files(), *sources.loaded}:
        if "/host_vars/" not in path or f"/host_vars/{host}" in path:
            yield path
