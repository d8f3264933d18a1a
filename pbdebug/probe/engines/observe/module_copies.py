"""Gives Mitogen a module under a new path: it keeps what it has read, on every host, by path."""

from __future__ import annotations

import hashlib
import os
from typing import Any, Callable

from ansible import constants

from ...patching import hook, replaced
from . import tracing

#: The modules that have been saved again during the run.
edited: set[str] = set()
#: Each is given a module's path, its source and Mitogen's invocation, and returns the source to run.
rewriters: list[Callable[[str, bytes, Any], bytes]] = []


def _copy(path: str, source: bytes) -> str:
    # The whole path is kept, as it says which collection the module is from.
    folder = os.path.join(constants.DEFAULT_LOCAL_TMP, hashlib.sha256(source).hexdigest()[:12])
    if not os.path.exists(copy := folder + os.path.abspath(path)):
        os.makedirs(os.path.dirname(copy), exist_ok=True)
        with open(draft := f"{copy}.{os.getpid()}", "wb") as file:
            file.write(source)
        os.replace(draft, copy)
    return str(copy)


@hook("ansible_mitogen.planner:invoke", "variables")
def _invoke(original: Any, invocation: Any) -> Any:
    from ansible_mitogen.loaders import module_loader

    real = tracing.current is None or not tracing.current.predicted or tracing.current.looking
    path = (
        module_loader.find_plugin(invocation.module_name, "")
        if real and (edited or rewriters)
        else None
    )
    if not path:
        return original(invocation)
    with open(path, "rb") as file:
        source = pristine = file.read()
    for rewrite in rewriters:
        source = rewrite(path, source, invocation)
    if source is pristine and path not in edited:
        return original(invocation)
    with replaced(module_loader, "find_plugin", lambda *_, **__: _copy(path, source)):
        return original(invocation)
