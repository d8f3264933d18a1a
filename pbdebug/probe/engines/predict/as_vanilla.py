"""Vanilla with nothing on the other end: its real code builds every command line."""

from __future__ import annotations

import contextlib
import os
import re
import sys
import types
from collections.abc import Iterator
from typing import Any

import ansible_mitogen.strategy
from ansible.executor import module_common
from ansible.plugins import action as action_module

from ... import compat
from ...patching import replaced
from ..observe import tracing


def handles(name: str) -> bool:
    return name not in ("sudo", "su", "doas", "setns", "machinectl")


def _build_nothing(*args: Any, **kwargs: Any) -> Any:
    """Stands in for `modify_module`, which zips the module into a cache, but picks its interpreter."""
    given = dict(zip(("module_name", "module_path", "module_args", "templar"), args), **kwargs)
    with open(given["module_path"], "rb") as file:
        source = file.read()
    python = (
        module_common.NEW_STYLE_PYTHON_MODULE_RE.search(source) or module_common.REPLACER in source
    )
    if not python:
        return compat.built_module("non_native_want_json", "#!/bin/sh")
    interpreter, words = module_common._extract_interpreter(source)
    shebang, _ = module_common._get_shebang(
        interpreter or "/usr/bin/python",
        given["task_vars"],
        given["templar"],
        words,
        given["remote_is_local"],
    )
    return compat.built_module("new", shebang)


def _answer(command: Any, *_: Any, **__: Any) -> tuple[int, bytes, bytes]:
    """What a target would print, with ~ for what only it knows."""
    within = tracing.current.within if tracing.current else []
    text = os.fsdecode(command[-1] if isinstance(command, list) else command)
    if "_remote_expand_user" in within:
        home = re.search(r"~[\w.@-]*", text)
        return 0, home[0].encode() if home else b"~", b""
    return 0, b"~/.ansible/tmp/ansible-tmp-0" if "_make_tmp_path" in within else b"{}", b""


@contextlib.contextmanager
def engine() -> Iterator[None]:
    wrappers = ansible_mitogen.strategy.AnsibleWrappers()
    wrappers._remove_wrappers()
    try:
        with replaced(action_module, "modify_module", _build_nothing):
            yield
    finally:
        wrappers._install_wrappers()


def disconnect(connection: Any, stack: contextlib.ExitStack) -> None:
    """Replace the lowest layer of a new connection, before the hooks wrap it."""
    connection.put_file = connection.fetch_file = lambda *_, **__: None
    if not hasattr(connection, "_bare_run"):
        connection.exec_command = _answer
        return
    connection._bare_run = _answer
    # Building the command line would make the ControlPath folder, run sshpass and load ssh-agent.
    connection._sshpass_available = lambda: True
    connection._populate_agent = lambda: "<ssh-agent>"
    ssh = sys.modules[type(connection).__module__]
    harmless_os = types.SimpleNamespace(
        **{**vars(os), "access": lambda *_: True, "pipe": lambda: (0, 0)}
    )
    stack.enter_context(replaced(ssh, "makedirs_safe", lambda *_: None))
    stack.enter_context(replaced(ssh, "os", harmless_os))
