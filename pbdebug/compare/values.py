"""A structured diff of two results, without the noise."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from pbdebug.compare.noise import Noise

Difference = tuple[str, Any, Any]
#: The status says these, and they come and go between versions.
_STATUS = ("changed", "failed", "skipped", "unreachable")


def differences(
    noise: Noise, host: int, first: Any, second: Any, module: str = "", path: str = ""
) -> Iterator[Difference]:
    if first == second:
        return
    if isinstance(first, dict | None) and isinstance(second, dict | None):
        first, second = (noise.with_comparable_keys(each or {}) for each in (first, second))
        for key in {**first, **second}:
            where = f"{path}.{key}" if path else key
            one, other = first.get(key), second.get(key)
            if (
                one == other
                or (not path and key in _STATUS)
                or noise.is_key(module, where, key, first, second)
            ):
                continue
            # One engine, or version, writes an empty value where the other leaves the key out.
            if (key in first and key in second) or one or other:
                yield from differences(noise, host, one, other, module, where)
    elif isinstance(first, list) and isinstance(second, list):
        if noise.is_unordered(path):
            first, second = sorted(first, key=str), sorted(second, key=str)
        if len(first) != len(second):
            yield path, first, second
            return
        for index, (one, other) in enumerate(zip(first, second, strict=True)):
            yield from differences(noise, host, one, other, module, f"{path}[{index}]")
    elif not _is_noise(noise, host, first, second):
        yield path, first, second


def _is_noise(noise: Noise, host: int, first: Any, second: Any) -> bool:
    if isinstance(first, str | None) and isinstance(second, str | None):
        return (
            noise.same_text(host, first or "", second or "")
            and (first or second or None) is not None
        )
    numbers = isinstance(first, int | float) and isinstance(second, int | float)
    return numbers and noise.same_text(host, str(first), str(second))


def brief(value: Any, room: int = 400) -> Any:
    """A value small enough for a finding."""
    text = value if isinstance(value, str) else repr(value)
    return value if len(text) <= room else f"{text[:room]}… ({len(text):,} characters)"


def around_difference(first: Any, second: Any) -> tuple[Any, Any]:
    """Both values in brief; long text from shortly before where it parts."""
    if isinstance(first, str) and isinstance(second, str) and max(len(first), len(second)) > 400:
        parted = next(
            (n for n, pair in enumerate(zip(first, second, strict=False)) if pair[0] != pair[1]),
            min(len(first), len(second)),
        )
        if parted > 200:
            first, second = "…" + first[parted - 100 :], "…" + second[parted - 100 :]
    return brief(first), brief(second)
