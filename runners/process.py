"""One ansible-playbook, run and watched by ansible-runner."""

from __future__ import annotations

import collections
import contextlib
import os
import re
import signal
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pbdebug.runners.control import Message

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
#: What ssh asks on the terminal itself, and whether the answer is private.
_SSH_QUESTIONS = {
    r"continue connecting \(yes/no[^)]*\)\? \Z": False,
    r"Please type 'yes'[^:]*: \Z": False,
    r"(?:Enter passphrase for key .*|'s password): \Z": True,
}


class _AskedWhenSent(str):
    """ansible-runner takes its answers in advance, and pexpect adds the newline as it sends one."""

    ask: Callable[[], str]

    def __add__(self, newline: str) -> str:
        return self.ask() + newline


class Process:
    def __init__(
        self, side: int, post: Callable[[Message], None], ask: Callable[[str, bool], str | None]
    ) -> None:
        self.side = side
        #: Sets the starter's lines apart from Ansible's.
        self.marker = os.urandom(8).hex()
        self.pid: int | None = None
        self.exited = False
        self._post, self._ask = post, ask
        self._recent: collections.deque[str] = collections.deque(maxlen=3)

    def start(self, folder: Path, socket_path: Path, terminal: bool) -> None:
        from ansible_runner import interface

        starter = str(Path(__file__).with_name("starter.py"))
        runner = interface.init_command_config(
            sys.executable,
            ["-I", "-S", starter, str(socket_path), str(self.side)],
            private_data_dir=str(folder),
            host_cwd=str(folder),
            event_handler=self._event,
            quiet=True,
        )
        config = runner.config
        config.env = {
            k: v for k, v in os.environ.items() if k in ("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")
        }
        config.suppress_output_file, config.pexpect_timeout = True, 0.5
        for pattern, private in _SSH_QUESTIONS.items() if terminal else ():
            config.expect_passwords[re.compile(pattern)] = self._answer(private)
        threading.Thread(target=self._run, args=(runner,), name="runner", daemon=True).start()

    def _answer(self, private: bool) -> str:
        def ask() -> str:
            question = "ssh asks for a password or a key's passphrase:"
            if not private:
                question = "\n".join([*self._recent, "Continue connecting (yes/no)?"])
            return self._ask(question, private) or ("" if private else "no")

        answer = _AskedWhenSent("?")
        answer.ask = ask
        return answer

    def _run(self, runner: Any) -> None:
        problem = "its supervisor was killed"
        try:
            runner.run()
        except Exception as error:
            problem = f"ansible-runner failed: {error}"
        self._exit({"t": "exit", "rc": None, "problem": problem})

    def _exit(self, message: Message) -> None:
        if not self.exited:
            self.exited = True
            self._post(message)

    def _event(self, event: Message) -> bool:
        if "stdout" in event:
            text, marker, rest = event["stdout"].partition(self.marker)
            if text or not marker:
                self._recent.append(_COLOUR.sub("", text))
                self._post({"t": "output", "text": self._recent[-1]})
            if marker:
                what, number = rest.split()
                if what == "started":
                    self.pid = int(number)
                else:
                    self._exit({"t": "exit", "rc": int(number)})
        return False  # keep it off the disk

    def signal(self, number: signal.Signals) -> None:
        """To the whole process group, as a terminal would."""
        if self.pid and not self.exited:
            with contextlib.suppress(OSError):
                os.killpg(self.pid, number)
