"""Loads the probe into the chosen Ansible, as a run would, and reports without running a task."""

from __future__ import annotations

import dataclasses
import shutil
import tempfile
from pathlib import Path

import pbdebug
from pbdebug.cli import headless
from pbdebug.model import Mode, printable
from pbdebug.model.exits import FAILED
from pbdebug.runners.options import Options


def examine(options: Options) -> int:
    with tempfile.TemporaryDirectory(prefix="pbdebug-") as folder:
        playbook = Path(folder, "none.yml")
        playbook.write_text("- hosts: localhost\n")
        # Its own inventory and no terminal: a check should run no inventory script, and ask nothing.
        options = dataclasses.replace(
            options,
            arguments=[str(playbook), "-i", "localhost,"],
            compare=Mode.SHADOW,
            doctor=True,
            record=Path(folder, "none.pbd"),
        )
        with headless.play(options, quiet=True) as session:
            run, hooks = session.summary.run, session.hooks()
    side = run.sides[1]
    lent = " (pbdebug's own, lent: this Ansible has none)" if side.lent else ""
    lines = [
        f"pbdebug           {pbdebug.__version__}",
        f"ansible-playbook  {side.executable or 'did not start'}",
        f"ansible-core      {side.ansible_core or 'unknown'}, on Python {side.python or 'unknown'}",
        f"Mitogen           {run.unavailable.get('Mitogen') or (side.mitogen or 'unknown') + lent}",
        f"ssh               {shutil.which('ssh') or 'not found: command lines are parsed, not resolved'}",
        "",
    ]
    applied, missing = hooks
    for feature in sorted({*applied, *missing}):
        state = (
            "MISSING " + ", ".join(missing[feature])
            if feature in missing
            else f"ok ({len(applied[feature])} in place)"
        )
        lines.append(f"{feature + ' hooks':18}{state}")
    print(printable("\n".join([*lines, *filter(None, [run.error])])))
    return FAILED if run.error or run.unavailable else 0
