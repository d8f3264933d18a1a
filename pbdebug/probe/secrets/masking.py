"""Replaces known secrets in text with tokens that compare equal within one run."""

from __future__ import annotations

import base64
import hashlib
import hmac
import json
import re
from collections.abc import Iterable, Iterator
from urllib.parse import quote, quote_plus

from ..expressions import is_template

#: Shorter values turn up in unrelated text too often to be masked wherever they appear.
LONG = 6
_GRAM = 4
_TRIVIAL = {"true", "false", "yes", "no", "on", "off", "none", "null", "0", "1"}
_NAME = re.compile(
    r"(?:^|[_.-])(?:pass|password|passwd|passphrase|secret|token|apikey"
    r"|(?:api|secret|private)_key)$",
    re.IGNORECASE,
)
_ASSIGNMENT = re.compile(
    r"""(?<![\w.-])(?P<name>[\w.-]{1,200})(?P<gap>["']?[ \t]*(?:=|:[ \t]|:(?=["']))[ \t]*)"""
    r"""(?P<value>"[^"\n]*"|'[^'\n]*'|[^\s,}"'|>!&*{\[][^\s,}"']*)"""
)
TOKEN = re.compile(r"<secret:[0-9a-f]{6}>")


def is_password_name(name: str) -> bool:
    return name != "update_password" and _NAME.search(name) is not None


def _spellings(secret: str) -> Iterator[str]:
    """The forms in which Ansible, a shell or a common filter would write it."""
    raw = secret.encode("utf-8", "replace")
    yield from (secret, json.dumps(secret)[1:-1], json.dumps(secret, ensure_ascii=False)[1:-1])
    yield from (repr(secret)[1:-1], secret.replace("'", "'\"'\"'"), secret.replace("'", "''"))
    yield from (quote(raw), quote_plus(raw))
    # Quoting nests to any depth, but leaves the stretches between quotes as they are.
    yield from (part for part in re.split(r"""['"\\]""", secret) if len(part.strip()) >= LONG)
    for padding in range(3):  # inside longer base64 text, it can start at any of three offsets
        encoded = base64.b64encode(b"\0" * padding + raw).decode()
        yield encoded[(padding * 4 + 2) // 3 : (padding + len(raw)) * 4 // 3]


class Masker:
    def __init__(self, key: bytes = b"") -> None:
        #: Random for each run and never stored, so a token cannot be used to test a guess.
        self.key = key
        self.known: set[str] = set()
        #: Variables whose whole value is hidden, however short.
        self.names: set[str] = set()
        self._needles: dict[str, str] = {}
        self._by_start: dict[str, tuple[str, ...]] = {}
        self._words: tuple[str, ...] = ()
        #: Short secrets of the task in hand, masked in its result only.
        self.nearby: tuple[str, ...] = ()

    def token(self, secret: str) -> str:
        digest = hmac.new(self.key, secret.encode("utf-8", "surrogatepass"), hashlib.sha256)
        return f"<secret:{digest.hexdigest()[:6]}>"

    def add(self, secret: str, password: bool = False) -> bool:
        """Mask `secret` from now on. Return whether that is news."""
        secret = secret.strip()
        if secret in self.known or secret.lower() in _TRIVIAL or TOKEN.fullmatch(secret):
            return False
        if len(secret) >= LONG:
            token = self.token(secret)
            for needle in _spellings(secret):
                if needle not in self._needles:
                    self._needles[needle] = token
                    start = needle[:_GRAM]
                    self._by_start[start] = (*self._by_start.get(start, ()), needle)
        elif password and len(secret) >= _GRAM:
            self._words += (secret,)
        else:
            return False
        self.known.add(secret)
        return True

    def add_nearby(self, secret: str) -> None:
        secret = secret.strip()
        if 0 < len(secret) < LONG and secret.lower() not in _TRIVIAL and secret not in self.nearby:
            self.nearby += (secret,)

    def _candidates(self, text: str) -> Iterable[str]:
        if len(self._needles) <= 4 * len(text) and len(self._needles) < 20_000:
            return tuple(self._needles)
        starts = {text[at : at + _GRAM] for at in range(len(text))} & self._by_start.keys()
        return [needle for start in starts for needle in self._by_start[start]]

    def mask(self, text: str) -> str:
        if not (self.known or self.nearby):
            return text
        spans: list[tuple[int, int, str]] = []
        for needle in self._candidates(text):
            at = text.find(needle)
            while at >= 0:
                spans.append((at, at + len(needle), self._needles[needle]))
                at = text.find(needle, at + 1)
        for word in self._words + self.nearby:
            if word in text:
                alone = rf"(?<![^\W_])(?<!\d[.:]){re.escape(word)}(?![^\W_])(?![.:]\d)"
                spans += [(*found.span(), self.token(word)) for found in re.finditer(alone, text)]
        if not spans:
            return text
        tokens = [found.span() for found in TOKEN.finditer(text)]
        parts, done = [], 0
        for start, end, token in sorted(spans, key=lambda span: (span[0], -span[1])):
            if end > done and not any(low <= start and end <= high for low, high in tokens):
                parts += [text[done:start], token]
                done = end
        return "".join(parts) + text[done:]

    def hides(self, name: str) -> bool:
        return name in self.names or is_password_name(name)

    def mask_source(self, text: str) -> str:
        """Also hide what `name: value` or `name=value` gives to a secret name."""

        def hide(found: re.Match[str]) -> str:
            value = found["value"].strip("\"'")
            if not self.hides(found["name"]):
                inner = self.mask_source(found["value"]) if len(value) < 2000 else found["value"]
                return found["name"] + found["gap"] + inner
            if is_template(value) or not value or value.startswith("<secret:"):
                return found[0]
            return found["name"] + found["gap"] + self.token(value)

        return _ASSIGNMENT.sub(hide, self.mask(text))


masker = Masker()
