"""The probe's end of the private unix socket."""

from __future__ import annotations

import socket
import threading
from typing import Protocol

from .protocol import Order, decode, encode
from .terms import Clear


class Sink(Protocol):
    """Where the main process sends its events."""

    closed: bool

    def send(self, data: bytes) -> None: ...

    def redact(self, tokens: dict[Clear, str]) -> None: ...

    def receive(self, wait: bool = True) -> Order | None: ...

    def close(self) -> None: ...


class Channel:
    """One connection to pbdebug. It never raises: once pbdebug has gone, `closed` is true."""

    def __init__(self, connection: socket.socket) -> None:
        self._socket = connection
        connection.settimeout(None)  # a plugin may have set a default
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

    def redact(self, tokens: dict[Clear, str]) -> None:
        self.send(encode({"t": "redact", "tokens": tokens}))

    def receive(self, wait: bool = True) -> Order | None:
        """The next message; None if pbdebug has gone or, without `wait`, if none has come."""
        while True:
            line, newline, rest = self._buffer.partition(b"\n")
            if newline:
                self._buffer = rest
                message: Order | None = decode(line)
                if message:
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
