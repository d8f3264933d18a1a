"""How far a module's check mode can be trusted to change nothing."""

from __future__ import annotations

import fnmatch
from typing import Any

from ..context import run
from ..secrets.walking import leaves
from .modules import Module

#: ansible-core's modules whose check mode only reads the host. The others write a cache, take a
#: lock, reach the network or run the user's programs in it, or have none.
_READ_ONLY = frozenset(
    {
        "apt",
        "blockinfile",
        "cron",
        "debconf",
        "dpkg_selections",
        "file",
        "find",
        "getent",
        "group",
        "hostname",
        "iptables",
        "known_hosts",
        "lineinfile",
        "package_facts",
        "ping",
        "replace",
        "service",
        "service_facts",
        "slurp",
        "stat",
        "systemd",
        "systemd_service",
        "sysvinit",
        "user",
    }
)
#: With these, apt refreshes or downloads, whatever the mode.
_APT_WRITES = ("update_cache", "update-cache", "cache_valid_time", "deb", "clean")
#: No setting lets these run.
_NEVER = ("async_status", "async_wrapper")


def level(module: Module, arguments: Any) -> str:
    """check, load or state."""
    short = module.name.rpartition(".")[2]
    if short in _NEVER:
        return "state"
    names = (module.name, short) if module.core or "." not in module.name else (module.name,)
    chosen = run.settings["policy"]
    for pattern in sorted(chosen, key=lambda each: ("*" in each, -len(each))):
        if any(fnmatch.fnmatchcase(name, pattern) for name in names):
            return chosen[pattern]
    if not module.core or short not in _READ_ONLY:
        return "load"
    # Reading a pipe or a device can use it up.
    texts = (str(leaf) for _, leaf in leaves(arguments))
    if short == "slurp" and any(text.startswith("/dev/") for text in texts):
        return "load"
    return "load" if short == "apt" and any(map(arguments.get, _APT_WRITES)) else "check"
