"""Hooks on Mitogen. They are applied once it has been imported."""

from __future__ import annotations

import hashlib
import os
from typing import Any

from ansible import constants

from ..context import run
from ..dispatch import tell
from ..events import ModuleSource
from .patching import hook, replaced


@hook("ansible_mitogen.process:MuxProcess.start", "masking", "Mask what the multiplexer prints")
def _multiplexer(original: Any, *args: Any, **kwargs: Any) -> Any:
    tell.multiplexer_starting()
    return original(*args, **kwargs)


@hook(
    "ansible_mitogen.connection:Connection._connect_stack",
    "connection",
    "See Mitogen's connection settings",
)
def _connect_stack(original: Any, connection: Any, stack: Any) -> Any:
    return tell.around_mitogen_connect(connection, stack, lambda: original(connection, stack))


@hook("mitogen.ssh:Connection.get_boot_command", "twin", "Keep the engines' ssh connections apart")
def _ssh_command(original: Any, connection: Any) -> Any:
    argv = original(connection)
    tell.mitogen_ssh_built(argv, connection.options.hostname)
    return argv


@hook("mitogen.core:Message.pickled", "payload", "See the types in Mitogen's calls")
def _pickled(original: Any, cls: Any, *objects: Any, **kwargs: Any) -> Any:
    from mitogen.core import CALL_FUNCTION, CALL_SERVICE

    message = original(cls, *objects, **kwargs)
    if run.item and (handle := kwargs.get("handle")) in (CALL_FUNCTION, CALL_SERVICE):
        whole = objects[0] if len(objects) == 1 else objects
        tell.mitogen_call_pickled(handle == CALL_FUNCTION, whole, len(message.data))
    return message


@hook("ansible_mitogen.planner:_invoke_async_task", "async", "Find Mitogen's job folder")
def _start_job(original: Any, invocation: Any, planner: Any) -> Any:
    spawn = invocation.connection.spawn_isolated_child

    def spawn_and_tell() -> Any:
        tell.mitogen_job_forked(child := spawn())
        return child

    with replaced(invocation.connection, "spawn_isolated_child", spawn_and_tell):
        return original(invocation, planner)


@hook(
    "ansible_mitogen.planner:invoke",
    "variables",
    "Send an edited or tapped module under a new path",
)
def _invoke(original: Any, invocation: Any) -> Any:
    """Mitogen keeps a module that it has read, on every host, by its path."""
    from ansible_mitogen.loaders import module_loader

    may_change = run.edited_modules or run.settings["live_output"]
    if not (path := may_change and module_loader.find_plugin(invocation.module_name, "")):
        return original(invocation)
    with open(path, "rb") as file:
        module = ModuleSource(path, file.read(), invocation.module_args, invocation.connection)
    tell.module_sending(module)
    if not module.copied:
        return original(invocation)
    with replaced(module_loader, "find_plugin", lambda *_, **__: _copy(path, module.source)):
        return original(invocation)


def _copy(path: str, source: bytes) -> str:
    # The whole path is kept, as it says which collection the module is from.
    folder = os.path.join(constants.DEFAULT_LOCAL_TMP, hashlib.sha256(source).hexdigest()[:12])
    if not os.path.exists(copy := folder + os.path.abspath(path)):
        os.makedirs(os.path.dirname(copy), exist_ok=True)
        with open(draft := f"{copy}.{os.getpid()}", "wb") as file:
            file.write(source)
        os.replace(draft, copy)
    return str(copy)
