"""A real run of a bundled playbook on this machine, kept inside one temporary folder."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from pbdebug.runners import executable
from pbdebug.runners.options import Options


@contextlib.contextmanager
def _state_in(folder: Path) -> Iterator[None]:
    before = os.environ.get("XDG_STATE_HOME")
    os.environ["XDG_STATE_HOME"] = str(folder / "state")
    try:
        yield
    finally:
        del os.environ["XDG_STATE_HOME"]
        os.environ.update({"XDG_STATE_HOME": before} if before is not None else {})


@contextlib.contextmanager
def prepared(options: Options) -> Iterator[Options]:
    with contextlib.ExitStack() as exits:
        name = exits.enter_context(
            tempfile.TemporaryDirectory(prefix="pbdebug-demo-", ignore_cleanup_errors=True)
        )
        folder = Path(name).resolve()
        for file in ("site", "inventory"):
            shutil.copyfile(Path(__file__).with_name(f"demo-{file}.yml"), folder / f"{file}.yml")
        (folder / "group_vars").mkdir()
        (folder / "group_vars/all.yml").write_text(
            f"notice:\n  channel: ops\n  text: Released\npython: {json.dumps(sys.executable)}\n"
        )
        (folder / "ansible.cfg").write_text("[defaults]\ninventory = inventory.yml\ntimeout = 60\n")
        (folder / "home").mkdir()
        env = {
            key: value
            for key, value in os.environ.items()
            if not key.startswith(("ANSIBLE_", "MITOGEN_"))
        }
        # A CI job's HOME often differs from the account's like this, which is the async fault.
        env.update(
            HOME=str(folder / "home"),
            ANSIBLE_REMOTE_TMP=str(folder / "tmp"),
            ANSIBLE_CONFIG=str(folder / "ansible.cfg"),
        )
        if not (options.ansible or "utf" in env.get("LC_ALL", env.get("LANG", "")).lower()):
            env["LC_ALL"] = "C.UTF-8"
        own = executable.own()
        exits.enter_context(_state_in(folder))
        yield dataclasses.replace(
            options,
            arguments=["site.yml"],
            cwd=folder,
            env=env,
            record=options.record or folder / "demo.pbd",
            ansible=options.ansible or (Path(own[0]) if len(own) == 1 else None),
        )
