"""Connects to pbdebug, applies the patches, and reports what this Ansible is."""

from __future__ import annotations

import atexit
import configparser
import contextlib
import json
import os
import platform
import sys
import time
from typing import Any

from ansible import constants, context, release
from ansible.errors import AnsibleError, AnsibleParserError

# Importing a module declares its hooks and requests.
from . import compat, patching, protocol
from .control import evaluation, failures, gates, precedence, prompts, reloading, side_tasks, worker
from .control.state import here, wait
from .engines import choice
from .engines.observe import boundary, mitogen_side, payload, tracing, vanilla_side
from .patching import hook
from .protocol import Clear, Inventory, Setting, Settings, SpoolHeader
from .replay import actions, nondeterminism, sealing
from .secrets import learning, names, output, values
from .secrets.masking import masker
from .speedups import collector, preload
from .transport import link, report_fault, shielded

#: Without these the play could not be paused, or a secret could leak, so it must not run.
_ESSENTIAL = ("stepping", "masking")
_REFUSED = 70
_NAMED_HOSTS = 200
_failed_hooks: set[str] = set()


def start(path: str, side: int) -> None:
    link.open(path)
    _greet(side)
    settings = link.channel.receive()
    if settings is None or settings["t"] != "settings":
        raise SystemExit(_REFUSED)
    _patch(settings)


def start_spooling(folder: str, settings: Settings, version: str) -> None:
    """With no parent."""
    from .spool import SUFFIX, Spool

    stem = os.path.splitext(os.path.basename(context.CLIARGS["args"][0]))[0]
    os.makedirs(folder, exist_ok=True)
    spool = Spool(
        os.path.join(
            folder, f"{stem}-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(3).hex()}{SUFFIX}"
        )
    )
    link.open("", spool)
    header: SpoolHeader = {
        "t": "pbdebug",
        "protocol": protocol.VERSION,
        "version": version,
        "started": time.time(),
        "directory": os.getcwd(),
        "compare": settings["compare"],
        "engine": settings["engine"],
    }
    spool.send(json.dumps(header).encode() + b"\n")
    atexit.register(spool.finish)
    in_awx = "JOB_ID" in os.environ and "AWX_ISOLATED_DATA_DIR" in os.environ
    if os.environ.get("PBDEBUG_ARTIFACT", "1" * in_awx) == "1":
        failures.on_stats.append(spool.attach_to)
    _greet(0)
    _patch({**settings, "key": Clear(os.urandom(32).hex())})


def _greet(side: int) -> None:
    link.send(
        {
            "t": "hello",
            "protocol": protocol.VERSION,
            "side": side,
            "ansible_core": release.__version__,
            "python": platform.python_version(),
            "system": f"{platform.system()} {platform.release()}",
            "executable": sys.argv[0],
        }
    )


def _patch(settings: Settings) -> None:
    link.settings, masker.key = settings, bytes.fromhex(settings["key"])
    if not link.compares("off"):
        _prepare_comparison()
    if settings["live_output"]:
        from .engines.observe import live_output

        live_output.install()
    names.configure(settings["secret_names"], settings["exempt_names"])
    if settings["tape"] in ("resume", "offline"):
        actions.skip_waits()
    learning.learn_environment()
    learning.learn_registered()
    patching.on_fault.append(_hook_failed)
    patching.apply(mitogen=False)
    if not settings["foreign"]:
        output.mask_streams()
    link.send({"t": "hooks", "applied": patching.applied, "missing": patching.missing})
    essential = _ESSENTIAL + ("tape",) * (settings["tape"] in ("resume", "offline"))
    if any(feature in patching.missing for feature in essential):
        if not settings["passive"]:
            raise SystemExit(_REFUSED)
        link.channel.close()  # what it would record might not be masked
    collector.after_imports()


def _prepare_comparison() -> None:
    from .engines.predict import predictor, templates
    from .engines.rehearse import lifetime, rehearsal

    if link.compares("shadow", "rehearse") or link.settings["second"]:
        preload.engines.append(predictor.preload)
    if link.compares("rehearse"):
        preload.engines.append(lifetime.start)
    if link.compares("rehearse", "twin"):
        boundary.surround.append(rehearsal.around)


def _hook_failed(hook: patching.Hook, error: Exception) -> None:
    name = hook.target.partition(":")[2]
    if tracing.current:
        tracing.current.unknown.setdefault("all", f"pbdebug's hook on {name} failed")
    if name not in _failed_hooks:
        _failed_hooks.add(name)  # first, as reporting it may go through the same hook
        risk = ", which keeps secrets masked" * (hook.feature == "masking")
        report_fault(f"in its hook on {name}{risk}", error, hook.vital)
    if hook.vital:
        gates.give_up()


def _configured() -> list[Setting]:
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
        if names.is_password_name(setting[0]):
            learning.learn(setting[1], password=True)
            setting[1] = masker.token(setting[1])
    return [Setting(*(values.text(masker.mask_source(part)) for part in row)) for row in found]


def _load_key(loader: Any) -> None:
    try:
        sealing.load_key(link.settings["resume_key"], loader)
    except AnsibleError as error:
        raise patching.intended(AnsibleError(f"--resume-key: {error}")) from None


@hook("ansible.executor.playbook_executor:PlaybookExecutor.run", "stepping", vital=True)
def _run_playbooks(original: Any, executor: Any) -> Any:
    if not link.settings["foreign"]:
        os.dup2(
            1, 2
        )  # the starter watched it for a vault script's prompt; from here, order matters
    with shielded("looking for passwords in the inventory"):
        for password in (executor.passwords or {}).values():
            learning.learn(password, password=True)
        inventory = executor._inventory
        learning.learn_passwords(executor._variable_manager.extra_vars)
        for holder in (*inventory.groups.values(), *inventory.hosts.values()):
            learning.learn_passwords(holder.vars)
    if link.settings["second"] or link.settings["tape"] == "offline":
        compat.keep_facts_in_memory(
            executor._variable_manager, [*executor._inventory.hosts, "localhost"]
        )
    if link.settings["doctor"]:
        choice.load_mitogen()
        raise SystemExit(0)
    if link.settings["resume_key"]:
        _load_key(executor._loader)
    with shielded("reading the settings"):
        sources = [values.text(each) for each in executor._inventory._sources]
        hosts = list(map(values.text, sorted(executor._inventory.hosts)[:_NAMED_HOSTS]))
        link.send(
            {
                "t": "run",
                "playbooks": [values.text(path) for path in context.CLIARGS["args"]],
                "settings": _configured(),
                "inventory": Inventory(sources, hosts),
                "check": bool(context.CLIARGS.get("check")),
            }
        )
    try:
        status = original(executor)
    except AnsibleError as error:
        if link.settings["foreign"]:
            rc = 4 if isinstance(error, AnsibleParserError) else 1
            link.send({"t": "end", "rc": rc, "error": values.text(error)})
        raise
    if isinstance(status, int) and (here.visited or link.settings["passive"]):
        link.send({"t": "end", "rc": int(status), "error": None})
        if link.settings["interactive"]:  # so that variables can still be looked at
            here.variables = {}
            wait(link.channel)
    return status
