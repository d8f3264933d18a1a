"""Looks at a stuck task from a child of its worker, on a new connection with the task's settings.

The task's own connection is busy: Mitogen runs one call at a time.
"""

from __future__ import annotations

import contextlib
import functools
import sys
from typing import Any, Callable, NamedTuple

from ...rows import Process
from ...secrets import values
from ..observe.tracing import Trace
from ..rehearse import visit
from ..rehearse.child import Child, Lost
from . import processes, scripts, waiting
from .processes import Clues, Table

#: How long the host has to answer.
SECONDS = 12
_MOST_SHOWN, _MOST_CANDIDATES, _LONGEST = 30, 20, 200

Shell = Callable[[str], str]


class Seen(NamedTuple):
    #: As in `Look`.
    kind: Any
    text: str
    processes: list[Process]


def _named(process: processes.Process) -> str:
    """Masked before it is cut, which could leave half a secret."""
    text = values.text(processes.brief(process))
    return text if len(text) <= _LONGEST else text[:_LONGEST] + "…"


def _survey(clues: Clues, shell: Shell) -> Seen:
    try:
        table = Table(shell(processes.LISTING))
    except (ValueError, KeyError):
        return Seen(
            "unknown", "The host has no /proc as Linux has, so its processes cannot be read.", []
        )
    trees = [list(table.tree(root, clues.age)) for root in table.roots(clues)[:_MOST_CANDIDATES]]
    if not trees:
        return Seen("unknown", "The host answers, and no process of this task was found on it.", [])
    wanted = [*(each for tree in trees for _, each in tree), *table.young(clues.age)]
    details = waiting.Details(table, shell(waiting.script(list(dict.fromkeys(wanted)))))
    found = []
    for tree in trees:
        members = [each for _, each in tree]
        # Mitogen's interpreter has an idle child, from which it forks.
        tree[1:] = [
            (depth, each)
            for depth, each in tree[1:]
            if not processes.is_interpreter(each) or details.wait_of(each, members).text
        ]
        members = [each for _, each in tree]
        waits = [details.wait_of(each, members) for each in members]
        rows = [Process(d, p.pid, _named(p), values.text(w.text)) for (d, p), w in zip(tree, waits)]
        best = min(reversed(range(len(rows))), key=lambda n: waiting.KINDS.index(waits[n].kind))
        row, kind = rows[best], waits[best].kind
        clause = (
            row.waiting if kind != "unknown" else "waits for something that pbdebug cannot tell"
        )
        if kind in ("sleep", "busy", "unknown") and (asks := scripts.asking(members, shell)):
            row, kind = rows[members.index(asks[0])], "input"
            clause = f"seems to ask for input again and again: line {asks[1]} of the script reads stdin in a loop"
        # Above the module stand only the shells and the sudo that Ansible has started it through.
        first = next((n for n in range(best + 1) if processes.runs_a_module(members[n])), 0)
        shown = [
            each._replace(depth=max(each.depth - rows[first].depth, 0)) for each in rows[first:]
        ]
        found.append(
            Seen(kind, f"{row.command} (process {row.pid}) {clause}.", shown[:_MOST_SHOWN])
        )
    # Mitogen keeps idle interpreters beside the one that is at work.
    return next((each for each in found if each.kind != "unknown"), found[0])


def _living(pids: list[int], shell: Shell) -> Seen:
    table = Table(shell(processes.LISTING))
    alive = [table.all[pid] for pid in pids if pid in table.all]
    return Seen("", "", [Process(0, each.pid, _named(each), "") for each in alive])


def _on_the_host(live: Trace, work: Callable[[Shell], Seen]) -> Seen:
    # Paramiko keeps its connections, and the task's must not be written to from here.
    for name, module in list(sys.modules.items()):
        if name.endswith("paramiko_ssh"):
            getattr(module, "SSH_CONNECTION_CACHE", {}).clear()

    def through(action: Any) -> Seen:
        def shell(script: str) -> str:
            """Through a pipe, as on a terminal `ls` would write columns."""
            if hasattr(connection := action._connection, "get_chain"):
                from ansible_mitogen import target

                # Its own way goes through the login shell, which a service account lacks.
                out = connection.get_chain().call(target.exec_args, ["/bin/sh", "-c", script])[1]
                return bytes(out).decode("utf-8", "replace")
            done = action._low_level_execute_command(f"({script}) | cat", executable="/bin/sh")
            return str(done["stdout"])

        return work(shell)

    try:
        return visit.on_a_second_connection(live, through)
    except Exception as error:
        said = values.text(" ".join(str(error).split()))[:300]
        return Seen("unknown", f"pbdebug could not look, as a second connection failed: {said}", [])


class Looking:
    """It starts at once, and only `result` waits."""

    def __init__(self, live: Trace, work: Callable[[Shell], Seen]) -> None:
        self._address = ""
        with contextlib.suppress(Exception):
            context = live.connection._play_context
            self._address = values.text(f" to {context.remote_addr}, port {context.port or 22},")
        self._child = Child(functools.partial(_on_the_host, live, work), SECONDS)

    @classmethod
    def at_the_task(cls, live: Trace, clues: Clues) -> Looking:
        return cls(live, functools.partial(_survey, clues))

    @classmethod
    def for_survivors(cls, live: Trace, pids: list[int]) -> Looking:
        return cls(live, functools.partial(_living, pids))

    def result(self) -> Seen:
        try:
            return self._child.result()
        except Lost as lost:
            if "died" in str(lost):
                return Seen("unknown", f"pbdebug could not look, as {lost}.", [])
            text = f"The host does not answer: a second connection{self._address} got no answer in {SECONDS} s either."
            return Seen("connection", text, [])
