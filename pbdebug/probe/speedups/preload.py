"""Does once, before a fork, what every worker would otherwise do for itself.

That pays for what the probe adds to each task. None of it changes what a task does.
"""

from __future__ import annotations

import functools
from typing import Any

from .. import compat
from ..context import no_side_effects, run
from ..describe import positions
from ..feature import Feature
from ..hooks import stand_ins
from ..secrets.masking import masker


@functools.cache
def _jinja(loader: Any) -> None:
    """The first template in a process compiles Jinja's lexer, and loads Ansible's filters."""
    compat.render(loader, {}, compat.trust("{{ 1 | default(1) | bool }}"))


class Preload(Feature):
    def patched(self) -> None:
        stand_ins.remember_compiled()
        stand_ins.remember_connection_plugins()

    def waiting(self) -> None:
        with no_side_effects():
            _jinja(run.strategy._loader)
            masker.needles.index()
            positions.index_new_files()
