"""The lines of a .pbdlog file after its header. Each holds some events, sealed.

Beside them stands, in clear, as much of those events as Ansible itself prints. All the sealed
parts are one zlib stream. Each is bound to the header, to its number and to its clear part.
"""

from __future__ import annotations

import base64
import json
import zlib
from typing import Any

from .seal import RunKey
from .terms import PRINTED_OF_A_FAILURE

_SEALED = b',"sealed":"'
_WHOLLY_CLEAR = tuple(b'{"t":"%s"' % t for t in (b"hello", b"recap", b"end", b"broke"))
_PARTLY_CLEAR = tuple(b'{"t":"%s"' % t for t in (b"run", b"step", b"start", b"status", b"result"))


def _bound(header: bytes, number: int, clear: bytes) -> bytes:
    return b"%s\n%d\n%s" % (header, number, clear)


class LineWriter:
    def __init__(self, key: RunKey, header: bytes) -> None:
        self._key, self._header, self._number = key, header, 0
        self._stream = zlib.compressobj(3)

    def line(self, events: bytes) -> bytes:
        """`events` are JSON lines."""
        shown = [each for line in events.splitlines() for each in self._in_clear(line)]
        clear = b'{"clear":' + json.dumps(shown, separators=(",", ":")).encode()
        packed = self._stream.compress(events) + self._stream.flush(zlib.Z_SYNC_FLUSH)
        self._number += 1
        sealed = self._key.seal(packed, _bound(self._header, self._number, clear))
        return clear + _SEALED + base64.b64encode(sealed) + b'"}\n'

    def _keyed(self, digest: str) -> str:
        """A step's key is made from the loop item of its include."""
        return self._key.digest(digest.encode())[:8].hex()

    def _in_clear(self, line: bytes) -> list[dict[str, Any]]:
        if line.startswith(_WHOLLY_CLEAR):
            return [json.loads(line)]
        if not line.startswith(_PARTLY_CLEAR) or (
            line.startswith(b'{"t":"result"') and b'":true' not in line
        ):
            return []
        event = json.loads(line)
        if event["t"] == "run":
            return [{**event, "settings": [], "inventory": [[], []]}]
        if event["t"] == "step":
            return [{**event, "step": self._clear_step(event["step"])}]
        event["key"] = self._keyed(event["key"])
        if event["t"] != "result":
            return [{**event, "variables": {}} if event["t"] == "start" else event]
        result = event["result"]
        if not (result.get("failed") or result.get("unreachable")):
            return []
        said = {name: result[name] for name in PRINTED_OF_A_FAILURE if name in result}
        return [{**event, "result": said, "explanation": None}]

    def _clear_step(self, step: dict[str, Any]) -> dict[str, Any]:
        return {
            **step,
            **dict.fromkeys(("loop_var", "register", "fingerprint")),
            **{name: [] for name in ("tags", "notifies", "listens")},
            "key": self._keyed(step["key"]),
            "site": self._keyed(step["site"]),
            "stack": [[*frame[:3], self._keyed(frame[3]), ""] for frame in step["stack"]],
        }


class LineReader:
    def __init__(self, key: RunKey | None, header: bytes, longest: int) -> None:
        self._key, self._header, self._longest, self._number = key, header, longest, 0
        self._stream = zlib.decompressobj()

    def events(self, line: bytes) -> list[bytes]:
        """As JSON; with no key, their clear part. Raises ValueError or zlib.error."""
        clear, found, rest = line.rstrip().rpartition(_SEALED)
        if not found:
            raise ValueError("it is no line of a .pbdlog file")
        if self._key is None:
            shown = json.loads(clear + b"}")["clear"]
            return [json.dumps(each, separators=(",", ":")).encode() for each in shown]
        self._number += 1
        bound = _bound(self._header, self._number, clear)
        packed = self._key.unseal(base64.b64decode(rest[:-2], validate=True), bound)
        events = self._stream.decompress(packed, self._longest)
        if self._stream.unconsumed_tail:
            raise ValueError(f"it unpacks to over {self._longest >> 20} MB")
        return events.splitlines()
