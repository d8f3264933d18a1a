"""Cuts in at an action's `run`. Only the outermost call counts: `shell` calls `command`, for one."""

from __future__ import annotations

import os
import time
from typing import Any, Callable

import ansible
from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.executor import task_executor

from ..patching import hook, intended
from ..secrets import values
from ..transport import link, looking
from . import sent, task_replay
from .item_replay import offline

_BASE = "ansible.plugins.action:ActionBase"
_CORE = os.path.join(os.path.dirname(os.path.realpath(ansible.__file__)), "plugins", "action")
#: They touch no host, and some act past their result, so they always run.
_REAL = (
    "add_host",
    "assert",
    "debug",
    "fail",
    "group_by",
    "include_vars",
    "set_fact",
    "set_stats",
    "validate_argument_spec",
)
_TO_THE_HOST = ("_connect", "exec_command", "put_file", "fetch_file", "reset")


class _Inside:
    #: Whether a call is being recorded or answered.
    call = False
    #: The `template` action that is rendering. Its own call of `copy` is what reaches the host.
    template: Any = None
    side_effects: list[Any]
    #: Starts a persistent connection that was put off.
    connect: Callable[[], Any] | None = None


_inside = _Inside()


def _core_name(action: Any) -> str:
    """Which of ansible-core's actions it is, under whatever Mitogen has mixed in."""
    own = (
        vars(cls)["run"]
        for cls in type(action).__mro__
        if "run" in vars(cls) and "mitogen" not in cls.__module__
    )
    code = getattr(next(own, None), "__code__", None)
    folder, name = os.path.split(os.path.realpath(code.co_filename)) if code else ("", "")
    return name.removesuffix(".py") if folder == _CORE else ""


def _blocked(*args: Any, **kwargs: Any) -> None:
    raise AnsibleConnectionFailure("--replay lets nothing connect.")


@hook(_BASE + ".__init__", "tape")
def _new_action(original: Any, action: Any, *args: Any, **kwargs: Any) -> None:
    original(action, *args, **kwargs)
    if link.queue is None or link.settings["tape"] == "off":
        return
    for method in _TO_THE_HOST if offline() else ():
        setattr(action._connection, method, _blocked)
    # Looked up at the call: over a transport that it lacks, Mitogen changes the class after this.
    action.run = lambda *args, **kwargs: _run(
        action, lambda: type(action).run(action, *args, **kwargs)
    )


def _run(action: Any, run: Callable[[], Any]) -> Any:
    _skip_stackwalk = True
    if _inside.call or looking.active or (task_replay.current is None and task_replay.plan is None):
        return run()
    if task_replay.current is None:
        raise intended(AnsibleError("pbdebug could not replay this task, and did not run it."))
    name, template = _core_name(action), _inside.template
    if name in _REAL:
        return run()
    if name == "template":
        _inside.template = action
        if (
            not task_replay.current.item_replay.live
        ):  # should it go live after all, `copy` makes its own
            action._early_needs_tmp_path = lambda: False
        try:
            return run()
        finally:
            _inside.template = None

    def describe() -> sent.Sent:
        return (
            sent.describe(template, action._task.args["src"]) if template else sent.describe(action)
        )

    def live() -> Any:
        if _inside.connect:
            action._connection._socket_path, _inside.connect = _inside.connect(), None
        return run()

    _inside.call, _inside.side_effects = True, []
    try:
        return task_replay.current.item_replay.call(
            template or action, describe, live, _inside.side_effects
        )
    finally:
        _inside.call = False


def is_inside() -> bool:
    return _inside.call


def _side_effect(method: str) -> Callable[..., Any]:
    def around(original: Any, action: Any, *args: Any, **kwargs: Any) -> Any:
        if _inside.call and not looking.active:
            given = [
                [getattr(each, "name", each) for each in part] for part in (args, kwargs.values())
            ]
            plain = values.plain(given, reveal=True)
            _inside.side_effects.append([method, plain[0], dict(zip(kwargs, plain[1]))])
        return original(action, *args, **kwargs)

    return around


# From 2.21, an action can change the inventory and variables past its result.
hook(_BASE + ".add_host", "tape", optional=True)(_side_effect("add_host"))
hook(_BASE + ".add_group", "tape", optional=True)(_side_effect("add_group"))
hook(_BASE + ".register_host_variables", "tape", optional=True)(
    _side_effect("register_host_variables")
)


@hook("ansible.executor.task_executor:start_connection", "tape")
def _start_connection(original: Any, *args: Any, **kwargs: Any) -> Any:
    """A network device is dialled before its action exists."""
    if offline() or (task_replay.current and not task_replay.current.item_replay.live):
        _inside.connect = lambda: original(*args, **kwargs)
        return None
    return original(*args, **kwargs)


class _Clock:
    """For the executor, which sleeps between attempts, polls and loop items."""

    def sleep(self, seconds: float) -> None:
        if task_replay.current is None or task_replay.current.waits:
            time.sleep(seconds)

    def __getattr__(self, name: str) -> Any:
        return getattr(time, name)


def skip_waits() -> None:
    task_executor.time = _Clock()
