"""What the controller can tell of how Mitogen will treat a task, without connecting."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ansible.executor import module_common
from ansible.module_utils.parsing.convert_bool import boolean
from ansible.plugins.loader import module_loader

from ...describe import modules
from ...describe.modules import Module
from ...rows import Hazard
from ..observe.tracing import Trace

#: Python reads these only as it starts.
_START_UP = ("PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE", "LD_LIBRARY_PATH")
_EXITS = re.compile(rb"\b(os\.(?:_exit|abort|exec\w+|kill(?:pg)?))\(")
_ASKS_FOR_TEMP = re.compile(rb"\b(?:mk[sd]temp|gettempdir|(?:Named)?Temporary(?:File|Directory))\(")
_ACCOUNT_TOOL = re.compile(r"\b(userdel|deluser|usermod)\s+([^;&|<>\n]*)")


class Plan(NamedTuple):
    """How Mitogen would run a module."""

    runner: str
    forks: bool
    hazards: tuple[Hazard, ...]


def environment(task: Any) -> dict[str, str]:
    """A worker has rendered it by the time that the action runs."""
    layers = task.environment if isinstance(task.environment, list) else [task.environment]
    return {str(k): str(v) for layer in layers if isinstance(layer, dict) for k, v in layer.items()}


def start_up(task: Any) -> dict[str, str]:
    """A command is a new process under either engine, so only a module can miss these."""
    given = {} if modules.command_line(task) else environment(task)
    return {name: given[name] for name in _START_UP if name in given}


def removed_accounts(task: Any) -> Iterator[tuple[str, str, bool]]:
    """Each account that may have no process, what is done to it, and whether that is forced."""
    args = task.args
    if modules.short_name(task) == "user" and args.get("state") == "absent":
        name = str(args.get("name") or args.get("user"))
        yield name, "removed", boolean(args.get("force", False), strict=False)
    for tool, rest in _ACCOUNT_TOOL.findall(modules.command_line(task)):
        words = [word.strip("'\"") for word in rest.split() if not word.isdigit()]
        flags = " ".join(word for word in words if word.startswith("-"))
        if words and tool != "usermod":
            yield words[-1], "removed", bool(re.search(r"--force|(?<!\S)-\w*f", flags))
        elif words and re.search(r"--(?:uid|login|home)|(?<!\S)-\w*[uld]", flags):
            yield words[-1], "changed", False


@functools.cache
def plan(module: Module) -> Plan:
    from ansible_mitogen import module_finder, planner

    listed: Any = getattr(planner.NewStylePlanner, "ALWAYS_FORK_MODULES", ())
    forks = module.name in listed or (module.core and module.name.rpartition(".")[2] in listed)
    if module.core:
        return Plan("NewStyleRunner", forks, ())
    source = modules.source(module.path)
    chosen = next(each for each in planner._planners if each.detect(module.path, source))
    runner = str(chosen.runner_name)
    if chosen is not planner.NewStylePlanner:
        packed = module_common.NEW_STYLE_PYTHON_MODULE_RE.search(source)
        bare = packed and module_common.REPLACER not in source
        return Plan(runner, False, (Hazard("runner", module.name, runner),) if bare else ())
    if not (needed := modules.own_utils(module)):
        return Plan(runner, forks, ())
    builtin = os.path.dirname(module_common.__file__) + "/../module_utils"
    folders = (*modules.utils_folders(), os.path.normpath(builtin))
    scanned = module_finder.scan(f"ansible_module_{module.name}", module.path, folders)
    missed = ", ".join(sorted(needed - {name for name, _, _ in scanned}))
    return Plan(runner, True, (Hazard("module-utils", module.name, missed),) if missed else ())


def forks(task: Any, variables: Any) -> bool:
    module = modules.find(task.action, task)
    asked = variables.get("mitogen_task_isolation") == "fork" or task.async_val
    return bool(module and (asked or plan(module).forks))


def note(trace: Trace, live: Trace) -> None:
    """Add to either engine's trace how it runs the task's module, and to Mitogen's, its hazards."""
    task, variables = live.executor._task, live.variables or {}
    called = [modules.find(call["name"], task) for call in live.arguments]
    found = [module for module in called if module]
    if trace.engine != "mitogen":
        trace.runner = "a new process for each task" if found else None
        return
    for module in found:
        planned = plan(module)
        reused = planned.runner == "NewStyleRunner" and not forks(task, variables)
        trace.runner = (
            f"{planned.runner}, in {'the reused interpreter' if reused else 'a process of its own'}"
        )
        trace.hazards += planned.hazards
        if found_exit := None if module.core else _EXITS.search(modules.source(module.path)):
            trace.hazards.append(Hazard("exits", module.name, found_exit[1].decode()))
        if live.configuring_action:
            trace.hazards.append(Hazard("override", module.name, live.configuring_action))
        folder = environment(task).get("TMPDIR")
        if (
            folder
            and reused
            and not task.no_log
            and _ASKS_FOR_TEMP.search(modules.source(module.path))
        ):
            trace.hazards += (
                [] if modules.command_line(task) else [Hazard("cached", "TMPDIR", folder)]
            )
        if b"respawn_module(" in modules.source(module.path):
            trace.hazards.append(Hazard("respawn", module.name, ""))
    for call, resolved in zip(live.arguments, called):
        if resolved and not module_loader.find_plugin(call["name"], ""):
            trace.hazards.append(Hazard("short-name", call["name"], resolved.name))
    if task.no_log:
        return
    if found:
        trace.hazards += [Hazard("start-up", *each) for each in start_up(task).items()]
    if "ansible_remote_tmp" in variables and live.makes_temp:
        trace.hazards.append(
            Hazard("remote-tmp", "ansible_remote_tmp", str(variables["ansible_remote_tmp"]))
        )
    if not task.check_mode:
        trace.hazards += [
            Hazard("account", n, how) for n, how, forced in removed_accounts(task) if not forced
        ]
