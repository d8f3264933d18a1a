"""Measures pbdebug beside ansible-playbook and other tools: `make benchmarks`.

Name sections to run only those. Other tools are installed into the checkout's .cache.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import median

import contenders
import costs
import questions
import terminal
import workloads
from contenders import PLAIN, PLAIN_MITOGEN, TWIN
from measuring import call, interleaved, ratio, table, timed
from outside import importing, outside, replay_memory
from parts import dataflow, sealing
from workloads import BIN

HERE = Path(__file__).parent
SIZES = ("10x20", "100x500", "1000x500")


def _race(title: str, runners: contenders.Contenders, folder: Path, rounds: int) -> None:
    samples = interleaved(runners, rounds, lambda: workloads.reset(folder))
    rows = []
    for name, own in samples.items():
        bases = [samples[PLAIN], *([samples[PLAIN_MITOGEN]] if name == TWIN else [])]
        row = [name]
        for part in (0, 1):  # wall, then CPU
            seconds = [sample[part] for sample in own]
            base = [sum(sample[part] for sample in each) for each in zip(*bases, strict=True)]
            row += [f"{median(seconds):.1f}", ratio(seconds, base)]
        rows.append(row)
    table(f"{title}, {rounds} rounds", ["", "Wall, s", "Wall ratio", "CPU, s", "CPU ratio"], rows)


def local(folder: Path, rounds: int = 3) -> None:
    workloads.local(folder, hosts=10)
    _race("10 local hosts by 20 tasks", contenders.everyone(folder), folder, rounds)


def ssh(folder: Path, rounds: int = 5) -> None:
    with workloads.over_ssh(folder):
        _race("3 hosts over ssh by 6 modules", contenders.everyone(folder), folder, rounds)


def fleet(folder: Path, rounds: int = 1) -> None:
    workloads.local(folder, hosts=200, part=slice(7))
    _race("200 local hosts by 7 tasks", contenders.ours(folder), folder, rounds)
    answers = terminal.answers_while_running(folder)
    print(
        f"\n{len(answers)} keys during a run: median {median(answers):.2f} s, slowest {max(answers):.2f} s",
        flush=True,
    )


def _costs(folder: Path, rounds: int, size: int) -> None:
    plain, run = [BIN / "ansible-playbook", "site.yml"], [BIN / "pbdebug", "run", "site.yml"]
    rows = []
    for make in costs.WORKLOADS if size == 1 else costs.DATA:
        (own := folder / make.__name__).mkdir()
        make(own, size)
        peaks: dict[str, float] = {}

        def measured(
            name: str,
            command: list[object],
            own: Path = own,
            peaks: dict[str, float] = peaks,
            **env: str,
        ) -> None:
            peaks[name] = call(command, own, **env)

        runners = {
            "plain": partial(measured, "plain", plain),
            "ours": partial(measured, "ours", run),
        }
        found = interleaved(runners, rounds, lambda: None)
        walls, cpus = (
            {name: [each[part] for each in found[name]] for name in found} for part in (0, 1)
        )
        rows.append(
            [
                str(make.__doc__),
                f"{median(cpus['plain']):.1f}",
                ratio(cpus["ours"], cpus["plain"]),
                ratio(walls["ours"], walls["plain"]),
                f"{peaks['plain']:.0f}, {peaks['ours']:.0f}",
            ]
        )
    heading = [
        "Workload",
        "Plain CPU, s",
        "CPU",
        "Wall",
        "Peak MB: plain, ours",
    ]
    table(f"Cost in shadow mode at size {size}, {rounds} rounds", heading, rows)


def cost(folder: Path, rounds: int = 3) -> None:
    _costs(folder, rounds, 1)


def growth(folder: Path, rounds: int = 1) -> None:
    _costs(folder, rounds, 10)


def latency(folder: Path, rounds: int = 7) -> None:
    workloads.local(folder, hosts=10, part=slice(4))
    listing = [BIN / "ansible-playbook", "site.yml", "--list-tasks"]
    plain, ours = [], []
    for _ in range(rounds):
        plain.append([timed(lambda: call(listing, folder)).wall, *workloads.task_times(folder)])
        ours.append(terminal.step(folder, tasks=3))
    names = ("Launch to paused, over --list-tasks", "n on debug", "n on command", "n on set_fact")
    rows = [
        [name, f"{median(base):.2f}", f"{median(own):.2f}", ratio(own, base)]
        for name, base, own in zip(
            names, zip(*plain, strict=True), zip(*ours, strict=True), strict=True
        )
    ]
    table(f"Waiting, {rounds} rounds", ["", "ansible-playbook, s", "pbdebug, s", "Ratio"], rows)


def _browse(folder: Path, size: str) -> dict[str, float]:
    first, second = (folder / f"{size}-{copy}.pbd" for copy in "ab")
    keys = json.loads(subprocess.check_output([sys.executable, HERE / "keys.py", first]))
    peaks = [keys["peak_rss_mb"]]

    def seconds(*arguments: object) -> float:
        return timed(lambda: peaks.append(call([BIN / "pbdebug", *arguments], folder))).wall

    return {
        "File, MB": first.stat().st_size / 1e6,
        "Open, ms": keys["open_seconds"] * 1000,
        "Key p99, ms": keys["key_p99_seconds"] * 1000,
        "report, s": seconds("report", first, "--format", "json"),
        "diff, s": seconds("diff", first, second),
        **questions.answers(first),
        "Peak, MB": max(peaks),
    }


def scale(folder: Path, rounds: int = 3) -> None:
    call([sys.executable, HERE / "generate.py", folder, *SIZES], folder)
    found = [{size: _browse(folder, size) for size in SIZES} for _ in range(rounds)]
    columns = list(found[0][SIZES[0]])
    rows = [
        [size, *(f"{median(each[size][column] for each in found):.4g}" for column in columns)]
        for size in SIZES
    ]
    for base in SIZES[:-1]:
        ratios = [
            ratio(
                [each[SIZES[-1]][column] for each in found], [each[base][column] for each in found]
            )
            for column in columns
        ]
        rows.append([f"{SIZES[-1]} over {base}", *ratios])
    table(f"Large recordings, {rounds} rounds", ["Hosts by tasks", *columns], rows)


if __name__ == "__main__":
    sections = {
        each.__name__: each
        for each in (
            local,
            ssh,
            outside,
            dataflow,
            sealing,
            questions.causes,
            replay_memory,
            cost,
            growth,
            latency,
            fleet,
            scale,
            importing,
        )
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(sections))
    parser.add_argument("--rounds", type=int, help="instead of each section's own number")
    args = parser.parse_args()
    if unknown := [name for name in args.sections if name not in sections]:
        parser.error(f"there is no section {unknown[0]!r}; choose from {', '.join(sections)}")
    if args.rounds is not None and args.rounds < 1:
        parser.error("--rounds must be at least 1")
    for section in args.sections or sections:
        with tempfile.TemporaryDirectory(prefix="pbb", ignore_cleanup_errors=True) as name:
            sections[section](Path(name), **({"rounds": args.rounds} if args.rounds else {}))
