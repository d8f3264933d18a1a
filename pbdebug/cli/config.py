"""The project's own settings: pbdebug.toml, here or in a folder above."""

from __future__ import annotations

import fnmatch
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pbdebug.model.errors import UsageError

_NAMES = ("pbdebug.toml", ".pbdebug.toml")
_LEVELS = ("check", "load", "state")


class Config(NamedTuple):
    silence: Sequence[str] = ()
    #: Module patterns, each with how far it may be rehearsed.
    policy: Sequence[tuple[str, str]] = ()
    secret_names: Sequence[str] = ()
    exempt_names: Sequence[str] = ()


def load(silence: Sequence[str] = (), folder: Path | None = None) -> Config:
    """`silence` is what the command line adds."""
    here = (folder or Path.cwd()).absolute()
    folders = (here, *here.parents)
    path = next((f / name for f in folders for name in _NAMES if (f / name).is_file()), None)
    settings = _read(path) if path else {}
    patterns = _strings(path, settings, "silence", '["engine-defaults"]')
    rehearse = settings.pop("rehearse", {})
    if not isinstance(rehearse, dict) or any(level not in _LEVELS for level in rehearse.values()):
        raise UsageError(
            f'{path}: under [rehearse], give each module one of {", ".join(_LEVELS)}, with its name in quotes: "acme.tools.*" = "check".'
        )
    secrets = settings.pop("secrets", {})
    if not isinstance(secrets, dict) or secrets.keys() - {"names", "exempt"}:
        raise UsageError(f"{path}: [secrets] takes only `names` and `exempt`.")
    added, exempt = (_strings(path, secrets, name, '["*_pin"]') for name in ("names", "exempt"))
    if settings:
        raise UsageError(
            f"{path}: there is no setting {next(iter(settings))!r}, only `silence`, `[rehearse]` and `[secrets]`."
        )
    for origin, given in ((str(path), patterns), ("--silence", silence)):
        for pattern in given:
            _check_pattern(origin, pattern)
    return Config([*patterns, *silence], list(rehearse.items()), added, exempt)


def _read(path: Path) -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise UsageError(f"{path}: {error}") from None


def _strings(path: Path | None, table: dict[str, Any], name: str, example: str) -> list[str]:
    found = table.pop(name, [])
    if not isinstance(found, list) or not all(isinstance(each, str) for each in found):
        raise UsageError(f"{path}: `{name}` must be a list of strings, as in {name} = {example}.")
    return found


def _check_pattern(origin: str, pattern: str) -> None:
    from pbdebug.compare.rules import RULES

    rule, _, field = pattern.partition(":")
    if not (field if rule == "field" else fnmatch.filter(RULES, rule)):
        import difflib

        near = "".join(f" Did you mean {n}?" for n in difflib.get_close_matches(rule, RULES, 1))
        raise UsageError(
            f"{origin}: there is no rule {rule!r}.{near} For a field, write field:NAME."
        )
