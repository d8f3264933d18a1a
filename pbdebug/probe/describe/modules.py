"""What can be read from a module's source: whose it is, and what it imports."""

from __future__ import annotations

import ast
import functools
import os
import re
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import ansible
from ansible.plugins.loader import module_loader, module_utils_loader

_CORE = os.path.dirname(os.path.realpath(ansible.__file__))
_COMMANDS = ("command", "shell", "raw", "script", "expect")
UTILS = "ansible.module_utils."
_IMPORT = re.compile(rb"^[ \t]*(?:import (\w+)[\w., ]*(?:#.*)?$|from (\w+)[\w.]* import )", re.M)


class Module(NamedTuple):
    name: str
    path: str
    #: Whether it ships with ansible-core. One in `library/` may have the name of one that does.
    core: bool


def short_name(task: Any) -> str:
    return str(task.action).rpartition(".")[2]


def command_line(task: Any) -> str:
    if short_name(task) not in _COMMANDS:
        return ""
    given = (task.args.get(name) for name in ("_raw_params", "cmd", "command", "argv"))
    found = next(filter(None, given), "")
    return " ".join(map(str, found)) if isinstance(found, list) else str(found)


def find(name: str, task: Any) -> Module | None:
    found = module_loader.find_plugin_with_context(name, "", collection_list=task.collections)
    path = found.resolved and found.plugin_resolved_path
    if not path:
        return None
    core = os.path.realpath(path).startswith(_CORE + os.sep)
    full = f"ansible.builtin.{name.rpartition('.')[2]}" if core else found.resolved_fqcn or name
    return Module(str(full), str(path), core)


@functools.cache
def source(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def libraries(module: Module) -> Iterator[str]:
    """What it imports from outside Python and Ansible."""
    standard = getattr(sys, "stdlib_module_names", ())
    for found in _IMPORT.finditer(source(module.path).replace(b"\r", b"")):
        name = (found[1] or found[2]).decode()
        if name not in standard and not name.startswith(("ansible", "_")):
            yield name


def package_of(module: Module) -> str:
    folders = os.path.dirname(module.path).split(os.sep)
    if "ansible_collections" in folders:
        return ".".join(folders[len(folders) - 1 - folders[::-1].index("ansible_collections") :])
    return "ansible.modules"


def imports(path: str, package: str) -> Iterator[tuple[str, list[str]]]:
    """Each unconditional import, made absolute: the module, and the names taken from it."""
    for node in ast.parse(source(path)).body:
        if isinstance(node, ast.Import):
            yield from ((alias.name, []) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package.rsplit(".", node.level - 1)[0] if node.level else ""
            yield ".".join(filter(None, (base, node.module))), [alias.name for alias in node.names]


def utils_folders() -> list[str]:
    return [str(folder) for folder in module_utils_loader._get_paths(subdirs=False)]


def own_utils_folders() -> list[str]:
    return [each for each in utils_folders() if not os.path.realpath(each).startswith(_CORE)]


def own_utils(module: Module) -> set[str]:
    """The project's module_utils that it cannot load without."""
    folders = own_utils_folders()
    found: set[str] = set()
    pending = [(module.path, package_of(module))]
    while pending:
        for parent, names in imports(*pending.pop()):
            for name in {parent, *(f"{parent}.{each}" for each in names)} - found:
                stem = (
                    os.path.join(*name[len(UTILS) :].split(".")) if name.startswith(UTILS) else ""
                )
                for folder in folders if stem else ():
                    for ending, package in (
                        ("/__init__.py", name),
                        (".py", name.rpartition(".")[0]),
                    ):
                        if os.path.isfile(path := os.path.join(folder, stem + ending)):
                            found.add(name)
                            pending.append((path, package))
    return found
