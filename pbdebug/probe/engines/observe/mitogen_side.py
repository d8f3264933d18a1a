"""Mitogen's connection stack, its command lines, and where it writes async jobs."""

from __future__ import annotations

import shlex
from typing import Any

from ...context import run
from ...events import ModuleSource
from ...feature import Feature, Proceed
from ...hooks import stand_ins
from ...rows import Fault
from . import payload, tracing
from .tracing import Trace
from .vanilla_side import password_token, user_settings, whole_number


def _command_line(hop: Any) -> list[str]:
    """Ask Mitogen's own class for the hop's command line, from the settings sent to start it.

    It cannot be watched as it starts: a later task reuses the process, and a become hop is started
    on the target.
    """
    import mitogen.parent

    cls = mitogen.parent.get_connection_class(hop["method"])
    connection = cls(cls.options_class(max_message_size=1, **hop["kwargs"]), None)
    with stand_ins.short_bootstrap():
        words = [str(word) for word in connection.get_boot_command()]
    return words[: next(n for n, word in enumerate(words) if stand_ins.BOOTSTRAP in word)]


def _describe(trace: Trace, stack: Any) -> None:
    hops = list(stack)
    become = hops.pop() if len(hops) > 1 and hops[-1].get("enable_lru") else None
    login, settings = hops[-1], hops[-1]["kwargs"]
    trace.link = {
        "timeout": whole_number(settings.get("connect_timeout")),
        "password": password_token(settings.get("password")),
        "via": [
            f"{hop['method']} {hop['kwargs'].get('hostname') or hop['kwargs'].get('username') or ''}".strip()
            for hop in hops[:-1]
        ],
    }
    python = [str(word) for word in (become or login)["kwargs"]["python_path"]]
    if isinstance(settings["python_path"], str):
        python = [settings["python_path"]]
    trace.interpreter = [tracing.UNDISCOVERED] if trace.discovering else python
    action = trace.connection._action
    trace.discovered = trace.discovered or bool(
        getattr(action, "_discovered_interpreter_key", None)
    )
    trace.command = (
        f"{shlex.join(python).replace(tracing.UNDISCOVERED, 'PYTHON')} -c {stand_ins.BOOTSTRAP}"
    )
    if login["method"] == "ssh":
        trace.link.update(user_settings(trace))
        trace.link["argv"] = _command_line(login)
    if become is None:
        trace.become = {"method": None}
        return
    given = become["kwargs"]
    trace.become = {
        "method": become["method"],
        "user": given.get("username"),
        "password": password_token(given.get("password")),
    }
    try:
        words = _command_line(become)
    except Exception as error:  # flags that Mitogen's sudo cannot parse: the target raises the same
        flags = shlex.join(given.get("sudo_args", ()))
        trace.fault = Fault(
            "become", f"{type(error).__name__}: {error} (become flags: {flags})", True
        )
    else:
        trace.become["argv"] = words[:-1] if words[-1] in ("--", "-c") else words


class MitogenSide(Feature):
    def around_mitogen_connect(self, connection: Any, stack: Any, proceed: Proceed) -> Any:
        trace = tracing.current()
        if trace is None or connection is not trace.connection:
            return proceed()
        with trace.watching("connection"):
            _describe(trace, stack)  # called for each interpreter candidate; the last one stands
            becomes = trace.become and trace.become["method"]
            trace.phase("connecting, become" if becomes else "connecting")
        answer = proceed()
        with trace.watching("connection"):
            if trace.looking or not trace.predicted:
                trace.temp_dir = connection.init_child_result["good_temp_dir"]
        return answer

    def mitogen_call_pickled(self, is_function: bool, objects: Any, size: int) -> None:
        if trace := tracing.current():
            with trace.watching("payload"):
                payload.note_call(trace, is_function, objects, size)

    def mitogen_job_forked(self, child: Any) -> None:
        """Mitogen reports no job path, so ask the job's own process, with one call that only reads."""
        from ansible_mitogen import target

        if trace := tracing.current():
            tracing.follow(None)  # our call is no part of the task's payload
            with trace.watching("async"):
                trace.job_folder = child.call(target._get_async_dir)
            tracing.follow(trace)

    def module_sending(self, module: ModuleSource) -> None:
        trace = tracing.current()
        real = trace is None or not trace.predicted or trace.looking
        module.copied |= real and module.path in run.edited_modules
