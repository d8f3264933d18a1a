"""The private socket of one run, and all that arrives on it. A subclass says who starts Ansible."""

from __future__ import annotations

import os
import queue
from collections.abc import Mapping
from typing import NamedTuple

import pbdebug
from pbdebug.model.kinds import Engine, Mode
from pbdebug.probe.protocol import FromProbe, Settings
from pbdebug.probe.terms import Clear
from pbdebug.runners import executable
from pbdebug.runners.control import Listener, Message, Peer
from pbdebug.runners.messages import Closed, Exited, Woken
from pbdebug.runners.options import Options
from pbdebug.runners.terminal import Terminal
from pbdebug.runners.workspace import Workspace

PROBE = os.path.join(os.path.dirname(os.path.abspath(pbdebug.__file__)), "probe")
#: The two ways in which the probe loads. `probe/boot/pbdebug_boot.py` takes these out again.
_ADDED = {
    "PYTHONPATH": (os.pathsep, os.path.join(PROBE, "boot")),
    "ANSIBLE_INVENTORY_PLUGINS": (os.pathsep, os.path.join(PROBE, "boot")),
    "ANSIBLE_INVENTORY_ENABLED": (",", "pbdebug_probe"),
}


Arrived = FromProbe | Exited | Closed | Woken


class Arrival(NamedTuple):
    process: int
    #: None for what does not come over the socket.
    peer: Peer | None
    message: Arrived


def with_probe(given: Mapping[str, str]) -> dict[str, str]:
    env = dict(given)
    for name, (separator, ours) in _ADDED.items():
        env[name] = separator.join([ours, env[name]]) if name in env else ours
    return env


def settings(
    options: Options, side: int, lend: str, key: Clear, keeping_key: bytes = b""
) -> Settings:
    engine = list(Engine)[side] if options.compare is Mode.TWIN else options.engine
    return {
        "t": "settings",
        "side": side,
        "second": side == 1,
        "engine": engine.value if engine else None,
        "compare": options.compare,
        "terminal": options.terminal,
        "tty": options.tty or options.terminal,
        "interactive": options.interactive,
        "foreign": options.foreign,
        "passive": options.foreign and not options.interactive,
        "masks_output": options.masks_output or not options.foreign,
        "phases": options.phases or options.interactive,
        "live_output": options.live_output,
        "stuck_after": options.stuck_after,
        "keeps_strategies": options.keeps_strategies,
        "overlay": dict(options.overlay),
        "survey": dict(options.survey),
        "doctor": options.doctor,
        "policy": dict(options.policy),
        "secret_names": list(options.secret_names),
        "exempt_names": list(options.exempt_names),
        "tape": "off" if side else options.tape,
        "keeping_key": Clear(keeping_key.hex()),
        "earlier_keys": [Clear(each.hex()) for each in options.earlier_keys],
        "resume_key": Clear(options.resume_key.hex()),
        "from_main": list(options.from_main),
        "lend": lend,
        "key": key,
    }


class Link:
    terminal: Terminal | None = None

    def __init__(self, options: Options) -> None:
        self.options = options
        self.cwd = os.path.abspath(options.cwd or os.getcwd())
        #: Under this the probe encrypts the secrets that a resume would need. Empty if there can be none.
        resumable = options.tape in ("record", "resume") and options.compare is not Mode.TWIN
        self.keeping_key = os.urandom(32) if resumable else b""
        #: Python's, or 0 if it is not pbdebug that starts Ansible.
        self.hash_seed = 0
        #: In order for each peer.
        self.inbox: queue.SimpleQueue[Arrival] = queue.SimpleQueue()

    def _listen(self) -> None:
        self._workspace = Workspace()
        executable.lend_mitogen(self._workspace.path / "lent")
        self._listener = Listener(self._workspace.path / "control", self._deliver)

    def wake(self) -> None:
        self.inbox.put(Arrival(0, None, {"t": "woken"}))

    def _post(self, side: int, peer: Peer | None, message: FromProbe | Exited | Closed) -> None:
        if self.terminal and message["t"] in ("run", "gate", "ask", "end", "exit"):
            self.terminal.moved_on(side)
        self.inbox.put(Arrival(side, peer, message))

    def _deliver(self, peer: Peer, message: Message) -> None:
        if message["t"] in ("starter", "knock"):
            return
        if message["t"] in ("hello", "gate", "ask", "mismatch"):  # what opens a connection
            peer.side = message["side"]
        if message["t"] == "hello":
            from pbdebug.keys import keyring

            lent, key = str(self._workspace.path / "lent"), Clear(keyring().for_tokens.hex())
            peer.send(settings(self.options, peer.side, lent, key, self.keeping_key))
        self._post(peer.side, peer, message)

    def interrupt(self) -> None:
        """Ctrl-C for Ansible."""

    def hang_up(self) -> None:
        """A probe that loses its socket stops before its next task, unless it is passive."""
        self._listener.close()

    def abort(self) -> None:
        """Give up before any task has been let through."""
        self.close()

    def close(self) -> None:
        self.hang_up()
        self._workspace.remove()
        if self.terminal:
            self.terminal.close()
