"""Prints patches.md from the probe's list of hooks: `make reference`."""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Iterator

from reference import table

from pbdebug.probe import hooks
from pbdebug.probe.hooks.patching import HOOKS

INTRODUCTION = """# Every run-time patch

Made from the code by `make reference`. [How it works](how-it-works.md#the-probe) says how the patches are guarded.
Before any of these, `probe/boot/` wraps `CLI.cli_executor` and `CLI._play_prereqs` to start the probe."""
SECTIONS = {
    "Wrappers": (("guarded", "bare"), "These call the original, and tell the features."),
    "Wrappers on single objects": (("instance",), "These go on each such object that a task uses."),
    "Stand-ins": (("stand-in",), "A feature asks for these. Most last only for a moment."),
}


def rows(kinds: tuple[str, ...]) -> Iterator[tuple[str, str, str]]:
    found: dict[tuple[str, str], list[str]] = {}
    for hook in (each for each in HOOKS.values() if each.kind in kinds):
        module, _, path = hook.target.partition(":")
        owner, _, name = path.rpartition(".")
        found.setdefault((f"{module}.{owner}".rstrip("."), hook.why), []).append(f"`{name}`")
    return ((f"`{owner}`", ", ".join(names), why) for (owner, why), names in sorted(found.items()))


if __name__ == "__main__":
    for module in pkgutil.iter_modules(hooks.__path__):
        importlib.import_module(f"{hooks.__name__}.{module.name}")
    print(INTRODUCTION)
    for title, (kinds, text) in SECTIONS.items():
        print("\n".join(table(title, text, ("In", "Patched", "Why"), rows(kinds))))
