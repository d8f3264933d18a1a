"""Gives the prediction the live task's template results, so no lookup runs twice and `random` agrees."""

from __future__ import annotations

from typing import Any

from ...context import run
from ...events import NO_ANSWER, Rendering
from ...feature import Feature
from ..observe import tracing


class _Results(dict[tuple[str, bool], tuple[Any, bool]]):
    """By text and by whose variables it saw. The flag says that it went into the connection's options."""


def _key(rendering: Rendering) -> tuple[str, bool]:
    return str(rendering.text), "ansible_delegated_vars" in rendering.variables


class LiveTemplates(Feature):
    def rendering_began(self, rendering: Rendering) -> None:
        trace = tracing.current()
        if run.item and trace and trace.predicted and not (rendering.bare or rendering.asking):
            rendering.answer = run.item[_Results].get(_key(rendering), (NO_ANSWER,))[0]

    def rendered(self, rendering: Rendering) -> None:
        trace = tracing.current()
        if run.item and trace and not (trace.predicted or rendering.bare or rendering.asking):
            results, key = run.item[_Results], _key(rendering)
            in_options = trace.within[:1] == ["_set_connection_options"]
            if in_options or not results.get(key, (None, False))[1]:
                results[key] = (rendering.answer, in_options)
