"""Gives Python one large block for the frames of a run.

From 3.11, Python keeps frames in blocks of 16 KB, and frees a block as soon as it is empty. A call
that is made again and again at the edge of one maps and unmaps memory each time, and our hooks
make the stack deeper. A frame that is too large for such a block gets one of the next power of two,
and the frames above it use the rest (`push_chunk` in Python/pystate.c).
"""

from __future__ import annotations

from typing import Any

from ..feature import Feature, Proceed

#: Words. That leaves 512 KB of a block of 1 MB, and pages that are not used take no memory.
_LARGE_FRAME = 1 << 16


class Frames(Feature):
    def around_run(self, executor: Any, proceed: Proceed) -> Any:
        _skip_stackwalk = True
        return proceed()

    around_run.__code__ = around_run.__code__.replace(co_stacksize=_LARGE_FRAME)
