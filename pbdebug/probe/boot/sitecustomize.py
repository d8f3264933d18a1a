"""Starts the probe as soon as ansible-playbook has imported its command line.

A callback plugin would load too late: password prompts and vault decryption come before it. If this
file is never run, ansible-playbook rejects the flag below, so no play runs unwatched.
"""

from __future__ import annotations

import gc
import importlib
import importlib.machinery
import importlib.util
import os
import sys
from typing import Any

FLAG = "--pbdebug-probe="
PACKAGE = "_pbdebug_probe"
#: New objects. Python's 700 has a worker collect over and over while it parses a module.
COLLECT_AFTER = 20_000
HERE = os.path.dirname(os.path.abspath(__file__))


def _leave_no_trace() -> str:
    """Take our flag and folder back out of what tasks and lookups can see."""
    flag = next(word for word in sys.argv if word.startswith(FLAG))
    sys.argv.remove(flag)
    others = [part for part in os.environ.pop("PYTHONPATH", "").split(os.pathsep) if part != HERE]
    if others:
        os.environ["PYTHONPATH"] = os.pathsep.join(others)
    return flag[len(FLAG) :]


def _start(cli: Any) -> None:
    execute = cli.cli_executor.__func__

    def cli_executor(cls: Any, *args: Any, **kwargs: Any) -> Any:
        folder = os.path.dirname(HERE)
        spec = importlib.util.spec_from_file_location(
            PACKAGE, os.path.join(folder, "__init__.py"), submodule_search_locations=[folder]
        )
        assert spec
        sys.modules[PACKAGE] = importlib.util.module_from_spec(spec)
        importlib.import_module(PACKAGE + ".start").start(_leave_no_trace())
        gc.freeze()
        gc.set_threshold(COLLECT_AFTER)
        gc.enable()
        return execute(cls, *args, **kwargs)

    cli.cli_executor = classmethod(cli_executor)


class _AfterCliImport:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != "ansible.cli":
            return None
        sys.meta_path.remove(self)
        spec: Any = importlib.util.find_spec(name)
        execute = spec.loader.exec_module

        def exec_module(module: Any) -> None:
            execute(module)
            _start(module.CLI)

        spec.loader.exec_module = exec_module
        return spec


def _run_the_one_we_hide() -> None:
    sys.path[:] = [entry for entry in sys.path if entry != HERE]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize")
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


if __name__ == "sitecustomize":
    _run_the_one_we_hide()
    if any(word.startswith(FLAG) for word in sys.argv):
        sys.meta_path.insert(0, _AfterCliImport())
        gc.disable()  # until the imports are done: they make many objects and no garbage
