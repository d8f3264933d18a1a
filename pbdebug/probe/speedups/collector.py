"""Keeps Python's cycle collector from work that frees nothing.

It has been off during the imports, which make many objects and no garbage.
"""

import gc

from ..feature import Feature

#: New objects. Python's 700 has a worker collect over and over while it parses a module.
_COLLECT_AFTER = 20_000


class Collector(Feature):
    def patched(self) -> None:
        gc.freeze()
        gc.set_threshold(_COLLECT_AFTER)

    def waiting(self) -> None:
        gc.freeze()  # or a worker's first collection would copy most of the heap
