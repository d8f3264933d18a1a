"""How often the first cause names the place at which a working project was broken.

    python benchmarks/causes.py --faults 200
    python benchmarks/causes.py --faults 200 --diff
    python benchmarks/causes.py --faults 40 --role PATH --role PATH --inventory FILE

With --diff, three harmless edits come with each fault, and `diff` with the good run is asked too.
A role is really applied to web1 of the inventory, many times, so give it a disposable host.
"""

from __future__ import annotations

import argparse
import collections
import itertools
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from faults import harmless, project
from faults.kinds import KINDS, Breaking, Good, NoPlace
from faults.project import Files

from pbdebug.session.recorded import RecordedSession

PBDEBUG = Path(sys.executable).with_name("pbdebug")


class Folder:
    def __init__(self, root: Path) -> None:
        self.root, self._numbers = root, itertools.count()

    def pbdebug(self, *words: object) -> Any:
        done = subprocess.run(
            [PBDEBUG, *map(str, words), "--format", "json"],
            cwd=self.root / "project",
            capture_output=True,
            text=True,
            stdin=subprocess.DEVNULL,
            check=False,
        )
        return json.loads(done.stdout) if done.stdout else {"causes": []}

    def run(self, files: Files, arguments: list[str], runs: int = 1) -> tuple[Path, Any]:
        shutil.rmtree(self.root / "project", ignore_errors=True)
        for name, text in files.items():
            (path := self.root / "project" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        for _ in range(runs):
            recording = self.root / f"{next(self._numbers)}.pbd"
            report = self.pbdebug(
                "run", "site.yml", *arguments, "--compare", "off", "--record", recording
            )
        return recording, report


def around(role: Path, inventory: Path) -> Files:
    """A project that applies the role. Its variables are in a file beside it, ROLE.yml."""
    files = {
        f"shared/{role.name}/{path.relative_to(role)}": path.read_text()
        for part in ("tasks", "defaults", "vars", "handlers", "templates", "files")
        for path in (role / part).rglob("*")
        if path.is_file()
    }
    given = role.with_name(f"{role.name}.yml")
    return {
        **files,
        "ansible.cfg": f"[defaults]\nroles_path = shared\ninventory = {inventory.absolute()}\n",
        "group_vars/web.yml": given.read_text() if given.exists() else "---\n",
        "site.yml": f"---\n- hosts: web\n  become: true\n  gather_facts: true\n  roles:\n    - role: {role.name}\n",
    }


def faults(args: argparse.Namespace, folder: Folder) -> Iterator[tuple[str, Breaking, Path]]:
    """Each with its kind, and the recording of the good run."""
    for seed in itertools.count(args.seed):
        rng = random.Random(seed)
        role = args.role[seed % len(args.role)] if args.role else None
        files = around(role, args.inventory) if role else project.generated(rng)
        recording, report = folder.run(files, [], runs=2 if role else 1)
        assert not report["causes"], report["causes"]
        with RecordedSession.open(recording) as session:
            good = Good(session, files)
        for name, apply in KINDS.items():
            breaking = Breaking(dict(files), good, random.Random(f"{seed} {name}"))
            try:
                apply(breaking)
            except NoPlace:
                continue
            if args.kind in name:
                yield f"{seed} {name}", breaking, recording


def place(link: Any) -> str | None:
    return link and (link.get("option") or f"{link['file']}:{link['line']}")


def first_cause(folder: Folder, breaking: Breaking, good: Path | None) -> dict[str, Any]:
    """By who was asked. None where the fault has had no effect."""
    recording, report = folder.run(breaking.files, breaking.arguments, breaking.runs)
    causes = report["causes"]
    if not causes and breaking.question:
        causes = folder.pbdebug("why", recording, *breaking.question)["causes"]
    found = {"why": next((c for c in causes if c["kind"] not in ("ran", "not changed")), None)}
    if good and recording.exists():
        compared = folder.pbdebug("diff", good, recording)
        nothing = {"origin": None, "certainty": "missing", "summary": ""}
        found["diff"] = next(iter(compared["causes"]), nothing if compared["findings"] else None)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--kind", default="", help="only the kinds whose name has this")
    parser.add_argument("--role", type=Path, action="append", default=[])
    parser.add_argument("--inventory", type=Path)
    parser.add_argument("--diff", action="store_true")
    args = parser.parse_args()
    tallies = collections.defaultdict[str, collections.Counter[str]](collections.Counter)
    with tempfile.TemporaryDirectory() as root:
        os.environ["XDG_STATE_HOME"] = root
        folder = Folder(Path(root))
        for name, breaking, good in faults(args, folder):
            if args.diff:
                harmless.add(breaking, 3)
            for asked, cause in first_cause(folder, breaking, good if args.diff else None).items():
                if cause is None:
                    continue
                is_right = place(cause["origin"]) in breaking.origins
                tallies[asked]["right" if is_right else f"wrong, and {cause['certainty']}"] += 1
                if not is_right:
                    print(
                        f"{name}, {asked}: {place(cause['origin'])}, not {sorted(breaking.origins)[:3]}: {cause['summary']}",
                        flush=True,
                    )
            if (
                min(each.total() for each in tallies.values() or [collections.Counter()])
                >= args.faults
            ):
                break
    for asked, tally in tallies.items():
        print(asked, dict(tally))


if __name__ == "__main__":
    main()
