"""Written by `pbdebug bundle`: an inventory plugin that reads no inventory, and has the run record itself."""

from __future__ import annotations

import os
import runpy

from ansible.plugins.inventory import BaseInventoryPlugin

_BOOT = os.path.join(os.path.dirname(__file__), "..", "pbdebug_bundle/probe/boot/pbdebug_boot.py")


class InventoryModule(BaseInventoryPlugin):  # type: ignore[misc]
    NAME = "pbdebug_record"

    def verify_file(self, path: str) -> bool:
        return False

    def parse(self, *args: object, **kwargs: object) -> None:
        """Never called, as it accepts no source."""


try:
    runpy.run_path(_BOOT)["start_bundled"]()
except Exception as error:
    os.write(2, f"pbdebug does not record this playbook: {error}\n".encode())
