"""How far each module may be rehearsed, and the stand-in for one that may only be loaded."""

from __future__ import annotations

import fnmatch
import hashlib
import os
from typing import Any

from ...describe import modules
from ...describe.modules import Module
from ...secrets.walking import leaves
from ...transport import link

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
    chosen = link.settings["policy"]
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


def loader_for(module: Module, folder: str) -> str | None:
    """The path of a module that has this one's imports from Ansible, and none of its own code."""
    package = modules.package_of(module)
    # Mitogen adds the collections to its search path only for a module whose path has their name.
    folder = os.path.join(folder, package.partition(".")[0] + "-loaders")
    digest = hashlib.sha256(os.fsencode(module.path) + modules.source(module.path)).hexdigest()
    path = os.path.join(folder, f"pbdebug_load_{digest[:12]}.py")
    if not os.path.exists(path):
        try:
            imports = [
                each
                for each in modules.imports(module.path, package)
                if each[0].startswith("ansible")
            ]
        except (SyntaxError, ValueError):  # not Python
            return None
        lines = ["#!/usr/bin/python", "from ansible.module_utils.basic import AnsibleModule"]
        lines += [
            f"from {name} import {', '.join(what)}" if what else f"import {name}"
            for name, what in imports
        ]
        lines += ["AnsibleModule({}, supports_check_mode=True).exit_json()", ""]
        os.makedirs(folder, exist_ok=True)
        with open(draft := f"{path}.{os.getpid()}~", "w", encoding="utf-8") as file:
            file.write("\n".join(lines))
        os.replace(draft, path)
    return path
