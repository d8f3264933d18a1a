"""The protocol's framing: a Content-Length header, an empty line, and JSON."""

from __future__ import annotations

import contextlib
import itertools
import json
import re
import threading
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

Body = dict[str, Any]
_LARGEST = 16 << 20
_LENGTH = re.compile(rb"(?i)content-length: *(\d{1,12})\s*$")


class Request(NamedTuple):
    seq: int
    command: str
    arguments: Body
    #: What is wrong with it, if it is malformed.
    problem: str = ""


def requests(stream: IO[bytes]) -> Iterator[Request]:
    """Until the editor has gone."""
    length, begun = None, False
    while line := stream.readline(1 << 16):
        if line.strip():
            found, begun = _LENGTH.search(line), True
            length = int(found[1]) if found else length
        elif begun:
            yield (
                Request(0, "", {}, "A message has no Content-Length.")
                if length is None
                else _read(stream, length)
            )
            length, begun = None, False


def _read(stream: IO[bytes], length: int) -> Request:
    if length > _LARGEST:
        while length and (skipped := stream.read(min(length, 1 << 20))):
            length -= len(skipped)
        return Request(0, "", {}, f"A message is over {_LARGEST >> 20} MB.")
    try:
        message = json.loads(stream.read(length))
    except (ValueError, RecursionError):
        return Request(0, "", {}, "A message is not JSON.")
    given = message if isinstance(message, dict) else {}
    seq, command, arguments = given.get("seq"), given.get("command"), given.get("arguments") or {}
    known = Request(
        seq if isinstance(seq, int) else 0, command if isinstance(command, str) else "", {}
    )
    if given.get("type") == "request" and known.command and isinstance(arguments, dict):
        return known._replace(arguments=arguments)
    return known._replace(
        problem="That is not a request, with a command and an object of arguments."
    )


class Writer:
    """Safe from any thread. It never raises: the reader learns that the editor has gone."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self._lock, self._numbers = stream, threading.Lock(), itertools.count(1)

    def _send(self, message: Body) -> None:
        with self._lock, contextlib.suppress(OSError):
            data = json.dumps({"seq": next(self._numbers), **message}).encode()
            self._stream.write(b"Content-Length: %d\r\n\r\n%s" % (len(data), data))
            self._stream.flush()

    def event(self, name: str, **body: Any) -> None:
        self._send({"type": "event", "event": name, "body": body})

    def respond(self, request: Request, body: Body | None = None, error: str | None = None) -> None:
        head = {
            "type": "response",
            "request_seq": request.seq,
            "command": request.command,
            "success": error is None,
        }
        if error is None:
            self._send({**head, "body": body or {}})
        else:  # braces in `format` would be read as a variable's name
            shown = {
                "id": 1,
                "format": "{text}",
                "variables": {"text": error},
                "showUser": request.command == "launch",
            }
            self._send({**head, "message": error, "body": {"error": shown}})
