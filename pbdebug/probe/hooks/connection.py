"""Hooks on connections, become and interpreter discovery."""

from __future__ import annotations

from typing import Any, Callable

from ..context import run
from ..dispatch import tell
from ..events import EngineCall
from .executor import EXECUTOR
from .patching import hook, instance_hook

_CONNECTION = "ansible.plugins.connection:ConnectionBase"
_SSH = "ansible.plugins.connection.ssh:Connection"
_BECOME = "ansible.plugins.become:BecomeBase"
_CONTEXT = "ansible.playbook.play_context:PlayContext"
_SETTINGS = "Let the lookups of connection settings run in a replay"
_DISCOVERY = "See whether the interpreter was discovered"


@hook(_CONTEXT + ".set_task_and_variable_override", "tape", _SETTINGS)
@hook(_CONTEXT + ".post_validate", "tape", _SETTINGS)
def _settings(original: Any, *args: Any, **kwargs: Any) -> Any:
    return tell.around_connection_settings(lambda: original(*args, **kwargs))


@hook(EXECUTOR + "._get_connection", "connection", "See a connection that cannot be made")
def _get_connection(original: Any, executor: Any, variables: Any, templar: Any, *args: Any) -> Any:
    return tell.around_new_connection(
        executor, variables, templar, lambda: original(executor, variables, templar, *args)
    )


@hook(EXECUTOR + "._set_connection_options", "connection", "Hook each connection, and read it")
def _options(original: Any, executor: Any, variables: Any, templar: Any) -> Any:
    try:
        return tell.around_connection_options(
            executor, variables, templar, lambda: original(executor, variables, templar)
        )
    finally:
        if run.item:
            _attach(executor._connection)


def _attach(connection: Any) -> None:
    for each in _CALLS:
        each.attach(connection)
    if hasattr(connection, "get_chain"):  # Mitogen's has neither ssh's methods nor a become command
        return
    if hasattr(connection, "_bare_run"):
        _ssh.attach(connection)
        _logged_in.attach(connection)
    if connection.become:
        _become_command.attach(connection.become)
        _became.attach(connection.become)


def _engine_call(method: str, names: tuple[str, ...]) -> Callable[..., Any]:
    def around(original: Any, connection: Any, *args: Any, **kwargs: Any) -> Any:
        if run.item is None:
            return original(*args, **kwargs)
        given = dict(zip(names, args), **kwargs)
        call = EngineCall(method, given, run.item.executor._task, connection)
        return tell.around_engine_call(call, lambda: original(*args, **kwargs))

    return around


_CALLS = [
    instance_hook(f"{_CONNECTION}.{method}", "connection", "Follow the calls into an engine")(
        _engine_call(method, names)
    )
    for method, names in (
        ("exec_command", ("cmd", "in_data", "sudoable")),
        ("put_file", ("in_path", "out_path")),
        ("fetch_file", ("in_path", "out_path")),
    )
]


@instance_hook(_SSH + "._bare_run", "connection", "See vanilla's ssh command line")
def _ssh(original: Any, connection: Any, command: Any, *args: Any, **kwargs: Any) -> Any:
    return tell.around_ssh(command, lambda: original(command, *args, **kwargs))


@instance_hook(_SSH + "._send_initial_data", "connection", "See that a command has started")
def _logged_in(original: Any, connection: Any, *args: Any, **kwargs: Any) -> Any:
    answer = original(*args, **kwargs)
    tell.command_started()
    return answer


@instance_hook(_BECOME + ".check_success", "connection", "See that a command has started")
def _became(original: Any, plugin: Any, *args: Any, **kwargs: Any) -> Any:
    if succeeded := original(*args, **kwargs):
        tell.command_started()
    return succeeded


@instance_hook(_BECOME + ".build_become_command", "connection", "See vanilla's become command")
def _become_command(original: Any, plugin: Any, command: Any, shell: Any) -> Any:
    wrapped = original(command, shell)
    if command:
        tell.become_command_built(wrapped, shell)
    return wrapped


@hook("ansible.plugins.action:discover_interpreter", "connection", _DISCOVERY, optional=True)
@hook("ansible.executor.interpreter_discovery:discover_interpreter", "connection", _DISCOVERY)
@hook(
    "ansible_mitogen.transport_config:discover_interpreter", "connection", _DISCOVERY, optional=True
)
def _discover(original: Any, *args: Any, **kwargs: Any) -> Any:
    return tell.around_discovery(lambda: original(*args, **kwargs))


@hook("ansible.executor.task_executor:start_connection", "tape", "Dial no device in a replay")
def _start_connection(original: Any, *args: Any, **kwargs: Any) -> Any:
    return tell.around_persistent_connection(lambda: original(*args, **kwargs))
