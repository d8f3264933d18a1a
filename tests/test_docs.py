"""The references fail here when they go stale."""

import re
import sys

import lab

from pbdebug.cli import arguments
from pbdebug.compare.rules import RULES
from pbdebug.console import COMMANDS


def page(name):
    return (lab.ROOT / "docs" / name).read_text()


def test_every_rule_has_an_example():
    assert set(re.findall(r"^\| `([a-z-]+)` \|.*\|.*\S.*\|$", page("rules.md"), re.M)) == set(RULES)


def test_every_command_and_option_is_listed():
    text = page("commands.md")
    assert [name for name in COMMANDS if not re.search(rf"`{name}\b", text)] == []
    parsers = [arguments.parser(name) for name in ("run", "diff", "bisect")]
    options = {
        option for parser in parsers for option in re.findall(r"--[a-z]+", parser.format_help())
    }
    assert [option for option in options - {"--help"} if option not in text] == []


def test_every_patch_is_listed(project):
    code = (
        "import pbdebug.probe.start, pbdebug.probe.shadow.templates, pbdebug.probe.observe.live_output; from pbdebug.probe.patching import HOOKS;"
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
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", path.read_text()):
            assert (path.parent / target).exists(), f"{path.name}: {target}"
