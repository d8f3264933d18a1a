"""pbdebug's own log, for a bug report. Each of its processes appends to the file in PBDEBUG_LOG."""

from __future__ import annotations

import contextlib
import logging
import os
import time
import traceback
from collections.abc import Iterator
from typing import Callable

VARIABLE = "PBDEBUG_LOG"
#: The text of these names our own classes and attributes. That of any other may hold a user's value.
_MISTAKES = (AttributeError, ImportError, NameError)

# Outside the tree of loggers: Ansible and Mitogen configure that, and a rehearsal turns it off.
logger = logging.Logger("pbdebug", logging.CRITICAL + 1)
logger.manager = logging.Manager(logging.RootLogger(logging.DEBUG))


class _Masked(logging.Formatter):
    def __init__(self, role: Callable[[], str], mask: Callable[[str], str]) -> None:
        super().__init__("%(asctime)s %(role)s[%(process)d] %(levelname)s %(message)s")
        self._role, self._mask = role, mask

    def formatMessage(self, record: logging.LogRecord) -> str:
        record.role, record.message = self._role(), self._mask(record.message)
        return super().formatMessage(record)


def start(role: Callable[[], str], mask: Callable[[str], str] = str) -> None:
    """`role` names the process, which may have forked since. Raises OSError for a bad file."""
    if not (path := os.environ.get(VARIABLE)):
        return
    os.close(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600))
    handler = logging.FileHandler(path, encoding="utf-8", errors="backslashreplace")
    handler.setFormatter(_Masked(role, mask))
    for earlier in logger.handlers:
        earlier.close()
    logger.handlers = [handler]
    logger.setLevel(logging.DEBUG)


def fault(what: str, error: BaseException) -> None:
    """An error of pbdebug's own, with the lines that led to it."""
    if logger.handlers:
        said = f": {error}" if isinstance(error, _MISTAKES) else ""
        lines = "".join(traceback.format_tb(error.__traceback__)).rstrip()
        logger.error("failed while %s: %s%s\n%s", what, type(error).__name__, said, lines)


@contextlib.contextmanager
def timed(what: str) -> Iterator[None]:
    began = time.perf_counter()
    try:
        yield
    finally:
        logger.info("%s took %.3f s", what, time.perf_counter() - began)
