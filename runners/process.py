"""One ansible-playbook, run and watched by ansible-runner."""

from __future__ import annotations

import contextlib
import os
import re
import signal
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pbdebug.probe import log
from pbdebug.probe.protocol import Printed
from pbdebug.runners.messages import Exited

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


class Process:
    def __init__(self, side: int, post: Callable[[Printed | Exited], None]) -> None:
        self.side = side
        #: Sets the starter's lines apart from Ansible's.
        self.marker = os.urandom(8).hex()
        self.pid: int | None = None
        self.exited = False
        self._post = post

    def start(self, folder: Path, socket_path: Path) -> None:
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
        threading.Thread(target=self._run, args=(runner,), name="runner", daemon=True).start()

    def _run(self, runner: Any) -> None:
        problem = "its supervisor was killed"
        try:
            runner.run()
        except Exception as error:
            log.fault("running ansible-runner", error)
            problem = f"ansible-runner failed: {error}"
        self._exit({"t": "exit", "rc": None, "problem": problem})

    def _exit(self, message: Exited) -> None:
        if not self.exited:
            self.exited = True
            self._post(message)

    def _event(self, event: dict[str, Any]) -> bool:
        if "stdout" in event:
            text, marker, rest = event["stdout"].partition(self.marker)
            if text or not marker:
                self._post({"t": "output", "text": _COLOUR.sub("", text)})
            if marker:
                what, number = rest.split()
                if what == "started":
                    self.pid = int(number)
                else:
                    self._exit({"t": "exit", "rc": int(number), "problem": ""})
        return False  # keep it off the disk

    def signal(self, number: signal.Signals) -> None:
        """To the whole process group, as a terminal would."""
        if self.pid and not self.exited:
            with contextlib.suppress(OSError):
                os.killpg(self.pid, number)
