"""Which part of a playbook a command line runs."""

from __future__ import annotations

import argparse
import os
from collections.abc import Sequence
from typing import NamedTuple


class Scope(NamedTuple):
    inventories: tuple[str, ...] = ()
    limit: tuple[str, ...] = ()
    #: What --tags, --skip-tags and --start-at-task say.
    tasks: tuple[tuple[str, ...], ...] = ((), (), ())

    @property
    def leaves_out_tasks(self) -> bool:
        return any(self.tasks)

    @property
    def is_whole(self) -> bool:
        return not (self.limit or self.leaves_out_tasks)


def scope_of(arguments: Sequence[str], directory: str) -> Scope:
    """`arguments` are ansible-playbook's."""
    parser = argparse.ArgumentParser(add_help=False, exit_on_error=False, allow_abbrev=False)
    for names in (
        ("-i", "--inventory", "--inventory-file"),
        ("-l", "--limit"),
        ("-t", "--tags", "--tag"),
        ("--skip-tags", "--skip-tag"),
        ("--start-at-task", "--start-at"),
    ):
        parser.add_argument(*names, action="append", default=[])
    try:
        given = parser.parse_known_args(arguments)[0]
    except argparse.ArgumentError:  # Ansible will say what is wrong
        return Scope()
    paths = (os.path.join(directory, name) for name in given.inventory)
    return Scope(
        tuple(sorted(map(os.path.realpath, paths))),
        tuple(given.limit[-1:]),
        tuple(tuple(sorted(each)) for each in (given.tags, given.skip_tags, given.start_at_task)),
    )
