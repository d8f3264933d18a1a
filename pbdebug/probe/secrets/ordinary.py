"""Tells the values that turn up by chance in other text. Such a secret is masked only where it flows."""

from __future__ import annotations

import re
from typing import Any

from ..context import run
from .walking import keys_in, marked_leaves

_WORD = re.compile(r"[A-Z]?[a-z]{1,14}|[A-Z]{1,14}")
_UNSPEAKABLE = re.compile(r"(?i)[^aeiouy]{6}")
_WORDS = re.compile(r"[a-z]+(?:[-_. ][a-z]+){0,3}")
_PATH = re.compile(r"[~.]{0,2}(?:/[a-z\d_.@-]+)+/?")
_PART = re.compile(r"[a-z]{1,14}(?:\d{1,3}[a-z]{0,2}\d?)?|[A-Z]{1,8}\d?|\d{1,5}|")
#: Passwords that roles and images come with.
_DEFAULTS = {
    "admin", "ansible", "changeme", "default", "example", "guest", "mysql", "password", "postgres",
    "root", "secret", "test", "user", "vagrant",
}  # fmt: skip


class _Vocabulary:
    """The words that the project uses openly. They are gathered only when first needed."""

    def __init__(self) -> None:
        self.unread: list[Any] = []
        #: The keys, task names and paths, in lower case.
        self.names = ""
        #: Each short value, with the keys that it stands under.
        self.values: dict[str, set[str]] = {}


def note_data(data: Any) -> None:
    run[_Vocabulary].unread.append(data)


def is_public(text: str, secret_names: set[str]) -> bool:
    """Whether the project uses these words for something that is no secret."""
    known = run[_Vocabulary]
    if not (_WORDS.fullmatch(text) or is_word(text)):
        return False
    while known.unread:
        data, names = known.unread.pop(), []
        if isinstance(data, dict):
            data = {k: None if k in secret_names else v for k, v in dict.items(data)}
        for key, leaf, secret in marked_leaves(data):
            if isinstance(leaf, str) and not secret and len(leaf) < 200:
                known.values.setdefault(str(leaf), set()).add(key)
                names += [leaf] if key in ("name", "role", "roles") or is_path(leaf) else []
        known.names += " ".join(["", *keys_in(data), *names]).lower()
    return (
        text.lower() in _DEFAULTS
        or text.lower() in known.names
        or bool(known.values.get(text, set()) - secret_names)
    )


def is_word(text: str) -> bool:
    return bool(_WORD.fullmatch(text)) and not _UNSPEAKABLE.search(text)


def is_path(text: str) -> bool:
    return bool(_PATH.fullmatch(text))


def is_setting(text: str) -> bool:
    """Such as example_db, 127.0.0.1, utf8mb4_general_ci, en_US.UTF-8 or *.*:ALL."""
    parts = re.split(r"[-_./:@*,=+% ]", text)
    return is_word(text) or all(_PART.fullmatch(p) and not _UNSPEAKABLE.search(p) for p in parts)
