"""Patches that a feature asks for, most of them for a moment. They replace, and do not wrap."""

from __future__ import annotations

import builtins
import contextlib
import faulthandler
import functools
import inspect
import io
import os
import subprocess
import sys
import time
import types
from collections.abc import Iterator
from typing import Any, Callable

from ansible.errors import AnsibleConnectionFailure

from .. import compat
from .patching import replaced, stand_in

BOOTSTRAP = "<bootstrap>"


@stand_in("sys:stdout, stderr", "Mask what plugins print directly")
def streams(wrap: Callable[[Any], Any]) -> None:
    sys.stdout, sys.stderr = wrap(sys.stdout), wrap(sys.stderr)


@stand_in(
    "ansible.vars.manager:VariableManager._fact_cache",
    "Write nothing to the fact cache in `--replay`, while a resume is planned, and on Mitogen's side of a twin run",
)
def facts_in_memory(executor: Any) -> None:
    """Start from what the user's fact cache holds."""
    from ansible.plugins.loader import cache_loader

    holder, name = compat.fact_cache(executor._variable_manager)
    shared, private = getattr(holder, name), cache_loader.get("memory")
    for host in (*executor._inventory.hosts, "localhost"):
        if shared.contains(host):
            private.set(host, shared.get(host))
    setattr(holder, name, private)


@stand_in("ansible.executor.task_executor:time", "Skip the waits of a replayed task")
def executor_clock(waits: Callable[[], bool]) -> None:
    """The executor sleeps between attempts, polls and loop items."""
    from ansible.executor import task_executor

    def sleep(seconds: float) -> None:
        if waits():
            time.sleep(seconds)

    task_executor.time = types.SimpleNamespace(**{**vars(time), "sleep": sleep})


@stand_in(
    "ansible.plugins.loader:callback_loader.all",
    "Tell no callback plugin and no log of a run that touches no host",
)
def no_callbacks(manager: Any) -> None:
    """Ansible's own output stays. A plugin may already report when it is loaded."""
    from ansible import constants
    from ansible.plugins.loader import callback_loader
    from ansible.utils import display

    callback_loader.all = lambda *_, **__: iter(())
    constants.CALLBACKS_ENABLED, constants.RETRY_FILES_ENABLED, display.logger = [], False, None
    setattr(manager, "_stdout_callback_name" if compat.TAGGED else "_stdout_callback", "default")


@stand_in("builtins:open", "See which files an action plugin from outside ansible-core reads")
def watch_opens(opened: Callable[[str, int], None]) -> None:
    """For as long as the worker lasts. `opened` is given the path and the flags."""

    def audit(event: str, args: tuple[Any, ...]) -> None:
        if event == "open" and isinstance(args[0], (str, bytes, os.PathLike)):
            opened(os.fsdecode(args[0]), args[2])

    sys.addaudithook(audit)


@stand_in(
    "ansible.plugins.connection:ConnectionBase",
    "Let nothing connect in `--replay`, or while a resume is planned",
)
def cut_off(connection: Any) -> None:
    def refuse(*args: Any, **kwargs: Any) -> None:
        raise AnsibleConnectionFailure("This run lets nothing connect.")

    for method in ("_connect", "exec_command", "put_file", "fetch_file", "reset"):
        setattr(connection, method, refuse)


@stand_in(
    "ansible.plugins.action:ActionBase._early_needs_tmp_path",
    "Make no folder on the host for a replayed `template`",
)
def no_temporary_folder(action: Any) -> None:
    action._early_needs_tmp_path = lambda: False


@stand_in(
    "ansible.plugins.connection:ConnectionBase._new_stdin",
    "Keep `pause` on 2.14 from reading the terminal",
)
@contextlib.contextmanager
def no_terminal(connection: Any) -> Iterator[None]:
    from ansible.utils.display import Display

    with open(os.devnull) as nothing, replaced(Display, "warning", lambda *_, **__: None):
        connection._new_stdin = nothing
        yield


@stand_in(
    "ansible.plugins.connection.ssh:subprocess",
    "Take the tap's lines out of a command's output, only with `--live-output`",
)
def own_popen(plugin: Any, popen: type) -> contextlib.AbstractContextManager[None]:
    proxy = types.SimpleNamespace(**{**vars(subprocess), "Popen": popen})
    return replaced(plugin, "subprocess", proxy)


@stand_in("os:stat", "Show a prediction a temporary file that the live task has removed")
@contextlib.contextmanager
def vanished_file(path: Any, stat: Any) -> Iterator[None]:
    if stat is None or os.path.exists(path):
        yield
        return
    real_stat, real_open = os.stat, builtins.open

    def fake_stat(name: Any, *args: Any, **kwargs: Any) -> Any:
        return stat if name == path else real_stat(name, *args, **kwargs)

    def fake_open(name: Any, *args: Any, **kwargs: Any) -> Any:
        return io.BytesIO(b" " * stat.st_size) if name == path else real_open(name, *args, **kwargs)

    with replaced(os, "stat", fake_stat), replaced(builtins, "open", fake_open):
        yield


@stand_in("sys:dont_write_bytecode", "Write no file while predicting")
def no_bytecode() -> contextlib.AbstractContextManager[None]:
    return replaced(sys, "dont_write_bytecode", True)


@stand_in(
    "mitogen.parent:Connection.get_boot_command",
    "Get Mitogen's command lines without its bootstrap code",
)
def short_bootstrap() -> contextlib.AbstractContextManager[None]:
    from mitogen.parent import Connection

    return replaced(Connection, "get_boot_command", lambda _: [BOOTSTRAP])


@stand_in(
    "ansible_mitogen.affinity:policy",
    "Keep a rehearsal's Mitogen from pinning vanilla to one CPU",
)
@contextlib.contextmanager
def mitogen_as_a_guest() -> Iterator[None]:
    from ansible_mitogen import affinity

    with (
        replaced(affinity, "policy", affinity.Policy()),
        replaced(faulthandler, "enable", lambda: None),
    ):
        yield


@stand_in("ansible_mitogen.connection:Connection", "Give an experiment an interpreter of its own")
def other_hops(connection: Any, change: Callable[[Any], Any]) -> None:
    connect = connection._connect_stack
    connection._connect_stack = lambda hops: connect(change(hops))


@stand_in(
    "ansible.plugins.action:ActionBase._supports_check_mode",
    "Run a rehearsed module in check mode, or not at all",
)
def only_check_mode(action: Any) -> None:
    update = action._update_module_args

    def in_check_mode(module: Any, arguments: Any, *args: Any, **kwargs: Any) -> None:
        update(module, arguments, *args, **kwargs)
        if arguments.get("_ansible_check_mode") is not True:
            raise SystemExit("This Ansible would not run the module in check mode.")
        arguments["_ansible_no_log"] = True  # or the host's syslog would say that it was run twice

    action._supports_check_mode, action._update_module_args = True, in_check_mode


@stand_in(
    "ansible.executor.task_queue_manager:TaskQueueManager",
    "Tell no callback of a reset that is only rehearsed",
)
def unheard_meta(strategy: Any, *args: Any) -> None:
    """Run a meta task past our own hook."""
    from ansible.plugins.strategy import StrategyBase

    with replaced(strategy._tqm, "send_callback", lambda *_, **__: None):
        inspect.unwrap(StrategyBase._execute_meta)(strategy, *args)


@stand_in("jinja2:Environment._compile", "Compile the Python code of a template once in a process")
def remember_compiled() -> None:
    """Jinja still parses the template and writes that code each time, so it folds no constant more than before."""
    import jinja2

    compiled = functools.lru_cache(500)(lambda source, name: compile(source, name, "exec", 0, True))
    jinja2.Environment._compile = staticmethod(compiled)  # type: ignore[method-assign]


@stand_in(
    "ansible.vars.clean:connection_loader",
    "List the connection plugins again only when one of their folders has changed",
)
def remember_connection_plugins() -> None:
    """Ansible lists them whenever it works out a host's variables, to drop facts with their names."""
    from ansible.vars import clean

    loader = clean.connection_loader

    @functools.lru_cache(1)
    def listed(*_state: Any) -> list[str]:
        return list(loader.all(path_only=True))

    def every(path_only: bool) -> list[str]:
        return listed(*((path, _changed_at(path)) for path in loader._get_paths()))

    clean.connection_loader = types.SimpleNamespace(all=every)


def _changed_at(path: str) -> int | None:
    try:
        return os.stat(path).st_mtime_ns
    except OSError:
        return None
