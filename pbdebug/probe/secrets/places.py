"""Secrets that are known by where they stand in a text, or by their form."""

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
#: The same for secrets that have a form of their own. A pattern that starts with plain text is fast.
_FORMS = (
    (
        ("requirepass", "masterauth"),
        re.compile(r"""(?m)^[ \t]*(?:requirepass|masterauth)[ \t]+["']?([^\s"'{<]+)"""),
    ),
    (
        ("private key",),
        re.compile(
            r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:\s|\\[rn])*((?:[\w+/=:,\s\\]|-(?!-))*[\w+/=])"
        ),
    ),
    (
        ("$1$", "$2", "$5$", "$6$", "$7$", "y$", "$apr1$", "$argon2", "$pbkdf2", "$scrypt$"),
        re.compile(
            r"(\$(?:1|2[abxy]|5|6|7|g?y|apr1|argon2(?:id?|d)|pbkdf2[\w-]*|scrypt)\$[\w./=,+$]*\$[\w./+]{20,}=*)"
        ),
    ),
    (("sha}", "sha256}", "sha512}"), re.compile(r"(\{S?SHA(?:256|512)?\}[A-Za-z0-9+/]{20,}=*)")),
    (("scram-sha-",), re.compile(r"(SCRAM-SHA-\d+\$\d+:[\w+/=]+\$[\w+/=]+:[\w+/=]+)")),
    (("*",), re.compile(r"(\*(?<![\w*].)[0-9A-F]{40})(?!\w)")),  # MySQL's
    (("md5",), re.compile(r"(md5(?<!\w...)[0-9a-f]{32})(?!\w)")),  # PostgreSQL's
)
#: "-----BEGIN " in base64, as `slurp` gives a file.
_ENCODED_PEM = re.compile(r"LS0tLS1CRUdJTi[A-Za-z0-9+/]{50,}=*")
_SHORTEST_FORM = 12
#: In a short text, one search for all of the quick tests is faster than making each.
_SHORT = 200
_HINTS = ["ls0tls1crudjti", *(hint for hints, _ in (*_PLACES, *_FORMS) for hint in hints)]
_ANY_HINT = re.compile("|".join(map(re.escape, _HINTS)))
_NOT_ONE = re.compile(
    r"[{$<%*/]|VALUE_SPECIFIED|NOT_LOGGING|.*\{[{%]|(?i:none|null|true|false|yes|no)$"
)


def _by_form(text: str, lower: str) -> Iterator[tuple[int, int]]:
    for hints, pattern in _FORMS:
        for hint in hints:
            if hint in lower:
                yield from (found.span(1) for found in pattern.finditer(text))
                break
    for found in _ENCODED_PEM.finditer(text) if "LS0tLS1CRUdJTi" in text else ():
        if b"PRIVATE KEY" in base64.b64decode(found[0][:64]):
            yield found.span()


def find(text: str) -> Iterator[tuple[int, int]]:
    lower = text.lower()
    if len(text) < _SHORT and not _ANY_HINT.search(lower):
        return
    if len(text) > _SHORTEST_FORM:
        yield from _by_form(text, lower)
    for hints, pattern in _PLACES if "=" in text or ":" in text else ():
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
