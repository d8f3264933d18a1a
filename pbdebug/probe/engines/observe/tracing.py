"""Collects what one engine does for one task or loop item."""

from __future__ import annotations

import contextlib
import functools
import os
import pwd
import sys
from collections.abc import Iterator
from typing import Any

from ansible import constants

from ... import log
from ...context import run
from ...describe import positions, sources
from ...protocol import OnHost
from ...rows import Experiment, Fault, Hazard, Job, TraceData, Trial
from ...secrets import values
from ...transport import link
from . import ssh_config

_AUTOMATIC = ("auto", "auto_legacy", "auto_silent", "auto_legacy_silent")
#: What the prediction's stand-in for interpreter discovery finds.
UNDISCOVERED = "/undiscovered/python"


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
        self.link: dict[str, Any] = {}
        self.become: dict[str, Any] | None = None
        self.interpreter: list[str] | None = None
        self.shebang: str | None = None
        self.command: str | None = None
        self.calls: list[dict[str, Any]] = []
        self.arguments: list[dict[str, Any]] = []
        self.async_dir: str | None = None
        self.job_folder: str | None = None
        self.started: list[Job] = []
        self.looked: list[Job] = []
        self.fault: Fault | None = None
        self.dropped = 0
        self.temp_dir: str | None = None
        self.unknown: dict[str, str] = {}
        #: Whether the task's own command ran on a pseudo-terminal.
        self.terminal = False
        #: A token for the task's rendered arguments and environment.
        self.inputs: str | None = None
        #: For the prediction: the outermost calls, and the executor's state before the first.
        self.engine_calls: list[Any] = []
        self.before: Any = None
        #: Whether it is no part of the play, but a look on a real connection.
        self.looking = False
        self.rehearsal: Any = None
        self.rehearsed = False
        self.target: dict[str, Any] | None = None
        self.runner: str | None = None
        self.trials: list[Trial] = []
        self.experiments: list[Experiment] = []
        self.hazards: list[Hazard] = []
        self.makes_temp = False
        #: The action plugin that has a `_configure_module` of its own, which Mitogen never calls.
        self.configuring_action = ""
        #: Whether the task's `timeout` has cut a call short, which may still be running on the host.
        self.timed_out = False
        #: Seconds spent looking, which are not the task's own.
        self.idle = 0.0
        self._phase = ""

    @contextlib.contextmanager
    def watching(self, pane: str) -> Iterator[None]:
        """A hook that fails turns its pane to unknown, and the task goes on."""
        try:
            yield
        except Exception as error:
            log.fault(f"observing the {pane} pane", error)
            self.unknown.setdefault(pane, f"pbdebug's hook failed: {type(error).__name__}: {error}")

    def phase(self, name: str) -> None:
        if run.settings["phases"] and not self.predicted and name != self._phase:
            self._phase = name
            item = run.item.progress if run.item else ""
            link.send({"t": "phase", **about(), "phase": name, "item": item, "retry": ""})

    def add(self, calls: list[dict[str, Any]], call: dict[str, Any]) -> None:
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

    def report(self, no_log: bool) -> TraceData:
        found: TraceData = {"engine": self.engine, "predicted": self.predicted}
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
            "terminal",
            "inputs",
            "rehearsed",
            "target",
            "runner",
            "experiments",
            "hazards",
        ):
            found[name] = getattr(self, name)
        found["delegate"] = self.executor._task.delegate_to
        found["command"] = "<no_log>" if no_log and self.command else self.command
        if no_log and self.fault:
            found["fault"] = self.fault._replace(
                text=self.fault.text.partition(":")[0] + ": <no_log>"
            )
        for pane in run.missing.keys() & {"connection", "payload", "async"}:
            self.unknown.setdefault(pane, "a hook point has moved: " + run.missing[pane][0])
        found["unknown"] = self.unknown
        shown = {name: values.described(value) for name, value in found.items() if value}
        shown["engine"] = self.engine
        if self.target:  # its keys hold words of the task
            for part in ("state", "paths"):
                shown["target"][part] = {
                    values.text(k): v for k, v in shown["target"][part].items()
                }
        return {**shown, "trials": self.trials} if self.trials else shown

    def _describe_connection(self) -> dict[str, Any]:
        if self.link.get("argv"):
            ssh_config.announce(self.link["argv"])
        return {
            "transport": str(self.connection.transport),
            "local_user": _local_user(),
            **self.link,
        }

    def _describe_interpreter(self) -> dict[str, Any] | None:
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
            "ansibles_own": self.interpreter == [sys.executable]
            and self.connection.transport == "local",
            "real": _real_python(self.interpreter)
            if self.connection.transport == "local"
            else None,
        }


def _real_python(argv: list[str]) -> str | None:
    """The file behind a local interpreter. A virtual environment's is a Python of its own."""
    if len(argv) != 1 or not os.path.isfile(argv[0]):
        return None
    folder = os.path.dirname(os.path.dirname(argv[0]))
    return os.path.realpath(folder if os.path.exists(folder + "/pyvenv.cfg") else argv[0])


class _Followed:
    trace: Trace | None = None


def current() -> Trace | None:
    """The trace being filled. None outside a task, and during a call of our own."""
    return run.item[_Followed].trace if run.item else None


def follow(trace: Trace | None) -> None:
    if run.item:
        run.item[_Followed].trace = trace


def about() -> OnHost:
    assert run.task
    return run.task.about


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
            position = positions.locate(name, variables[name], _variable_files(host), host)
            found[name] = (
                sources.where(position) if position and os.path.isfile(position[0]) else ""
            )
    return found


def _variable_files(host: str) -> Iterator[str]:
    for path in {*positions.inventory_files(), *run[sources.Files].loaded}:
        if "/host_vars/" not in path or f"/host_vars/{host}" in path:
            yield path
