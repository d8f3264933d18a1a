"""Replaces names, addresses and home paths in text, each always by the same alias."""

from __future__ import annotations

import ipaddress
import re
from collections import Counter
from functools import cached_property

#: These identify nobody, and a report that hid them would lose its meaning.
_KEPT = frozenset(
    {"root", "localhost", "ansible", "mitogen", "vanilla", "user", "host", "none", "localdomain"}
)
_PLAUSIBLE = re.compile(r"(?=.*[^\W\d])[\w.:$\\@-]+")  # so not Jinja, a mask or a number
_HOME = r"(?<![\w.-])(?:/(?:var|usr|export))?/(?:home|Users)/"
_PATTERNS = {
    "home": _HOME + r"[\w@$-]+(?:\.[\w@$-]+)*",
    "mac": r"(?<![\w:])[0-9a-f]{2}(?::[0-9a-f]{2}){5}(?![\w:])",
    "ipv4": r"(?<!\d)(?<!\d\.)\d{1,3}(?:\.\d{1,3}){3}(?!\.?\d)",
    "ipv6": r"(?<![\w:])(?:[0-9a-f]{0,4}:){2,7}(?:[0-9a-f]{1,4}|(?<=::))(?!\w|\.\d)",
}


class Aliases:
    """Learn everything first: the first `replace` fixes what is looked for."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}
        self._folders: dict[str, str] = {"/root": "/home/superuser"}
        self._counts: Counter[str] = Counter()

    def host(self, name: str) -> None:
        if name:
            self._alias(name, "host")

    def address(self, name: object) -> None:
        if isinstance(name, str) and _PLAUSIBLE.fullmatch(name):
            self._alias(name, "address")

    def user(self, name: object) -> None:
        if isinstance(name, str) and _PLAUSIBLE.fullmatch(name):
            self._alias(name, "user")

    def home(self, path: object) -> None:
        if not isinstance(path, str) or re.match(_HOME, path) or path in self._folders:
            return
        self._counts["home"] += 1
        self.folder(path, f"/home/home-{self._counts['home']}")

    def folder(self, path: str, alias: str) -> None:
        if path.startswith("/") and path.rstrip("/").count("/") > 1:  # /tmp is nobody's
            self._folders.setdefault(path.rstrip("/"), alias)

    def replace(self, text: str) -> str:
        return self._pattern.sub(self._replacement, text)

    def _alias(self, name: str, kind: str) -> str:
        key = name.lower()  # ssh prints host names in lower case
        if key in _KEPT:
            return name
        if key not in self._names:
            self._counts[kind] += 1
            self._names[key] = f"{kind}-{self._counts[kind]}"
        return self._names[key]

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        def any_of(texts: dict[str, str]) -> str:
            return "|".join(map(re.escape, sorted(texts, key=len, reverse=True))) or "(?!)"

        patterns = {
            "folder": rf"(?<![\w.-])(?-i:{any_of(self._folders)})(?![\w-])",
            # A name may follow an escape, as in the \n of quoted output.
            "name": rf"(?:(?<![^\W_])|(?<=\\[nrt]))(?:{any_of(self._names)})(?![^\W_])",
            **_PATTERNS,
        }
        either = "|".join(f"(?P<{kind}>{pattern})" for kind, pattern in patterns.items())
        return re.compile(either, re.IGNORECASE)

    def _replacement(self, found: re.Match[str]) -> str:
        text, kind = found[0], found.lastgroup
        if kind == "folder":
            return self._folders[text]
        if kind == "home":
            folder, _, user = text.rpartition("/")
            return f"{folder}/{self._alias(user, 'user')}"
        if kind in ("ipv4", "ipv6"):
            try:
                if ipaddress.ip_address(text).is_unspecified:
                    return text
            except ValueError:
                return text
        return self._alias(text, "address")
