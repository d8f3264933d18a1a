"""Turns anything that Ansible holds into masked JSON of bounded size."""

from __future__ import annotations

import datetime
import hashlib
import math
import os
import re
from collections.abc import Mapping
from typing import Any, Callable

from .. import compat
from ..jinja import is_template
from ..rows import Experiment, Fault, Hazard
from ..terms import TOKEN, Mark
from . import learning, names, walking
from .masking import masker
from .names import is_password_name

MAX_CHARACTERS = 1_000_000  # in one string
MAX_ENTRIES = 20_000  # in one list or mapping
MAX_DEPTH = 100
MAX_TOTAL = 8_000_000  # characters in one value, counting 20 for each entry
_ORDINARY = re.compile(
    r"PATH|HOME|USER|LOGNAME|SHELL|SHLVL|TERM|TMPDIR|TZ|(?:OLD)?PWD|LANG|LC_\w+|PYTHONPATH"
)
_SEQUENCES = (list, tuple, set, frozenset)
Mask = Callable[[str], str]


def text(value: Any) -> str:
    """Masked text for one line of a screen or report."""
    if type(value) is str and len(value) < 1000:
        return masker.mask(value)
    return _Walk(masker.mask).string(value if isinstance(value, (str, bytes)) else str(value))


def name(value: Any) -> str:
    """For a name or a path. A secret that is an ordinary word does not get there by flowing."""
    return masker.mask("".join(str(value)), nearby=False)


def plain(value: Any, reveal: bool = False, marks: list[Mark] | None = None) -> Any:
    """`marks` is filled with what the result cannot tell."""
    if reveal:
        return _Walk(None).convert(value, 0)
    while True:  # a secret met late in the value may also stand early in it
        known = len(masker.known)
        converted = (walk := _Walk(masker.mask)).convert(value, 0)
        if known == len(masker.known):
            if marks is not None:
                marks += walk.marks
            return converted


def variable(name: str, value: Any, marks: list[Mark] | None = None) -> Any:
    """Like `plain`, but hides a secret variable whole. A template is a reference, and stays."""
    if name in masker.names and not (isinstance(value, str) and is_template(value)):
        # Only the token is shown, so nothing inside needs masking.
        whole = value if isinstance(value, (str, int, float)) else _Walk(str).convert(value, 0)
        return masker.token(str(whole).strip(), name)
    before = masker.nearby
    masker.nearby += masker.carried.get(name, ())
    found: list[Mark] = []
    try:
        shown = next(iter(plain({name: value}, marks=found).values()))
    finally:
        masker.nearby = before
    if marks is not None:
        marks += [("secret" if name in masker.names else kind, path[1:]) for kind, path in found]
    return shown


def _digest(value: Any, mask: Mask) -> str:
    """Of the masked value, so that it gives nothing to guess at; without recursion."""
    digest = hashlib.sha256()
    pending: list[Any] = [value]
    seen: dict[int, Any] = {}
    tokens: list[str] = []
    while pending:
        item = pending.pop()
        if not isinstance(item, (dict, *_SEQUENCES)):
            leaf = "vault" if compat.ciphertext(item) else mask(str(item))
            tokens += TOKEN.findall(leaf)
            digest.update(TOKEN.sub("", leaf).encode("utf-8", "replace") + b"\0")
        elif id(item) not in seen:
            seen[id(item)] = item
            digest.update(b"[%d" % len(item))
            if isinstance(item, dict):
                secret = {k for k in item if is_password_name(str(k))}
                pending += [k for k in item if k not in secret]
                pending += [v for k, v in item.items() if k not in secret]
                tokens += [str(v) for k, v in item.items() if k in secret]
            else:
                pending += item
    return digest.hexdigest()[:16] + (
        " " + masker.nameless_token(" ".join(tokens)) if tokens else ""
    )


class _Walk:
    def __init__(self, mask: Mask | None) -> None:
        self.mask = mask
        self.left = MAX_TOTAL
        self.above: set[int] = set()
        self.path: list[int] = []
        self.marks: list[Mark] = []

    def mark(self, kind: Any) -> None:
        self.marks.append((kind, self.path.copy()))

    def cut(self, what: str, value: Any, is_masked: bool = False) -> str:
        mask = str if is_masked else self.mask or masker.mask
        return f"[cut: {what}, digest {_digest(value, mask)}]"

    def string(self, value: str | bytes) -> str:
        whole = value.decode("utf-8", "backslashreplace") if isinstance(value, bytes) else value
        whole = "".join((whole, ""))  # a plain str, whatever Ansible had tagged it with
        if self.mask:
            whole = self.mask(whole)  # first, or the cut could leave half a secret
        room = max(200, min(MAX_CHARACTERS, self.left))
        self.left -= min(room, len(whole))
        if len(whole) <= room:
            return whole
        return whole[:room] + self.cut(f"{len(whole):,} characters", whole, bool(self.mask))

    def convert(
        self, value: Any, depth: int, key: str = "", secret: bool = False, among: bool = False
    ) -> Any:
        """`secret` and `among` are what `walking.mark` says of the key that it stands under."""
        self.left -= 20
        if (
            secret
            and names.is_password(key, value)
            and not (isinstance(value, str) and is_template(value))
        ):
            learning.learn_password(value, key)
            return masker.token(str(value).strip(), key)
        if isinstance(value, str):
            if "{" in value and is_template(value) and compat.is_trusted(value):
                self.mark("secret" if secret and is_password_name(key) else "template")
            return self.string(value)
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, (int, float)):
            return self.number(value)
        if (encrypted := compat.ciphertext(value)) is not None:
            return masker.token(encrypted, key) if self.mask else str(value)
        if not isinstance(value, (Mapping, *_SEQUENCES)):
            if isinstance(value, datetime.date):
                self.mark("datetime" if isinstance(value, datetime.datetime) else "date")
                return self.string(value.isoformat())
            self.mark("other")
            return self.string(
                value if isinstance(value, bytes) else compat.event_text(value) or str(value)
            )
        if id(value) in self.above:
            return "[cut: refers to itself]"
        if depth >= MAX_DEPTH:
            return self.cut(f"deeper than {MAX_DEPTH} levels", value)
        self.above.add(id(value))
        self.path.append(0)
        try:
            if isinstance(value, Mapping):
                items = list(value.items())
                if self.mask and key in ("ansible_env", "env"):
                    items = [(name, _of_the_controller(name, each)) for name, each in items]
                return self.mapping(items, depth + 1, among)
            is_set = isinstance(value, (set, frozenset))
            return self.sequence(
                sorted(value, key=str) if is_set else list(value), depth + 1, key, secret, among
            )
        finally:
            self.above.discard(id(value))
            self.path.pop()

    def number(self, value: float) -> Any:
        if isinstance(value, int) and value.bit_length() > 10_000:
            return self.cut("a very large number", hex(value))
        native = float(value) if isinstance(value, float) else int(value)
        if self.mask and (str(native) in masker.known or str(native) in masker.nearby):
            return masker.token(str(native))
        return str(native) if isinstance(native, float) and not math.isfinite(native) else native

    def sequence(self, items: list[Any], depth: int, *marks: Any) -> list[Any]:
        kept: list[Any] = []
        for at, item in enumerate(items):
            if at >= MAX_ENTRIES or self.left <= 0:
                return [*kept, self.cut(f"{len(items) - at:,} more items", items[at:])]
            self.path[-1] = at
            kept.append(self.convert(item, depth, *marks))
        return kept

    def mapping(self, items: list[tuple[Any, Any]], depth: int, among: bool) -> dict[str, Any]:
        kept: dict[str, Any] = {}
        kind = next((item for key, item in items[:10] if key == "kind"), None)
        for at, (key, item) in enumerate(items):
            if at >= MAX_ENTRIES or (self.left <= 0 and depth > 1):
                return {**kept, "…": self.cut(f"{len(items) - at:,} more keys", dict(items[at:]))}
            self.path[-1] = len(kept)
            if not isinstance(key, str):
                self.mark("key")
            name = self.string(key if isinstance(key, (str, bytes)) else str(key))
            marks = walking.mark(name, among, kind) if self.mask else (False, False)
            kept[name] = self.convert(item, depth, name, *marks)
        return kept


def is_private(name: Any, value: Any) -> bool:
    """On a local connection, the facts hold all of the controller's environment."""
    ours = isinstance(value, str) and value and os.environ.get(str(name)) == value
    return bool(ours and (not _ORDINARY.fullmatch(name) or masker.spans(value)))


def _of_the_controller(name: Any, value: Any) -> Any:
    hidden = is_private(name, value) and not (is_password_name(name) or _ORDINARY.fullmatch(name))
    return masker.nameless_token(value) if hidden else value


def described(value: Any) -> Any:
    """Mask the strings in a structure of the probe's own, whose keys and numbers are not data."""
    if isinstance(value, dict):
        return {key: described(item) for key, item in value.items()}
    if isinstance(value, (Experiment, Fault, Hazard)):  # the first field is a word of ours
        return [value[0], *map(described, value[1:])]
    if isinstance(value, (list, tuple)):
        return [described(item) for item in value]
    if value is None or type(value) in (int, float, bool):
        return value
    if type(value) is str and len(value) < 1000:
        return masker.mask(value)
    return text(value)
