"""The ways to run a workload's playbook: alone, under pbdebug, and under the tools that it rivals."""

from __future__ import annotations

import functools
import os
import subprocess
import sys
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

import terminal
import uv
import workloads
from measuring import call
from workloads import BIN

PLAIN, PLAIN_MITOGEN, TWIN = "ansible-playbook", "ansible-playbook, Mitogen", "twin"
Contenders = dict[str, Callable[[], object]]


def ours(folder: Path) -> Contenders:
    """Each stands as near as it can to the plain run that it is set against."""
    plain, run = [BIN / "ansible-playbook", "site.yml"], [BIN / "pbdebug", "run", "site.yml"]
    return {
        "TUI on continue, shadow": lambda: terminal.play_through(folder),
        "run --compare off": lambda: call([*run, "--compare", "off"], folder),
        PLAIN: lambda: call(plain, folder),
        "run, shadow": lambda: call(run, folder),
        "run, rehearse": lambda: call([*run, "--compare", "rehearse"], folder),
        PLAIN_MITOGEN: lambda: call(plain, folder, **workloads.MITOGEN),
        TWIN: lambda: call([*run, "--compare", "twin"], folder),
    }


def everyone(folder: Path) -> Contenders:
    tools = _other_tools()
    callback = next(tools.glob("lib/*/site-packages/ara/plugins/callback"))
    navigator = [tools / "bin/ansible-navigator", "run", "site.yml"]
    navigator += ["--ee", "false", "--mode", "stdout"]
    path, playbook = f"{tools}/bin:{os.environ['PATH']}", tools / "bin/ansible-playbook"
    return {
        "ansible-navigator": lambda: call(navigator, folder, PATH=path),
        **ours(folder),
        "ARA, offline": lambda: call(
            [playbook, "site.yml"], folder, ANSIBLE_CALLBACK_PLUGINS=str(callback)
        ),
    }


@functools.cache
def _other_tools() -> Path:
    """ansible-navigator and ARA, on the same ansible-core as ours."""
    home = Path(__file__).parent.parent / ".cache/other-tools"
    wanted = [f"ansible-core=={version('ansible-core')}", "ansible-navigator", "ara[server]"]
    for arguments in (
        ["venv", "--allow-existing", "-p", sys.executable, home],
        ["pip", "install", "--compile-bytecode", "-p", home, *wanted],
    ):
        subprocess.run([uv.find_uv_bin(), "-q", *arguments], check=True)
    return home
