"""Gives Ansible the standard input and the other descriptors that pbdebug inherited."""

from __future__ import annotations

import contextlib
import fcntl
import os
import select
import stat
import threading


def inherited() -> list[int]:
    """Python opens its own descriptors as not inheritable, so the rest came from our caller."""
    found = []
    for number in sorted(map(int, os.listdir("/dev/fd"))):
        with contextlib.suppress(OSError):  # the one that the listing itself used
            if number not in (1, 2) and os.get_inheritable(number):
                found.append(number)
    return found


def share(number: int, readers: int) -> list[int]:
    """A new descriptor for each reader, from which each gets all of the data."""
    mode, access = os.fstat(number).st_mode, fcntl.fcntl(number, fcntl.F_GETFL) & os.O_ACCMODE
    if readers > 1 and stat.S_ISREG(mode) and access == os.O_RDONLY and os.path.isdir("/proc/self"):
        with contextlib.suppress(PermissionError):
            return [_reopened(number) for _ in range(readers)]
    streams = not (stat.S_ISCHR(mode) or stat.S_ISDIR(mode))
    if readers > 1 and streams and (number == 0 or access == os.O_RDONLY):
        pipes = [os.pipe() for _ in range(readers)]
        ends = [write for _, write in pipes]
        threading.Thread(target=_tee, args=(number, ends), name="tee", daemon=True).start()
        return [read for read, _ in pipes]
    return [os.dup(number) for _ in range(readers)]


def _reopened(number: int) -> int:
    """With a position of its own, which only Linux gives."""
    copy = os.open(f"/proc/self/fd/{number}", os.O_RDONLY)
    os.lseek(copy, os.lseek(number, 0, os.SEEK_CUR), os.SEEK_SET)
    return copy


def _tee(source: int, ends: list[int]) -> None:
    """Reads only while some reader has had everything, so an endless source fills no memory."""
    owed = {end: bytearray() for end in ends}
    for end in ends:
        os.set_blocking(end, False)
    over = False
    while owed:
        wanted = [source] if not over and not all(owed.values()) else []
        readable, writable, _ = select.select(wanted, [end for end in owed if owed[end]], [])
        if readable:
            data = b""
            with contextlib.suppress(OSError):
                data = os.read(source, 1 << 16)
            over = not data
            for each in owed.values():
                each += data
        for end in list(owed):
            try:
                if end in writable:
                    del owed[end][: os.write(end, owed[end])]
                done = over and not owed[end]
            except OSError:  # that reader has gone
                done = True
            if done:
                del owed[end]
                os.close(end)
