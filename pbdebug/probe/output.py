"""Masks Ansible's own output and log, and passes on its warnings."""

from __future__ import annotations

import contextlib
import os
import re
import sys
from typing import Any

from . import values
from .link import link, looking
from .patching import hook
from .secrets.masking import masker

_DISPLAY = "ansible.utils.display:Display"
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_WARNING = re.compile(r"\s*\[(?:DEPRECATION )?WARNING\]")


class _Stream:
    """Masks what plugins print directly, and outlives pbdebug so that the running task can end."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        # ansible-runner would read an escape sequence from a host as one of its own events.
        shown = values.text(_COLOUR.sub("", text)).replace("\x1b", "\\x1b")
        with contextlib.suppress(OSError):
            self._stream.write(shown.encode("utf-8", "backslashreplace").decode("utf-8"))
        return len(text)

    def flush(self) -> None:
        with contextlib.suppress(OSError):
            self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def mask_streams() -> None:
    sys.stdout, sys.stderr = _Stream(sys.stdout), _Stream(sys.stderr)


@hook(_DISPLAY + ".display", "masking")
def _display(original: Any, display: Any, msg: Any, *args: Any, **kwargs: Any) -> Any:
    if looking.active:
        return None
    if isinstance(msg, str):
        msg = masker.mask(msg)
        if os.getpid() == link.main_pid and _WARNING.match(msg):
            link.send({"t": "warning", "text": values.text(msg.strip())})
    return original(display, msg, *args, **kwargs)


@hook(_DISPLAY + ".warning", "masking")
@hook(_DISPLAY + ".error", "masking")
def _before_wrapping(original: Any, display: Any, msg: Any, *args: Any, **kwargs: Any) -> Any:
    """These fold long lines, which could split a secret in two."""
    if looking.active:
        return None
    return original(display, masker.mask(msg) if isinstance(msg, str) else msg, *args, **kwargs)
