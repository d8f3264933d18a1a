"""Works out what a process waits for, from its open files, its system call and the host's locks."""

from __future__ import annotations

import ipaddress
import re
import sys
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from .processes import Process, Table, is_interpreter, sections

#: Where several processes wait, the first of these kinds is what holds up the task.
KINDS = ("lock", "input", "socket", "output", "file", "sleep", "busy", "unknown")
_MOST = 300
_READ = {"x86_64": "0", "aarch64": "63", "riscv64": "63"}  # the number of that system call
_CONNECTING, _LISTENING = "02", "0A"
_TERMINAL = re.compile(r"/dev/(tty\w*|pts/\d+|console)")


class Wait(NamedTuple):
    kind: Any
    #: A clause that follows the process's name.
    text: str


def script(processes: Sequence[Process]) -> str:
    """It only reads."""
    pids = " ".join(str(each.pid) for each in processes[:_MOST])
    return rf"""cd /proc; pids="{pids}"
each() {{ for pid in $pids; do echo $pid/$1; done; }}
echo "==> machine <=="; uname -m
echo "==> open <=="; ls -ld $(each 'fd/*') 2>/dev/null
echo "==> inodes <=="; ls -Lid $(each 'fd/*') 2>/dev/null
echo "==> sockets <=="
sockets=$(echo none; ls -ld $(each 'fd/*') 2>/dev/null | sed -n 's/.*socket:.\([0-9]*\).*/ \1 /p')
grep -hF "$sockets" net/tcp net/tcp6 net/udp net/udp6 2>/dev/null
head -c 200000 locks $(each wchan) $(each syscall) 2>/dev/null; true"""


def _address(text: str) -> str:
    """The kernel writes each four bytes in the machine's own order."""
    digits, _, port = text.partition(":")
    words = (int(digits[at : at + 8], 16) for at in range(0, len(digits), 8))
    address = ipaddress.ip_address(b"".join(word.to_bytes(4, sys.byteorder) for word in words))
    plain = getattr(address, "ipv4_mapped", None) or address
    return f"{f'[{plain}]' if plain.version == 6 else plain}:{int(port, 16)}"


class Details:
    def __init__(self, table: Table, text: str) -> None:
        self._table, self._found = table, sections(text)
        #: By process and descriptor.
        self._open: dict[int, dict[int, str]] = {}
        for pid, fd, target in re.findall(r"(?m) (\d+)/fd/(\d+) -> (.*)$", self._text("open")):
            self._open.setdefault(int(pid), {})[int(fd)] = target
        inodes = re.findall(r"(?m)^ *(\d+) (\d+)/fd/(\d+)$", self._text("inodes"))
        self._inodes = {(int(pid), int(fd)): inode for inode, pid, fd in inodes}
        rows = (line.split() for line in self._text("sockets").splitlines())
        self._sockets = {f"socket:[{row[9]}]": row for row in rows if len(row) > 9}
        #: Whether it is only asked for, its process, and the file's inode.
        self._locks = re.findall(
            r"(?m)^\d+: +(->)? *\w+ +\w+ +\w+ +(-?\d+) +\w+:\w+:(\d+) ", self._text("locks")
        )

    def _text(self, name: str) -> str:
        return self._found.get(name, "").strip()

    def _files(self, process: Process) -> dict[int, str]:
        return self._open.get(process.pid, {})

    def _lock(self, process: Process, tree: Sequence[Process]) -> Wait | None:
        """A program such as apt does not wait in the kernel, but has the file open and tries again."""
        paths = {self._inodes.get((process.pid, fd)): to for fd, to in self._files(process).items()}
        asked = [i for waits, pid, i in self._locks if waits and int(pid) == process.pid]
        asked += [i for waits, pid, i in self._locks if waits and pid == "-1" and i in paths]
        held = [(int(pid), inode) for waits, pid, inode in self._locks if not waits]
        own = {inode for pid, inode in held if pid in (each.pid for each in tree)}
        tried = [i for _, i in held if i not in own and "lock" in paths.get(i, "")]
        for inode in asked or (() if self._table.children(process) else tried):
            pid = next((pid for pid, each in held if each == inode), 0)
            holder = self._table.all.get(pid)
            # Its command line is not the task's, and may hold anything.
            who = (
                f"{holder.name} (process {pid}, running for {holder.age:.0f} s)"
                if holder
                else "another process"
            )
            return Wait(
                "lock", f"waits for the lock on {paths.get(inode, 'a file')}, which {who} holds"
            )
        return None

    def _reading(self, process: Process) -> int | None:
        """The descriptor from which it is blocked in reading."""
        call = self._text(f"{process.pid}/syscall").split()
        if len(call) > 1:
            is_read = call[0] == _READ.get(self._text("machine"), "3")
            return int(call[1], 16) if is_read else None
        # Without the right to trace it, there is only the kernel's function to go by.
        function = self._text(f"{process.pid}/wchan")
        has_socket = any(each in self._sockets for each in self._files(process).values())
        is_read = bool(re.search("pipe_(read|wait)|tty_read", function))
        return 0 if is_read or (function == "wait_woken" and not has_socket) else None

    def _socket(self, target: str) -> Wait | None:
        if (row := self._sockets.get(target)) is None:
            return None
        if row[3] == _LISTENING:
            return Wait(
                "socket", f"listens on {_address(row[1])}, as a server that never ends does"
            )
        what = "to connect to" if row[3] == _CONNECTING else "for an answer from"
        return Wait("socket", f"waits {what} {_address(row[2])}") if row[2][-4:] != "0000" else None

    def _sharers(self, process: Process, target: str) -> Iterator[Process]:
        for pid, files in self._open.items():
            if pid != process.pid and target in files.values() and pid in self._table.all:
                yield self._table.all[pid]

    def _input(self, process: Process, tree: Sequence[Process]) -> Wait | None:
        files, fd = self._files(process), self._reading(process)
        target = "" if fd is None else files.get(fd, "")
        if _TERMINAL.fullmatch(target) or "/dev/tty" in files.values() or process.state == "T":
            return Wait("input", "waits for input from its terminal")
        # In a pipeline it only waits for the process before it.
        inherited = target == files.get(0) and all(
            self._files(each).get(0) == target or each in self._table.above(process)
            for each in self._sharers(process, target)
            if each in tree
        )
        if fd is not None and inherited and target not in self._sockets:
            return Wait("input", "waits for input on stdin")
        return None

    def _output(self, process: Process, tree: Sequence[Process]) -> Wait | None:
        for fd, target in self._files(process).items():
            for other in self._sharers(process, target) if fd > 2 else ():
                outputs = (self._files(other).get(1), self._files(other).get(2))
                if target.startswith("pipe:") and other not in tree and target in outputs:
                    what = f"{other.name} (process {other.pid})"
                    return Wait(
                        "output",
                        f"waits for {what}, which its command has left in the background, to close its output",
                    )
        return None

    def wait_of(self, process: Process, tree: Sequence[Process]) -> Wait:
        if found := self._lock(process, tree):
            return found
        if any(child in tree for child in self._table.children(process)):
            return Wait("unknown", "waits for its child")
        if process.state == "R":
            return Wait("busy", "is busy computing")
        if process.state == "D":
            return Wait("file", "waits for a disk or a network file system")
        function = self._text(f"{process.pid}/wchan")
        if "nanosleep" in function or process.name == "sleep":
            return Wait("sleep", "sleeps")
        if "partner" in function or "fifo_open" in function:
            return Wait("file", "waits for another process to open a named pipe")
        sockets = (self._socket(target) for target in self._files(process).values())
        return (
            (None if is_interpreter(process) else self._input(process, tree))
            or min(
                filter(None, sockets),
                key=lambda each: each.text.startswith("listens"),
                default=None,
            )
            or self._output(process, tree)
            or Wait("unknown", "")
        )
