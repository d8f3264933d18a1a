"""Reads the model's classes from JSON, and checks each field's type."""

from typing import Any, TypeVar

import msgspec

T = TypeVar("T")


def _set_of_hosts(kind: type, digits: str) -> Any:
    return kind(digits, 16)


def read(kind: type[T], data: Any) -> T:
    """Raises a ValueError. A field that an older format lacks gets its default."""
    return msgspec.convert(data, kind, dec_hook=_set_of_hosts)
