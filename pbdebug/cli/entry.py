"""Runs one command line, and turns whatever goes wrong into a message and an exit status."""

from __future__ import annotations

import atexit
import contextlib
import gc
import os
import sys
from collections.abc import Iterator, Sequence

import pbdebug
from pbdebug.cli.messages import say
from pbdebug.model.errors import Failure, UsageError
from pbdebug.model.exits import FAILED, STOPPED, USAGE
from pbdebug.probe import log

_COLLECT_AFTER = 50_000  # new objects


@contextlib.contextmanager
def collecting_seldom() -> Iterator[None]:
    """Imports and recordings make many objects and little garbage.

    Collecting after every 700, and once more on the way out, would slow the start and the exit, and
    show as pauses between keys.
    """
    usual = gc.get_threshold()
    gc.set_threshold(_COLLECT_AFTER)
    atexit.register(gc.freeze)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def _start_log() -> None:
    if path := os.environ.get(log.VARIABLE):
        os.environ[log.VARIABLE] = os.path.abspath(path)  # a tool under `exec` may change folder
        try:
            log.start(lambda: "pbdebug")
        except OSError as error:
            raise UsageError(f"{log.VARIABLE}: cannot write {path}: {error.strerror}.") from None
        log.logger.info("pbdebug %s, Python %s", pbdebug.__version__, sys.version.split()[0])


@collecting_seldom()
def main(argv: Sequence[str] | None = None) -> int:
    """Run one command line, and return its exit status."""
    from pbdebug.cli import arguments

    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    try:
        args = arguments.parse(sys.argv[1:] if argv is None else argv)
        _start_log()
        from pbdebug.cli import commands
        from pbdebug.keys import keyring

        keyring().tell = say

        with log.timed(f"the command {args.command}"):
            status: int = getattr(commands, args.command + "_command")(args)
        log.logger.info("exit status %d", status)
        sys.stdout.flush()
        return status
    except UsageError as error:
        say(f"pbdebug: {error}")
        return USAGE
    except KeyboardInterrupt:
        return STOPPED
    except BrokenPipeError:  # as in `pbdebug report | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (Failure, OSError) as error:
        say(f"pbdebug: {error}")
    except Exception as error:
        log.fault("running the command", error)
        if os.environ.get("PBDEBUG_TRACEBACK"):
            raise
        say(
            f"pbdebug failed: {type(error).__name__}: {error}\nSet PBDEBUG_TRACEBACK=1 to see where."
        )
    return FAILED
