"""pbdebug's end of the probe's socket. It evaluates Jinja, so only our own user may connect."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import queue
import socket
import struct
import threading
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from pbdebug.model import UsageError

PROTOCOL = 1
Message = dict[str, Any]
_PATIENCE = 120  # seconds for one answer


def messages(lines: Iterable[bytes]) -> Iterator[Message]:
    """The well-formed messages in a stream. A killed process may leave half of one."""
    for line in lines:
        try:
            message = json.loads(line) if line.endswith(b"\n") else None
        except (ValueError, RecursionError):
            continue
        if isinstance(message, dict) and isinstance(message.get("t"), str):
            yield message


class Peer:
    """One connection: a probe's main process, a paused worker, a prompt, or a starter."""

    def __init__(self, connection: socket.socket) -> None:
        self.side = 0
        self.closed = False
        self._socket = connection
        self._sending = threading.Lock()
        self._ids = itertools.count()
        self._waiting: dict[int, queue.SimpleQueue[Message | None]] = {}

    def send(self, message: Message) -> None:
        self.write(json.dumps(message).encode() + b"\n")

    def write(self, data: bytes) -> None:
        with self._sending, contextlib.suppress(OSError):
            self._socket.sendall(data)

    def request(self, name: str, /, **arguments: Any) -> Any:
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
        if "error" in reply:
            raise UsageError(reply["error"])
        return reply["value"]

    def read(self, deliver: Callable[[Peer, Message], None]) -> None:
        with contextlib.suppress(OSError), self._socket.makefile("rb", 1 << 16) as stream:
            for message in messages(stream):
                if message["t"] != "reply":
                    deliver(self, message)
                elif box := self._waiting.get(message["id"]):
                    box.put(message)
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
