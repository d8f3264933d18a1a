"""Under `exec`: another program starts each ansible-playbook, and the probe asks where to connect."""

from __future__ import annotations

import contextlib
import os
import signal
from collections.abc import Callable
from pathlib import Path

from pbdebug.probe.terms import Clear
from pbdebug.runners.control import Listener, Message, Peer
from pbdebug.runners.link import Link, with_probe
from pbdebug.runners.messages import Knock
from pbdebug.runners.options import Options
from pbdebug.runners.workspace import Workspace

_ANSIBLES_OWN = "host_list,script,auto,yaml,ini,toml"


class Attached(Link):
    """One ansible-playbook that is already running."""

    def __init__(self, options: Options, pid: int) -> None:
        super().__init__(options)
        self._pid = pid
        self._main: Peer | None = None
        self._listen()
        self.address = self._listener.path

    def _deliver(self, peer: Peer, message: Message) -> None:
        self._main = peer if message["t"] == "hello" else self._main
        super()._deliver(peer, message)
        if message["t"] == "closed" and peer is self._main:
            self._post(
                0, None, {"t": "exit", "rc": None, "problem": "it ended before its play did"}
            )

    def interrupt(self) -> None:
        if self.options.interactive and self._main and not self._main.closed:
            with contextlib.suppress(OSError):
                os.kill(self._pid, signal.SIGINT)


class Door:
    """`admit` gives a playbook its socket, or None to leave it alone."""

    def __init__(self, only: str | None, admit: Callable[[Knock], Path | None]) -> None:
        self._only, self._admit = only, admit
        self._workspace = Workspace()
        self._listener = Listener(self._workspace.path / "door", self._deliver)

    def _deliver(self, peer: Peer, message: Message) -> None:
        if message["t"] == "knock":
            address = None
            try:
                address = self._admit(message)
            finally:
                peer.send({"t": "answer", "answer": Clear(str(address)) if address else None})

    def environment(self) -> dict[str, str]:
        env = {**with_probe(os.environ), "PBDEBUG_EXEC": str(self._listener.path)}
        if "ANSIBLE_INVENTORY_ENABLED" not in os.environ:
            env["ANSIBLE_INVENTORY_ENABLED"] += "," + _ANSIBLES_OWN
            env["PBDEBUG_FALLBACK"] = env["ANSIBLE_INVENTORY_ENABLED"]
        return {**env, "PBDEBUG_ONLY": self._only} if self._only else env

    def close(self) -> None:
        self._listener.close()
        self._workspace.remove()
