"""Takes requests and the session's changes in turn, so that a response comes before what follows from it."""

from __future__ import annotations

import queue
import signal
import threading
from typing import IO

from pbdebug.dap import wire
from pbdebug.dap.adapter import Adapter
from pbdebug.dap.launching import Launcher
from pbdebug.dap.wire import Request
from pbdebug.model import Failure, UsageError
from pbdebug.probe import log

_CHANGED, _GONE = Request(-1, "changed", {}), Request(-1, "gone", {})
#: Seconds between looks at a play that only runs on.
_PACE = 0.05


class _Server:
    def __init__(self, writer: wire.Writer, launcher: Launcher) -> None:
        self._writer = writer
        self._inbox: queue.SimpleQueue[Request] = queue.SimpleQueue()
        self._pending, self.over = threading.Event(), threading.Event()
        self.adapter = Adapter(writer, launcher, self._changed)

    def _changed(self) -> None:
        if not self._pending.is_set():
            self._pending.set()
            self._inbox.put(_CHANGED)

    def leave(self) -> None:
        """Safe in a signal handler."""
        self._inbox.put(_GONE)

    def read(self, stream: IO[bytes]) -> None:
        """An expression that takes long must not keep the play from being stopped."""
        try:
            for request in wire.requests(stream):
                if request.command in ("terminate", "disconnect"):
                    self.adapter.stop()
                self._inbox.put(request)
        finally:
            self.adapter.stop()
            self.leave()
            self.over.wait(5)
            self.over.set()

    def work(self) -> None:
        try:
            while (request := self._inbox.get()) is not _GONE:
                if request is _CHANGED:
                    self.over.wait(_PACE if self._inbox.empty() else 0)
                    self._pending.clear()
                else:
                    self._answer(request)
                if request.command == "disconnect":
                    return
                self.adapter.sync()
        finally:
            self.over.set()

    def _answer(self, request: Request) -> None:
        try:
            if request.problem:
                raise UsageError(request.problem)
            self._writer.respond(request, self.adapter.handler(request.command)(request.arguments))
        except (UsageError, Failure, OSError) as error:
            self._writer.respond(request, error=str(error))
        except KeyError as error:
            self._writer.respond(request, error=f"The {request.command} request lacks {error}.")
        except Exception as error:
            log.fault("answering an editor", error)
            self._writer.respond(
                request, error=f"The {request.command} request cannot be met: {error}"
            )


def serve(incoming: IO[bytes], outgoing: IO[bytes], launcher: Launcher) -> None:
    """Until the editor disconnects or goes away. The play then stops before its next task."""
    server = _Server(wire.Writer(outgoing), launcher)
    # nvim-dap ends every session with SIGINT, and reports any exit status but 0.
    signal.signal(signal.SIGINT, lambda *_: server.leave())
    threading.Thread(target=server.read, args=(incoming,), name="dap-read", daemon=True).start()
    threading.Thread(target=server.work, name="dap-work", daemon=True).start()
    try:
        server.over.wait()
    finally:
        server.adapter.close()
