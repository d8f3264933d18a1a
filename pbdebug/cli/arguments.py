"""pbdebug's own options. Whatever it does not know is ansible-playbook's."""

from __future__ import annotations

import argparse
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

import pbdebug
from pbdebug.cli import repro, resuming, why
from pbdebug.model.errors import UsageError
from pbdebug.reports import FORMATS

COMMANDS = {
    "debug": ("PLAYBOOK... [options]", "step through a playbook in the TUI"),
    "run": ("PLAYBOOK... [options]", "run it with no TUI, and print a report"),
    "demo": ("[options]", "try pbdebug on a bundled playbook, in a temporary folder"),
    "open": ("[RECORDING]", "browse a recording; the latest by default"),
    "report": ("[RECORDING] [options]", "print a recording's report"),
    "why": (
        "[RECORDING] [options]",
        "give the cause of each failure, or say why a task ran, changed or saw a value",
    ),
    "diff": ("A B [options]", "compare the live runs of two recordings"),
    "repro": (
        "[RECORDING] --into DIR",
        "write the smallest project that shows the first failure or divergence",
    ),
    "trial": (
        "PLAYBOOK... --reset COMMAND [options]",
        "run each engine on reset hosts, and find a patch with which Mitogen is safe",
    ),
    "bisect": (
        "PLAYBOOK... --mitogen|--core OLD..NEW",
        "find the release at which the findings change",
    ),
    "exec": (
        "[options] -- COMMAND...",
        "run any command, and record each ansible-playbook that it starts",
    ),
    "bundle": (
        "DIR [options]",
        "write into a project what it needs to record itself without pbdebug",
    ),
    "import": ("SOURCE... --record FILE", "make one recording from what such runs have left"),
    "key": ("", "print your public key, to which others can seal a recording"),
    "share": (
        "RECORDING --record FILE --to KEY|--open",
        "write a copy of a recording that someone else can read",
    ),
    "dap": ("", "serve an editor over the Debug Adapter Protocol, on standard input and output"),
    "list": ("", "list the recordings in the state directory"),
    "doctor": (
        "[options]",
        "show the Ansible and Mitogen that would be used, and which hooks work",
    ),
}
#: A playbook of one of these names ran before they were commands, and still does.
_LATER = ("exec", "bundle", "import", "dap", "key", "share", "why", "trial", "repro")
_INTRODUCTION = """A debugger for Ansible playbooks. Every ansible-playbook option passes through.

examples:
  pbdebug site.yml -i hosts       step through a playbook, and pause where it fails
  pbdebug run site.yml -i hosts   run it as ansible-playbook would, and name each failure's cause
  pbdebug why --ran 'Restart'     ask the latest run why a task or handler ran, or did not
"""
_PASS_THROUGH = ("debug", "run", "bisect", "trial")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See `{self.prog} --help`.")


def _seconds(text: str) -> float:
    if not re.fullmatch(r"\d{1,7}(\.\d+)?", text) or not float(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds above 0")
    return float(text)


def _overview() -> str:
    rows = [f"  {name:8}{what}" for name, (_, what) in COMMANDS.items() if name != "debug"]
    return "\n".join([_INTRODUCTION, "other commands, each with its own --help:", *rows])


def parser(command: str) -> argparse.ArgumentParser:
    usage, what = COMMANDS[command]
    passes = "\n\nEvery ansible-playbook option passes through, before or after the playbook."
    own = _Parser(
        prog="pbdebug" if command == "debug" else f"pbdebug {command}",
        usage=f"%(prog)s {usage}",
        description=_overview()
        if command == "debug"
        else f"{what[0].upper()}{what[1:]}." + (passes if command in _PASS_THROUGH else ""),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = own.add_argument
    add("--version", action="version", version=f"pbdebug {pbdebug.__version__}")
    if command in ("debug", "run", "bisect", "demo"):
        add(
            "--compare",
            choices=("shadow", "rehearse", "twin", "off"),
            default="shadow",
            help="shadow (default): one engine runs and the other is predicted; rehearse: the other also connects, but only looks; twin: both run, so each task is applied twice; off: one engine",
        )
        add(
            "--engine",
            choices=("vanilla", "mitogen"),
            help="the live engine (default: whichever each play would use)",
        )
    if command in ("exec", "bundle"):
        add("--compare", choices=("shadow", "rehearse", "off"), default="shadow", help="as for run")
    if command == "exec":
        add(
            "--into",
            type=Path,
            metavar="DIR",
            help="where the recordings go (default: the state directory)",
        )
        add("--tui", action="store_true", help="debug each playbook, paused before its first task")
        add("--only", metavar="GLOB", help="leave alone the playbooks whose path does not match")
        add("wrapped", nargs=argparse.REMAINDER, metavar="COMMAND")
    if command == "bundle":
        add("project", type=Path, metavar="DIR")
    if command == "import":
        add("sources", type=Path, nargs="+", metavar="SOURCE")
        add(
            "--record",
            type=Path,
            metavar="FILE",
            help="where the recording goes (default: the state directory)",
        )
        add(
            "--allow-cut",
            action="store_true",
            help="take a file that ends in the middle of a line, up to there",
        )
    if command in (*_PASS_THROUGH, "demo", "doctor"):
        add(
            "--ansible",
            type=Path,
            metavar="PATH",
            help="an ansible-playbook, or the environment that holds one (default: the one on PATH, else pbdebug's)",
        )
        add(
            "--stack",
            metavar="SPEC",
            help="build, cache and use an environment: 'ansible-core==X,mitogen==Y', with any other requirements",
        )
    if command in ("debug", "run", "demo"):
        add(
            "--record",
            type=Path,
            metavar="FILE",
            help="where the recording goes (default: the state directory)",
        )
        add(
            "--break",
            action="append",
            default=[],
            dest="breakpoints",
            metavar="SPEC",
            help="a breakpoint, as for the break command; repeatable",
        )
        add(
            "--commands",
            type=Path,
            metavar="FILE",
            help="console commands, one a line, run from the first pause on",
        )
        add(
            "--live-output",
            action="store_true",
            help="show what command and shell tasks write while they run",
        )
        add(
            "--stuck-after",
            type=_seconds,
            metavar="SECONDS",
            help="look, on the host, at what a task that has run this long is waiting for; only reads",
        )
    if command in ("debug", "run", "demo", "exec", "bundle", "import", "trial"):
        add(
            "--seal-to",
            action="append",
            default=[],
            metavar="KEY",
            help="the holder of this public key can read the recording too; repeatable",
        )
    if command == "share":
        add("recording", type=Path, nargs="?", metavar="RECORDING")
        add("--record", type=Path, required=True, metavar="FILE", help="where the copy goes")
        readers = own.add_mutually_exclusive_group(required=True).add_argument
        readers(
            "--to",
            action="append",
            metavar="KEY",
            help="the holder of this public key can read the copy; repeatable",
        )
        readers(
            "--open",
            action="store_true",
            help="anyone can read the copy, masked as on your own screen",
        )
    if command in ("debug", "run"):
        resuming.add_options(own)
    if command == "run":
        add(
            "--worker",
            action="append",
            default=[],
            metavar="COMMAND",
            help="have this, such as 'ssh bastion ansible-runner worker', run the play; repeat it to split the hosts",
        )
        add(
            "--split-anyway",
            action="store_true",
            help="split the hosts among workers even where that changes what the playbook means",
        )
        add(
            "--show-output",
            action="store_true",
            help="print Ansible's own output, masked, in place of the progress lines",
        )
    if command in ("open", "report"):
        add("recording", type=Path, nargs="?", metavar="RECORDING")
    if command == "diff":
        add("recordings", type=Path, nargs=2, metavar="RECORDING")
        add("--tui", action="store_true", help="browse the comparison instead of printing it")
        add("--diff", action="store_true", help="show the lines by which written files differ")
    if command in ("debug", "run", "demo", "report", "diff", "trial"):
        add(
            "--format",
            choices=FORMATS,
            help="the report's format (default: text); after the TUI, a report is printed only if this is given",
        )
        add(
            "--details",
            action="store_true",
            help="in the text report, spell out each note, and the whole comparison with Mitogen",
        )
        add(
            "--anonymize",
            action="store_true",
            help="replace host names, addresses, users and home paths in the report",
        )
        add(
            "--require",
            choices=("settings", "results"),
            help="exit 11 if a task that used a connection was not compared to that depth",
        )
    if command not in ("list", "doctor", "bundle", "dap", "key", "share", "why", "repro"):
        add(
            "--silence",
            action="append",
            default=[],
            metavar="PATTERN",
            help="count but do not report RULE, field:FIELD or RULE:FIELD; repeatable",
        )
    if command == "why":
        why.add_options(own)
    if command == "repro":
        repro.add_options(own)
    if command == "bisect":
        from pbdebug.cli import bisect

        bisect.add_options(own)
    if command == "trial":
        from pbdebug.cli import trial

        trial.add_options(own)
    return own


def parse(argv: Sequence[str]) -> argparse.Namespace:
    named = bool(argv) and argv[0] in COMMANDS and argv[0] != "debug"
    named = named and not (argv[0] in _LATER and os.path.isfile(argv[0]))
    return parse_as(argv[0], argv[1:]) if named else parse_as("debug", argv)


def parse_as(command: str, rest: Sequence[str]) -> argparse.Namespace:
    own = parser(command)
    args, passed = (
        own.parse_known_args(rest) if command in _PASS_THROUGH else (own.parse_args(rest), [])
    )
    args.command, args.passed = command, passed
    if command in _PASS_THROUGH and not args.passed:
        raise UsageError(
            f"Name a playbook: `{own.prog} site.yml`. To look around first, try `pbdebug demo` or `pbdebug --help`."
        )
    if getattr(args, "engine", None) and args.compare == "twin":
        raise UsageError("--compare twin runs both engines, so it takes no --engine.")
    if getattr(args, "stack", None) and args.ansible:
        raise UsageError("--ansible and --stack both choose the Ansible. Give one.")
    return args
