"""Tells a failure of the connection, of become and of the payload apart."""

from __future__ import annotations

import re
import traceback
from typing import Any

from ...context import PROBE_FOLDER
from ...rows import Fault
from . import payload
from .tracing import Trace

_BECOME_WORDS = ("become", "sudo", "privilege escalation", "su password", "doas")
_STAND_INS = re.compile(r"_Reply|_Context|_Select|SimpleNamespace|NoneType")
_BEFORE_CONNECTING = ("_build_stack", "_get_connection")
_CONNECTING = ("_connect_stack", "exec_command")


def note_fault(trace: Trace, error: Exception, given: dict[str, Any]) -> None:
    """Work out which stage of the engine raised, if any did."""
    with trace.watching("connection"):
        frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
        if trace.fault or payload.note_unsendable(trace, error, frames, given):
            return
        functions = [frame.f_code.co_name for frame in frames]
        # The deepest one: Mitogen connects inside a command, and discovers inside its connecting.
        stage = next(
            (f for f in reversed(functions) if f in _BEFORE_CONNECTING + _CONNECTING), None
        )
        kinds = {cls.__name__ for cls in type(error).__mro__}
        if "AnsibleConnectionFailure" in kinds and "privilege escalation" not in str(error):
            become = False
        elif stage == "_connect_stack" or (stage and "CallError" not in kinds):
            become = "AnsibleModuleError" in kinds or _is_about_become(trace, error, functions)
        else:
            trace.fault = _crash(trace, error, [frame.f_code.co_filename for frame in frames])
            return
        text = f"{type(error).__name__}: {error}".strip()
        trace.fault = Fault("become" if become else "connection", text, stage in _BEFORE_CONNECTING)


def _crash(trace: Trace, error: Exception, files: list[str]) -> Fault | None:
    """An error of Mitogen's own code on the controller, and not one of our stand-ins'."""
    misfit = isinstance(error, (TypeError, AttributeError, ImportError, NameError))
    theirs = [name for name in files if "/ansible_mitogen/" in name]
    ours = files[-1].startswith(PROBE_FOLDER) or (trace.predicted and _STAND_INS.search(str(error)))
    # Nothing has been sent while Mitogen works out how to run a module.
    refused = files[-1].endswith(
        ("/ansible_mitogen/planner.py", "/ansible_mitogen/module_finder.py")
    )
    if (misfit or refused) and theirs and not ours:
        last = traceback.extract_tb(error.__traceback__)[-1]
        place = "/".join(last.filename.split("/")[-2:])
        return Fault(
            "engine", f"{type(error).__name__}: {error} (raised at {place}:{last.lineno})", True
        )
    return None


def _is_about_become(trace: Trace, error: Exception, functions: list[str]) -> bool:
    """Neither engine has a class of error for it, so go by the engine's words and frames."""
    plugin, said = getattr(trace.connection, "become", None), str(error)
    if plugin is None:
        return "become" in said.lower()
    named = f"'{plugin._load_name}'" in said or any(word in said.lower() for word in _BECOME_WORDS)
    return named or any(name.endswith("_" + plugin.name) or "become" in name for name in functions)
