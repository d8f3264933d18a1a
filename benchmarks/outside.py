"""Resume, replay, recording with no parent, and importing from many workers."""

from __future__ import annotations

import sys
from functools import partial
from pathlib import Path
from statistics import median

import costs
import workloads
from measuring import call, interleaved, ratio, table, timed
from workloads import BIN

PLAIN, RUN = [BIN / "ansible-playbook", "site.yml"], [BIN / "pbdebug", "run", "site.yml"]
ON = {"ANSIBLE_INVENTORY_ENABLED": "pbdebug_record,host_list,script,auto,yaml,ini,toml"}
#: A contender, and the one that it is set against.
_PAIRS = {
    "run, over run with PBDEBUG_TAPE=0": ("run", "untaped"),
    "--resume of a finished run, over run": ("resume", "run"),
    "--replay, over run": ("replay", "run"),
    "bundle, over ansible-playbook": ("bundle", "plain"),
    "exec, over ansible-playbook": ("exec", "plain"),
}


def _race(title: str, folder: Path, rounds: int) -> None:
    call([BIN / "pbdebug", "bundle", "."], folder)
    call([*RUN, "--record", "first.pbd"], folder)
    call(PLAIN, folder, **ON)  # Python compiles the bundle once
    runners = {
        "untaped": partial(call, RUN, folder, PBDEBUG_TAPE="0"),
        "run": partial(call, RUN, folder),
        "resume": partial(call, [*RUN, "--resume", "first.pbd"], folder),
        "replay": partial(call, [*RUN, "--replay", "first.pbd"], folder),
        "bundle": partial(call, PLAIN, folder, **ON),
        "plain": partial(call, PLAIN, folder),
        "exec": partial(call, [BIN / "pbdebug", "exec", "--", *PLAIN], folder),
    }
    found = interleaved(runners, rounds, lambda: workloads.reset(folder))
    rows = [
        [
            name,
            *(ratio(*([each[part] for each in found[side]] for side in pair)) for part in (0, 1)),
        ]
        for name, pair in _PAIRS.items()
    ]
    plain = median(each.wall for each in found["plain"])
    table(
        f"{title}, {rounds} rounds; ansible-playbook takes {plain:.1f} s", ["", "Wall", "CPU"], rows
    )


def outside(folder: Path, rounds: int = 5) -> None:
    with workloads.over_ssh(folder):
        _race("Resume and recording from outside, over ssh", folder, rounds)


def replay_memory(folder: Path, rounds: int = 1) -> None:
    rows = []
    for tasks in (10, 100):
        (own := folder / str(tasks)).mkdir()
        noise = {"shell": "head -c 300000 /dev/urandom | base64"}
        workloads.write(own, 2, costs.LOCAL, [dict(noise) for _ in range(tasks)], costs.PIPELINING)
        call([*RUN, "--compare", "off", "--record", "first.pbd"], own)
        peaks = [call([*RUN, "--resume", "first.pbd"], own) for _ in range(rounds)]
        rows.append(
            [str(tasks), f"{(own / 'first.pbd').stat().st_size / 1e6:.0f}", f"{median(peaks):.0f}"]
        )
    table("Replay's memory", ["Tasks", "Recording, MB", "Peak, MB"], rows)


def importing(folder: Path, rounds: int = 1) -> None:
    found = {}
    for hosts in (1000, 10_000):
        (own := folder / str(hosts)).mkdir()
        call([sys.executable, Path(__file__).with_name("generate.py"), own, f"{hosts}x100x10"], own)
        peaks: list[float] = []

        def work(own: Path = own, peaks: list[float] = peaks) -> None:
            (own / "run.pbd").unlink(missing_ok=True)
            peaks.append(call([BIN / "pbdebug", "import", ".", "--record", "run.pbd"], own))
            peaks.append(call([BIN / "pbdebug", "report", "run.pbd", "--format", "json"], own))

        found[hosts] = (
            [timed(work).wall for _ in range(rounds)],
            max(peaks),
            (own / "run.pbd").stat().st_size,
        )
    rows = [
        [
            f"{hosts:,}",
            f"{median(walls):.0f}",
            ratio(walls, found[1000][0]),
            f"{peak:.0f}",
            f"{size / 1e6:.0f}",
        ]
        for hosts, (walls, peak, size) in found.items()
    ]
    table(
        "import and report: 100 tasks from 10 workers",
        ["Hosts", "Seconds", "Ratio", "Peak, MB", "File, MB"],
        rows,
    )
