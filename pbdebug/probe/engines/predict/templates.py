"""Gives the prediction the live task's template results, so no lookup runs twice and `random` agrees."""

from __future__ import annotations

from typing import Any

from ... import compat
from ...patching import hook
from ..observe import tracing

#: By text and by whose variables it saw. The flag says that it went into the connection's options.
_results: dict[tuple[str, bool], tuple[Any, bool]] = {}
_owner: Any = None


@hook(compat.template_method(), "shadow")
def _template(original: Any, templar: Any, *args: Any, **kwargs: Any) -> Any:
    global _owner
    _skip_stackwalk = True
    trace = tracing.current
    text = args[0] if args else kwargs.get("variable")
    if (
        trace is None
        or not isinstance(text, str)
        or "{" not in text
        or "STOP" in str(kwargs.get("mode"))
    ):
        return original(templar, *args, **kwargs)
    key = (str(text), "ansible_delegated_vars" in templar.available_variables)
    if trace.predicted:
        return _results[key][0] if key in _results else original(templar, *args, **kwargs)
    if _owner is not trace:
        _results.clear()
        _owner = trace
    result = original(templar, *args, **kwargs)
    in_options = trace.within[:1] == ["_set_connection_options"]
    if in_options or not _results.get(key, (None, False))[1]:
        _results[key] = (result, in_options)
    return result
