"""Cuts in at an action's `run`. Only the outermost call counts: `shell` calls `command`, for one."""

from __future__ import annotations

import os
from typing import Any, Callable

import ansible
from ansible.errors import AnsibleError

from ..context import looking, run
from ..events import Read, Rendering
from ..faults import intended
from ..feature import Feature, Proceed
from ..hooks import stand_ins
from ..secrets import values
from ..terms import ON_THE_CONTROLLER
from . import inputs, sent, task_replay
from .item_replay import Call, ItemReplay
from .task_replay import Planned

_CORE = os.path.join(os.path.dirname(os.path.realpath(ansible.__file__)), "plugins", "action")


class _Inside:
    #: Whether a call is being recorded or answered.
    call = False
    #: The `template` action that is rendering. Its own call of `copy` is what reaches the host.
    template: Any = None
    side_effects: list[Any]
    #: Starts a persistent connection that was put off.
    connect: Callable[[], Any] | None = None


def _inside() -> _Inside:
    return run.task[_Inside] if run.task else _Inside()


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


def is_inside() -> bool:
    return _inside().call


def _run(action: Any, replay: ItemReplay, proceed: Proceed) -> Any:
    _skip_stackwalk = True
    inside = _inside()
    name, template = _core_name(action), inside.template
    if name in ON_THE_CONTROLLER:
        return proceed()
    if name == "template":
        inside.template = action
        if not replay.reaches_the_host:  # should it go live after all, `copy` makes its own
            stand_ins.no_temporary_folder(action)
        try:
            return proceed()
        finally:
            inside.template = None

    def describe() -> sent.Sent:
        return (
            sent.describe(template, action._task.args["src"]) if template else sent.describe(action)
        )

    seen = inputs.Seen()

    def live() -> Any:
        if inside.connect:
            action._connection._socket_path, inside.connect = inside.connect(), None
        with inputs.watched(seen, is_core=bool(name)):
            return proceed()

    def read() -> list[str]:
        writes_text = template or (name == "copy" and "content" in action._task.args)
        return [] if writes_text else inputs.names_of(seen, action, is_core=bool(name))

    inside.call, inside.side_effects = True, []
    try:
        return replay.call(Call(template or action, describe, live, read, inside.side_effects))
    finally:
        inside.call = False


class Actions(Feature):
    def action_made(self, action: Any) -> None:
        if run.offline:
            stand_ins.cut_off(action._connection)

    def around_action(self, action: Any, proceed: Proceed) -> Any:
        _skip_stackwalk = True
        replay, planned = task_replay.current(), run.task and run.task.queued[Planned].plan
        if is_inside() or looking.active or not (replay or planned):
            return proceed()
        if replay is None:
            raise intended(AnsibleError("pbdebug could not replay this task, and did not run it."))
        try:
            return _run(action, replay.item_replay, proceed)
        except Exception as error:
            if run.replays:  # it is the recorded error, or ours; either way the action must not run
                intended(error)
            raise

    def source_found(self, path: str) -> None:
        if seen := run[inputs.Watching].seen:
            seen.found.append(path)

    def variables_read(self, rendering: Rendering, reads: list[Read]) -> None:
        if (seen := run[inputs.Watching].seen) and not looking.active:
            seen.reads += reads

    def side_effect_made(self, method: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        if is_inside() and not looking.active:
            given = [
                [getattr(each, "name", each) for each in part] for part in (args, kwargs.values())
            ]
            plain = values.plain(given, reveal=True)
            _inside().side_effects.append([method, plain[0], dict(zip(kwargs, plain[1]))])

    def around_persistent_connection(self, proceed: Proceed) -> Any:
        replay = task_replay.current()
        if run.offline or (replay and not replay.item_replay.live):
            _inside().connect = proceed
            return None
        return proceed()
