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

from ..context import TaskContext, no_side_effects, run
from ..faults import intended
from ..feature import Feature, Proceed
from ..hooks import catalogue, late_imports, stand_ins
from ..log import logger
from ..secrets import values
from ..transport import link

_MITOGEN_STRATEGIES = {
    "linear": "linear",
    "debug": "linear",
    "free": "free",
    "host_pinned": "host_pinned",
}
_PRELOADED = ("ansible_mitogen.strategy", "mitogen.ssh", "mitogen.sudo", "mitogen.su")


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
        sys.path += filter(None, [run.settings["lend"]])
        return "lent"
    return "yours"


@functools.cache
def load_mitogen() -> str | None:
    """Import and patch Mitogen, before any worker forks. Return why it cannot be used, if so."""
    whose = problem = None
    try:
        with no_side_effects(), late_imports.galaxy_deferred():
            whose = _find_mitogen()
            for name in _PRELOADED:
                importlib.import_module(name)
        catalogue.apply(of_mitogen=True)
    except Exception as error:
        problem = values.text(" ".join(f"Mitogen does not load here: {error}".split()))
    version = ".".join(map(str, getattr(sys.modules.get("mitogen"), "__version__", ()))) or None
    logger.info("Mitogen %s, %s: %s", version, whose, problem or "loaded")
    link.send({"t": "mitogen", "version": version, "lent": whose == "lent", "problem": problem})
    return problem


def mitogen_plugins(kind: str) -> str:
    return os.path.join(sys.modules["ansible_mitogen"].__path__[0], "plugins", kind)


def _refusal(text: str) -> Any:
    return intended(AnsibleError(text))


def _wanted(play: Any) -> str | None:
    has_its_own = run.settings["keeps_strategies"] and "strategy" in play._ds
    return None if has_its_own else run.settings["engine"]


def _force(play: Any) -> None:
    """Rewrite a play's strategy, which beats ansible.cfg, the environment and the keyword."""
    wanted = _wanted(play)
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


class EngineChoice(Feature):
    vital = True
    _wanted: str | None = None

    def around_run(self, executor: Any, proceed: Proceed) -> Any:
        if run.settings["second"]:
            stand_ins.facts_in_memory(executor)
        if run.settings["doctor"]:
            load_mitogen()
            raise SystemExit(0)
        return proceed()

    def play_began(self, play: Any) -> None:
        self._wanted = _wanted(play)
        _force(play)

    def strategy_chosen(self, strategy: Any) -> None:
        modules = [cls.__module__ for cls in type(strategy).__mro__]
        run.engine = "mitogen" if "ansible_mitogen.strategy" in modules else "vanilla"
        if run.engine == "mitogen":
            load_mitogen()
            late_imports.import_galaxy()
        if self._wanted not in (None, run.engine) and not run.plans:
            raise _refusal(f"This play's strategy cannot run as {run.settings['engine']}.")

    def task_began(self, task: TaskContext) -> None:
        if task.queued.way == "vanilla":  # for as long as this worker lasts
            from ansible_mitogen.strategy import AnsibleWrappers

            AnsibleWrappers().remove()
