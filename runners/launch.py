"""Starts the one or two ansible-playbook processes of a run, and gathers all that they say."""

from __future__ import annotations

import marshal
import os
import queue
import re
import signal
import threading
from collections.abc import Sequence

import pbdebug
from pbdebug.runners import finding
from pbdebug.runners.control import Listener, Message, Peer
from pbdebug.runners.options import Options
from pbdebug.runners.process import Process
from pbdebug.runners.workspace import Workspace

_KILL_AFTER = 3.0  # seconds
_HAND_OVER = 0.2


def _boot_folder() -> str:
    return os.path.join(os.path.dirname(os.path.abspath(pbdebug.__file__)), "probe", "boot")


def _piped_inputs(arguments: Sequence[str]) -> dict[int, bytes]:
    """What the arguments read from our descriptors, as in <(pass show vault) or /dev/stdin."""
    text = "\0".join(arguments)
    numbers = {int(number) for number in re.findall(r"/(?:dev|proc/self)/fd/(\d+)(?:\0|$)", text)}
    if re.search(r"/dev/stdin(?:\0|$)|-file[=\0]-(?:\0|$)", text):
        numbers.add(0)
    found = {}
    for number in numbers:
        try:
            with open(number, "rb", closefd=False) as stream:
                found[number] = stream.read()
        except OSError:
            continue  # Ansible will say that it is missing
    return found


class Launch:
    """`inbox` yields (process number, peer or None, message), in order for each peer."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.cwd = os.path.abspath(options.cwd or os.getcwd())
        self.env = dict(os.environ if options.env is None else options.env)
        self.command = finding.ansible_playbook(options.ansible, self.env)
        self.inbox: queue.SimpleQueue[tuple[int, Peer | None, Message]] = queue.SimpleQueue()
        self.processes: list[Process] = []
        self._inputs = _piped_inputs(options.arguments)
        self._handed_over = threading.Semaphore(0)
        self._key = os.urandom(32).hex()

    @classmethod
    def begin(cls, options: Options) -> Launch:
        launch = cls(options)
        launch._start()
        return launch

    def _start(self) -> None:
        self._workspace = Workspace()
        finding.lend_mitogen(self._workspace.path / "lent")
        self._listener = Listener(self._workspace.path / "control", self._deliver)
        for side in range(2 if self.options.compare == "twin" else 1):
            self.processes.append(self._process(side))
        for process in self.processes:
            process.start(
                self._workspace.path / str(process.side), self._listener.path, self.options.terminal
            )
        # Our caller imports much next, and would starve the threads that Ansible is waiting for.
        for _ in self.processes:
            self._handed_over.acquire(timeout=_HAND_OVER)

    def _process(self, side: int) -> Process:
        def ask(text: str, private: bool) -> str | None:
            box: queue.SimpleQueue[str | None] = queue.SimpleQueue()
            self.inbox.put(
                (side, None, {"t": "ask", "text": text, "private": private, "reply": box.put})
            )
            return box.get()

        return Process(side, lambda message: self.inbox.put((side, None, message)), ask)

    def _deliver(self, peer: Peer, message: Message) -> None:
        peer.side = message.get("side", peer.side)
        if message["t"] == "starter":
            peer.write(marshal.dumps(self._job(peer.side)))
            self._handed_over.release()
            return
        if message["t"] == "hello":
            peer.send(self._settings(peer.side))
        self.inbox.put((peer.side, peer, message))

    def _job(self, side: int) -> Message:
        env = dict(self.env)
        env["PYTHONPATH"] = os.pathsep.join(
            [_boot_folder(), *filter(None, [env.get("PYTHONPATH")])]
        )
        if self.options.cwd:
            env["PWD"] = self.cwd
        return {
            "command": [
                *self.command,
                f"--pbdebug-probe={side}:{self._listener.path}",
                *self.options.arguments,
            ],
            "env": env,
            "cwd": self.cwd,
            "inputs": self._inputs,
            "terminal": self.options.terminal,
            "marker": self.processes[side].marker,
        }

    def _settings(self, side: int) -> Message:
        options = self.options
        return {
            "t": "settings",
            "side": side,
            "second": side == 1,
            "engine": ("vanilla", "mitogen")[side] if options.compare == "twin" else options.engine,
            "shadow": options.compare == "shadow",
            "terminal": options.terminal,
            "interactive": options.interactive,
            "phases": options.phases or options.interactive,
            "doctor": options.doctor,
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
