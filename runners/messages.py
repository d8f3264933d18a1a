"""What the runners say about a process, beside what its probe says."""

from __future__ import annotations

from typing import Literal, TypedDict

#: Ansible is told to read a file of this name, which does not exist. Only the probe takes that back.
PROBE_MARK = "pbdebug-probe-"


class Exited(TypedDict):
    t: Literal["exit"]
    #: Negative for a signal. None if the process was lost, and then `problem` says how.
    rc: int | None
    problem: str


class Closed(TypedDict):
    """One connection to the socket has ended."""

    t: Literal["closed"]


class Woken(TypedDict):
    """Nothing has arrived, but something else may have changed."""

    t: Literal["woken"]


class StarterReady(TypedDict):
    t: Literal["starter"]
    side: int


class Knock(TypedDict):
    """An ansible-playbook under `exec` asks where to connect."""

    t: Literal["knock"]
    #: 0 for a playbook that --only leaves out.
    pid: int
    cwd: str
    playbook: str
