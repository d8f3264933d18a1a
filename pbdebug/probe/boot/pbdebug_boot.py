"""Starts the probe inside ansible-playbook, before any file is decrypted. A callback would be too late.

`sitecustomize` calls this. Where Python ignores PYTHONPATH, the inventory plugin `pbdebug_probe` does,
and in a bundle `pbdebug_record`. If pbdebug has started the run and neither does, ansible-playbook is
left with an extra-variables file that does not exist, so no play runs unwatched.
"""

from __future__ import annotations

import gc
import importlib
import importlib.util
import os
import sys
from typing import Any, Callable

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
#: Under `exec`: the socket on which to knock, and the glob of --only.
DOOR, ONLY = "PBDEBUG_EXEC", "PBDEBUG_ONLY"
#: Under `exec`, the plugins that follow ours, in case a wrapper keeps ours from being found.
FALLBACK = "PBDEBUG_FALLBACK"
#: On a worker: the folder of the bundle.
WORKER = "PBDEBUG_WORKER"
#: Set if it is pbdebug that has set PYTHONHASHSEED.
SEEDED = "PBDEBUG_SEEDED"


def flag() -> str | None:
    return next((w for w in sys.argv if w.startswith("--extra-vars=@") and MARK in w), None)


def restore_environment() -> dict[str, str]:
    """Take our entries back out of what Ansible, its tasks and its lookups can see. Return how it was."""
    ours = (*ADDED, DOOR, ONLY, FALLBACK, WORKER)
    before = {name: os.environ[name] for name in ours if name in os.environ}
    if os.environ.pop(SEEDED, None):
        os.environ.pop("PYTHONHASHSEED", None)
    for name in (DOOR, ONLY, FALLBACK, WORKER):
        os.environ.pop(name, None)
    for name, (separator, entry) in ADDED.items():
        entries = os.environ.get(name, "").split(separator)
        whole = entries == [entry] or os.environ.get(name) == before.get(FALLBACK, 0)
        if whole or (WORKER in before and name != "PYTHONPATH"):
            os.environ.pop(name, None)
        elif entry in entries:
            entries.remove(entry)
            os.environ[name] = separator.join(entries)
    return before


def _probe() -> Any:
    folder = os.path.dirname(HERE)
    spec = importlib.util.spec_from_file_location(
        PACKAGE, os.path.join(folder, "__init__.py"), submodule_search_locations=[folder]
    )
    assert spec
    sys.modules[PACKAGE] = importlib.util.module_from_spec(spec)
    return importlib.import_module(PACKAGE + ".start")


def start(word: str) -> None:
    sys.argv.remove(word)
    workspace, _, side = word.partition("@")[2].rpartition(MARK)
    _probe().start(workspace + "/control", int(side))


def _from_outside(begin: Callable[[list[str]], None]) -> None:
    """Start it for a run that pbdebug has not started, and that goes on if this fails."""
    from ansible import context

    given = context.CLIARGS
    lists = any(given.get(name) for name in ("listhosts", "listtasks", "listtags", "syntax"))
    if "listtasks" not in given or lists or PACKAGE in sys.modules:
        return
    try:
        begin(list(given["args"]))
    except (Exception, SystemExit) as error:
        os.write(
            2, f"pbdebug does not record this playbook: {type(error).__name__}: {error}\n".encode()
        )


def start_under_exec(before: dict[str, str]) -> None:
    import fnmatch
    import json
    import socket

    def begin(playbooks: list[str]) -> None:
        names = [*playbooks, *map(os.path.basename, playbooks), *map(os.path.abspath, playbooks)]
        wanted = bool(fnmatch.filter(names, before.get(ONLY, "*")))
        knock = {
            "t": "knock",
            "pid": (os.getpid() if wanted else 0),
            "cwd": os.getcwd(),
            "playbook": playbooks[0],
        }
        with socket.socket(socket.AF_UNIX) as door:
            door.connect(before[DOOR])
            door.sendall(json.dumps(knock).encode() + b"\n")
            path = json.loads(door.makefile("rb").readline())["answer"]
        if path:
            _probe().start(path, 0)

    _from_outside(begin)


def start_bundled(worker: bool = False) -> None:
    import json

    def begin(_: list[str]) -> None:
        bundle = os.path.dirname(os.path.dirname(HERE))
        with open(os.path.join(bundle, "bundle.json"), encoding="utf-8-sig") as file:
            given = json.load(file)
        named = (
            os.environ.get(name) for name in ("PBDEBUG_INTO", "AWX_ISOLATED_DATA_DIR")[worker:]
        )
        folder = next(filter(None, named), os.path.join(bundle, "recordings"))
        lent = os.path.join(bundle, "lent")
        settings = {**given["settings"], "lend": (lent if os.path.isdir(lent) else "")}
        if worker:
            _as_without_runner(given["checks_host_keys_by_environment"])
        _probe().start_spooling(folder, settings, given["version"], given["seal_to"])

    _from_outside(begin)


def _as_without_runner(set_by_user: bool) -> None:
    """ansible-runner turns host key checking off unless the environment sets it, and gives a terminal at which nobody sits."""
    from ansible import constants

    if not set_by_user:
        os.environ.pop("ANSIBLE_HOST_KEY_CHECKING", None)
        constants.HOST_KEY_CHECKING = constants.config.get_config_value("HOST_KEY_CHECKING")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)


class _AfterCliImport:
    def __init__(self, word: str | None) -> None:
        self._word = word

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name != "ansible.cli":
            return None
        sys.meta_path.remove(self)
        before = restore_environment()
        if self._word and os.environ.get("PBDEBUG_SPEEDUPS") != "0":
            gc.disable()  # until the imports are done: see speedups/collector.py
        spec: Any = importlib.util.find_spec(name)
        execute = spec.loader.exec_module

        def exec_module(module: Any) -> None:
            execute(module)
            if not self._word:  # this may be ansible-pull, or a tool that starts playbooks
                os.environ.update(before)
            self._patch(module.CLI)

        spec.loader.exec_module = exec_module
        return spec

    def _patch(self, cli: Any) -> None:
        execute, prepare = cli.cli_executor.__func__, vars(cli)["_play_prereqs"]

        def cli_executor(cls: Any, *args: Any, **kwargs: Any) -> Any:
            sys.setrecursionlimit(sys.getrecursionlimit() + 1)  # for this frame
            if self._word:
                start(self._word)
            elif getattr(cls, "name", "") != "ansible-pull":
                before = restore_environment()

                def parsed(command: Any) -> Any:  # only now is it known which playbooks these are
                    start_under_exec(before)
                    return prepare.__get__(command)()  # a static method before 2.22

                cli._play_prereqs = parsed
            return execute(cls, *args, **kwargs)

        cli.cli_executor = classmethod(cli_executor)


def before_ansible() -> None:
    if flag() or DOOR in os.environ:
        sys.meta_path.insert(0, _AfterCliImport(flag()))
