"""pbdebug dap: starts what an editor's `launch` asks for."""

from __future__ import annotations

import dataclasses
import os
import signal
from pathlib import Path

from pbdebug.cli import arguments, config, resuming
from pbdebug.cli.choices import options_of
from pbdebug.dap import server
from pbdebug.dap.launching import Launch, Prepare
from pbdebug.model import UsageError
from pbdebug.runners import launch as runner
from pbdebug.session.live import LiveSession
from pbdebug.session.recorded import RecordedSession
from pbdebug.session.resume.resuming import Resumption


class _Launcher:
    def __init__(self) -> None:
        self._recorded: RecordedSession | None = None
        self._resumption: Resumption | None = None

    def accept(self, launch: Launch) -> None:
        if launch.cwd and not os.path.isdir(launch.cwd):
            raise UsageError(f'"cwd" is {launch.cwd}, which is not a folder.')
        os.chdir(launch.cwd or ".")
        os.environ.update(launch.env)
        if launch.recording:
            self._recorded = RecordedSession.open(Path(launch.recording), config.load().silence)
            if not self._recorded.summary.steps:
                raise UsageError("The recording holds no task. `pbdebug report` says why.")
            return
        in_collection = launch.playbook.count(".") >= 2 and not launch.playbook.endswith(
            (".yml", ".yaml")
        )
        if not (os.path.isfile(launch.playbook) or in_collection):
            raise UsageError(f"There is no playbook {launch.playbook} in {os.getcwd()}.")
        try:
            self._args = arguments.parse_as("debug", [launch.playbook, *launch.args])
        except SystemExit:
            raise UsageError('"args" takes no --help or --version.') from None
        if self._args.commands:
            raise UsageError('"args" takes no --commands. Type them in the debug console.')
        # With a terminal of Ansible's own, its questions come to us and not to the editor's pipe.
        options = dataclasses.replace(
            options_of(self._args),
            interactive=True,
            terminal=True,
            tty=True,
            pause_first=launch.stop_on_entry and not launch.no_debug,
        )
        self._options, self._resumption = resuming.asked(self._args, options)

    def start(self, prepare: Prepare) -> None:
        if self._recorded:
            prepare(self._recorded)
        else:
            self._session = LiveSession.attach(
                runner.Launch.begin(self._options), self._resumption, prepare
            )

    def rewind(self, spec: str, prepare: Prepare) -> None:
        self._options, self._resumption = resuming.rewound(
            self._session, self._options, spec, self._args.on_change
        )
        self.start(prepare)


def serve() -> None:
    # Nothing else may read or write the editor's pipes.
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    server.serve(incoming, outgoing, _Launcher())
