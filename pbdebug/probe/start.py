"""Connects to pbdebug, applies the patches, and reports what this Ansible is."""

from __future__ import annotations

import configparser
import contextlib
import os
import platform
import sys
from typing import Any

from ansible import constants, context, release

# Importing a module declares its hooks and requests.
from . import (  # noqa: F401
    compat,
    engines,
    inspecting,
    origins,
    output,
    patching,
    prompts,
    results,
    stepping,
    steps,
    values,
    worker,
)
from .link import link, shielded
from .observe import boundary, mitogen_side, payload, vanilla_side  # noqa: F401
from .patching import hook
from .secrets import learning
from .secrets.masking import is_password_name, masker
from .state import here, wait
from .wire import PROTOCOL

#: Without these the play could not be paused, or a secret could leak, so it must not run.
_ESSENTIAL = ("stepping", "masking")
_REFUSED = 70


def start(address: str) -> None:
    side, _, path = address.partition(":")
    link.open(path)
    versions = {
        "ansible_core": release.__version__,
        "python": platform.python_version(),
        "system": f"{platform.system()} {platform.release()}",
        "executable": sys.argv[0],
    }
    link.send({"t": "hello", "protocol": PROTOCOL, "side": int(side), **versions})
    settings = link.channel.receive()
    if settings is None or settings["t"] != "settings":
        raise SystemExit(_REFUSED)
    link.settings, masker.key = settings, bytes.fromhex(settings["key"])
    if settings["shadow"] or settings["doctor"]:
        from .shadow import templates  # noqa: F401
    patching.apply(mitogen=False)
    output.mask_streams()
    link.send({"t": "hooks", "applied": patching.applied, "missing": patching.missing})
    if any(feature in patching.missing for feature in _ESSENTIAL):
        raise SystemExit(_REFUSED)


def _configured() -> list[list[str]]:
    """What ansible.cfg and the environment set, plugins' options included."""
    found = [
        [name, value, "environment"]
        for name, value in sorted(os.environ.items())
        if name.startswith(("ANSIBLE_", "MITOGEN_"))
    ]
    if constants.CONFIG_FILE:
        parser = configparser.RawConfigParser(inline_comment_prefixes=(";",), strict=False)
        with contextlib.suppress(configparser.Error, UnicodeError):
            parser.read(constants.CONFIG_FILE, encoding="utf-8")
        name = os.path.basename(constants.CONFIG_FILE)
        found += [
            [f"{part}.{key}", value, name]
            for part in parser.sections()
            for key, value in parser.items(part)
        ]
    for setting in found:
        if is_password_name(setting[0]):
            learning.learn(setting[1], password=True)
            setting[1] = masker.token(setting[1])
    return [[values.text(masker.mask_source(part)) for part in setting] for setting in found]


@hook("ansible.executor.playbook_executor:PlaybookExecutor.run", "stepping")
def _run_playbooks(original: Any, executor: Any) -> Any:
    with shielded("looking for passwords in the inventory"):
        inventory = executor._inventory
        learning.learn_passwords(executor._variable_manager.extra_vars)
        for holder in (*inventory.groups.values(), *inventory.hosts.values()):
            learning.learn_passwords(holder.vars)
    if link.settings["second"]:
        compat.keep_facts_in_memory(
            executor._variable_manager, [*executor._inventory.hosts, "localhost"]
        )
    if link.settings["doctor"]:
        engines.load_mitogen()
        raise SystemExit(0)
    with shielded("reading the settings"):
        playbooks = [values.text(path) for path in context.CLIARGS["args"]]
        link.send({"t": "run", "playbooks": playbooks, "settings": _configured()})
    status = original(executor)
    if isinstance(status, int) and here.step:
        link.send(
            {
                "t": "gate",
                "kind": "end",
                "rc": int(status),
                "step": None,
                "hosts": [],
                "lockstep": True,
            }
        )
        if link.settings["interactive"]:  # so that variables can still be looked at
            here.variables = {}
            wait(link.channel)
    return status
