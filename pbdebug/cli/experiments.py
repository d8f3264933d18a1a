"""What `bisect` and `trial` share: both apply a playbook many times, to hosts that they reset."""

from __future__ import annotations

import argparse
import subprocess
import sys

from pbdebug.cli.messages import say
from pbdebug.model.errors import UsageError

#: The exit status where the hosts have changed between runs.
INCONCLUSIVE = 1


def add_options(parser: argparse.ArgumentParser, needs_reset: bool) -> None:
    parser.add_argument(
        "--reset",
        metavar="COMMAND",
        required=needs_reset,
        help="a shell command that restores the hosts before each run",
    )
    parser.add_argument("--yes", action="store_true", help="do not ask before running the playbook")


def is_agreed(args: argparse.Namespace) -> bool:
    if args.yes:
        return True
    if not sys.stdin.isatty():
        raise UsageError("There is no terminal to ask on. Give --yes to go ahead.")
    print("Go ahead? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() in ("y", "yes"):
        return True
    say("Nothing was run.")
    return False


def reset_hosts(command: str | None, who: str) -> None:
    if command and (status := subprocess.run(command, shell=True, stdout=sys.stderr).returncode):
        raise UsageError(f"The --reset command ended with status {status}, so {who} has stopped.")
