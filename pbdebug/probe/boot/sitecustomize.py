"""Starts the probe as soon as ansible-playbook has imported its command line.

A callback plugin would load too late: vault decryption comes before it. Where Python ignores
PYTHONPATH, `pbdebug_probe` starts the probe instead. If neither does, ansible-playbook is left
with an extra-variables file that does not exist, so no play runs unwatched.
"""

from __future__ import annotations

import gc
import importlib
import importlib.machinery
import importlib.util
import os
import sys
from typing import Any

#: In the word --extra-vars=@FOLDER/pbdebug-probe-SIDE. The socket is in that folder.
MARK = "/pbdebug-probe-"
PACKAGE = "_pbdebug_probe"
HERE = os.path.dirname(os.path.abspath(__file__))
#: Each variable to which pbdebug has added an entry, with its separator and that entry.
ADDED = {
    "PYTHONPATH": (os.pathsep, HERE),
    "ANSIBLE_INVENTORY_PLUGINS": (os.pathsep, HERE),
    "ANSIBLE_INVENTORY_ENABLED": (",", "pbdebug_probe"),
}


def flag() -> str | None:
    return next((w for w in sys.argv if w.startswith("--extra-vars=@") and MARK in w), None)


def restore_environment() -> None:
    """Take our entries back out of what Ansible, its tasks and its lookups can see."""
    for name, (separator, ours) in ADDED.items():
        entries = os.environ.get(name, "").split(separator)
        if entries == [ours]:
            del os.environ[name]
        elif ours in entries:
            entries.remove(ours)
            os.environ[name] = separator.join(entries)


def start(word: str) -> None:
    sys.argv.remove(word)
    folder = os.path.dirname(HERE)
    spec = importlib.util.spec_from_file_location(
        PACKAGE, os.path.join(folder, "__init__.py"), submodule_search_locations=[folder]
    )
    assert spec
    sys.modules[PACKAGE] = importlib.util.module_from_spec(spec)
    workspace, _, side = word.partition("@")[2].rpartition(MARK)
    importlib.import_module(PACKAGE + ".start").start(workspace + "/control", int(side))


class _AfterCliImport:
    def __init__(self, word: str) -> None:
        self._word = word

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != "ansible.cli":
            return None
        sys.meta_path.remove(self)
        restore_environment()
        if os.environ.get("PBDEBUG_SPEEDUPS") != "0":
            gc.disable()  # until the imports are done: see speedups/collector.py
        spec: Any = importlib.util.find_spec(name)
        execute = spec.loader.exec_module

        def exec_module(module: Any) -> None:
            execute(module)
            self._patch(module.CLI)

        spec.loader.exec_module = exec_module
        return spec

    def _patch(self, cli: Any) -> None:
        execute = cli.cli_executor.__func__

        def cli_executor(cls: Any, *args: Any, **kwargs: Any) -> Any:
            start(self._word)
            return execute(cls, *args, **kwargs)

        cli.cli_executor = classmethod(cli_executor)


def _run_the_one_we_hide() -> None:
    sys.path[:] = [entry for entry in sys.path if entry != HERE]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize")
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


if __name__ == "sitecustomize":
    _run_the_one_we_hide()
    if given := flag():
        sys.meta_path.insert(0, _AfterCliImport(given))
