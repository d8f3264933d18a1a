"""Replaces known secrets in text with tokens that compare equal within one run."""

from __future__ import annotations

import base64
import hmac
import json
import os
import re
import threading
from collections import deque
from collections.abc import Collection, Iterator
from typing import Callable
from urllib.parse import quote

from ..jinja import is_template
from ..terms import TOKEN
from . import names, places
from .string_search import SHORTEST, StringSearch

#: Shorter values turn up in unrelated text too often to be masked wherever they appear.
LONG = SHORTEST
_SHORTEST_PASSWORD = 4
_FEW_WORDS = 200
_TRIVIAL = {"true", "false", "yes", "no", "on", "off", "none", "null", "0", "1"}
_PLAIN = re.compile(r"[A-Za-z0-9_.-]+")
_ESCAPED = re.compile(r"""[^ -~]|["'\\]""")
_ASSIGNMENT = re.compile(
    r"""(?<![\w.-])(?P<name>[\w.-]{1,200})(?P<gap>["']?[ \t]*(?:=|:[ \t]|:(?=["']))[ \t]*)"""
    r"""(?P<value>"[^"\n]*"|'[^'\n]*'|[^\s,}"'|>!&*{\[][^\s,}"']*)"""
)
_LONGEST_NAME = 60
_LONGEST_KEPT, _MOST_KEPT = 100, 5000
_LONG_TEXT, _MOST_LONG = 10_000, 4


def escapings(secret: str) -> Iterator[str]:
    """Its other forms between quotes."""
    if _ESCAPED.search(secret):
        yield from (json.dumps(secret)[1:-1], json.dumps(secret, ensure_ascii=False)[1:-1])
        yield from (repr(secret)[1:-1], secret.replace("'", "'\"'\"'"), secret.replace("'", "''"))
        # Quoting nests to any depth, but leaves the stretches between quotes as they are.
        yield from (part for part in re.split(r"""['"\\]""", secret) if len(part.strip()) >= LONG)


def spellings(secret: str) -> Iterator[str]:
    """The forms in which Ansible, a shell or a common filter would write it."""
    raw = secret.encode("utf-8", "replace")
    yield secret
    if not _PLAIN.fullmatch(secret):
        yield (quoted := quote(raw))  # the urlencode filter leaves slashes
        yield quoted.replace("/", "%2F")
        yield quoted.replace("/", "%2F").replace("%20", "+")
        yield from escapings(secret)
    for padding in range(3):  # inside longer base64 text, it can start at any of three offsets
        encoded = base64.b64encode(b"\0" * padding + raw).decode()
        yield encoded[(padding * 4 + 2) // 3 : (padding + len(raw)) * 4 // 3]


def _short_words(text: str) -> set[str]:
    """Every short stretch that starts where a word can."""
    starts = [found.start() for found in re.finditer(r"(?<![^\W_])\S", text)]
    return {text[at : at + length] for at in starts for length in range(1, LONG)}


class Masker:
    def __init__(self, key: bytes = b"") -> None:
        #: Made from the user's private key, so nobody else can use a token to test a guess.
        self.key = key
        self.known: set[str] = set()
        #: Variables whose whole value is hidden, however short.
        self.names: set[str] = set()
        #: The long ones as they were learned. A needle's number is its secret's place here.
        self.order: list[str] = []
        self.needles = StringSearch()
        #: The strategy and its results thread both learn, and no worker may inherit half a secret.
        self.adding = threading.RLock()
        #: Short passwords, masked wherever they stand as a word.
        self.words: set[str] = set()
        #: Is told of each secret that masking finds by its place.
        self.on_found: Callable[[str], object] = self.add
        #: Secrets that are short or are ordinary words. They are masked only where they flow.
        self.local: set[str] = set()
        #: Those of them that have flowed into the task in hand, and into variables that tasks set.
        self.nearby: tuple[str, ...] = ()
        self.carried: dict[str, tuple[str, ...]] = {}
        #: The name of the variable that each secret was first met in.
        self.labels: dict[str, str] = {}
        self._last_label = ("", "")
        #: Short texts that hold no secret, each with how many were known then. Keys and list items recur.
        self._clean: dict[str, int] = {}
        #: The last long texts that were searched, how many were known then, and what was found.
        self._last_long: deque[tuple[str, int, list[tuple[int, int]]]] = deque(maxlen=_MOST_LONG)

    def nameless_token(self, secret: str) -> str:
        digest = hmac.digest(self.key, secret.encode("utf-8", "surrogatepass"), "sha256")
        return f"<secret:{digest[:3].hex()}>"

    def label_of(self, spelling: str) -> str:
        number = self.needles.numbers.get(spelling)
        return self.labels.get(spelling) or (
            "" if number is None else self.labels.get(self.order[number], "")
        )

    def label(self, secret: str, name: str) -> None:
        """A name that holds a secret itself, as a mapping's key can, is no label."""
        if name and secret not in self.labels:
            if self._last_label[0] != name:  # the lines of one text come in a row
                label = (
                    ""
                    if self.known_spans(name)
                    else re.sub(r"[^A-Za-z0-9_]", "_", name[:_LONGEST_NAME])
                )
                self._last_label = (name, label)
            if label := self._last_label[1]:
                self.labels[secret] = label

    def token(self, secret: str, name: str = "") -> str:
        """Equal secrets get equal tokens, so the name is that of the first variable that held it."""
        self.label(secret, name)
        label, token = self.label_of(secret), self.nameless_token(secret)
        if secret.lower() in _TRIVIAL:  # many variables have such a value
            self.labels.pop(secret, None)
        return token.replace(":", f":{label}_") if label else token

    def add(self, secret: str, password: bool = False, encoded: bool = True) -> bool:
        """Mask `secret` from now on, and with `encoded` its base64 and URL forms. Return whether that is news."""
        secret = secret.strip()
        if secret in self.known or secret.lower() in _TRIVIAL or TOKEN.fullmatch(secret):
            return False
        if len(secret) >= LONG:
            with self.adding:
                forms = spellings(secret) if encoded else (secret, *escapings(secret))
                self.needles.add(forms, len(self.order))
                self.order.append(secret)
        elif password and len(secret) >= _SHORTEST_PASSWORD:
            self.words.add(secret)
        else:
            return False
        if secret in self._last_label[0]:
            self._last_label = ("", "")
        self.known.add(secret)
        return True

    def add_nearby(self, secret: str, name: str = "") -> None:
        secret = secret.strip()
        if (
            secret
            and secret.lower() not in _TRIVIAL
            and secret not in self.nearby
            and secret not in self.known
        ):
            self.nearby += (secret,)
            self.label(secret, name)

    def spans(self, text: str, nearby: bool = True) -> list[tuple[int, int]]:
        words = self.nearby if nearby else ()
        # A task's output is searched for its result, and again for a resume.
        is_long = len(text) > _LONG_TEXT and not words
        for last, known, found in tuple(self._last_long) if is_long else ():
            if known == len(self.known) and last == text:
                return found.copy()
        spans = list(places.find(text))
        for start, end in spans:
            self.on_found(text[start:end])
        known = len(self.known)
        spans += self.known_spans(text, words)
        if is_long:
            self._last_long.append((text, known, spans.copy()))
        return spans

    def known_spans(self, text: str, words: Collection[str] = ()) -> list[tuple[int, int]]:
        spans = self.needles.spans(text)
        short = self.words | {*words} if words else self.words
        if len(short) > _FEW_WORDS:
            short = (short & _short_words(text)) | {w for w in words if len(w) >= LONG}
        for word in [word for word in tuple(short) if word in text]:
            alone = rf"(?<![^\W_])(?<!\d[.:]){re.escape(word)}(?![^\W_])(?![.:]\d)"
            spans += [found.span() for found in re.finditer(alone, text)]
        return spans

    def mask(self, text: str, nearby: bool = True) -> str:
        """Each token stands for exactly the text that it replaces, so no difference is lost."""
        is_plain, known = (
            len(text) < _LONGEST_KEPT and not (nearby and self.nearby),
            len(self.known),
        )
        if is_plain and self._clean.get(text) == known:
            return text
        if not (spans := self.spans(text, nearby)):
            if is_plain and len(self._clean) < _MOST_KEPT:
                self._clean[text] = known
            return text
        inside = {at for found in TOKEN.finditer(text) for at in range(*found.span())}
        merged: list[list[int]] = []
        for start, end in sorted(spans):
            if start in inside and end - 1 in inside:
                continue
            if merged and start < merged[-1][1]:
                merged[-1][1] = max(end, merged[-1][1])
            else:
                merged.append([start, end])
        parts, done = [], 0
        for start, end in merged:
            parts += [text[done:start], self.token(text[start:end])]
            done = end
        return "".join(parts) + text[done:]

    def unfinished(self, text: str) -> int:
        """How many of its last characters may be the start of a secret."""
        forms = [form for secret in (*self.known, *self.nearby) for form in spellings(secret)]
        starts = (at for at in range(max(len(text) - 4096, 0), len(text)) if not text[at].isspace())
        rests = (
            text[at:]
            for at in starts
            if not (at and text[at - 1 : at + 1].isalnum() and len(text) - at < LONG)
        )
        return next((len(rest) for rest in rests if any(f.startswith(rest) for f in forms)), 0)

    def hides(self, name: str) -> bool:
        return name in self.names or names.is_password_name(name)

    def mask_source(self, text: str, nearby: bool = False) -> str:
        """Also hide what `name: value` or `name=value` gives to a secret name."""

        def hide(found: re.Match[str]) -> str:
            value = found["value"].strip("\"'")
            if not self.hides(found["name"]):
                inner = (
                    self.mask_source(found["value"], nearby)
                    if len(value) < 2000
                    else found["value"]
                )
                return found["name"] + found["gap"] + inner
            harmless = found["name"] not in self.names and (
                value.lower() in ("true", "false") or not names.is_password(found["name"], value)
            )
            harmless = harmless or (found["value"] == "#" and found["gap"][-1] == " ")
            if harmless or is_template(value) or not value or value.startswith("<secret:"):
                return found[0]
            return found["name"] + found["gap"] + self.token(value, found["name"])

        masked = self.mask(text, nearby)
        return _ASSIGNMENT.sub(hide, masked) if "=" in masked or ":" in masked else masked


masker = Masker()
os.register_at_fork(
    before=lambda: masker.adding.acquire(),
    after_in_parent=lambda: masker.adding.release(),
    after_in_child=lambda: setattr(masker, "adding", threading.RLock()),
)
