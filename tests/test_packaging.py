"""An installed pbdebug is whole, and is all that it adds to site-packages."""

import os
import shutil
import subprocess
import sys
import zipfile

import lab
import pytest
import uv


def _uv(*arguments):
    env = {**os.environ, "UV_CACHE_DIR": str(lab.ROOT / ".cache/uv")}
    subprocess.run([uv.find_uv_bin(), "-q", *map(str, arguments)], check=True, env=env)


@pytest.mark.parametrize("how", ["wheel", "git"])
def test_the_demo_runs_from_an_install(project, how):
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
    stylesheet = "import pbdebug.tui.app, pathlib; assert list(pathlib.Path(pbdebug.tui.app.__file__).parent.glob('*.tcss'))"
    assert project.call(project.root / "env/bin/python", "-c", stylesheet).code == 0
