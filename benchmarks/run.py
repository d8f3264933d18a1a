"""Measures pbdebug beside ansible-playbook and other tools: `make benchmarks`.

Contenders are run in turn, round after round, and each figure is a median. Name sections to run only
those: `run.py local ssh latency fleet scale`. Other tools are installed into the checkout's .cache.
"""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import uv
import workloads

HERE = Path(__file__).parent
BIN = Path(sys.executable).parent
Sample = tuple[float, float]  # wall and CPU seconds


def _busy() -> float:
    """CPU seconds of the whole machine, which alone counts sshd and detached processes too."""
    user, nice, system = map(int, Path("/proc/stat").read_text().split()[1:4])
    return (user + nice + system) / os.sysconf("SC_CLK_TCK")


def timed(command: Sequence[object], folder: Path, **env: str) -> Sample:
    before, began = _busy(), time.perf_counter()
    done = subprocess.run(
        list(map(str, command)),
        cwd=folder,
        env={**workloads.environment(folder), **env},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    )
    wall, after = time.perf_counter() - began, _busy()
    if done.returncode not in (0, 10):
        sys.exit(f"{command} exited with {done.returncode}: {done.stderr[-2000:]}")
    return wall, after - before


def interleaved(contenders: dict[str, Callable[[], Sample]], rounds: int) -> dict[str, Sample]:
    samples: dict[str, list[Sample]] = {name: [] for name in contenders}
    for number in range(rounds):
        for name in list(contenders)[:: -1 if number % 2 else 1]:
            samples[name].append(contenders[name]())
    return {
        name: (statistics.median(s[0] for s in each), statistics.median(s[1] for s in each))
        for name, each in samples.items()
    }


def table(title: str, found: dict[str, Sample]) -> None:
    print(f"\n{title}\n\n| | Wall, s | CPU, s | Wall ratio | CPU ratio |\n|---|---|---|---|---|")
    for name, (wall, cpu) in found.items():
        bases = ["ansible-playbook", *(["ansible-playbook, Mitogen"] if name == "twin" else [])]
        base = [sum(found[each][part] for each in bases) for part in (0, 1)]
        print(
            f"| {name} | {wall:.2f} | {cpu:.2f} | {wall / base[0]:.2f} | {cpu / base[1]:.2f} |",
            flush=True,
        )


def other_tools() -> Path:
    """ansible-navigator and ARA, on the same ansible-core as ours."""
    from importlib.metadata import version

    home = HERE.parent / ".cache/other-tools"
    wanted = [f"ansible-core=={version('ansible-core')}", "ansible-navigator", "ara[server]"]
    subprocess.run(
        [uv.find_uv_bin(), "venv", "-q", "--allow-existing", "-p", sys.executable, home], check=True
    )
    subprocess.run(
        [uv.find_uv_bin(), "pip", "install", "-q", "--compile-bytecode", "-p", home, *wanted],
        check=True,
    )
    return home


def contenders(folder: Path, others: bool) -> dict[str, Callable[[], Sample]]:
    plain, ours = [BIN / "ansible-playbook", "site.yml"], [BIN / "pbdebug", "run", "site.yml"]
    found = {
        "ansible-playbook": lambda: timed(plain, folder),
        "ansible-playbook, Mitogen": lambda: timed(plain, folder, **workloads.MITOGEN),
        "run --compare off": lambda: timed([*ours, "--compare", "off"], folder),
        "run, shadow": lambda: timed(ours, folder),
        "TUI on continue, shadow": lambda: timed(
            [sys.executable, HERE / "terminal.py", "continue"], folder
        ),
        "twin": lambda: timed([*ours, "--compare", "twin"], folder),
    }
    if others:
        tools = other_tools()
        path = f"{tools}/bin:{os.environ['PATH']}"
        callback = next(tools.glob("lib/*/site-packages/ara/plugins/callback"))
        navigator = [
            tools / "bin/ansible-navigator",
            "run",
            "site.yml",
            "--ee",
            "false",
            "--mode",
            "stdout",
        ]
        found["ansible-navigator"] = lambda: timed(navigator, folder, PATH=path)
        found["ARA, offline"] = lambda: timed(
            [tools / "bin/ansible-playbook", "site.yml"],
            folder,
            ANSIBLE_CALLBACK_PLUGINS=str(callback),
        )
    return found


def local(folder: Path, rounds: int) -> None:
    workloads.local(folder, hosts=10)
    table("10 local hosts by 20 tasks", interleaved(contenders(folder, others=True), rounds))


def ssh(folder: Path, rounds: int) -> None:
    with workloads.over_ssh(folder):
        table(
            "3 hosts over loopback ssh by 6 modules",
            interleaved(contenders(folder, others=True), rounds),
        )


def fleet(folder: Path, rounds: int) -> None:
    workloads.local(folder, hosts=200, part=slice(2, 7))
    table(
        "200 local hosts by 5 controller tasks",
        interleaved(contenders(folder, others=False), rounds),
    )
    print(
        f"\nSlowest answer to a key meanwhile: {_report('terminal.py', 'keys', folder=folder)['slowest']:.2f} s"
    )


def _report(script: str, *arguments: object, folder: Path) -> dict[str, float]:
    command = [sys.executable, str(HERE / script), *map(str, arguments)]
    return json.loads(
        subprocess.check_output(command, cwd=folder, env=workloads.environment(folder))
    )


def latency(folder: Path, rounds: int) -> None:
    workloads.local(folder, hosts=10)
    rows = []
    for _ in range(rounds):
        listing = timed([BIN / "ansible-playbook", "site.yml", "--list-tasks"], folder)[0]
        ours = _report("terminal.py", "step", folder=folder)
        rows.append((listing, ours["launch"], workloads.first_tasks(folder)[1], ours["next"]))
    listing, launch, own, step = map(statistics.median, zip(*rows, strict=True))
    print(
        f"\nLaunch to paused: {launch:.2f} s, {launch / listing:.2f} times --list-tasks ({listing:.2f} s)"
    )
    print(
        f"n to the result on screen: {step:.2f} s, {step / own:.2f} times the task's own {own:.2f} s",
        flush=True,
    )


def scale(folder: Path, rounds: int) -> None:
    print(
        "\n| Hosts by tasks | File, MB | Open, s | Key p99, ms | Peak, MB | report, s | diff, s |\n|"
        + "---|" * 7
    )
    for hosts, tasks in ((10, 20), (100, 500), (1000, 500)):
        path = folder / f"{hosts}.pbd"
        timed([sys.executable, HERE / "generate.py", path, hosts, tasks], folder)
        keys = _report("keys.py", path, folder=folder)
        report = timed([BIN / "pbdebug", "report", path, "--format", "json"], folder)[0]
        diff = timed([BIN / "pbdebug", "diff", path, path], folder)[0]
        figures = f"{path.stat().st_size / 1e6:.1f} | {keys['open_seconds']:.2f} | {keys['key_p99_seconds'] * 1000:.0f} | {keys['peak_rss_mb']:.0f} | {report:.2f} | {diff:.2f}"
        print(f"| {hosts} by {tasks} | {figures} |", flush=True)


if __name__ == "__main__":
    sections = {each.__name__: each for each in (local, ssh, latency, fleet, scale)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", default=list(sections))
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    for section in args.sections:
        with tempfile.TemporaryDirectory(prefix="pbb", ignore_cleanup_errors=True) as name:
            sections[section](Path(name), args.rounds)
