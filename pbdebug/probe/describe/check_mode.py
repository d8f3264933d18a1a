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
#: With any of these arguments, they write even in check mode.
_WRITES_WITH = {
    # It refreshes, downloads or cleans, or replaces /usr/sbin/policy-rc.d for a moment.
    "apt": ("update_cache", "update-cache", "cache_valid_time", "deb", "clean", "policy_rc_d"),
    # On a SysV host it runs `chkconfig --add`.
    "service": ("enabled",),
    # Up to 2.19, with `force` it deletes the public key.
    "user": ("generate_ssh_key",),
}
#: For these, false is not the same as leaving it out.
_EVEN_IF_FALSE = ("policy_rc_d", "enabled")
_FALSE = ("", "false", "no", "n", "f", "off", "0")
#: No setting lets these run.
_NEVER = ("async_status", "async_wrapper")


def _is_on(name: str, value: Any) -> bool:
    return value is not None and (name in _EVEN_IF_FALSE or str(value).lower() not in _FALSE)


def writing_argument(module: Module, arguments: Any) -> str:
    """The argument with which its check mode changes the host, or ""."""
    short = module.name.rpartition(".")[2] if module.core else ""
    if short == "user" and not _is_on("force", arguments.get("force")):
        return ""
    return next((n for n in _WRITES_WITH.get(short, ()) if _is_on(n, arguments.get(n))), "")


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
    return "load" if writing_argument(module, arguments) else "check"
