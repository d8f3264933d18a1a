"""What every `from_json` shares."""

from collections.abc import Mapping
from typing import Any


def with_tuples(data: Mapping[str, Any]) -> dict[str, Any]:
    """JSON has only lists, and a frozen dataclass holds tuples."""
    return {name: tuple(value) if type(value) is list else value for name, value in data.items()}
