"""Finds Mitogen, and makes each play run under the engine that was asked for."""

from __future__ import annotations

import functools
import importlib
import importlib.util
import os
import sys
from typing import Any

from ansible.errors import AnsibleError
from ansible.plugins.loader import strategy_loader

from .. import patching
from ..patching import hook
from ..protocol import EngineName
from ..secrets import values
from ..speedups import imports
from ..transport import link, no_side_effects

_MITOGEN_STRATEGIES = {
    "linear": "linear",
    "debug": "linear",
    "free": "free",
    "host_pinned": "host_pinned",
}
_PRELOADED = ("ansible_mitogen.strategy", "mitogen.ssh", "mitogen.sudo", "mitogen.su")

#: The engine of the play in progress, as its strategy's class shows it.
live: EngineName = "vanilla"


def other(engine: str) -> str:
    return "mitogen" if engine == "vanilla" else "vanilla"


def _find_mitogen() -> str:
    """Make Mitogen importable, and say whose it is."""
    if "ansible_mitogen" in sys.modules:
        return "yours"
    if configured := strategy_loader.find_plugin("mitogen_linear"):
        path = os.path.realpath(configured)
        with open(path, "rb") as file:  # it puts its own package on the path
            exec(
                compile(file.read(), path, "exec"), {"__file__": path, "__name__": "mitogen_linear"}
            )
    elif not importlib.util.find_spec("ansible_mitogen"):
        sys.path += filter(None, [link.settings["lend"]])
        return "lent"
    return "yours"


@functools.cache
def load_mitogen() -> str | None:
    """Import and patch Mitogen, before any worker forks. Return why it cannot be used, if so."""
    whose = problem = None
    try:
        with no_side_effects(), imports.galaxy_deferred():
            whose = _find_mitogen()
            for name in _PRELOADED:
                importlib.import_module(name)
        patching.apply(mitogen=True)
    except Exception as error:
        problem = values.text(" ".join(f"Mitogen does not load here: {error}".split()))
    version = ".".join(map(str, getattr(sys.modules.get("mitogen"), "__version__", ()))) or None
    link.send(
        {"t": "mitogen", "version": version, "lent": whose == "lent", "problem": problem},
        {"t": "hooks", "applied": patching.applied, "missing": patching.missing},
    )
    return problem


def mitogen_plugins(kind: str) -> str:
    return os.path.join(sys.modules["ansible_mitogen"].__path__[0], "plugins", kind)


def _refusal(text: str) -> Any:
    return patching.intended(AnsibleError(text))


def force(play: Any) -> None:
    """Rewrite a play's strategy, which beats ansible.cfg, the environment and the keyword."""
    wanted = link.settings["engine"]
    name = str(play.strategy).rpartition(".")[2]
    is_mitogen = name.startswith("mitogen")
    base = name[len("mitogen_") :] or "linear" if is_mitogen else name
    if wanted == "vanilla" and is_mitogen:
        play.strategy = base
    elif wanted == "mitogen":
        if problem := load_mitogen():
            raise _refusal(problem)
        if base not in _MITOGEN_STRATEGIES:
            raise _refusal(f"Mitogen has no counterpart of the strategy {play.strategy!r}.")
        strategy_loader.add_directory(mitogen_plugins("strategy"))
        play.strategy = "mitogen_" + _MITOGEN_STRATEGIES[base]


def confirm(strategy: Any) -> None:
    global live
    modules = [cls.__module__ for cls in type(strategy).__mro__]
    live = "mitogen" if "ansible_mitogen.strategy" in modules else "vanilla"
    if live == "mitogen":
        load_mitogen()
        imports.import_galaxy()
    if link.settings["engine"] not in (None, live):
        raise _refusal(f"This play's strategy cannot run as {link.settings['engine']}.")


@hook("mitogen.ssh:Connection.get_boot_command", "twin")
def _own_ssh_connection(original: Any, connection: Any) -> Any:
    """With a ControlPath in the user's settings, Mitogen would ride on vanilla's connection."""
    argv = original(connection)
    in_multiplexer = link.queue is None and os.getpid() != link.main_pid
    if link.settings["second"] or (
        link.compares("rehearse") and live == "vanilla" and in_multiplexer
    ):
        host = len(argv) - 1 - argv[::-1].index(connection.options.hostname)
        argv[host:host] = ["-S", "none"]
    return argv
