"""Times the TUI on a recording, without a terminal: python benchmarks/keys.py RECORDING

A key press is timed from the key event until the screen has been composed again.
"""

from __future__ import annotations

import asyncio
import json
import resource
import sys
import time
from pathlib import Path

from textual import events

from pbdebug.cli.entry import collecting_seldom
from pbdebug.session.recorded import RecordedSession
from pbdebug.tui.app import DebuggerApp

KEYS = (
    "n n n p j j k d ] ] [ 1 j escape 2 escape 3 escape 5 n n 6 n j 7 k 4 j escape "
    "G g pagedown m j l escape tab j tab j escape"
)
NAMES = {"]": "right_square_bracket", "[": "left_square_bracket"}
ROUNDS = 8


async def settle(app: DebuggerApp) -> None:
    """Wait until every message is handled and every read is back, then paint."""
    nodes = [app, *app.main.walk_children(with_self=True)]
    quiet = 0
    while quiet < 5:
        await asyncio.sleep(0.0005 if app.main.worker.pending else 0)
        busy = app.main.worker.pending or any(node.message_queue_size for node in nodes)
        quiet = 0 if busy else quiet + 1
    # Textual would do this at its next frame; waiting for that would time the frame rate.
    app.main._on_timer_update()


async def measure(path: Path) -> dict[str, float]:
    started = time.perf_counter()
    with RecordedSession.open(path) as session:
        app = DebuggerApp(session)
        async with app.run_test(size=(120, 36)):
            await settle(app)
            opened = time.perf_counter() - started
            presses = []
            for key in KEYS.split() * ROUNDS:
                started = time.perf_counter()
                app.post_message(events.Key(NAMES.get(key, key), key if len(key) == 1 else None))
                await settle(app)
                presses.append(time.perf_counter() - started)
                await asyncio.sleep(0.02)
    presses.sort()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {
        "open_seconds": round(opened, 4),
        "key_p50_seconds": round(presses[len(presses) // 2], 4),
        "key_p99_seconds": round(presses[len(presses) * 99 // 100], 4),
        "peak_rss_mb": round(peak / (2**20 if sys.platform == "darwin" else 2**10), 1),
    }


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("Usage: python benchmarks/keys.py RECORDING")
    with collecting_seldom():  # as `pbdebug open` does
        print(json.dumps(asyncio.run(measure(Path(sys.argv[1])))))
