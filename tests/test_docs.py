"""The references fail here when they go stale."""

import re
import subprocess
import sys

import lab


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
