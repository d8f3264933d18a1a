"""An installed pbdebug is whole, and is all that it adds to site-packages."""

import os
import shutil
import subprocess
import sys
import zipfile

import lab
import pexpect
import pytest
import uv


def _uv(*arguments):
    env = {**os.environ, "UV_CACHE_DIR": str(lab.ROOT / ".cache/uv")}
    subprocess.run([uv.find_uv_bin(), "-q", *map(str, arguments)], check=True, env=env)


@pytest.mark.parametrize("how", ["wheel", lab.rest("git")])
def test_every_way_in_works_from_an_install(project, how):
    source = project.root / "source"
    source.mkdir()
    for name in ("pbdebug", "tui", "runners"):
        shutil.copytree(
            lab.ROOT / name,
            source / name,
            symlinks=True,
            ignore=shutil.ignore_patterns("__pycache__"),
        )
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(lab.ROOT / name, source)
    if how == "wheel":
        _uv("build", source, "--out-dir", project.root / "dist")  # by way of the sdist
        (wanted,) = (project.root / "dist").glob("*.whl")
        tops = {name.partition("/")[0] for name in zipfile.ZipFile(wanted).namelist()}
        assert {name for name in tops if not name.endswith(".dist-info")} == {"pbdebug"}
    else:
        if not shutil.which("git"):
            lab.lacking("needs git")
        git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "test"]):
            subprocess.run([*git, *words], check=True)
        wanted = f"git+{source.as_uri()}"
    _uv("venv", "--python", sys.executable, project.root / "env")
    _uv("pip", "install", "--python", project.root / "env", wanted)
    shutil.rmtree(source)
    done = project.call(project.root / "env/bin/pbdebug", "demo", "--format", "html")
    assert (done.code, "refused-type" in done.out) == (10, True), done.err
    own = project.root / "env/bin/pbdebug"
    project.env["PATH"] = f"{own.parent}:{project.env['PATH']}"
    project.play("- debug:")
    play = ["ansible-playbook", "site.yml", "-i", "inventory.yml"]
    assert "Recorded in" in project.call(own, "exec", "--", *play).err
    assert project.call(own, "bundle", ".").code == 0
    project.call(*play, ANSIBLE_INVENTORY_ENABLED="pbdebug_record,yaml")
    assert project.call(own, "import", "pbdebug_bundle").code == 0
    hello = '{"seq": 1, "type": "request", "command": "initialize"}'
    assert (
        "supportsStepBack"
        in project.call(own, "dap", stdin=f"Content-Length: {len(hello)}\r\n\r\n{hello}").out
    )
    with pexpect.spawn(
        str(own),
        play[1:],
        cwd=project.dir,
        env={**project.env, "TERM": "xterm"},
        dimensions=(36, 120),
        timeout=90,
    ) as child:
        child.expect_exact("paused before 1/1")
