"""What the project holds and the run has not used: files of variables, included tasks, and settings.

Only names and lines are taken from these files. Ansible has not read them, so their secrets are not known.
"""

from __future__ import annotations

import configparser
import contextlib
import difflib
import glob
import itertools
import os
import re
from collections.abc import Iterable, Iterator
from typing import Any

import yaml
from ansible import constants

from .. import jinja
from ..context import run
from ..describe import sources, steps
from ..rows import Absence
from ..secrets import values

_MOST_FILES, _MOST_READ, _LARGEST = 3000, 300, 200_000
_NOT_THE_PROJECT = {
    "__pycache__",
    "node_modules",
    "site-packages",
    "molecule",
    "ansible_collections",
}
_FOR_VARIABLES = re.compile(r"(?i)(?:^|/)(?:[^/]*vars?[^/]*|defaults?)(?:/|$)")
_NAME = re.compile(r"""["']?([A-Za-z_]\w*)["']?[ \t]*:(?:\s|$)""")


def project_files(folders: Iterable[str]) -> list[str]:
    """The first of them, from the top down."""
    found: dict[str, None] = {}
    pending, seen = list(dict.fromkeys(folders)), set[str]()
    while pending and len(found) + len(seen) < _MOST_FILES:
        if (folder := pending.pop(0)) in seen or os.path.exists(os.path.join(folder, "pyvenv.cfg")):
            continue
        seen.add(folder)
        with contextlib.suppress(OSError), os.scandir(folder) as entries:
            for entry in sorted(itertools.islice(entries, _MOST_FILES), key=lambda each: each.name):
                if entry.name.startswith(".") or entry.name in _NOT_THE_PROJECT:
                    continue
                if entry.is_dir(follow_symlinks=False):
                    pending.append(entry.path)
                elif entry.is_file():
                    found[entry.path] = None
    return list(found)


def _text(path: str) -> str:
    with contextlib.suppress(OSError):
        if os.path.isfile(path) and os.path.getsize(path) < _LARGEST:
            with open(path, encoding="utf-8-sig", errors="replace") as file:
                return file.read()
    return ""


def variable_files(files: list[str], top: str) -> Iterator[Absence]:
    loaded = set(map(os.path.realpath, run[sources.Files].loaded))
    named = (path for path in files if _FOR_VARIABLES.search(os.path.relpath(path, top)))
    unloaded = [
        path
        for path in named
        if os.path.realpath(path) not in loaded and not path.endswith((".py", ".pyc"))
    ]
    for path in sorted(unloaded, key=lambda each: "host_vars" in each)[:_MOST_READ]:
        lines = enumerate(_text(path).split("\n"), 1)
        names = tuple(
            (values.name(found[1]), n) for n, line in lines if (found := _NAME.match(line))
        )
        if names:
            yield Absence("variables", sources.shown(path), "", "", [], 0, names)


def _targets(action: str, name: str, beside: str, base: str) -> list[str]:
    """The files that an include may mean. A variable in its name stands for anything."""
    pattern = glob.escape(name)
    for tag in jinja.tags(name):
        pattern = pattern.replace(glob.escape(tag.text), "*")
    if action.endswith("_role"):
        folders = [os.path.join(base, "roles"), *constants.DEFAULT_ROLES_PATH, base]
        pattern = os.path.join(pattern, "tasks", "main.y*ml")
    else:
        folders = [os.path.dirname(beside), base]
    if pattern.strip("*/") == "":
        return []
    every = (glob.glob(os.path.join(glob.escape(folder), pattern)) for folder in folders)
    return sorted(next(filter(None, every), []))[:20]


def _tasks_in(node: Any) -> Iterator[tuple[int, dict[str, Any]]]:
    for entry in node.value if isinstance(node, yaml.SequenceNode) else ():
        if isinstance(entry, yaml.MappingNode):
            fields = {str(key.value).rpartition(".")[2]: value for key, value in entry.value}
            inner = [fields[name] for name in ("block", "rescue", "always") if name in fields]
            yield from (each for part in inner for each in _tasks_in(part))
            if not inner:
                yield entry.start_mark.line + 1, fields


def _named_by(node: Any) -> str:
    if isinstance(node, yaml.MappingNode):
        node = next((value for key, value in node.value if key.value in ("file", "name")), None)
    return str(node.value).removeprefix("name=") if isinstance(node, yaml.ScalarNode) else ""


def _set_by(fields: dict[str, Any]) -> Iterator[tuple[str, int]]:
    if isinstance(register := fields.get("register"), yaml.ScalarNode):
        yield register.value, register.start_mark.line + 1
    if isinstance(facts := fields.get("set_fact"), yaml.MappingNode):
        yield from ((str(key.value), key.start_mark.line + 1) for key, _ in facts.value)


def tasks_behind(include: Any) -> Iterator[Absence]:
    """Those in the files that it names, and in those that they name, unless Ansible has read them."""
    position, base = steps.position(include), include._loader.get_basedir()
    name = next(filter(None, map(include.args.get, ("_raw_params", "file", "name", "role"))), "")
    pending, seen = (
        _targets(include.action, str(name), position[0], base),
        set(run[sources.Files].loaded),
    )
    while pending and len(seen) < len(run[sources.Files].loaded) + _MOST_READ:
        if (path := os.path.abspath(pending.pop(0))) in seen:
            continue
        seen.add(path)
        try:
            root = yaml.compose(_text(path), Loader=getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        except (yaml.YAMLError, RecursionError):
            continue
        for line, fields in _tasks_in(root):
            for action in fields.keys() & {
                "include_tasks",
                "import_tasks",
                "include_role",
                "import_role",
            }:
                pending += _targets(action, _named_by(fields[action]), path, base)
            names = tuple((values.name(each), at) for each, at in _set_by(fields))
            title = values.name(_named_by(fields.get("name")))
            yield Absence(
                "include", title, sources.where((path, line)), sources.where(position), [], 0, names
            )


def _settings_in(path: str) -> Iterator[tuple[str, str, int]]:
    section = ""
    for number, line in enumerate(_text(path).split("\n"), 1):
        if found := configparser.RawConfigParser.SECTCRE.match(line):
            section = found["header"]
        elif found := re.match(r"(\w+)\s*[=:]", line):
            yield section, found[1].lower(), number


def ignored_settings(bases: Iterable[str]) -> Iterator[Absence]:
    """Of ansible-core's own. A plugin's are known only once it is loaded."""
    sections: dict[str, list[str]] = {}
    for definition in constants.config.get_configuration_definitions().values():
        for entry in definition.get("ini") or ():
            sections.setdefault(entry["key"], []).append(entry["section"])
    used = constants.CONFIG_FILE
    for path in dict.fromkeys(
        filter(None, [used, *(os.path.join(b, "ansible.cfg") for b in bases)])
    ):
        for section, key, line in _settings_in(path):
            like = (
                difflib.get_close_matches(key, sections, 1, 0.88) if key not in sections else [key]
            )
            if not like:
                continue
            if not (used and os.path.realpath(path) == os.path.realpath(used)):
                why = "Ansible has not read that file, as it takes only one ansible.cfg: that of the working folder, if nobody else can write there"
            elif like != [key]:
                why = f"it is spelled {key} there"
            elif section not in sections[key]:
                why = f"it stands under [{section}], and Ansible reads it only under [{sections[key][0]}]"
            else:
                continue
            yield Absence("setting", like[0], sources.where((path, line)), values.name(why), [], 0)
