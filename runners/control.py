"""pbdebug's end of the probe's socket. It evaluates Jinja, so only our own user may connect."""

from __future__ import annotations

import contextlib
import itertools
import os
import queue
import socket
import struct
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from pbdebug.model import UsageError
from pbdebug.probe.protocol import FromProbe, Order, Reply, RequestName, decode, encode
from pbdebug.runners.messages import Closed, Knock, StarterReady

Message = FromProbe | StarterReady | Knock | Closed
_PATIENCE = 120  # seconds for one answer


def messages(lines: Iterable[bytes]) -> Iterator[Message]:
    """The well-formed messages in a stream."""
    return filter(None, (decode(line) for line in lines if line.endswith(b"\n")))


class Peer:
    """One connection: a probe's main process, a paused worker, a prompt, or a starter."""

    def __init__(self, connection: socket.socket) -> None:
        self.side = 0
        self.closed = False
        self._socket = connection
        self._sending = threading.Lock()
        self._ids = itertools.count()
        self._waiting: dict[int, queue.SimpleQueue[Reply | None]] = {}

    def send(self, order: Order) -> None:
        with self._sending, contextlib.suppress(OSError):
            self._socket.sendall(encode(order))

    def hand_over(self, descriptors: Sequence[int], data: bytes) -> None:
        with self._sending, contextlib.suppress(OSError):
            socket.send_fds(self._socket, [b"."], descriptors)
            self._socket.sendall(data)

    def post(self, name: RequestName, /, **arguments: Any) -> int:
        """Ask without waiting. The reply is delivered as a message, with the id returned here."""
        number = next(self._ids)
        self.send({"t": "request", "id": number, "name": name, "arguments": arguments})
        return number

    def request(self, name: RequestName, /, **arguments: Any) -> Any:
        number = next(self._ids)
        box = self._waiting[number] = queue.SimpleQueue()
        try:
            self.send({"t": "request", "id": number, "name": name, "arguments": arguments})
            reply = None if self.closed else box.get(timeout=_PATIENCE)
        except queue.Empty:
            raise UsageError(f"Ansible has not answered in {_PATIENCE} s.") from None
        finally:
            del self._waiting[number]
        if reply is None:
            raise UsageError("ansible-playbook has ended.")
        if reply["error"] is not None:
            raise UsageError(reply["error"])
        return reply["value"]

    def read(self, deliver: Callable[[Peer, Message], None]) -> None:
        with contextlib.suppress(OSError), self._socket.makefile("rb", 1 << 16) as stream:
            for message in messages(stream):
                if message["t"] == "reply" and (box := self._waiting.get(message["id"])):
                    box.put(message)
                else:
                    deliver(self, message)
        self.closed = True
        for box in list(self._waiting.values()):
            box.put(None)
        with self._sending:
            self._socket.close()
        deliver(self, {"t": "closed"})

    def hang_up(self) -> None:
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)


def _is_our_user(connection: socket.socket) -> bool:
    if not hasattr(socket, "SO_PEERCRED"):
        return True  # the folder's mode is the only check that this system has
    _, uid, _ = struct.unpack(
        "3i", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    )
    return uid == os.geteuid()  # type: ignore[no-any-return]


class Listener:
    def __init__(self, path: Path, deliver: Callable[[Peer, Message], None]) -> None:
        self.path = path
        self._deliver = deliver
        self._peers: list[Peer] = []
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.bind(str(path))
        path.chmod(0o600)
        self._socket.listen(64)
        threading.Thread(target=self._accept, name="accept", daemon=True).start()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                connection, _ = self._socket.accept()
                if not _is_our_user(connection):
                    connection.close()
                    continue
                peer = Peer(connection)
                self._peers = [*(each for each in self._peers if not each.closed), peer]
                threading.Thread(
                    target=peer.read, args=(self._deliver,), name="peer", daemon=True
                ).start()

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()
        for peer in self._peers:
            peer.hang_up()
