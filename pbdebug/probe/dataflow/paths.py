"""The paths on the host that a task names, read from its rendered arguments."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from ansible.module_utils.parsing.convert_bool import boolean

from ..describe import modules
from ..secrets.walking import leaves

#: These run on the controller.
_NO_HOST = ("debug", "assert", "fail", "set_fact", "include_vars", "add_host", "group_by")
_ONLY_READ = ("stat", "slurp", "find", "wait_for", "fetch", "win_stat", "read_csv")
#: Their `src` is on the controller, unless remote_src is set.
_SENDS = ("copy", "template", "unarchive", "script", "uri", "patch", "synchronize", "win_copy")
_NAME_IS_A_PATH = ("file", "lineinfile", "blockinfile", "replace", "stat", "find", "mount")
_TARGETS = ("path", "paths", "dest", "destfile", "virtualenv")
_IN_A_COMMAND = re.compile(r"""(?<![^\s=<>'"(;|&])(?:~?/|\.\.?/)[^\s;&|<>()'"`]+""")
_MOST = 50


def _named(task: Any) -> Iterator[tuple[str, str]]:
    """Each argument that holds a path, with what the module does there."""
    module, args = modules.short_name(task), task.args
    how = "read" if module in _ONLY_READ else "write"
    if module != "fetch":
        yield from ((name, how) for name in _TARGETS)
    if module in _NAME_IS_A_PATH:
        yield "name", how
    if module not in _SENDS or boolean(args.get("remote_src", False), strict=False):
        yield "src", "read"
    yield from (("creates", "write"), ("removes", "read"), ("chdir", "read"))


def of(task: Any) -> list[tuple[str, str]]:
    """Each path with write, read or command."""
    if modules.short_name(task) in _NO_HOST or task.no_log:
        return []
    found = [
        (str(path), how)
        for name, how in _named(task)
        if name in task.args
        for _, path in leaves(task.args[name])
        if isinstance(path, str) and path and "://" not in path
    ]
    command = modules.command_line(task)
    if modules.short_name(task) == "script":  # its first word is on the controller
        command = command.strip().partition(" ")[2]
    found += [(path, "command") for path in _IN_A_COMMAND.findall(command)]
    return list(dict.fromkeys(found))[:_MOST]
