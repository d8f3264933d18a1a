"""Workloads in which the modules' own time does not hide pbdebug's. `size` is 1 or 10."""

from __future__ import annotations

import base64
import json
import random
import sys
from collections.abc import Callable
from pathlib import Path

import workloads

LOCAL = {"ansible_connection": "local", "ansible_python_interpreter": sys.executable}
PIPELINING = "[connection]\npipelining = true\n"


def _key(chance: random.Random, length: int) -> str:
    return base64.b64encode(chance.randbytes(length)).decode()


def late_secrets(folder: Path, size: int) -> None:
    """500 users with keys become secret in a later `no_log` include, on 10 hosts"""
    chance = random.Random(1)
    users = [
        {"name": f"user{n:05}", "key": f"ssh-ed25519 {_key(chance, 51)}"} for n in range(500 * size)
    ]
    (folder / "later.yml").write_text(
        '- {set_fact: {count: "{{ users | length }}"}, no_log: true}\n'
    )
    workloads.write(
        folder, 10, {**LOCAL, "users": users}, [{"debug": {}}, {"include_tasks": "later.yml"}]
    )


def no_log_output(folder: Path, size: int) -> None:
    """A `no_log` command registers 5,000 lines"""
    chance = random.Random(2)
    (folder / "lines").write_text("".join(f"{n} {_key(chance, 24)}\n" for n in range(5000 * size)))
    tasks = [{"command": "cat lines", "no_log": True, "register": "out"}, {"debug": {}}]
    workloads.write(folder, 1, LOCAL, tasks)


def many_secrets(folder: Path, size: int) -> None:
    """2,000 secrets, and a command that prints 1 MB"""
    chance = random.Random(3)
    secrets = {f"app{n}_password": _key(chance, 15) for n in range(2000 * size)}
    (folder / "text").write_text("".join(_key(chance, 74) + "\n" for _ in range(10_000 * size)))
    workloads.write(folder, 1, {**LOCAL, **secrets}, [{"command": "cat text"}])


def shared_variable(folder: Path, size: int) -> None:
    """A group variable with 5,000 keys, on 100 hosts"""
    table = {f"entry{n}": f"value {n}" for n in range(5000 * size)}
    workloads.write(folder, 100, LOCAL, [{"debug": {}}])
    (folder / "group_vars").mkdir(exist_ok=True)
    (folder / "group_vars/all.json").write_text(json.dumps({"table": table}))


def light_tasks(folder: Path, size: int) -> None:
    """`set_fact` and `debug` on 200 hosts"""
    tasks = [{"set_fact": {"seen": "{{ inventory_hostname }}"}}, {"debug": {"var": "seen"}}]
    workloads.write(folder, 200 * size, LOCAL, tasks)


def long_loop(folder: Path, size: int) -> None:
    """One loop of 3,000 `debug` items"""
    task = {"debug": {"msg": "{{ item }}"}, "loop": f"{{{{ range({3000 * size}) | list }}}}"}
    workloads.write(folder, 1, LOCAL, [task])


def growing_list(folder: Path, size: int) -> None:
    """A list that is built up by 600 `set_fact` items"""
    more = "{{ names | default([]) + ['name' ~ item] }}"
    task = {"set_fact": {"names": more}, "loop": f"{{{{ range({600 * size}) | list }}}}"}
    workloads.write(folder, 1, LOCAL, [task])


def usual(folder: Path, size: int) -> None:
    """10 local hosts by 20 tasks, 3 of them modules, with pipelining"""
    workloads.local(folder, 10 * size, config=PIPELINING)


Workload = Callable[[Path, int], None]
#: These are also run at ten times their size.
DATA: tuple[Workload, ...] = (late_secrets, no_log_output, many_secrets, shared_variable)
WORKLOADS: tuple[Workload, ...] = (*DATA, light_tasks, long_loop, growing_list, usual)
