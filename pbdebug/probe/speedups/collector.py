"""Keeps Python's cycle collector from work that frees nothing.

It is off during the imports, which make many objects and no garbage.
"""

import gc

from . import ENABLED

#: New objects. Python's 700 has a worker collect over and over while it parses a module.
_COLLECT_AFTER = 20_000


def after_imports() -> None:
    if ENABLED:
        gc.freeze()
        gc.set_threshold(_COLLECT_AFTER)
    gc.enable()


def before_fork() -> None:
    if ENABLED:
        gc.freeze()  # or a worker's first collection would copy most of the heap
