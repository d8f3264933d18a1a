"""Vanilla with nothing on the other end: its real code builds every command line."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import sys
import types
from collections.abc import Iterator
from typing import Any

import ansible_mitogen.strategy
from ansible.executor import module_common
from ansible.plugins import action as action_module

from .. import compat
from ..terms import IN_THE_AGENT
from .patching import replaced, stand_in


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


def _answer(within: list[str], command: Any, *_: Any, **__: Any) -> tuple[int, bytes, bytes]:
    """What a target would print, with ~ for what only it knows."""
    text = os.fsdecode(command[-1] if isinstance(command, list) else command)
    if "_remote_expand_user" in within:
        home = re.search(r"~[\w.@-]*", text)
        return 0, home[0].encode() if home else b"~", b""
    return 0, b"~/.ansible/tmp/ansible-tmp-0" if "_make_tmp_path" in within else b"{}", b""


@stand_in("ansible.plugins.action:modify_module", "Build no module, while predicting vanilla")
@contextlib.contextmanager
def engine() -> Iterator[None]:
    wrappers = ansible_mitogen.strategy.AnsibleWrappers()
    wrappers._remove_wrappers()
    try:
        with replaced(action_module, "modify_module", _build_nothing):
            yield
    finally:
        wrappers._install_wrappers()


@stand_in(
    "ansible.plugins.connection.ssh:Connection",
    "Run no ssh and write no file, while predicting vanilla",
)
def disconnect(within: list[str], connection: Any, stack: contextlib.ExitStack) -> None:
    """Replace the lowest layer of a new connection, before the hooks wrap it.

    `within` holds the calls into the engine that are in progress.
    """
    connection.put_file = connection.fetch_file = lambda *_, **__: None
    if not hasattr(connection, "_bare_run"):
        connection.exec_command = functools.partial(_answer, within)
        return
    connection._bare_run = functools.partial(_answer, within)
    # Building the command line would make the ControlPath folder, run sshpass and load ssh-agent.
    connection._sshpass_available = lambda: True
    connection._populate_agent = lambda: IN_THE_AGENT
    ssh = sys.modules[type(connection).__module__]
    harmless_os = types.SimpleNamespace(
        **{**vars(os), "access": lambda *_: True, "pipe": lambda: (0, 0)}
    )
    stack.enter_context(replaced(ssh, "makedirs_safe", lambda *_: None))
    stack.enter_context(replaced(ssh, "os", harmless_os))


@stand_in("ansible.plugins.action:ActionBase", "Write no temporary file, while predicting vanilla")
def transfer_nothing(action: Any) -> None:
    action._transfer_data = lambda remote_path, data: remote_path
