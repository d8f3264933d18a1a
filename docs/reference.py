"""Prints reference.md from the code: `make reference`."""

from __future__ import annotations

import argparse
from collections.abc import Iterable, Iterator, Sequence

from pbdebug.cli import arguments
from pbdebug.compare.rules.catalogue import CATALOGUE
from pbdebug.console import COMMANDS
from pbdebug.model import exits


def table(
    title: str, text: str, heading: Sequence[str], rows: Iterable[Sequence[str]]
) -> Iterator[str]:
    yield from (
        f"\n## {title}\n",
        text,
        "",
        f"| {' | '.join(heading)} |",
        "|---" * len(heading) + "|",
    )
    yield from ("| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in rows)


def options() -> Iterator[Sequence[str]]:
    found: dict[tuple[str, str | None], tuple[argparse.Action, list[str]]] = {}
    for command in arguments.COMMANDS:
        for action in arguments.parser(command)._actions:
            if action.option_strings and action.dest not in ("help", "version"):
                found.setdefault((action.option_strings[0], action.help), (action, []))[1].append(
                    command
                )
    for (flag, _), (action, commands) in found.items():
        value = "|".join(action.choices) if action.choices else action.metavar or ""
        yield f"`{f'{flag} {value}'.strip()}`", ", ".join(commands), str(action.help)


def page() -> Iterator[str]:
    yield "# Reference\n\nMade from the code by `make reference`."
    yield from table(
        "Commands",
        "`debug` below is the first, which has no name of its own. It, `run` and `bisect` pass on every option of `ansible-playbook`.",
        ("Command", "Does"),
        (
            (
                f"`{' '.join(filter(None, ('pbdebug', (name if name != 'debug' else ''), usage.replace('[options]', '').strip()))).replace('  ', ' ')}`",
                what,
            )
            for name, (usage, what) in arguments.COMMANDS.items()
        ),
    )
    yield from table(
        "Options",
        "`--version` and `--help` go with every command.",
        ("Option", "Of", "Meaning"),
        options(),
    )
    yield from table(
        "Exit status",
        "Any other is `ansible-playbook`'s, or under `exec` the command's. 10 outranks it, and it outranks 11.",
        ("Status", "Meaning"),
        ((str(status), meaning) for status, meaning in exits.MEANINGS.items()),
    )
    yield from table(
        "Console",
        "For `:` in the TUI, `--commands` scripts, and an editor's debug console.",
        ("Key", "Command", "Does"),
        (
            (f"`{c.key}`" if c.key else "", f"`{f'{c.name} {c.usage}'.strip()}`", c.help)
            for c in COMMANDS.values()
        ),
    )
    yield from table(
        "Rules",
        "[Comparing](comparing.md#findings) says what a finding is.",
        ("Rule", "Kind", "Finds", "Example"),
        ((f"`{name}`", *rule) for name, rule in CATALOGUE.items()),
    )


if __name__ == "__main__":
    print("\n".join(page()))
