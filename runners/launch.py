"""Starts the one or two ansible-playbook processes of a run, and gathers all that they say."""

from __future__ import annotations

import marshal
import os
import queue
import signal
import threading
from functools import partial
from typing import NamedTuple

import pbdebug
from pbdebug.model.kinds import Engine, Mode
from pbdebug.probe.protocol import Clear, FromProbe, Settings
from pbdebug.runners import descriptors, executable
from pbdebug.runners.control import Listener, Message, Peer
from pbdebug.runners.messages import PROBE_MARK, Closed, Exited, Printed, Woken
from pbdebug.runners.options import Options
from pbdebug.runners.process import Process
from pbdebug.runners.terminal import Terminal
from pbdebug.runners.workspace import Workspace

_KILL_AFTER = 3.0  # seconds
_HAND_OVER = 0.2
_BOOT = os.path.join(os.path.dirname(os.path.abspath(pbdebug.__file__)), "probe", "boot")
#: The two ways in which the probe loads. `probe/boot/sitecustomize.py` takes these out again.
_ADDED = {
    "PYTHONPATH": (os.pathsep, _BOOT),
    "ANSIBLE_INVENTORY_PLUGINS": (os.pathsep, _BOOT),
    "ANSIBLE_INVENTORY_ENABLED": (",", "pbdebug_probe"),
}


class Arrival(NamedTuple):
    process: int
    #: None for what does not come over the socket.
    peer: Peer | None
    message: FromProbe | Printed | Exited | Closed | Woken


class Launch:
    def __init__(self, options: Options) -> None:
        self.options = options
        self.cwd = os.path.abspath(options.cwd or os.getcwd())
        self.env = dict(os.environ if options.env is None else options.env)
        self.command = executable.ansible_playbook(options.ansible, self.env)
        #: In order for each peer.
        self.inbox: queue.SimpleQueue[Arrival] = queue.SimpleQueue()
        self.processes = [
            Process(side, partial(self._post, side, None))
            for side in range(options.compare.processes)
        ]
        self._descriptors: list[dict[int, int]] = [{} for _ in self.processes]
        self._share_descriptors()
        self.terminal = (
            Terminal(len(self.processes), self.wake) if options.tty or options.terminal else None
        )
        self._handed_over = threading.Semaphore(0)
        self._key = Clear(os.urandom(32).hex())

    @classmethod
    def begin(cls, options: Options) -> Launch:
        launch = cls(options)
        launch._start()
        return launch

    def _share_descriptors(self) -> None:
        for number in descriptors.inherited():
            if number or not self.options.terminal:
                copies = descriptors.share(number, len(self.processes))
                for own, copy in zip(self._descriptors, copies, strict=True):
                    own[number] = copy

    def _start(self) -> None:
        self._workspace = Workspace()
        executable.lend_mitogen(self._workspace.path / "lent")
        self._listener = Listener(self._workspace.path / "control", self._deliver)
        for process in self.processes:
            process.start(self._workspace.path / str(process.side), self._listener.path)
        # Our caller imports much next, and would starve the threads that Ansible is waiting for.
        for _ in self.processes:
            self._handed_over.acquire(timeout=_HAND_OVER)

    def wake(self) -> None:
        self.inbox.put(Arrival(0, None, {"t": "woken"}))

    def _post(
        self, side: int, peer: Peer | None, message: FromProbe | Printed | Exited | Closed
    ) -> None:
        if self.terminal and message["t"] in ("run", "gate", "ask", "end", "exit"):
            self.terminal.moved_on(side)
        self.inbox.put(Arrival(side, peer, message))

    def _deliver(self, peer: Peer, message: Message) -> None:
        if message["t"] in ("starter", "hello", "gate", "ask", "doubt"):  # what opens a connection
            peer.side = message["side"]
        if message["t"] == "starter":
            self._hand_over(peer)
            return
        if message["t"] == "hello":
            peer.send(self._settings(peer.side))
        self._post(peer.side, peer, message)

    def _hand_over(self, peer: Peer) -> None:
        side, env = peer.side, dict(self.env)
        for name, (separator, ours) in _ADDED.items():
            env[name] = separator.join([ours, env[name]]) if name in env else ours
        if self.options.cwd:
            env["PWD"] = self.cwd
        given = self._descriptors[side]
        if self.terminal:
            given[-1], given[-2] = map(os.dup, self.terminal.pairs[side])
        if 0 not in given:
            typed = self.terminal and self.options.terminal
            given[0] = os.dup(given[-2]) if typed else os.open(os.devnull, os.O_RDONLY)
        guard = f"--extra-vars=@{self._workspace.path}/{PROBE_MARK}{side}"
        job = {
            "command": [*self.command, guard, *self.options.arguments],
            "env": env,
            "cwd": self.cwd,
            "descriptors": list(given),
            "marker": self.processes[side].marker,
        }
        peer.hand_over(list(given.values()), marshal.dumps(job))
        while given:
            os.close(given.popitem()[1])
        self._handed_over.release()

    def _settings(self, side: int) -> Settings:
        options = self.options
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
            "phases": options.phases or options.interactive,
            "live_output": options.live_output,
            "doctor": options.doctor,
            "policy": dict(options.policy),
            "secret_names": list(options.secret_names),
            "exempt_names": list(options.exempt_names),
            "tape": "off" if side else options.tape,
            "resume_key": str(options.resume_key.absolute()) if options.resume_key else "",
            "draws": list(options.draws),
            "lend": str(self._workspace.path / "lent"),
            "key": self._key,
        }

    def interrupt(self) -> None:
        """Ctrl-C for Ansible, and a kill if that is not enough."""
        for process in self.processes:
            process.signal(signal.SIGINT)
            timer = threading.Timer(_KILL_AFTER, process.signal, (signal.SIGKILL,))
            timer.daemon = True
            timer.start()

    def hang_up(self) -> None:
        """A probe that loses its socket stops before its next task."""
        self._listener.close()

    def abort(self) -> None:
        """Give up before any task has been let through."""
        self.close()
        for process in self.processes:
            process.signal(signal.SIGKILL)

    def close(self) -> None:
        self.hang_up()
        self._workspace.remove()
        if self.terminal:
            self.terminal.close()
