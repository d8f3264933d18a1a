"""Copies the probe into a project, so that it records itself where pbdebug is not installed."""

from __future__ import annotations

import dataclasses
import json
import shutil
from pathlib import Path

import pbdebug
from pbdebug.model import UsageError
from pbdebug.probe.terms import Clear
from pbdebug.runners.link import PROBE, settings
from pbdebug.runners.options import Options

FOLDER, PLUGIN = "pbdebug_bundle", "pbdebug_record"


def write_probe(folder: Path, options: Options, **more: object) -> None:
    """It holds only public keys. Each run makes its own keys, to seal and to mask with."""
    if folder.exists() and not (folder / "bundle.json").exists():
        raise UsageError(f"{folder} exists, and is not a bundle of pbdebug's.")
    shutil.rmtree(folder / "probe", ignore_errors=True)
    shutil.copytree(PROBE, folder / "probe", ignore=shutil.ignore_patterns("__pycache__"))
    passive = dataclasses.replace(
        options, foreign=True, interactive=False, terminal=False, tty=False
    )
    given = {
        "version": pbdebug.__version__,
        "settings": settings(passive, 0, "", Clear("")),
        "seal_to": list(options.seal_to),
        **more,
    }
    (folder / "bundle.json").write_text(json.dumps(given, indent=2) + "\n")
    (folder / ".gitignore").write_text("recordings/\n__pycache__/\n")


def write(project: Path, options: Options) -> None:
    if not project.is_dir():
        raise UsageError(f"{project} is not a folder. Name the one that holds your playbook.")
    write_probe(project / FOLDER, options)
    (project / "inventory_plugins").mkdir(exist_ok=True)
    shutil.copy(f"{PROBE}/boot/{PLUGIN}.py", project / "inventory_plugins")
