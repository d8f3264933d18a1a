"""The playbooks that are measured."""

from __future__ import annotations

import contextlib
import importlib.util
import itertools
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import yaml

sys.path.append(str(Path(__file__).parent.parent / "tests"))
import lab

os.environ["PBDEBUG_KEY"] = str(lab.KEY)
BIN = Path(sys.executable).parent
_PACKAGE = Path(importlib.util.find_spec("ansible_mitogen").origin).parent
MITOGEN = {
    "ANSIBLE_STRATEGY": "mitogen_linear",
    "ANSIBLE_STRATEGY_PLUGINS": str(_PACKAGE / "plugins/strategy"),
}


def environment(folder: Path) -> dict[str, str]:
    return {
        "PATH": f"{BIN}:/usr/bin:/bin",
        "HOME": str(folder),
        "LANG": "C.UTF-8",
        "PBDEBUG_KEY": os.environ["PBDEBUG_KEY"],
        "TERM": "xterm-256color",
        "USER": os.environ.get("USER", ""),
    }


def write(
    folder: Path,
    hosts: int,
    variables: dict[str, object],
    tasks: list[dict[str, object]],
    config: str = "",
) -> None:
    inventory = {"all": {"hosts": {f"host{n}": {} for n in range(hosts)}, "vars": variables}}
    (folder / "inventory.json").write_text(json.dumps(inventory))
    (folder / "ansible.cfg").write_text(
        f"[defaults]\ninventory = inventory.json\ntimeout = 90\n{config}"
    )
    named = [{"name": f"Task {number}", **task} for number, task in enumerate(tasks, 1)]
    (folder / "site.yml").write_text(
        yaml.safe_dump([{"hosts": "all", "gather_facts": False, "tasks": named}], sort_keys=False)
    )


def local(folder: Path, hosts: int, part: slice = slice(None), config: str = "") -> None:
    """Three commands, and seventeen tasks that stay on the controller."""
    light = itertools.cycle(
        [
            {"debug": {"msg": "{{ inventory_hostname }}"}},
            {"set_fact": {"seen": "{{ inventory_hostname }}"}},
        ]
    )
    tasks = [
        {"command": "true"} if number in (1, 9, 16) else json.loads(json.dumps(next(light)))
        for number in range(20)
    ]
    write(
        folder,
        hosts,
        {"ansible_connection": "local", "ansible_python_interpreter": sys.executable},
        tasks[part],
        config,
    )


@contextlib.contextmanager
def over_ssh(folder: Path) -> Iterator[None]:
    folder.chmod(0o755)
    (folder / "target").mkdir()
    (folder / "target").chmod(0o1777)
    (folder / "note.j2").write_text("{{ inventory_hostname }}\n")
    own = f"{folder}/target/{{{{ inventory_hostname }}}}"
    tasks: list[dict[str, object]] = [
        {"setup": {"gather_subset": ["min"]}},
        {"file": {"path": own, "state": "directory"}},
        {"template": {"src": "note.j2", "dest": f"{own}/note"}},
        {"lineinfile": {"path": f"{own}/lines", "line": "one", "create": True}},
        {"stat": {"path": f"{own}/note"}},
        {"command": "uname -r"},
    ]
    with lab.sshd(folder) as server:
        variables = {
            "ansible_host": "127.0.0.1",
            "ansible_user": server["USER"],
            "ansible_ssh_private_key_file": server["KEY"],
            "ansible_python_interpreter": "/usr/bin/python3",
            "ansible_port": server["PORT"],
        }
        ssh = f"[ssh_connection]\npipelining = true\nssh_args = -F {server['SSH_CONFIG']} -o ControlMaster=auto -o ControlPersist=3\n"
        write(
            folder,
            3,
            variables,
            tasks,
            f"host_key_checking = false\nremote_tmp = {folder}/target/tmp\n{ssh}",
        )
        yield


def reset(folder: Path) -> None:
    """Every run finds the same targets, and no ssh connection left open by the run before."""
    lab.until(lambda: not any(folder.glob(".ansible/cp/*")))
    for made in folder.glob("target/host*"):
        shutil.rmtree(made)


def task_times(folder: Path) -> list[float]:
    """Seconds from each task's banner to the next, under ansible-playbook alone."""
    env = {**environment(folder), "PYTHONUNBUFFERED": "1"}
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(
        ["ansible-playbook", "site.yml"], cwd=folder, env=env, **pipes
    ) as running:
        banners = [time.perf_counter() for line in running.stdout if line.startswith(b"TASK [")]
    return [after - before for before, after in itertools.pairwise(banners)]
