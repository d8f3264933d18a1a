"""Shares the hosts out among workers, and finds what in a playbook means something else once they are."""

from __future__ import annotations

import glob
import itertools
import os
import re
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from pbdebug.model import UsageError

_ON = r"""["']?\s*[:=]\s*(?!["']?(?:false|no|0|off|100%)["']?\s*(?:[,}]|$))\S"""
_HAZARDS = {
    rf"\brun_once{_ON}": "`run_once` would run once on each worker",
    rf"\bserial{_ON}": "`serial` would take a batch on each worker at the same time",
    rf"\bany_errors_fatal{_ON}": "`any_errors_fatal` would stop only one worker's hosts",
    r"\bmax_fail_percentage\b": "`max_fail_percentage` would count each worker's hosts apart",
    rf"\bthrottle{_ON}": "`throttle` would hold for each worker apart",
    r"\badd_host\b": "`add_host` would add its host on each worker, where the limit leaves it out",
    r"\bhostvars\b(?!\s*\[\s*inventory_hostname\s*\])": "`hostvars` would lack the facts of other workers' hosts",
    r"\b(?:ansible_play_(?:hosts|batch)|play_hosts)": "the play's list of hosts would hold only one worker's",
}
_WORD = re.compile(r"(?:\{\{.*?\}\}|[\w./-])+")
_PLAY = re.compile(
    r"^  play #\d+ .*\n    pattern: (.*)\n    hosts \(\d+\):\n((?:      .*\n)*)", re.M
)
_TEXT = (".yml", ".yaml", ".json", ".j2", ".cfg", ".ini", "")
_LARGEST = 2 << 20


class Listing(NamedTuple):
    hosts: list[str]
    #: Whether a play is for the machine that runs Ansible.
    on_localhost: bool


def list_hosts(command: Sequence[str]) -> Listing:
    """The inventory is read here, by this machine's Ansible."""
    quiet = {**os.environ, "ANSIBLE_NOCOLOR": "1", "ANSIBLE_FORCE_COLOR": "0"}
    done = subprocess.run(
        [*command, "--list-hosts"], capture_output=True, text=True, errors="replace", env=quiet
    )
    if done.returncode:
        raise UsageError(
            f"The hosts cannot be listed here, to share them out:\n{done.stderr.strip()}"
        )
    plays = [
        (pattern, sorted(map(str.strip, names.splitlines())))
        for pattern, names in _PLAY.findall(done.stdout + "\n")
    ]
    local = any(
        names and re.search(r"'(?:localhost|127\.0\.0\.1|::1)'", pattern)
        for pattern, names in plays
    )
    return Listing(list(dict.fromkeys(name for _, names in plays for name in names)), local)


def shares(hosts: Sequence[str], workers: int) -> list[list[str]]:
    edges = [len(hosts) * n // workers for n in range(workers + 1)]
    return [list(hosts[start:end]) for start, end in itertools.pairwise(edges)]


def _named(word: str, file: Path, project: Path) -> Iterator[Path]:
    """The files that a word could name, as a file or as a role."""
    pattern = re.sub(r"\{\{.*?\}\}", "*", word)
    if not pattern.strip("*./"):
        return
    if "." in pattern.rpartition("/")[2]:
        for folder in (
            file.parent,
            file.parent.parent / "tasks",
            file.parent.parent / "templates",
            file.parent / "templates",
            project,
        ):
            for form in {pattern, pattern.removeprefix("*/")}:
                yield from map(folder.joinpath, glob.glob(form, root_dir=folder))
    namespace, _, role = word.rpartition(".")
    holders = [file.parent / "roles", project / "roles", file.parent.parent.parent]
    folders = [each / word for each in holders if each.name == "roles"]
    folders += (
        [project / "collections/ansible_collections" / namespace.replace(".", "/") / "roles" / role]
        if namespace
        else []
    )
    for folder in filter(Path.is_dir, folders if "{" not in word and len(word) < 200 else ()):
        for part in ("tasks", "handlers", "vars", "defaults", "meta"):
            yield from (folder / part).rglob("*")


def hazards(project: Path, arguments: Sequence[str]) -> list[str]:
    """By reading the project's files that the arguments lead to. It errs towards finding too much."""
    pending = [
        project / word.removeprefix("@")
        for word in arguments
        if len(word) < 200 and not word.startswith("-")
    ]
    pending += [project / "ansible.cfg"]
    seen: set[Path] = set()
    found: dict[str, str] = {}
    while pending:
        file = Path(os.path.normpath(pending.pop()))
        if file in seen or not file.is_relative_to(project) or not os.path.isfile(file):
            continue
        seen.add(file)
        if file.suffix not in _TEXT or file.stat().st_size > _LARGEST:
            continue
        text = file.read_text("utf-8-sig", "replace")
        if file.suffix != ".j2":
            text = re.sub(r"(?m)(?:^|[ \t])#.*$", "", text)
        for pattern, why in _HAZARDS.items():
            if why not in found and (hit := re.search(pattern, text, re.M | re.I)):
                found[why] = (
                    f"{file.relative_to(project)}:{text.count(chr(10), 0, hit.start()) + 1}: {why}"
                )
        for name in ("group_vars", "host_vars"):
            if (folder := file.parent / name) not in seen:
                seen.add(folder)
                pending += folder.rglob("*")
        pending += [
            each for word in set(_WORD.findall(text)) for each in _named(word, file, project)
        ]
    return sorted(found.values())
