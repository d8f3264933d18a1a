"""The stand-in for a module that may only be loaded, and not run."""

from __future__ import annotations

import hashlib
import os

from ...describe import modules
from ...describe.modules import Module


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
