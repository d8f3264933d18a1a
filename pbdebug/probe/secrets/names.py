"""Which names say that a value is secret."""

from __future__ import annotations

import fnmatch
import functools
import re
from collections.abc import Sequence

from ..context import run
from ..terms import TOKEN

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SECRET = re.compile(
    r"(?:password|passwd|passphrase|secret|token"
    r"|(?:^|_|ssh|db|admin|root|user|sudo|bind|key|store|require|master)pass|(?<=_)pwd"
    r"|(?:api|secret|private|access|account|auth|encryption|signing|licen[cs]e|master|shared|session|unlock|unseal)_?key"
    r"|(?:vault|approle)_secret_id|secret_text|masterauth"
    r"|^(?:proxy_|http_)?authorization)"
    r"(?P<many>s|es)?(?:_(?:hash|hashed|base|value|plain|plaintext|confirm|b))?$"
)
#: Switches and settings that are only about secrets.
_ABOUT = re.compile(
    r"^(?:update|use|ask|require|allow|permit|enable|disable|force|generate|has|is|skip|max|min|num)_"
    r"|(?:ask|proxy|fastcgi|uwsgi|scgi|grpc|first|second)_pass$|(?:^|_)(?:server_tokens|passes|no_?passw(?:or)?d)$"
)
#: Beside the secrets under a name such as `secrets`, these only describe them.
DESCRIPTIVE = re.compile(
    r"(?:.*[_-])?(?:name|file|path|dir|dest|src|mode|type|ttl|state|owner|group|user|username|length|enabled|url|host|port)"
)
#: What Ansible leaves where it has hidden or omitted a value.
PLACEHOLDER = re.compile(r"VALUE_SPECIFIED_IN_NO_LOG_PARAMETER|NOT_LOGGING_\w+|\*+|__omit_\w+")
#: A quick test on lower-case text: without one of these, it holds no secret name.
_HINT = re.compile("pass|pwd|secret|token|key|auth")


class _Configured:
    """The patterns under [secrets] in pbdebug.toml."""

    added: Sequence[str] = ()
    exempt: Sequence[str] = ()


def configure(added: list[str], exempt: list[str]) -> None:
    own = run[_Configured]
    own.added, own.exempt = ([each.lower() for each in names] for names in (added, exempt))
    _match.cache_clear()


def is_exempt(name: str) -> bool:
    return any(fnmatch.fnmatchcase(name.lower(), pattern) for pattern in run[_Configured].exempt)


@functools.lru_cache(50_000)
def _match(name: str) -> str:
    """Gives one or many, or nothing for an ordinary name."""
    name = TOKEN.sub("", name)  # in a key that has been masked
    lower = name.lower()
    if is_exempt(name):
        return ""
    if any(fnmatch.fnmatchcase(lower, pattern) for pattern in run[_Configured].added):
        return "many"
    if len(name) > 200 or not _HINT.search(lower):
        return ""
    words = "_".join(_WORD.findall(name)).lower()
    found = None if _ABOUT.search(words) else _SECRET.search(words)
    return "" if found is None else "many" if found["many"] else "one"


def is_password_name(name: str) -> bool:
    return bool(_match(name))


def holds_passwords(name: str) -> bool:
    """Whether the values of a mapping under this name are secret, whatever their own keys."""
    return _match(name) == "many"


def is_password(name: str, value: object) -> bool:
    """Whether this scalar, under a name for secrets, is one. Where a key is kept is not."""
    if isinstance(value, bool) or not isinstance(value, (str, int)) or value == "":
        return False
    if PLACEHOLDER.fullmatch(str(value)):
        return False
    is_path = isinstance(value, str) and re.fullmatch(r"[~.]?(?:/[a-z\d_.-]+){2,},?", value)
    return not (is_path and (name == "PASSWD" or name.lower().endswith(("key", "keys", "secrets"))))
