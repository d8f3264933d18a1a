"""Writes large recordings: `generate.py FOLDER 1000x500 ...` makes 1000x500-a.pbd and -b.pbd.
With a third number, as in 1000x100x10, it writes what that many workers would leave instead.

One real run over loopback ssh supplies the messages, with full facts. They are then fed, varied by
host and task, through the same recorder, rules and store as in a live run. The two of a pair differ
as two runs of one play would: in their clock readings.
"""

from __future__ import annotations

import dataclasses
import json
import multiprocessing
import random
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import workloads

from pbdebug.keys import keyring
from pbdebug.probe import protocol
from pbdebug.probe.spool import Spool
from pbdebug.recorder import Recorder
from pbdebug.runners.options import Options
from pbdebug.session.live import LiveSession
from pbdebug.store import Recording
from pbdebug.store.summary import Summary

# Facts first, and last the one task that Mitogen cannot run.
PLAYBOOK = """
- hosts: host0
  tasks:
    - {command: echo SEEDTASK, register: seen}
    - {stat: {path: /etc/passwd}, register: seen}
    - {copy: {content: "SEEDTASK {{ inventory_hostname }}", dest: "{{ playbook_dir }}/target/SEEDTASK"}}
    - {set_fact: {last: "SEEDTASK on {{ inventory_hostname }}"}}
    - {file: {path: "{{ playbook_dir }}/target/{{ item }}", state: directory}, loop: [a, b]}
    - {ping: , when: false}
    - {debug: {msg: SEEDTASK}}
    - {command: "true", environment: {DAY: 2024-01-02}}
"""
#: Step key to the probe's messages about it, as JSON.
Kept = dict[str, list[str]]
_CLOCK = re.compile(r'("delta": "0:00:00\.|"atime": \d+\.)\d+')


def seed(folder: Path) -> tuple[Summary, Kept]:
    kept: Kept = {}

    take = Recorder.take

    def listening(recorder: Recorder, process: int, event: Any) -> None:
        if event["t"] in ("ssh", "value", "start", "take", "item", "result", "status", "flow"):
            kept.setdefault(event.get("key", "ssh"), []).append(json.dumps(event))
        take(recorder, process, event)

    (folder / "site.yml").write_text(PLAYBOOK)
    (folder / "group_vars").mkdir()
    (folder / "group_vars/all.json").write_text(
        json.dumps({f"setting_{n}": f"value {n} of the fleet" for n in range(100)})
    )
    options = Options(
        ["site.yml"], cwd=folder, env=workloads.environment(folder), record=folder / "seed.pbd"
    )
    with mock.patch.object(Recorder, "take", listening), LiveSession.start(options) as session:
        session.wait(lambda status: status.state == "ended")
        return session.summary, kept


def varied(texts: list[str], task: int, host: int, clock: int) -> Iterator[dict[str, Any]]:
    """Every host has its own name, address and facts, and every result its own clock readings."""
    name = f"host{host:04}"
    for text in texts:
        text = text.replace("host0", name).replace("SEEDTASK", f"task{task}")
        text = text.replace("127.0.0.1", f"127.1.{host // 250}.{host % 250 + 1}")
        text = text.replace('"ansible_nodename": "', f'"ansible_nodename": "{name}')
        yield {**json.loads(_CLOCK.sub(rf"\g<1>{clock:06}1", text)), "key": str(task)}


def events(
    real: Summary, kept: Kept, hosts: range, fleet: int, tasks: int, seed: str
) -> Iterator[Any]:
    for host in hosts:
        yield from varied(kept["ssh"], 0, host, 0)
    text = "".join(f"- name: Task {n}\n  command: echo\n" for n in range(tasks))
    yield {"t": "source", "name": "site.yml", "text": text}
    chance, (facts, *ordinary, odd) = random.Random(seed), real.steps
    for task in range(tasks):
        usual = ordinary[task % len(ordinary)] if task else facts
        place = {"key": str(task), "site": str(task), "line": 2 * task + 1, "end": 2 * task + 2}
        step = {**dataclasses.asdict(usual), "name": f"Task {task}", "order": (1, task), **place}
        yield {
            "t": "step",
            "step": step,
            "hosts": [f"host{host:04}" for host in hosts],
            "engine": "vanilla",
        }
        if not task:
            groups = {"all": [f"host{host:04}" for host in range(fleet)]}
            yield {"t": "roster", "key": "0", "variables": {"groups": groups}}
        for host in hosts:
            template = odd if task % 10 == 7 and host == task % fleet else usual
            yield from varied(kept[template.key], task, host, chance.randrange(10**6))
            yield {"t": "output", "text": f"ok: [host{host:04}]"}


def spool(path: Path, real: Summary, kept: Kept, hosts: range, fleet: int, tasks: int) -> None:
    header = {
        "t": "pbdebug",
        "protocol": protocol.VERSION,
        "version": "",
        "started": real.run.started,
    }
    header |= {"directory": "", "compare": "shadow", "engine": None}
    file = Spool(str(path), header, [keyring().public])
    for event in events(real, kept, hosts, fleet, tasks, path.name):
        file.send(protocol.encode(event))
    file.send(protocol.encode({"t": "end", "rc": 0, "error": None}))
    file.close()


def fill(recording: Recording, real: Summary, kept: Kept, hosts: int, tasks: int) -> None:
    recorder = Recorder(real.run, recording)
    for event in events(real, kept, range(hosts), hosts, tasks, recording.path.name):
        if event["t"] == "step":
            recorder.journal.flush()
        recorder.take(0, event)
    recorder.summary.run = real.run
    recorder.journal.flush()


def write(path: Path, real: Summary, kept: Kept, hosts: int, tasks: int) -> None:
    recording = Recording.create(path)
    fill(recording, real, kept, hosts, tasks)
    recording.close()


def main(folder: Path, sizes: list[str]) -> None:
    with tempfile.TemporaryDirectory(prefix="pbb") as name, workloads.over_ssh(Path(name)):
        real, kept = seed(Path(name))
        for size in sizes:
            hosts, tasks, *workers = map(int, size.split("x"))
            with multiprocessing.get_context("fork").Pool(2) as pool:
                if workers:
                    each = hosts // workers[0]
                    shares = [range(n, n + each) for n in range(0, hosts, each)]
                    pool.starmap(
                        spool,
                        [
                            (folder / f"{s.start}.pbdlog", real, kept, s, hosts, tasks)
                            for s in shares
                        ],
                    )
                else:
                    pool.starmap(
                        write,
                        [
                            (folder / f"{size}-{copy}.pbd", real, kept, hosts, tasks)
                            for copy in "ab"
                        ],
                    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
