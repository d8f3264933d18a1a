"""Gives a task an identity that survives moved lines and another version of Ansible."""

from __future__ import annotations

import contextlib
import hashlib
import json
from typing import Any

from ansible.playbook.block import Block

from .. import compat
from ..context import no_side_effects, run
from ..describe import steps
from ..rows import TaskFingerprint
from ..secrets import values
from ..terms import TOKEN

_FOR_ALL_HOSTS = ("add_host", "pause")


class _Guards(dict[str, list[tuple[str, str]]]):
    """By task id. A copied task's parents have lost their lists, so this is noted as blocks load."""


def note_blocks(blocks: Any, above: tuple[tuple[str, str], ...] = ()) -> None:
    for node in blocks:
        if not isinstance(node, Block):
            if above:
                run[_Guards][node._uuid] = list(above)
            continue
        for section in ("block", "rescue", "always"):
            guard = ((node._uuid, section),) if node.rescue or node.always else ()
            note_blocks(getattr(node, section), (*above, *guard))


def _digest(value: Any) -> str:
    text = TOKEN.sub("", json.dumps(value, sort_keys=True))
    return hashlib.blake2b(text.encode(), digest_size=8).hexdigest()


def _is_true(wanted: Any, task: Any, variables: Any) -> bool:
    if isinstance(wanted, str):
        with contextlib.suppress(Exception), no_side_effects():
            wanted = compat.render(task._loader, variables, wanted)
    return str(wanted).lower() in ("true", "yes")


def of(task: Any, variables: Any) -> TaskFingerprint:
    written = getattr(task, "_ds", None)
    name = written.get("name") if isinstance(written, dict) else None
    with no_side_effects():
        arguments = None if task.no_log else values.plain(task.args)
    guards = [
        each for node in (*steps.includes(task), task) for each in run[_Guards].get(node._uuid, ())
    ]
    module = task.action.rpartition(".")[2]
    once = run.lockstep and (module in _FOR_ALL_HOSTS or _is_true(task.run_once, task, variables))
    return TaskFingerprint(
        _digest(values.name(name)) if name else "",
        _digest([module, arguments]),
        once,
        list(dict.fromkeys(guards)),
        once or (run.lockstep and _is_true(task.any_errors_fatal, task, variables)),
        bool(run.iterator._play.serial),
        tuple(map(values.name, task.args)) if module == "set_fact" else (),
    )
