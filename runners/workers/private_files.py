"""Finds the files in a project that hold credentials, and whether the project needs them."""

from __future__ import annotations

import fnmatch
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

_NAMES = (
    ".env", ".env.*", "*.env", ".envrc", ".netrc", ".pgpass", ".my.cnf", ".npmrc", ".pypirc",
    ".git-credentials", "*.tfstate", "*.tfstate.*", "*.tfvars", "*.key", "*.p12", "*.pfx", "*.jks",
    "*.kdbx", "kubeconfig", "*.kubeconfig", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", ".*vault*",
)  # fmt: skip
_FOLDERS = {".ssh", ".aws", ".azure", ".gnupg", ".kube", ".docker", ".terraform", ".config"}
#: In the name of a file that is not one of Ansible's own kinds.
_WORDS = re.compile(
    r"(?<![a-z])(?:vault|pw|secrets?|tokens?|credentials?)(?![a-z])|(?<!by)(?<!com)pass(?:w|ph|(?![a-z]))|vault(?:pw|key)"
)
_OF_ANSIBLE = (".yml", ".yaml", ".j2", ".cfg", ".ini", ".toml", ".py", ".md", ".rst")
#: Ansible finds what lies in these without its name being written anywhere.
_FOUND_BY_ANSIBLE = {
    "files", "templates", "vars", "defaults", "group_vars", "host_vars", "library", "module_utils",
    "ansible_collections",
}  # fmt: skip
_MAY_NAME = (".yml", ".yaml", ".j2", ".cfg", ".ini", ".toml", ".json", "")
_LARGEST_READ = 1 << 20


class Private(NamedTuple):
    """Paths from the project's folder."""

    sent: list[Path]
    kept: list[Path]


def _start_of(path: Path, size: int) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read(size)
    except OSError:
        return b""


def _is_private(project: Path, file: Path) -> bool:
    name = file.name.lower()
    if _FOLDERS.intersection(file.parts[:-1]) or any(fnmatch.fnmatch(name, p) for p in _NAMES):
        return True
    start = _start_of(project / file, 100)
    if start.startswith(b"$ANSIBLE_VAULT") or file.suffix in _OF_ANSIBLE:
        return False
    return b"PRIVATE KEY-----" in start or bool(_WORDS.search(name))


def _is_named(file: Path, texts: Iterable[bytes]) -> bool:
    name = os.fsencode(file.name)
    alone = re.compile(rb"(?<![\w.-])%s(?![\w.-])" % re.escape(name))
    # A name such as `password` is an ordinary word too, so it counts only as a value or in a path.
    placed = re.compile(rb"""(?:[/=@'"]|: +|- +|^)%s(?![\w.:=-])""" % re.escape(name), re.M)
    pattern = placed if name.isalpha() else alone
    return any(name in text and pattern.search(text) for text in texts)


def sort(project: Path, files: Sequence[Path], arguments: Sequence[str], never: Path) -> Private:
    """`never` is pbdebug's own key."""
    chosen = (v for k, v in os.environ.items() if k.startswith("ANSIBLE_") and k.endswith("_FILE"))
    pointed_at = {os.path.realpath(project / os.path.expanduser(each)) for each in chosen}
    regular = [
        file for file in files if (project / file).is_file() and not (project / file).is_symlink()
    ]
    private = {
        f for f in regular if _is_private(project, f) or os.path.realpath(project / f) in pointed_at
    }
    naming = [f for f in regular if f.suffix in _MAY_NAME and f not in private and _may_name(f)]
    texts = [_without_comments(_start_of(project / f, _LARGEST_READ)) for f in naming if private]
    texts.append(os.fsencode("\n".join(arguments)))
    found = Private([], [])
    for file in sorted(private):
        by_ansible = _FOUND_BY_ANSIBLE.intersection(file.parts[:-1])
        needed = (by_ansible or _is_named(file, texts)) and not _is_same(project / file, never)
        (found.sent if needed else found.kept).append(file)
    return found


def _may_name(file: Path) -> bool:
    """An ignore list, a CI file or a Makefile may name it too, but Ansible reads none of them."""
    return (
        not any(part.startswith(".") for part in file.parts)
        and (file.suffix != "" or file.name.islower())
        and "compose" not in file.name
    )


def _without_comments(text: bytes) -> bytes:
    return re.sub(rb"(?m)^[ \t]*[#;].*", b"", text)


def _is_same(first: Path, second: Path) -> bool:
    return os.path.realpath(first) == os.path.realpath(second)
