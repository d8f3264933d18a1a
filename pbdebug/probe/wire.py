"""Versioned JSON lines over the private unix socket."""

from __future__ import annotations

import json
import socket
import threading
from typing import Any

PROTOCOL = 1
Message = dict[str, Any]


def encode(message: Message) -> bytes:
    return json.dumps(message, separators=(",", ":")).encode("ascii") + b"\n"


class Channel:
    """One connection to pbdebug. It never raises: once pbdebug has gone, `closed` is true."""

    def __init__(self, connection: socket.socket) -> None:
        self._socket = connection
        self._buffer = b""
        self._sending = threading.Lock()
        self.closed = False

    @classmethod
    def connect(cls, path: str) -> Channel:
        channel = cls(socket.socket(socket.AF_UNIX, socket.SOCK_STREAM))
        try:
            channel._socket.connect(path)
        except OSError:
            channel.close()
        return channel

    def send(self, data: bytes) -> None:
        with self._sending:
            try:
                self._socket.sendall(data)
            except OSError:
                self.closed = True

    def receive(self, wait: bool = True) -> Message | None:
        """The next message; None if pbdebug has gone or, without `wait`, if none has come."""
        while True:
            line, newline, rest = self._buffer.partition(b"\n")
            if newline:
                self._buffer = rest
                try:
                    message = json.loads(line)
                except (ValueError, RecursionError):
                    continue
                if isinstance(message, dict) and isinstance(message.get("t"), str):
                    return message
                continue
            if self.closed:
                return None
            try:
                chunk = self._socket.recv(65536, 0 if wait else socket.MSG_DONTWAIT)
            except BlockingIOError:
                return None
            except OSError:
                chunk = b""
            self._buffer += chunk
            self.closed = not chunk

    def close(self) -> None:
        self.closed = True
        self._socket.close()
