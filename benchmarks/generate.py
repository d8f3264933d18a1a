"""Writes a large recording: `generate.py PATH HOSTS TASKS`.

One real run supplies the messages, with full facts. They are then fed, varied by host and task,
through the same intake, rules and store as in a live run.
"""

from __future__ import annotations

import dataclasses
import json
import random
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from pbdebug.model import Step
from pbdebug.runners.options import Options
from pbdebug.runners.ssh_config import Resolver
from pbdebug.session.board import Board
from pbdebug.session.intake import Intake
from pbdebug.session.live import LiveSession
from pbdebug.store import Recording

SEED_HOST = "seedhost"
PLAYBOOK = """
- hosts: all
  tasks:
    - {command: echo SEEDTASK, register: seen}
    - {stat: {path: /etc/passwd}, register: seen}
    - {copy: {content: "SEEDTASK {{ inventory_hostname }}", dest: "{{ playbook_dir }}/SEEDTASK"}}
    - {set_fact: {last: "SEEDTASK on {{ inventory_hostname }}"}}
    - {file: {path: "{{ playbook_dir }}/{{ item }}", state: directory}, loop: [a, b]}
    - {ping: , when: false}
    - {debug: {msg: SEEDTASK}}
    - {command: "true", environment: {DAY: 2024-01-02}}
"""
Kept = dict[str, list[tuple[str, str]]]


def seed() -> tuple[Board, Kept]:
    """Run the playbook on one host, and keep what the probe said about each step."""
    kept: Kept = {}

    class Listening(LiveSession):
        def _take(self, process: int, peer: Any, message: dict[str, Any]) -> None:
            if message["t"] in ("start", "item", "result", "status"):
                kept.setdefault(message["key"], []).append((message["t"], json.dumps(message)))
            super()._take(process, peer, message)

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "site.yml").write_text(PLAYBOOK)
        variables = {f"setting_{n}": f"value {n} of the fleet" for n in range(100)}
        variables |= {"ansible_connection": "local", "ansible_python_interpreter": sys.executable}
        (folder / "hosts.json").write_text(
            json.dumps({"all": {"hosts": {SEED_HOST: {}}, "vars": variables}})
        )
        options = Options(["site.yml", "-i", "hosts.json"], cwd=folder, record=folder / "seed.pbd")
        with Listening.start(options) as session:
            session.wait(lambda: session.state == "ended")
            return session.board, kept


def generate(path: Path, hosts: int, tasks: int) -> None:
    real, kept = seed()
    recording, board = Recording.create(path), Board(real.run)
    intake = Intake(board, recording, Resolver(".", {}))
    recording.put_source(
        "site.yml", "".join(f"- name: Task {n}\n  command: echo\n" for n in range(tasks))
    )
    chance, (facts, *ordinary, odd) = random.Random(1), real.steps
    for number in range(tasks):
        usual: Step = ordinary[number % len(ordinary)] if number else facts
        place = {
            "key": str(number),
            "site": str(number),
            "line": 2 * number + 1,
            "end": 2 * number + 2,
        }
        intake.step(dataclasses.replace(usual, name=f"Task {number}", order=(1, number), **place))
        for host in range(hosts):
            name = f"host{host:04}"
            template = odd if number % 10 == 7 and host == number % hosts else usual
            # Every result has its own clock readings, and every host its own facts.
            clock = f"{chance.randrange(10**6):06}"
            for kind, text in kept[template.key]:
                text = text.replace(SEED_HOST, name).replace("SEEDTASK", f"task{number}")
                text = text.replace('"delta": "0:00:00.', f'"delta": "0:00:00.{clock}')
                text = text.replace('"atime": 1', f'"atime": {clock}1'.replace(" 0", " 1"))
                text = text.replace('"ansible_nodename": "', f'"ansible_nodename": "{name}')
                getattr(intake, "on_" + kind)(0, {**json.loads(text), "key": str(number)})
            intake.output(0, f"ok: [{name}]")
        intake.flush()
    recording.close()


if __name__ == "__main__":
    began = time.monotonic()
    generate(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
    print(f"{Path(sys.argv[1]).stat().st_size / 1e6:.1f} MB in {time.monotonic() - began:.0f} s")
