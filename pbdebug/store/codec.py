"""How JSON becomes the bytes in a BLOB column: compressed, and then sealed."""

from __future__ import annotations

import hashlib
import json
import zlib
from typing import Any

from pbdebug.probe.seal import RunKey

dumps = json.JSONEncoder(separators=(",", ":")).encode
_PLAIN_BELOW = 200  # bytes; smaller JSON does not shrink


def inflate(data: bytes) -> bytes:
    return zlib.decompress(data) if data[:1] == b"x" else data  # no JSON starts with x


class Codec:
    def __init__(self, key: RunKey | None) -> None:
        """With no key it seals nothing: for formats 1 and 2, and for `share --open`."""
        self.key = key

    def pack(self, document: bytes) -> bytes:
        small = document if len(document) < _PLAIN_BELOW else zlib.compress(document, 3)
        return self.key.seal(small) if self.key else small

    def unseal(self, stored: bytes) -> bytes:
        """It may still be compressed."""
        return self.key.unseal(stored) if self.key else stored

    def unpack(self, stored: bytes) -> bytes:
        return inflate(self.unseal(stored))

    def digest(self, document: bytes) -> bytes:
        if self.key:
            return self.key.digest(document)
        return hashlib.blake2b(document, digest_size=16).digest()

    def dump(self, value: Any) -> bytes:
        return self.pack(dumps(value).encode())

    def load(self, stored: bytes | str) -> Any:
        """Formats 1 and 2 have text in some of these columns."""
        return json.loads(stored if isinstance(stored, str) else self.unpack(stored).decode())
