"""Finds a task's processes among all of a Linux host's, from what /proc shows of them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

#: It only reads, and needs no Python.
LISTING = r"""echo "==> self <=="; echo $$ $(getconf CLK_TCK 2>/dev/null || echo 100) $(cat /proc/uptime)
echo "==> owners <=="; ls -dn /proc/[0-9]* 2>/dev/null
head -c 1500 /proc/[0-9]*/stat /proc/[0-9]*/cmdline 2>/dev/null | tr '\000' ' '"""
#: Seconds by which the controller's and the host's idea of a process's age may differ.
_SLACK = 1.5
_CLIENTS = ("ssh", "sshpass")
_MODULE = re.compile(r"\S*python\S*(?: \S+/AnsiballZ_(\w+)\.py)?")
_MITOGEN = "(mitogen:"


class Process(NamedTuple):
    pid: int
    parent: int
    #: R, S, D, T or Z.
    state: str
    name: str
    command: str
    #: In seconds.
    age: float
    user: int


class Clues(NamedTuple):
    """What the controller knows of the task's processes."""

    #: Seconds since the call was made.
    age: float
    #: Text that stands in the command line of the first of them, or "".
    mark: str = ""
    #: Over a local connection, the process that they all descend from; or 0.
    ancestor: int = 0
    is_mitogen: bool = False


def sections(text: str) -> dict[str, str]:
    """Of what `head` prints for several files."""
    parts = re.split(r"(?m)^==> (\S+) <==\n", text.replace("\r\n", "\n"))
    return dict(zip(parts[1::2], parts[2::2]))


class Table:
    """Raises ValueError if the host has no /proc."""

    def __init__(self, listing: str) -> None:
        found = sections(listing)
        own, ticks, uptime = found.get("self", "").split()[:3]
        owners = re.findall(r"(?m)^\S+ +\d+ +(\d+) .*/proc/(\d+)$", found["owners"])
        users = {pid: user for user, pid in owners}
        self.all: dict[int, Process] = {}
        self._children: dict[int, list[Process]] = {}
        for path, text in found.items():
            stat = re.match(r"(?s)(\d+) \((.*)\) (\S) (\d+)(?: \S+){17} (\d+) ", text)
            if stat and path.endswith("/stat") and stat[3] != "Z":
                pid, name, state, parent, began = stat.groups()
                command = " ".join(found.get(f"/proc/{pid}/cmdline", "").split()) or name
                age = float(uptime) - int(began) / int(ticks)
                each = Process(
                    int(pid), int(parent), state, name, command, age, int(users.get(pid, -1))
                )
                self.all[each.pid] = each
                self._children.setdefault(each.parent, []).append(each)
        if int(own) not in self.all:
            raise ValueError("no /proc")
        #: The shell that has made the listing.
        self.own = self.all[int(own)]

    def children(self, process: Process) -> list[Process]:
        return self._children.get(process.pid, [])

    def above(self, process: Process) -> Iterator[Process]:
        seen = {process.pid}
        while process.parent in self.all and process.parent not in seen:
            process = self.all[process.parent]
            seen.add(process.pid)
            yield process

    def tree(self, root: Process, age: float, depth: int = 0) -> Iterator[tuple[int, Process]]:
        """Without what is older than the task, or belongs to the look."""
        yield depth, root
        for child in self.children(root):
            if child.age <= age + _SLACK and not self._is_ours(child):
                yield from self.tree(child, age, depth + 1)

    def _is_ours(self, process: Process) -> bool:
        line = [self.own, *self.above(self.own)]
        return process in line or self.own in self.above(process)

    def young(self, age: float) -> list[Process]:
        return [p for p in self.all.values() if p.age <= age + _SLACK and not self._is_ours(p)]

    def roots(self, clues: Clues) -> list[Process]:
        """Those that can be the task's first process, the likeliest first."""
        if clues.is_mitogen:
            return self._interpreters(clues)
        young = [
            each
            for each in self.young(clues.age)
            if each.name not in _CLIENTS or clues.ancestor
            if not clues.ancestor or clues.ancestor in (p.pid for p in self.above(each))
        ]
        mark = " ".join(clues.mark.split())
        marked = [each for each in young if mark and mark in each.command]
        # A shell that is given one command becomes that command, but stays a child of the login's sshd.
        logins = {
            clues.ancestor or next((p.pid for p in self.above(self.own) if "sshd" in p.name), 0)
        }
        found = marked or [each for each in young if each.parent in logins]
        tops = [each for each in found if not any(p in found for p in self.above(each))]
        return sorted(tops, key=lambda each: abs(each.age - clues.age))

    def _interpreters(self, clues: Clues) -> list[Process]:
        """Mitogen names each after the process that has started it, so the task's is named much as ours."""
        ours = next((p for p in self.above(self.own) if _MITOGEN in p.command), None)
        if ours is None:
            return []

        def name(process: Process) -> str:
            return re.sub(r":\d+\)$", "", process.command) if is_nested else process.command

        is_nested = any(_MITOGEN in each.command for each in self.above(ours))
        found = [
            each
            for each in self.all.values()
            if (name(each), each.user) == (name(ours), ours.user) and not self._is_ours(each)
        ]

        def distance(process: Process) -> float:
            ages = [p.age for _, p in self.tree(process, clues.age) if _MITOGEN not in p.command]
            return abs(max(ages) - clues.age) if ages else float("inf")

        return sorted(found, key=lambda each: (distance(each), -each.age))


def is_interpreter(process: Process) -> bool:
    return _MITOGEN in process.command


def runs_a_module(process: Process) -> bool:
    return is_interpreter(process) or bool(_MODULE.fullmatch(process.command))


def brief(process: Process) -> str:
    if is_interpreter(process):
        return "Mitogen's interpreter"
    if module := _MODULE.fullmatch(process.command):
        return f"the module {module[1]}" if module[1] else "Ansible's module"
    first, _, rest = process.command.partition(" ")
    return f"{os.path.basename(first)} {rest}".strip()
