"""`why`: every definition of a variable, and of those that its value is made from."""

from __future__ import annotations

import re
from typing import Any

from .. import compat
from ..context import no_side_effects, run
from ..dataflow import definitions
from ..describe import sources
from ..describe.variables import LEFT_OUT, learn_secrets
from ..events import Layer, Merge
from ..rows import Definition, Origin
from ..secrets import learning, values
from . import edits
from .pause import Pause, Refusal


def _rows(name: str, merge: Merge) -> list[Definition]:
    return [
        Definition(
            values.text(found.layer),
            values.variable(name, found.value),
            sources.where(found.position),
            sources.send(found.position[0]) if found.position else "",
            found.position[1] if found.position else 0,
            wins=rank == 0,
        )
        for rank, found in enumerate(definitions.of(name, merge))
    ]


def _merge(host: Any, variables: Any) -> Merge:
    pause = run[Pause]
    with no_side_effects():
        compat.variables_for(run.strategy, pause.play, host, edits.latest(pause.task))
    merge = run[definitions.Merges].latest
    if run.in_worker and (name := variables.get("ansible_loop_var")) in variables:
        merge.layers.append(Layer(definitions.LOOP, {name: variables[name]}, []))
    return merge


def why(host: str, name: str, key: str) -> list[Origin]:
    """It runs nothing, so it follows every name in a template, whichever branch would be taken."""
    if not re.fullmatch(r"[A-Za-z_]\w*", name):
        raise Refusal("`why` takes the name of one variable.")
    with run[Pause].at(key):
        variables, real = run[Pause].variables_of(host), run[Pause].host(host)
        learn_secrets(real.name, variables)
        merge = _merge(real, variables)
    origins: list[Origin] = []
    pending = [(name, 0)]
    while pending:
        current, depth = pending.pop()
        if all(origin.name != current for origin in origins):
            origins.append(Origin(current, _rows(current, merge), depth))
            if current in variables and current not in LEFT_OUT:
                used = learning.names_in(variables[current]) - LEFT_OUT
                pending += [(each, depth + 1) for each in sorted(used, reverse=True)]
    return origins
