"""The references fail here when they go stale."""

import re
import shutil
import subprocess
import sys

import lab
import pytest


def page(name):
    return (lab.ROOT / "docs" / name).read_text()


def test_the_reference_is_current():
    printed = subprocess.check_output([sys.executable, lab.ROOT / "docs/reference.py"], text=True)
    assert page("reference.md") == printed, "run `make reference`"


def test_the_table_of_patches_is_current():
    printed = subprocess.check_output(
        [sys.executable, lab.ROOT / "docs/patches.py"], stdin=subprocess.DEVNULL, text=True
    )
    assert page("patches.md") == printed, "run `make reference`"
    assert "`_queue_task`" in printed


def test_links_lead_somewhere():
    for path in [lab.ROOT / "README.md", *lab.ROOT.glob("docs/*.md")]:
        for target, part in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", path.read_text()):
            linked = path.parent / target if target else path
            assert linked.exists(), f"{path.name}: {target}"
            headings = re.findall(r"(?m)^#+ (.*)", linked.read_text()) if part else [""]
            assert part in [
                re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings
            ], f"{path.name}: {part}"


def examples(path):
    """Each command with the output that is shown for it."""
    blocks = re.findall(r"(?s)```console\n(.*?)```", path.read_text())
    return re.findall(r"(?m)^\$ (.*)\n((?:[^$].*\n)*)", "".join(blocks))


PAGES = [
    path for path in (lab.ROOT / "README.md", *sorted(lab.ROOT.glob("docs/*.md"))) if examples(path)
]


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_each_example_prints_what_is_shown(project, path):
    shutil.copytree(lab.ROOT / "docs/example", project.dir, dirs_exist_ok=True)
    if "--stack" in str(examples(path)):
        assert lab.stack(lab.OLDEST) and lab.stack(lab.DEFAULT)
    project.env.update(
        PATH=f"{project.environment}/bin:/usr/bin:/bin", XDG_CACHE_HOME=str(lab.ROOT / ".cache")
    )
    for command, shown in examples(path):
        printed = " ".join(project.call("sh", "-c", f"{command} 2>&1").out.split())
        pieces = [" ".join(piece.split()) for piece in shown.split("…")]
        assert re.search(".*".join(map(re.escape, pieces)), printed), f"{command}\n{printed}"
