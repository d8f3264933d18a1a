"""Gives a task an identity that survives moved lines and another version of Ansible."""

from __future__ import annotations

import contextlib
import hashlib
import json
from typing import Any

from ansible.playbook.block import Block

from .. import compat
from ..describe import steps
from ..protocol import StepData, TaskFingerprint
from ..secrets import values
from ..secrets.masking import TOKEN
from ..transport import no_side_effects

_FOR_ALL_HOSTS = ("add_host", "pause")
#: By task id. A copied task's parents have lost their lists, so this is noted as blocks load.
_guards: dict[str, list[tuple[str, str]]] = {}


def note_blocks(blocks: Any, above: tuple[tuple[str, str], ...] = ()) -> None:
    for node in blocks:
        if not isinstance(node, Block):
            if above:
                _guards[node._uuid] = list(above)
            continue
        for section in ("block", "rescue", "always"):
            guard = ((node._uuid, section),) if node.rescue or node.always else ()
            note_blocks(getattr(node, section), (*above, *guard))


def _digest(value: Any) -> str:
    text = TOKEN.sub("", json.dumps(value, sort_keys=True))
    return hashlib.blake2b(text.encode(), digest_size=8).hexdigest()


def _runs_once(task: Any, variables: Any) -> bool:
    wanted = task.run_once
    if isinstance(wanted, str):
        with contextlib.suppress(Exception), no_side_effects():
            wanted = compat.render(task._loader, variables, wanted)
    return (
        str(wanted).lower() in ("true", "yes") or task.action.rpartition(".")[2] in _FOR_ALL_HOSTS
    )


def of(task: Any, step: StepData, variables: Any, lockstep: bool) -> TaskFingerprint:
    written = getattr(task, "_ds", None)
    name = written.get("name") if isinstance(written, dict) else None
    with no_side_effects():
        arguments = None if task.no_log else values.plain(task.args)
    guards = [
        each for node in (*steps.includes(task), task) for each in _guards.get(node._uuid, ())
    ]
    return TaskFingerprint(
        _digest([(frame.kind, frame.name, frame.item) for frame in step["stack"]]),
        _digest(values.text(name)) if name else "",
        _digest([task.action.rpartition(".")[2], arguments]),
        lockstep and _runs_once(task, variables),
        list(dict.fromkeys(guards)),
    )
