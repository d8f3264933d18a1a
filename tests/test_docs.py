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


def test_every_patch_is_listed(project):
    code = (
        "import pbdebug.probe.start, pbdebug.probe.engines.predict.templates, pbdebug.probe.engines.observe.live_output; from pbdebug.probe.patching import HOOKS;"
        "print(*{hook.target.partition(':')[2] for hook in HOOKS})"
    )
    patched = project.call(sys.executable, "-c", code).out.split()
    assert len(patched) > 40
    text = page("how-it-works.md")
    assert [
        name for name in patched if not re.search(rf"[`.]{name.rpartition('.')[2]}`", text)
    ] == []


def test_links_lead_somewhere():
    for path in [lab.ROOT / "README.md", *lab.ROOT.glob("docs/*.md")]:
        for target, part in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", path.read_text()):
            linked = path.parent / target if target else path
            assert linked.exists(), f"{path.name}: {target}"
            headings = re.findall(r"(?m)^#+ (.*)", linked.read_text()) if part else [""]
            assert part in [
                re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings
            ], f"{path.name}: {part}"
