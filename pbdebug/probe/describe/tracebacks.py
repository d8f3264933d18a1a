"""Finds the exception of a module that raised, and the line of the module's own file."""

from __future__ import annotations

import contextlib
import json
import os
import re
from typing import Any

from ansible.plugins.loader import module_loader

from ..context import looking, run
from ..feature import Feature
from ..rows import Explanation
from ..secrets import values
from . import sources

_FRAME = re.compile(r'^\s*File "(?:master:)?([^"]+)", line (\d+)', re.M)
_CAPTURED = re.compile(r'("formatted_traceback": ?)("(?:[^"\\]|\\.)*")')


class _Traceback:
    asked = False
    #: What the latest module sent only because we asked.
    kept = ""


class Tracebacks(Feature):
    def module_arguments_ready(self, action: Any, module: str, arguments: dict[str, Any]) -> None:
        """From 2.19 a module keeps its traceback to itself unless it is asked for it."""
        if run.task and not looking.active:
            own, wanted = run.task[_Traceback], arguments.get("_ansible_tracebacks_for")
            own.asked, own.kept = wanted == [] and not action._task.async_val, ""
            if own.asked:
                arguments["_ansible_tracebacks_for"] = ["error"]

    def module_answered(self, returned: dict[str, Any]) -> None:
        """Take it out again, so that the play gets the result that it would have had."""
        text = returned.get("stdout")
        asked = run.task and run.task[_Traceback].asked and not looking.active
        if run.task and asked and isinstance(text, str) and (found := _CAPTURED.search(text)):
            returned["stdout"] = _CAPTURED.sub(r"\1null", text)
            run.task[_Traceback].kept = json.loads(found[2])


def explain(task: Any, result: dict[str, Any]) -> Explanation | None:
    crashed = "module_stderr" in result
    texts = [
        run.task[_Traceback].kept if run.task else "",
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
