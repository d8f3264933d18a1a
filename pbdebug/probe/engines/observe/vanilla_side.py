"""Vanilla's ssh command line, become command and interpreter."""

from __future__ import annotations

import os
import re
import shlex
import sys
from typing import Any

from ... import compat
from ...context import run
from ...events import EngineCall
from ...feature import Feature, Proceed
from ...secrets.masking import masker
from . import tracing
from .tracing import Trace

_RANDOM = re.compile(
    r"(?<=ansible-tmp-)[\d.-]+|(?<=BECOME-SUCCESS-)[a-z]+|(?<=key=)[a-z]{32}|(?<= j)\d{6,}(?= )"
)


def is_mitogen(connection: Any) -> bool:
    module = sys.modules.get("ansible_mitogen.connection")
    return module is not None and isinstance(connection, module.Connection)


def password_token(password: Any) -> str | None:
    return masker.nameless_token(str(password).strip()) if password else None


def user_settings(trace: Trace) -> dict[str, Any]:
    """What the user asked of ssh, whether or not this engine heeds it."""
    texts = [trace.option(name) for name in ("ssh_args", "ssh_common_args", "ssh_extra_args")]
    try:
        words = [word for text in texts if text for word in shlex.split(str(text))]
    except ValueError:
        words = []
    return {"user_args": words, "retries": whole_number(trace.option("reconnection_retries"))}


def whole_number(value: Any) -> int | None:
    return int(value) if str(value).isdigit() else None


def _prepare(trace: Trace) -> None:
    connection = trace.connection
    if is_mitogen(connection):
        return
    if trace.engine == "mitogen":
        trace.unknown.setdefault("all", unhandled(trace.connection_name))
    if hasattr(connection, "_bare_run") and run.settings["second"]:  # plain ssh on both twin sides
        connection.set_option("ssh_args", f"-o ControlPath=none {trace.option('ssh_args') or ''}")
    if connection.transport == "ssh" and not hasattr(connection, "_bare_run"):
        trace.unknown["connection"] = "a hook point has moved: the ssh plugin has no _bare_run"


def unhandled(name: str) -> str:
    return f"Mitogen does not handle the {name} connection, so there is nothing to compare"


def _polling(trace: Trace) -> str | None:
    return "polling" if trace.looked else None


def _ssh(trace: Trace, command: Any, proceed: Proceed) -> Any:
    with trace.watching("connection"):
        if trace.within[-1:] == ["exec_command"] and not trace.discovering and not _chores(trace):
            trace.terminal = b"-tt" in command
        if trace.within[-1:] == ["exec_command"] and not trace.link:
            argv = [os.fsdecode(word) for word in command[:-1]]
            if os.path.basename(argv[0]) == "sshpass":
                argv = argv[4 if argv[2] == "-P" else 2 :]
            password = trace.option("password") or trace.connection._play_context.password
            trace.link = {
                "argv": [word for word in argv if word != "-tt"],
                "timeout": whole_number(trace.option("timeout")),
                "password": password_token(password),
                **user_settings(trace),
            }
    try:
        answer = proceed()
    except Exception as error:
        trace.dropped += "AnsibleConnectionFailure" in str(type(error).__mro__)
        raise
    trace.dropped += answer[0] == 255 and trace.within[-1:] == ["exec_command"]
    return answer


def _note_become(trace: Trace, command: str, shell: Any) -> None:
    plugin, words = trace.connection.become, shlex.split(command)
    words = words[: next(n for n, word in enumerate(words) if "BECOME-SUCCESS-" in word)]
    for last in ("-c", getattr(shell, "executable", None) or "/bin/sh"):
        words = words[:-1] if words[-1:] == [last] else words
    trace.become = {
        "method": plugin.name,
        "user": plugin.get_option("become_user"),
        "argv": [_RANDOM.sub("*", word) for word in words],
        "password": password_token(plugin.get_option("become_pass")),
    }


def _phase(trace: Trace, chore: bool, piped: bool) -> str:
    """What a command that is about to start will wait for first."""
    if trace.connection.transport == "ssh" and (piped or chore) and not trace.link:
        return "connecting"
    if chore:
        return "transferring"
    return "become" if trace.become and trace.become["method"] else "executing"


def _chores(trace: Trace) -> bool:
    """Whether the engine is at mkdir, chmod and the like, and not at the task's own command."""
    return bool({*trace.within} - {"_execute_module", "_low_level_execute_command", "exec_command"})


def _engine_call(trace: Trace, method: str, given: dict[str, Any]) -> None:
    if is_mitogen(trace.connection) or trace.discovering:
        return
    chores = _chores(trace)
    if method == "_low_level_execute_command" and not chores:
        if given.get("sudoable", True) and trace.become is None:
            trace.become = {"method": None}  # unless build_become_command now says otherwise
        if trace.shebang and trace.within:
            quoted = shlex.quote(trace.shebang)
            whole = quoted != trace.shebang and quoted in given["cmd"]
            trace.interpreter = [trace.shebang] if whole else shlex.split(trace.shebang)
    elif method == "exec_command":
        trace.phase(_polling(trace) or _phase(trace, chores, bool(given.get("in_data"))))
        if (not chores and not trace.started) or trace.command is None:  # not a job's polls
            trace.command = _RANDOM.sub("*", os.fsdecode(given["cmd"]))


class VanillaSide(Feature):
    """It comes before `Boundary`, which gives the trace its connection."""

    def around_connection_options(
        self, executor: Any, variables: Any, templar: Any, proceed: Proceed
    ) -> Any:
        try:
            return proceed()
        finally:
            if trace := tracing.current():
                with trace.watching("connection"):
                    _prepare(trace)

    def around_engine_call(self, call: EngineCall, proceed: Proceed) -> Any:
        if (trace := tracing.current()) and call.connection is trace.connection:
            with trace.watching("connection"):
                _engine_call(trace, call.method, call.given)
        return proceed()

    def around_ssh(self, command: list[bytes], proceed: Proceed) -> Any:
        trace = tracing.current()
        return _ssh(trace, command, proceed) if trace else proceed()

    def become_command_built(self, command: str, shell: Any) -> None:
        if trace := tracing.current():
            with trace.watching("connection"):
                _note_become(trace, command, shell)

    def command_started(self) -> None:
        if trace := tracing.current():
            trace.phase(_polling(trace) or "executing")

    def module_configured(self, configured: Any) -> None:
        if trace := tracing.current():
            with trace.watching("connection"):
                style, shebang = compat.style_and_shebang(configured)
                trace.shebang = shebang[2:].strip() if style == "new" and shebang else None
