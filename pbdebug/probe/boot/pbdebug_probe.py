"""An inventory plugin that reads no inventory. It starts the probe under `python -E` or `-I`.

It is the first plugin that Ansible loads: after the password prompts, but before any file is
decrypted. Naming it has hidden the user's own settings for inventory plugins, so it puts them back.
"""

from __future__ import annotations

import os
import runpy

from ansible import constants, context
from ansible.plugins.inventory import BaseInventoryPlugin
from ansible.plugins.loader import inventory_loader

_NAME = "pbdebug_probe"


class InventoryModule(BaseInventoryPlugin):  # type: ignore[misc]
    NAME = _NAME

    def verify_file(self, path: str) -> bool:
        return False

    def parse(self, *args: object, **kwargs: object) -> None:
        """Never called, as it accepts no source."""


def _restore_settings() -> None:
    read = constants.config.get_config_value
    going_through, constants.INVENTORY_ENABLED = (
        constants.INVENTORY_ENABLED,
        read("INVENTORY_ENABLED"),
    )
    going_through[going_through.index(_NAME) + 1 :] = constants.INVENTORY_ENABLED
    constants.DEFAULT_INVENTORY_PLUGIN_PATH = read("DEFAULT_INVENTORY_PLUGIN_PATH")
    inventory_loader.config = constants.DEFAULT_INVENTORY_PLUGIN_PATH
    inventory_loader._paths = None


def _start() -> None:
    boot = runpy.run_path(os.path.join(os.path.dirname(__file__), "pbdebug_boot.py"))
    before = boot["restore_environment"]()
    _restore_settings()
    if word := boot["flag"]():
        options = context.CLIARGS._store
        options["extra_vars"] = tuple(v for v in options["extra_vars"] if boot["MARK"] not in v)
        boot["start"](word)
    elif boot["DOOR"] in before:
        boot["start_under_exec"](before)
    elif boot["WORKER"] in before:
        boot["start_bundled"](worker=True)


if _NAME in constants.INVENTORY_ENABLED:
    _start()
