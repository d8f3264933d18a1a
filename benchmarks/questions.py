"""How long a recording takes to answer."""

from __future__ import annotations

import subprocess
import sys
import time
from pathlib import Path
from statistics import median

import costs
import workloads
from measuring import table
from workloads import BIN

from pbdebug.session.api import Scope
from pbdebug.session.recorded import RecordedSession

_EXPRESSIONS = (
    "setting_7 | upper ~ last",
    "ansible_facts.system ~ groups.all | length",
    "hostvars[groups.all[3]].last",
)
# In a new process, as loading that code is a part of the cost.
_CAUSES = """
import sys, time
from pathlib import Path
from pbdebug.session.recorded import RecordedSession

with RecordedSession.open(Path(sys.argv[1])) as session:
    began = time.perf_counter()
    assert session.causes()[0].origin
    print(time.perf_counter() - began)
"""


def answers(recording: Path) -> dict[str, float]:
    """The first includes opening. Each later one is at another host."""
    seconds, began = [], time.perf_counter()
    with RecordedSession.open(recording) as session:
        for host, expression in enumerate(_EXPRESSIONS * 2):
            session.evaluate(Scope(len(session.summary.steps) - 1, host), expression)
            seconds.append(time.perf_counter() - began)
            began = time.perf_counter()
    return {"First answer, s": seconds[0], "Slowest later one, s": max(seconds[1:])}


def causes(folder: Path, rounds: int = 5) -> None:
    tasks = [{"set_fact": {f"v{n}": f"{{{{ v{n - 1} }}}}"}} for n in range(1, 500)]
    workloads.write(
        folder, 10, {**costs.LOCAL, "v0": {"a": 1}}, [*tasks, {"debug": {"msg": "{{ v499.b }}"}}]
    )
    command = [BIN / "pbdebug", "run", "site.yml", "--record", "run.pbd"]
    env = workloads.environment(folder)
    subprocess.run(command, cwd=folder, env=env, capture_output=True, stdin=subprocess.DEVNULL)
    ask = [sys.executable, "-c", _CAUSES, folder / "run.pbd"]
    seconds = [float(subprocess.check_output(ask, env=env)) for _ in range(rounds)]
    rows = [
        [
            "500 tasks on 10 hosts",
            f"{median(seconds):.2f} ({min(seconds):.2f} to {max(seconds):.2f})",
        ]
    ]
    table(f"Working out causes, {rounds} rounds", ["A failed run of", "Seconds"], rows)
