"""Puts off an import that Mitogen makes and a prediction never uses.

Mitogen's planner imports `ansible.collections.list`, and with it all of ansible-galaxy. That takes
twice as long as Mitogen itself, and makes every fork dearer.
"""

from __future__ import annotations

import contextlib
import importlib
import sys
import types
from collections.abc import Iterator
from typing import Any

from .patching import stand_in

_NAME = "ansible.collections.list"


class _Deferred(types.ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # the import system is looking it over
            raise AttributeError(name)
        return getattr(importlib.import_module(_NAME), name)


@stand_in("ansible.collections:list", "Import ansible-galaxy only if Mitogen really runs")
@contextlib.contextmanager
def galaxy_deferred() -> Iterator[None]:
    if _NAME in sys.modules:
        yield
        return
    package = importlib.import_module("ansible.collections")
    sys.modules[_NAME] = vars(package)["list"] = _Deferred(_NAME)
    try:
        yield
    finally:
        del sys.modules[_NAME]  # a later import gets the real one, which replaces the attribute too


def import_galaxy() -> None:
    """For a play that really runs under Mitogen, or each of its workers would import it."""
    if isinstance(getattr(sys.modules.get("ansible.collections"), "list", None), _Deferred):
        importlib.import_module(_NAME)
