"""Does once, before a fork, what every worker would otherwise do for itself.

That pays for what the probe adds to each task. None of it changes what a task does.
"""

from __future__ import annotations

import functools
import gc
from typing import Any

from . import compat, locating
from .link import link, only_looking, shielded


@functools.cache
def _jinja(loader: Any) -> None:
    """The first template in a process compiles Jinja's lexer, and loads Ansible's filters."""
    compat.render(loader, {}, compat.trust("{{ 1 | default(1) | bool }}"))


def before_fork(loader: Any) -> None:
    if link.settings["shadow"]:
        from .shadow import replay

        with shielded("loading the other engine"):
            replay.preload()
    with shielded("warming up"), only_looking():
        _jinja(loader)
        locating.index_new_files()
    gc.freeze()  # or a worker's first collection would copy most of the heap
