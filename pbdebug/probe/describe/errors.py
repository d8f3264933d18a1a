"""A failure's chain of errors, with the places that Ansible prints for them."""

from __future__ import annotations

import re
from typing import Any

from .. import compat
from ..secrets import no_log, values
from . import sources, steps

_EMPTY = ("Task failed.", "Module failed.", "Action failed.")


def chain(task: Any, exception: Any) -> str:
    """A line for each message and each place but the task's own. "" before 2.19."""
    lines, own = [], sources.where(steps.position(task))
    for message, origin in compat.error_chain(exception):
        lines += [] if message in _EMPTY else [" ".join(message.split())]
        if found := re.fullmatch(r"(/.*?)(:\d+)?(?::\d+)?", origin):
            origin = sources.shown(found[1]) + (found[2] or "")
        lines += [f"Origin: {origin}"] if origin not in ("", own, "<unknown>") else []
    return "\n".join(lines)


def late_failure(result: compat.Result, error: BaseException | None, reason: str = "") -> Any:
    """For a task that its worker had reported as good. `error` is the last that Ansible has printed."""
    data = compat.as_dict(result.data)
    if result.task.no_log:
        return no_log.censor(data, kept=False)
    data = {"reason": reason, **data}
    said = {key: data[key] for key in ("msg", "reason", "include") if data.get(key)}
    behind = data.get("exception") or (error if str(error) == data.get("reason") else None)
    return values.plain({**said, "failed": True, "exception": chain(result.task, behind)})
