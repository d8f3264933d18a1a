"""What one part of the probe costs: the usual workload with it, over the same without it."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from statistics import median

import costs
from measuring import call, interleaved, ratio, table
from workloads import BIN

# No option turns the data flow off, as masking rests on it. Both contenders load this plugin.
_WITHOUT_DATA_FLOW = """
import functools, importlib, os, sys
from ansible.plugins.callback import CallbackBase

if os.environ.get("WITHOUT"):
    for told in vars(sys.modules["_pbdebug_probe.dispatch"].tell).values():
        told.args[0][:] = [each for each in told.args[0] if not each[0].name.startswith(("Flows.", "Absences."))]
    for hook in sys.modules["_pbdebug_probe.hooks.patching"].HOOKS.values():
        module, _, path = hook.target.partition(":")
        if hook.kind != "stand-in" and (hook.need == "data flow" or module in ("jinja2.compiler", "ansible.vars.hostvars")):
            *parents, name = path.split(".")
            owner = functools.reduce(getattr, parents, importlib.import_module(module))
            plain = getattr(owner, name).__wrapped__
            setattr(owner, name, staticmethod(plain) if name == "process_include_results" else plain)

class CallbackModule(CallbackBase):
    CALLBACK_VERSION, CALLBACK_TYPE, CALLBACK_NAME = 2.0, "aggregate", "without"
"""


# No option turns sealing off either. Both contenders start through this.
_WITHOUT_SEALING = """
import os, sys
from pbdebug.cli import main
from pbdebug.store import Recording, files

if os.environ.get("WITHOUT"):
    Recording.create = classmethod(lambda cls, path, seal_to: cls(path, files.create(path)))
    Recording.keep_secrets = lambda *_: None
sys.exit(main())
"""


def _race(title: str, command: list[object], folder: Path, rounds: int) -> None:
    sizes = {}

    def measured(name: str, **env: str) -> None:
        call([*command, "run", "site.yml", "--record", path := folder / "run.pbd"], folder, **env)
        sizes[name] = path.stat().st_size
        path.unlink()

    runners = {
        "with": partial(measured, "with"),
        "without": partial(measured, "without", WITHOUT="1"),
    }
    found = interleaved(runners, rounds, lambda: None)
    cpu = {name: [each.cpu for each in samples] for name, samples in found.items()}
    size = f"{sizes['with'] / sizes['without']:.2f}"
    row = [title, f"{median(cpu['without']):.1f}", ratio(cpu["with"], cpu["without"]), size]
    table(f"The usual workload, {rounds} rounds", ["", "CPU without, s", "CPU", "Size"], [row])


def sealing(folder: Path, rounds: int = 11) -> None:
    costs.usual(folder, 1)
    _race("Sealing", [BIN / "python", "-c", _WITHOUT_SEALING], folder, rounds)


def dataflow(folder: Path, rounds: int = 11) -> None:
    costs.usual(folder, 1)
    (folder / "callback_plugins").mkdir()
    (folder / "callback_plugins/without.py").write_text(_WITHOUT_DATA_FLOW)
    _race("Data flow", [BIN / "pbdebug"], folder, rounds)
