"""Does once, before a fork, what every worker would otherwise do for itself.

That pays for what the probe adds to each task. None of it changes what a task does.
"""

from __future__ import annotations

import functools
from typing import Any, Callable

from .. import compat
from ..describe import positions
from ..secrets.masking import masker
from ..transport import no_side_effects, shielded
from . import ENABLED, collector

#: What the mode needs loaded of the engine that is not live.
engines: list[Callable[[], None]] = []


@functools.cache
def _jinja(loader: Any) -> None:
    """The first template in a process compiles Jinja's lexer, and loads Ansible's filters."""
    compat.render(loader, {}, compat.trust("{{ 1 | default(1) | bool }}"))


def before_fork(loader: Any) -> None:
    for load in engines:
        with shielded("loading the other engine"):
            load()
    with shielded("warming up"), no_side_effects():
        if ENABLED:
            _jinja(loader)
        masker.needles.index()
        positions.index_new_files()
    collector.before_fork()
