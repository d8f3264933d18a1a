"""Tells a failure of the connection, of become and of the payload apart."""

from __future__ import annotations

import traceback
from typing import Any

from . import payload
from .tracing import Trace

_BECOME_WORDS = ("become", "sudo", "privilege escalation", "su password", "doas")


def note_fault(trace: Trace, error: Exception, given: dict[str, Any]) -> None:
    """Work out which stage of the engine raised, if any did."""
    with trace.watching("connection"):
        frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
        functions = {frame.f_code.co_name for frame in frames}
        text = f"{type(error).__name__}: {error}".strip()
        early = bool(functions & {"_build_stack", "_get_connection"}) and not functions & {
            "_connect_stack",
            "exec_command",
        }
        kinds = {cls.__name__ for cls in type(error).__mro__}
        become = getattr(trace.connection, "become", None)
        words = (*_BECOME_WORDS, become._load_name, become.name) if become else _BECOME_WORDS[:1]
        about_become = any(
            word in text.lower() or f"_{word}_" in "_ ".join(functions)
            for word in words
            if len(word) > 2
        )
        if trace.fault or payload.note_unsendable(trace, error, frames, given):
            return
        if early:
            trace.fault = ["become" if about_become else "connection", text, True]
        elif "AnsibleConnectionFailure" in kinds and "privilege escalation" not in text:
            trace.fault = ["connection", text, False]
        elif "_connect_stack" in functions or (
            "exec_command" in functions and "CallError" not in kinds
        ):
            trace.fault = [
                "become" if about_become or "AnsibleModuleError" in kinds else "connection",
                text,
                False,
            ]
