"""Starts the one or two ansible-playbook processes of a run, and gathers all that they say."""

from __future__ import annotations

import marshal
import os
import signal
import threading
from functools import partial

from pbdebug.runners import descriptors, executable
from pbdebug.runners.control import Message, Peer
from pbdebug.runners.link import Link, with_probe
from pbdebug.runners.messages import PROBE_MARK
from pbdebug.runners.options import Options
from pbdebug.runners.process import Process
from pbdebug.runners.terminal import Terminal

_KILL_AFTER = 3.0  # seconds
_HAND_OVER = 0.2


class Launch(Link):
    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self.env = dict(os.environ if options.env is None else options.env)
        if "PYTHONHASHSEED" not in self.env:
            # As random as Python's own, but known, so that a resume gets its sets in the same order.
            self.hash_seed = options.hash_seed or int.from_bytes(os.urandom(4)) or 1
        self.command = executable.ansible_playbook(options.ansible, self.env)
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
        self._listen()
        for process in self.processes:
            process.start(self._workspace.path / str(process.side), self._listener.path)
        # Our caller imports much next, and would starve the threads that Ansible is waiting for.
        for _ in self.processes:
            self._handed_over.acquire(timeout=_HAND_OVER)

    def _deliver(self, peer: Peer, message: Message) -> None:
        if message["t"] == "starter":
            peer.side = message["side"]
            self._hand_over(peer)
        super()._deliver(peer, message)

    def _hand_over(self, peer: Peer) -> None:
        side, env = peer.side, with_probe(self.env)
        if self.hash_seed:  # the probe takes these out again
            env.update(PYTHONHASHSEED=str(self.hash_seed), PBDEBUG_SEEDED="1")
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

    def interrupt(self) -> None:
        """Ctrl-C for Ansible, and a kill if that is not enough."""
        for process in self.processes:
            process.signal(signal.SIGINT)
            timer = threading.Timer(_KILL_AFTER, process.signal, (signal.SIGKILL,))
            timer.daemon = True
            timer.start()

    def abort(self) -> None:
        super().abort()
        for process in self.processes:
            process.signal(signal.SIGKILL)
