"""Finds the exception of a module that raised, and the line of the module's own file."""

from __future__ import annotations

import contextlib
import json
import os
import re
from typing import Any

from ansible.plugins.loader import module_loader

from ..patching import hook
from ..protocol import Explanation
from ..secrets import values
from ..transport import looking, shielded
from . import sources

_ACTION = "ansible.plugins.action:ActionBase"
_FRAME = re.compile(r'^\s*File "(?:master:)?([^"]+)", line (\d+)', re.M)
_CAPTURED = re.compile(r'("formatted_traceback": ?)("(?:[^"\\]|\\.)*")')
_asked = False
#: What the latest module sent only because we asked.
_kept = ""


@hook(_ACTION + "._update_module_args", "variables")
def _ask(original: Any, action: Any, name: Any, arguments: Any, *args: Any, **kwargs: Any) -> Any:
    """From 2.19 a module keeps its traceback to itself unless it is asked for it."""
    global _asked, _kept
    answer = original(action, name, arguments, *args, **kwargs)
    if looking.active:  # the other engine's prediction, or a preview
        return answer
    wanted = arguments.get("_ansible_tracebacks_for")
    _asked, _kept = wanted == [] and not action._task.async_val, ""
    if _asked:
        arguments["_ansible_tracebacks_for"] = ["error"]
    return answer


@hook(_ACTION + "._parse_returned_data", "variables")
def _take(original: Any, action: Any, returned: Any, *args: Any, **kwargs: Any) -> Any:
    """Take it out again, so that the play gets the result that it would have had."""
    global _kept
    text = returned.get("stdout")
    if (
        _asked
        and not looking.active
        and isinstance(text, str)
        and (found := _CAPTURED.search(text))
    ):
        with shielded("reading a traceback"):
            _kept = json.loads(found[2])
        returned = {**returned, "stdout": _CAPTURED.sub(r"\1null", text)}
    return original(action, returned, *args, **kwargs)


def explain(task: Any, result: dict[str, Any]) -> Explanation | None:
    crashed = "module_stderr" in result
    texts = [
        _kept,
        *(result.get(key) for key in ("module_stderr", "module_stdout", "exception") if crashed),
    ]
    text = next((each for each in texts if isinstance(each, str) and _FRAME.search(each)), "")
    text = text.replace("\r", "").rpartition("Traceback (most recent call last):\n")[2]
    raised = next((line for line in text.splitlines() if line[:1].strip()), "")
    if not raised or raised.startswith("Message:") or task.no_log:  # fail_json sends a stack too
        return None
    path = ""
    with contextlib.suppress(Exception):
        path = module_loader.find_plugin(task.action, collection_list=task.collections) or ""
    frames = _FRAME.findall(text)
    own = [
        int(line)
        for file, line in frames
        if path and os.path.basename(file) == os.path.basename(path)
    ]
    if not own or own[-1] > len(sources.lines(path)):
        return Explanation(
            values.text(raised), values.text(":".join(frames[-1])) if frames else "", "", []
        )
    line = sources.masked_line(path, own[-1]).strip()
    return Explanation(
        values.text(raised), sources.where((path, own[-1])), line, [], (), sources.send(path)
    )
