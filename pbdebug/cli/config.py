"""The project's own settings: pbdebug.toml, here or in a folder above."""

from __future__ import annotations

import fnmatch
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pbdebug.model.errors import UsageError

_NAMES = ("pbdebug.toml", ".pbdebug.toml")


class Config(NamedTuple):
    silence: Sequence[str] = ()
    #: Module patterns, each with how far it may be rehearsed.
    policy: Sequence[tuple[str, str]] = ()
    secret_names: Sequence[str] = ()
    exempt_names: Sequence[str] = ()
    seal_to: Sequence[str] = ()


def load(
    silence: Sequence[str] = (), folder: Path | None = None, seal_to: Sequence[str] = ()
) -> Config:
    """`silence` and `seal_to` are what the command line adds."""
    here = (folder or Path.cwd()).absolute()
    folders = (here, *here.parents)
    path = next((f / name for f in folders for name in _NAMES if (f / name).is_file()), None)
    for pattern in silence:
        _check_pattern("--silence", pattern)
    readers = _public_keys(seal_to, "--seal-to")
    if path is None:
        return Config(list(silence), seal_to=readers)
    from pbdebug.cli import config_file

    given = config_file.read(path)
    for pattern in given.silence:
        _check_pattern(str(path), pattern)
    policy = list(given.rehearse.items())
    listed = [given.seal_to] if isinstance(given.seal_to, str) else given.seal_to
    readers += _public_keys(listed, f"{path}: seal_to")
    secrets = given.secrets
    return Config([*given.silence, *silence], policy, secrets.names, secrets.exempt, readers)


def _public_keys(given: Sequence[str], origin: str) -> list[str]:
    if not given:
        return []
    from pbdebug import keys

    return keys.checked(given, origin)


def _check_pattern(origin: str, pattern: str) -> None:
    from pbdebug.compare.rules import RULES

    rule, _, field = pattern.partition(":")
    if not (field if rule == "field" else fnmatch.filter(RULES, rule)):
        import difflib

        near = "".join(f" Did you mean {n}?" for n in difflib.get_close_matches(rule, RULES, 1))
        raise UsageError(
            f"{origin}: there is no rule {rule!r}.{near} For a field, write field:NAME."
        )
