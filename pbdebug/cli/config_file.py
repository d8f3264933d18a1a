"""What pbdebug.toml may hold."""

from __future__ import annotations

from pathlib import Path
from typing import Literal

import msgspec

from pbdebug.model.errors import UsageError

#: For an error under that setting.
_EXAMPLES = {
    "rehearse": 'Give each module check, load or state, with its name in quotes: "acme.tools.*" = "check".',
    "secrets": 'Under [secrets], `names` and `exempt` are lists, as in names = ["*_pin"].',
    "seal_to": 'It is a list of public keys, as in seal_to = ["pbdebug1..."].',
    "silence": 'It is a list, as in silence = ["engine-defaults"].',
}


class Secrets(msgspec.Struct, forbid_unknown_fields=True):
    names: list[str] = []
    exempt: list[str] = []


class Settings(msgspec.Struct, forbid_unknown_fields=True):
    silence: list[str] = []
    seal_to: list[str] | str = []
    rehearse: dict[str, Literal["check", "load", "state"]] = {}
    secrets: Secrets = msgspec.field(default_factory=Secrets)


def read(path: Path) -> Settings:
    try:
        return msgspec.toml.decode(path.read_text("utf-8-sig"), type=Settings)
    except msgspec.ValidationError as error:
        known = f"The settings are {', '.join(Settings.__struct_fields__)}."
        help = next((text for name, text in _EXAMPLES.items() if f"$.{name}" in str(error)), known)
        raise UsageError(f"{path}: {str(error).replace('$.', '')}. {help}") from None
    except (OSError, ValueError) as error:
        raise UsageError(f"{path}: {error}") from None
