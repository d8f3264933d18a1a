"""Evaluates a failed expression again, each time with one variable changed. No lookup runs."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator, Sequence
from typing import Any, Callable

import yaml

from .. import compat, jinja
from ..context import run
from ..dataflow import definitions
from ..describe import sources
from ..rows import Cure
from ..secrets import values

#: Is given the variables, and says whether the expression works with them.
Works = Callable[[Any], bool]
Path = Sequence[Any]
#: Seconds for all the tries of one failure.
_LONGEST = 0.25


def _merged(weaker: Any, stronger: Any) -> Any:
    if not (isinstance(weaker, dict) and isinstance(stronger, dict)):
        return stronger
    return {**weaker, **{key: _merged(weaker.get(key), each) for key, each in stronger.items()}}


def _at(value: Any, path: Path) -> Any:
    for key in path:
        value = (
            dict.__getitem__(value, key)
            if isinstance(value, dict)
            else list.__getitem__(value, key)
        )
    return value


def _with(value: Any, path: Path, new: Any) -> Any:
    if not path:
        return new
    copy: Any = dict(dict.items(value)) if isinstance(value, dict) else list(list.__iter__(value))
    copy[path[0]] = _with(copy[path[0]] if path[1:] else None, path[1:], new)
    return copy


def _as_written(found: list[definitions.Found], key: Any) -> str | None:
    """YAML reads 1.10 as 1.1, and no as false."""
    if not (
        found and (position := found[0].position) and (outline := sources.outline_of(position[0]))
    ):
        return None
    return next((k.text for k in outline.keys.get(str(key), ()) if k.line >= position[1]), None)


def _conversions(value: Any, written: str | None) -> Iterator[tuple[str, Any]]:
    if isinstance(value, (bool, int, float)):
        yield "string", written or str(value)
    if not isinstance(value, str) or jinja.is_template(value):
        return
    if value != value.strip():
        yield "trimmed", value.strip()
    parsed: Any = value
    with contextlib.suppress(yaml.YAMLError, ValueError, RecursionError):
        parsed = yaml.safe_load(str(value)) if len(value) < 2000 else value
    for kind, name in (
        (bool, "boolean"),
        ((int, float), "number"),
        (list, "list"),
        (dict, "mapping"),
    ):
        if isinstance(parsed, kind):
            yield name, parsed
            return
    yield "list", [each.strip() for each in value.split(",")]


def _changes(name: str, path: Path, variables: Any, host: str) -> Iterator[tuple[Cure, Any]]:
    merge = run[definitions.Merges].by_host.get((host, True))
    found, own = definitions.of(name, merge) if merge else [], compat.raw_variable(variables, name)
    shown = values.name(name)
    for beaten in found[1:4]:
        where = sources.where(beaten.position)
        if isinstance(beaten.value, dict) and isinstance(own, dict):
            yield Cure(shown, "merged", where), _merged(beaten.value, own)
        yield Cure(shown, "beaten", where), beaten.value
    with contextlib.suppress(LookupError, TypeError):
        for kind, new in _conversions(_at(own, path), _as_written(found, (name, *path)[-1])):
            yield Cure(shown, "converted", kind), _with(own, path, new)


def _renamings(
    name: str, path: Path, variables: Any, near: Sequence[str]
) -> Iterator[tuple[Cure, Any]]:
    own = compat.raw_variable(variables, name)
    for other in near:
        with contextlib.suppress(LookupError, TypeError):
            new = _at(own, [*path[:-1], other]) if path else compat.raw_variable(variables, other)
            yield Cure(values.name(name), "renamed", values.name(other)), _with(own, path, new)


def find(
    works: Works,
    variables: Any,
    host: str,
    reads: Sequence[tuple[str, Path]],
    missing: tuple[str, Path, Sequence[str]] | None,
) -> list[Cure]:
    """`missing` has the name and path that is undefined, and the names like its last."""
    deadline, cures = time.monotonic() + _LONGEST, []
    tries = (
        [(missing[0], _renamings(missing[0], missing[1], variables, missing[2]))] if missing else []
    )
    tries += [
        (name, _changes(name, path, variables, host)) for name, path in reads if name in variables
    ]
    for name, changes in tries:
        for cure, value in changes:
            if time.monotonic() > deadline:
                return []  # with only some tried, one cure would look like the only one
            with contextlib.suppress(Exception):
                if cure not in cures and works({**variables, name: value}):
                    cures.append(cure)
    return cures
