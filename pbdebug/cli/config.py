"""The project's own settings: pbdebug.toml, here or in a folder above."""

from __future__ import annotations

import fnmatch
from collections.abc import Sequence
from pathlib import Path

from pbdebug.model.errors import UsageError

_NAMES = ("pbdebug.toml", ".pbdebug.toml")


def _from_file() -> list[tuple[str, str]]:
    here = Path.cwd()
    path = next(
        (f / name for f in (here, *here.parents) for name in _NAMES if (f / name).is_file()), None
    )
    if path is None:
        return []
    import tomllib

    try:
        settings = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise UsageError(f"{path}: {error}") from None
    patterns = settings.pop("silence", [])
    if settings:
        raise UsageError(f"{path}: there is no setting {next(iter(settings))!r}, only `silence`.")
    if not isinstance(patterns, list) or not all(isinstance(each, str) for each in patterns):
        raise UsageError(
            f'{path}: `silence` must be a list of strings, as in silence = ["engine-defaults"].'
        )
    return [(str(path), pattern) for pattern in patterns]


def silence(flags: Sequence[str]) -> list[str]:
    from pbdebug.compare.rules import RULES

    patterns = [*_from_file(), *(("--silence", pattern) for pattern in flags)]
    for origin, pattern in patterns:
        rule, _, field = pattern.partition(":")
        if not (field if rule == "field" else fnmatch.filter(RULES, rule)):
            import difflib

            near = "".join(
                f" Did you mean {name}?" for name in difflib.get_close_matches(rule, RULES, 1)
            )
            raise UsageError(
                f"{origin}: there is no rule {rule!r}.{near} For a field, write field:NAME."
            )
    return [pattern for _, pattern in patterns]
