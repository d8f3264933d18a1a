"""Drives the real TUI on a pseudo-terminal, in a workload's folder, and prints its timings."""

from __future__ import annotations

import json
import os
import sys
import time

import pexpect


def main(what: str) -> dict[str, float]:
    began = time.perf_counter()
    tui = pexpect.spawn(
        "pbdebug",
        ["site.yml"],
        dimensions=(36, 120),
        timeout=900,
        maxread=65536,
        searchwindowsize=200_000,
    )
    tui.delaybeforesend = None

    def press(key: str, until: str) -> float:
        pressed = time.perf_counter()
        tui.send(key)
        tui.expect_exact(until)
        return time.perf_counter() - pressed

    tui.expect_exact("paused before 1/")
    found = {"launch": time.perf_counter() - began}
    if what == "step":
        time.sleep(1)  # as a person would
        press("n", "paused before 2/")
        time.sleep(1)
        found["next"] = press("n", "paused before 3/")
    elif what == "keys":
        tui.send("c")
        answers = []
        for _ in range(8):
            tui.expect([pexpect.TIMEOUT], timeout=1)
            answers.append(press("?", "divergence"))
            tui.send("?")
        found["slowest"] = max(answers)
    if what == "continue":
        press("c", "ended")
        tui.send("q")
    else:
        tui.terminate()
    tui.expect(pexpect.EOF)
    return found


if __name__ == "__main__":
    print(json.dumps(main(sys.argv[1])), flush=True)
    os._exit(0)  # pexpect's own clean-up sleeps
