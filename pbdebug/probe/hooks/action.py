"""Hooks on actions, and on the calls that they make into their engine."""

from __future__ import annotations

from typing import Any, Callable

from ..context import run
from ..dispatch import tell
from ..events import EngineCall, ModuleSource
from .patching import hook, instance_hook, named

_ACTION = "ansible.plugins.action:ActionBase"
_MIXIN = "ansible_mitogen.mixins:ActionModuleMixin"
_INTO_THE_ENGINE = (
    "_execute_module",
    "_low_level_execute_command",
    "_transfer_data",
    "_transfer_file",
    "_fixup_perms2",
    "_make_tmp_path",
    "_remove_tmp_path",
    "_remote_expand_user",
    "_remote_file_exists",
    "_remote_chmod",
    "_remote_chown",
)


@hook(_ACTION + ".__init__", "tape", "Hook each action's `run`")
def _new_action(original: Any, action: Any, *args: Any, **kwargs: Any) -> None:
    original(action, *args, **kwargs)
    if run.in_worker:
        _run.attach(action)
        tell.action_made(action)


@instance_hook(_ACTION + ".run", "tape", "Record and replay an action; answer `pause` on 2.14")
def _run(original: Any, action: Any, *args: Any, **kwargs: Any) -> Any:
    _skip_stackwalk = True
    return tell.around_action(action, lambda: original(*args, **kwargs))


def _side_effect(method: str) -> Callable[..., Any]:
    def around(original: Any, action: Any, *args: Any, **kwargs: Any) -> Any:
        tell.side_effect_made(method, args, kwargs)
        return original(action, *args, **kwargs)

    return around


def _engine_call(method: str, of_mitogen: bool) -> Callable[..., Any]:
    def around(original: Any, action: Any, *args: Any, **kwargs: Any) -> Any:
        if run.item is None:
            return original(action, *args, **kwargs)
        owner = "ActionModuleMixin" if of_mitogen else "ActionBase"
        cls = next(each for each in type(action).__mro__ if each.__name__ == owner)
        given = named(getattr(cls, method), (action, *args), kwargs)
        del given["self"]
        call = EngineCall(method, given, action._task, action._connection)
        return tell.around_engine_call(call, lambda: original(action, *args, **kwargs))

    return around


for _name in ("add_host", "add_group", "register_host_variables"):
    _why = "Record what an action changes past its result, from 2.21"
    hook(f"{_ACTION}.{_name}", "tape", _why, optional=True)(_side_effect(_name))

for _name in _INTO_THE_ENGINE:
    _need = "payload" if _name == "_execute_module" else "connection"
    _why = "Follow the calls into an engine"
    hook(f"{_ACTION}.{_name}", _need, _why)(_engine_call(_name, False))
    if _name != "_transfer_file":  # the one that Mitogen inherits
        hook(f"{_MIXIN}.{_name}", _need, _why)(_engine_call(_name, True))


@hook(_ACTION + "._configure_module", "connection", "See vanilla's interpreter")
def _configure_module(original: Any, *args: Any, **kwargs: Any) -> Any:
    configured = original(*args, **kwargs)
    tell.module_configured(configured)
    return configured


@hook(
    _ACTION + "._update_module_args",
    "variables",
    "Ask a module for its traceback; refuse it in a preview",
)
def _arguments(original: Any, action: Any, name: Any, given: Any, *args: Any, **more: Any) -> Any:
    answer = original(action, name, given, *args, **more)
    tell.module_arguments_ready(action, str(name), given)
    return answer


@hook(_ACTION + "._find_needle", "tape", "See which of the project's files an action uses")
def _find_file(original: Any, *args: Any, **kwargs: Any) -> Any:
    tell.source_found(str(path := original(*args, **kwargs)))
    return path


@hook(_ACTION + "._parse_returned_data", "variables", "Take that traceback out of the result")
def _returned(original: Any, action: Any, returned: Any, *args: Any, **kwargs: Any) -> Any:
    tell.module_answered(returned := dict(returned))
    return original(action, returned, *args, **kwargs)


@hook(
    "ansible.executor.module_common:_find_module_utils",
    "live output",
    "Tap `command`, only with `--live-output`",
    wanted=lambda: run.settings["live_output"],
)
def _module_source(original: Any, *args: Any, **kwargs: Any) -> Any:
    from ansible.executor import module_common

    given = named(module_common._find_module_utils, args, kwargs)
    module = ModuleSource(str(given["module_path"]), given["b_module_data"], given["module_args"])
    tell.module_sending(module)
    return original(**{**given, "b_module_data": module.source, "module_args": module.arguments})
