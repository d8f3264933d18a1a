"""The Connection pane: ssh settings, become and the interpreter."""

from __future__ import annotations

import shlex
from collections.abc import Iterator

from pbdebug.compare import ssh
from pbdebug.compare.rules import become, connection, interpreter
from pbdebug.model import Trace
from pbdebug.panes.rows import ORDER, UNKNOWN, Row, Traces


def _settings(trace: Trace, options: dict[str, str]) -> dict[str, str]:
    """What is known of one side, by row label. A label that is left out is unknown."""
    link, found = trace.connection, {"delegate": trace.delegate or "none"}
    if link:
        found["transport"] = link.transport
    if link and link.argv:
        for name, setting in connection.CORE.items():
            found[setting.field] = options.get(name, "ssh's default")
        found.update(
            {
                ssh.spelled(name): value
                for name, value in options.items()
                if name not in (*connection.CORE, "host")
            }
        )
        found["password"] = link.password or "none"
        found["timeout"] = f"{link.timeout} s"
        found["retries"] = str(link.retries or 0) if trace.engine == "vanilla" else "0"
        found["route"] = " > ".join(link.via) or "direct"
        found["command line"] = shlex.join(link.argv)
    if trace.interpreter:
        found["interpreter"] = interpreter.text(trace.interpreter) or "found by discovery"
        found["interpreter from"] = trace.interpreter.source
    elif trace.command and not trace.arguments:
        found["interpreter"] = found["interpreter from"] = "none"
    if escalation := trace.become:
        found["become"] = escalation.method or "none"
        if escalation.method:
            found["become user"] = str(escalation.user or "root")
            found["become flags"] = " ".join(become.flags(escalation)) or "none"
            found["become password"] = escalation.password or "none"
            found["become command"] = shlex.join(escalation.argv)
    if trace.command:
        found["runs on target"] = trace.command
    if trace.fault and trace.fault.stage != "payload":
        found["error"] = trace.fault.text
    return found


#: The findings, by kind and field, that make a row a problem, beside those named like the row.
_FLAGS = {
    "become": [("become", "become"), ("become", "method")],
    "become user": [("become", "user")],
    "become flags": [("become", "flags")],
    "become password": [("become", "password")],
    "become command": [("become", "executable")],
    "interpreter": [("interpreter", "interpreter")],
    "error": [("connection", "connection"), ("connection", "timeout"), ("become", "become")],
}
_VARIABLES = {
    **{setting.field: setting.variables for setting in connection.CORE.values()},
    **{f"become {field}": (name,) for field, name in become.VARIABLES.items()},
    "transport": ("ansible_connection",),
    "password": ("ansible_ssh_password", "ansible_ssh_pass", "ansible_password"),
    "timeout": ("ansible_ssh_timeout", "ansible_timeout"),
    "retries": ("ansible_ssh_retries",),
    "route": ("mitogen_via",),
    "delegate": ("inventory_hostname",),
    "become": ("ansible_become_method", "ansible_become"),
    "become command": ("ansible_become_exe",),
    **dict.fromkeys(("interpreter", "interpreter from", "runs on target"), (interpreter.VARIABLE,)),
}
_OF_BECOME = ("become user", "become flags", "become password", "become command")
_FIRST = (
    "transport",
    "delegate",
    "host",
    "port",
    "user",
    "key",
    "interpreter",
    "become",
    "become user",
    "become flags",
    "error",
    "command line",
)


def rows(traces: Traces, flagged: set[tuple[str, str]]) -> Iterator[Row]:
    known = [
        trace if trace and not (trace.predicted and "all" in trace.unknown) else None
        for trace in traces
    ]
    links = [
        trace.connection for trace in known if trace and trace.connection and trace.connection.argv
    ]
    # Of ssh's eighty options, only those that an engine or the user named.
    named = {name for link in links for name in (*ssh.parse(link.argv), *connection.CORE)} - {
        "configfile"
    }
    resolved = iter(ssh.effective(*links))
    sides, options_of = [], []
    for trace in known:
        options = next(resolved) if trace and trace.connection and trace.connection.argv else {}
        wanted = {
            k: v
            for k, v in options.items()
            if k in named or ("connection", ssh.spelled(k)) in flagged
        }
        options_of.append(wanted)
        sides.append(_settings(trace, wanted) if trace else {})
    origins = {name for trace in traces if trace for name in trace.origins}
    spelled = {ssh.spelled(name) for each in options_of for name in each}
    found = []
    for label in dict.fromkeys(
        (*(each for each in _FIRST if any(each in side for side in sides)), *sides[0], *sides[1])
    ):
        values = []
        for trace, side, named_options in zip(traces, sides, options_of, strict=True):
            # An ssh option that one side leaves out, an error that it lacks, become that it does without.
            absent = (
                (label in spelled and named_options)
                or (label == "error" and side)
                or (trace and trace.become and not trace.become.method and label in _OF_BECOME)
            )
            values.append(side.get(label, "" if trace is None else "none" if absent else UNKNOWN))
        shown = [value for value in values if value]
        mark = "unknown" if UNKNOWN in values else "differs" if len(set(shown)) > 1 else "equal"
        if flagged.intersection(_FLAGS.get(label, [("connection", label)])) and mark != "equal":
            mark = "problem"
        names = _VARIABLES.get(label, connection.SSH_ARGS)
        found.append(
            Row(
                label,
                (values[0], values[1]),
                mark,
                variable=next((n for n in names if n in origins), names[-1]),
            )
        )
    yield from sorted(found, key=lambda row: ORDER[row.mark])
