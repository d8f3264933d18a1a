"""What the commands say beside their report."""

import contextlib
import sys

from pbdebug.model.text import printable


def say(text: str) -> None:
    """To stderr, where everything but the report goes."""
    with contextlib.suppress(OSError):  # the terminal has gone
        print(printable(text), file=sys.stderr, flush=True)
