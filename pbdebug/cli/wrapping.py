"""pbdebug exec: runs any command as it is, and records or debugs each ansible-playbook under it."""

from __future__ import annotations

import dataclasses
import os
import re
import signal
import subprocess
import threading
import time
from collections.abc import Sequence
from pathlib import Path

from pbdebug.cli.messages import say
from pbdebug.model import UsageError
from pbdebug.runners.messages import Knock
from pbdebug.runners.options import Options
from pbdebug.runners.relay import Relay
from pbdebug.runners.wrapped import Attached, Door
from pbdebug.session.api import State
from pbdebug.session.live import LiveSession
from pbdebug.store import state_dir
from pbdebug.store.verdict import verdict

_NONE_SEEN = """pbdebug: no ansible-playbook ran a task, so nothing was recorded. The command may have
  - started none, or only listed or checked one;
  - run it in a container, on another machine or as another user (`pbdebug bundle` records there);
  - given it a clean environment: PBDEBUG_*, PYTHONPATH and ANSIBLE_INVENTORY_* must reach it."""


class _Playbooks:
    """Each knocks from a thread of its own."""

    def __init__(self, options: Options, into: Path | None) -> None:
        self._options, self._into = options, into
        self._lock = threading.Lock()
        self.open: list[tuple[Attached, LiveSession]] = []
        self.lines: list[str] = []
        self.left_out: list[str] = []
        self._count = 0

    def _path(self, knock: Knock) -> Path:
        self._count += 1
        if self._into is None:
            time.sleep(0.002)  # its names go by the millisecond
            return state_dir.new_recording_path()
        stem = re.sub(r"[^\w.-]", "_", Path(knock["playbook"]).stem)[:60]
        return (
            self._into
            / f"{time.strftime('%Y%m%d-%H%M%S')}-{self._count:02}-{stem}-{os.getpid()}.pbd"
        )

    def admit(self, knock: Knock) -> Path | None:
        with self._lock:
            if not knock["pid"]:
                self.left_out.append(knock["playbook"])
                return None
            try:
                options = dataclasses.replace(
                    self._options, cwd=Path(knock["cwd"]), record=self._path(knock)
                )
                link = Attached(options, knock["pid"])
                self.open.append((link, LiveSession.attach(link)))
            except (UsageError, OSError) as error:
                self.lines.append(f"pbdebug: {knock['playbook']} was not recorded. {error}")
                return None
            return link.address

    def close(self, link: Attached, session: LiveSession) -> None:
        self.open.remove((link, session))
        if not self._options.interactive:
            session.wait(lambda status: status.state is State.ENDED, 2)
            link.hang_up()  # one that the command has left running goes on unrecorded
            session.wait(lambda status: status.state is State.ENDED, 30)
        session.close()
        names = " ".join(session.summary.run.playbooks)
        if session.summary.steps:
            self.lines.append(
                f"pbdebug: {names}: {verdict(session.summary).headline} Recorded in {session.path}"
            )

    def close_ended(self) -> None:
        for link, session in list(self.open):
            if session.status().state is State.ENDED and not (
                self._options.interactive and session.summary.steps
            ):
                self.close(link, session)

    def waiting(self) -> tuple[Attached, LiveSession] | None:
        self.close_ended()
        return next(
            (
                each
                for each in list(self.open)
                if each[1].status().pause or each[1].status().prompts
            ),
            None,
        )


def main(command: Sequence[str], options: Options, into: Path | None, only: str | None) -> int:
    if into:
        into.mkdir(parents=True, exist_ok=True)
    playbooks = _Playbooks(options, into.absolute() if into else None)
    door = Door(only, playbooks.admit)
    try:
        status = (_debugged if options.interactive else _recorded)(
            command, door.environment(), playbooks
        )
    except (FileNotFoundError, PermissionError) as error:
        say(f"pbdebug: cannot run {command[0]}: {error.strerror}.")
        return 127 if isinstance(error, FileNotFoundError) else 126
    finally:
        door.close()
        for each in list(playbooks.open):
            playbooks.close(*each)
    if playbooks.left_out and not playbooks.lines:
        say(
            f"pbdebug: --only {only} matches none of these playbooks: {', '.join(dict.fromkeys(playbooks.left_out))}"
        )
    else:
        say("\n".join(playbooks.lines) or _NONE_SEEN)
    return 128 - status if status < 0 else status


def _recorded(command: Sequence[str], env: dict[str, str], playbooks: _Playbooks) -> int:
    process = subprocess.Popen(command, env=env, close_fds=False)

    def pass_on(number: int, _: object) -> None:
        if number in (signal.SIGTERM, signal.SIGHUP):  # the terminal sends it the other two itself
            process.send_signal(number)

    handled = (signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGHUP)
    before = {
        n: signal.signal(n, pass_on) for n in handled if signal.getsignal(n) != signal.SIG_IGN
    }
    waiter = threading.Thread(target=process.wait, daemon=True)
    waiter.start()
    try:
        while waiter.is_alive():
            waiter.join(1)
            playbooks.close_ended()
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    return process.wait()


def _debugged(command: Sequence[str], env: dict[str, str], playbooks: _Playbooks) -> int:
    from pbdebug.tui import app

    relay = Relay(command, env)
    while relay.show_until(playbooks.waiting):
        if found := playbooks.waiting():
            app.run(found[1])
            playbooks.close(*found)
    return relay.process.wait()
