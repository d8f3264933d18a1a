"""Secrets that are known by where they stand in a text."""

from __future__ import annotations

import base64
import contextlib
import re
from collections.abc import Iterator
from urllib.parse import unquote

#: A quick test on lower-case text, and then the pattern whose first group is the secret.
_PLACES = (
    (("://",), re.compile(r"""://[^\s/:@"']*:([^\s/"]+)@[\w\[]""")),
    (
        ("authorization",),
        re.compile(
            r"""(?i)authorization\\?["']?[ \t]*[:=][ \t]*\\?["']?(?:[a-z-]+ +)?([\w.~+/:=-]{6,})(?![ \w])"""
        ),
    ),
    (
        ("password=", "passwd=", "pwd=", "secret=", "token=", "accountkey=", "api_key=", "apikey="),
        re.compile(
            r"""(?i)(?:(?<!update_)password|passwd|(?<=[; ])pwd|secret|token|accountkey|api_?key)=\\?["']?([^\s;&"'\\,]+)"""
        ),
    ),
)
_NOT_ONE = re.compile(
    r"[{$<%*/]|VALUE_SPECIFIED|NOT_LOGGING|.*\{[{%]|(?i:none|null|true|false|yes|no)$"
)


def find(text: str) -> Iterator[tuple[int, int]]:
    if "=" not in text and ":" not in text:
        return
    lower = text.lower()
    for hints, pattern in _PLACES:
        for hint in hints:
            if hint in lower:
                yield from (f.span(1) for f in pattern.finditer(text) if not _NOT_ONE.match(f[1]))
                break


def forms(secret: str) -> Iterator[str]:
    """It, and what it decodes to: a URL's is percent-encoded, and Basic's is user:password."""
    credentials = re.fullmatch(r"(?i)(?:basic|bearer|token) +(\S+)", secret)
    yield secret
    yield (secret := credentials[1] if credentials else unquote(secret))
    with contextlib.suppress(ValueError):
        if found := re.fullmatch(
            r"[\w.@-]+:([ -~]+)", base64.b64decode(secret, validate=True).decode()
        ):
            yield found[1]
