"""--stack, with the real uv. Most tests use an index of tiny packages, so they need no network."""

from __future__ import annotations

import os
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from packaging.version import Version

from pbdebug.model import UsageError
from pbdebug.runners import stacks
from pbdebug.runners.stacks import published, pythons, ranges

# Two series of ansible-core that both support the running Python.
NEW = 14 + 2 * (sys.version_info.minor - 9)
OLD = NEW - 1
PAIR = f"ansible-core==2.{OLD}.1,mitogen==0.3.8"


def publish(index: Path, package: str, version: str, files: dict[str, str]) -> None:
    stem = f"{package.replace('-', '_')}-{version}"
    path = index / package / f"{stem}-py3-none-any.whl"
    path.parent.mkdir(parents=True, exist_ok=True)
    about = {
        "METADATA": f"Metadata-Version: 2.1\nName: {package}\nVersion: {version}\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "RECORD": "",
    }
    with zipfile.ZipFile(path, "w") as wheel:
        for name, text in {
            **files,
            **{f"{stem}.dist-info/{k}": v for k, v in about.items()},
        }.items():
            wheel.writestr(name, text)
    with (path.parent / "index.html").open("a") as page:
        page.write(f'<a href="{path.name}">{path.name}</a>\n')


def publish_mitogen(index: Path, version: str, loaders: str = "", strategy: str = "") -> None:
    files = {"loaders.py": loaders, "strategy.py": strategy, "connection.py": ""}
    publish(index, "mitogen", version, {f"ansible_mitogen/{k}": v for k, v in files.items()})


@pytest.fixture
def index(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    """An index that only pip.conf names, beside two places that do not exist."""
    folder = tmp_path / "index"
    for core in (f"2.{OLD}.0", f"2.{OLD}.1", f"2.{NEW}.0"):
        publish(folder, "ansible-core", core, {"ansible/cli/playbook.py": ""})
    for version in ("0.3.7", "0.3.8"):
        publish_mitogen(folder, version, f"ANSIBLE_VERSION_MAX = (2, {OLD})\n")
    publish_mitogen(folder, "0.3.10")
    publish_mitogen(folder, "0.3.11", f"ANSIBLE_VERSION_MIN = (2, {NEW})\n")
    (tmp_path / "pip.conf").write_text(
        f"[global]\nindex-url = {folder.as_uri()}\nfind-links = {tmp_path}/gone\n"
        f"extra-index-url = {(tmp_path / 'lost').as_uri()}\n"
    )
    for name in [name for name in os.environ if name.startswith(("PIP_", "UV_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    monkeypatch.setenv("UV_NO_CONFIG", "1")
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    published.accepted_cores.cache_clear()
    return folder


def build(spec: str) -> Path:
    return stacks.build(spec, lambda _: None)


def installed(home: Path) -> list[str]:
    return sorted(path.stem for path in home.glob("lib/*/site-packages/*.dist-info"))


def test_a_pinned_stack_is_compiled_and_then_needs_no_index(index: Path) -> None:
    said: list[str] = []
    home = stacks.build(PAIR, said.append)
    assert installed(home) == [f"ansible_core-2.{OLD}.1", "mitogen-0.3.8"]
    assert list(home.glob("lib/*/site-packages/ansible/cli/__pycache__/playbook.*.pyc"))
    assert any("Installing" in line for line in said)

    index.rename(index.with_name("away"))
    said.clear()
    assert stacks.build(f"mitogen==0.3.8, ansible_core==2.{OLD}.1", said.append) == home
    assert not said


@pytest.mark.parametrize(
    ("spec", "core", "mitogen"),
    [
        ("mitogen==0.3.7", f"2.{OLD}.1", "0.3.7"),
        (f"ansible-core==2.{NEW}", f"2.{NEW}.0", "0.3.11"),
        (f"ansible-core==2.{OLD}.*", f"2.{OLD}.1", "0.3.10"),
        (f"ansible-core>=2.14,<2.{OLD}.1,mitogen<0.3.9", f"2.{OLD}.0", "0.3.8"),
    ],
)
def test_what_is_left_open_is_the_newest_that_fits(
    index: Path, spec: str, core: str, mitogen: str
) -> None:
    assert installed(build(spec)) == [f"ansible_core-{core}", f"mitogen-{mitogen}"]


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("", "cannot read"),
        ("mitogen=0.3.8", "cannot read"),
        ("mitogen[extra]", "by its version alone"),
        ("mitogen==0.3.7,mitogen==0.3.8", "twice"),
        ("ansible-core==2.13.1", "2.14 or newer"),
        ("mitogen==0.2.9", "0.3.7 or newer"),
        ("mitogen==0.3.9", "no release that matches mitogen==0.3.9.*newest is 0.3.11"),
        (f"ansible-core==2.{OLD}.77", "no release that matches ansible-core"),
        (f"ansible-core==2.{NEW}.0,mitogen==0.3.8", f"accepts ansible-core up to 2.{OLD}"),
    ],
)
def test_an_impossible_request_names_its_cause(index: Path, spec: str, cause: str) -> None:
    with pytest.raises(UsageError, match=cause):
        build(spec)


def test_a_pair_that_does_not_import_is_refused_and_not_kept(index: Path, tmp_path: Path) -> None:
    publish_mitogen(index, "0.3.12", strategy="import ansible.moved")
    with pytest.raises(UsageError, match=r"does not load.*ansible\.moved"):
        build(f"ansible-core==2.{NEW}.0,mitogen==0.3.12")
    assert not list(tmp_path.glob("cache/pbdebug/stacks/*/bin"))


def test_a_release_with_no_python_here_is_refused_or_passed_over(index: Path) -> None:
    publish(index, "ansible-core", "2.90.0", {"ansible/cli/playbook.py": ""})
    with pytest.raises(UsageError, match=r"needs Python 3\.47 to 3\.49"):
        build("ansible-core==2.90.0")
    assert f"ansible_core-2.{NEW}.0" in installed(build("mitogen==0.3.10"))


@pytest.mark.parametrize(
    ("core", "minors"), [("2.14.9", (9, 11)), ("2.17.2", (10, 12)), ("2.20.0", (12, 14))]
)
def test_supported_pythons_follow_ansibles_table(core: str, minors: tuple[int, int]) -> None:
    supported = pythons.supported(Version(core))
    assert (supported[0], supported[-1]) == minors


def test_uvs_own_index_wins_over_pips(
    index: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    own = tmp_path / "own"
    publish(own, "ansible-core", f"2.{OLD}.5", {"ansible/cli/playbook.py": ""})
    publish_mitogen(own, "0.3.20")
    (tmp_path / "uv.toml").write_text(f'[[index]]\nurl = "{own.as_uri()}"\ndefault = true\n')
    monkeypatch.delenv("UV_NO_CONFIG")
    monkeypatch.setenv("UV_CONFIG_FILE", str(tmp_path / "uv.toml"))
    assert installed(build("mitogen")) == [f"ansible_core-2.{OLD}.5", "mitogen-0.3.20"]


def test_pips_extra_index_adds_releases_and_hides_none(
    index: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    publish_mitogen(tmp_path / "extra", "0.3.9")
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", (tmp_path / "extra").as_uri())
    span = ranges.resolve("mitogen", "0.3.8..0.3.10", "ansible-core", None)
    assert list(map(str, span.releases)) == ["0.3.8", "0.3.9", "0.3.10"]
    assert span.held == Version(f"2.{OLD}.1")


def test_an_index_without_the_package_is_not_blamed_on_the_version(
    index: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    (tmp_path / "empty").mkdir()
    monkeypatch.setenv("PIP_INDEX_URL", (tmp_path / "empty").as_uri())
    with pytest.raises(UsageError, match="Cannot look up ansible-core"):
        build(PAIR)


def test_two_builders_at_once_build_it_once(index: Path) -> None:
    said: list[str] = []
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: stacks.build(PAIR, said.append), range(2))
    assert first == second
    assert sum("Installing" in line for line in said) == 1
    assert len(installed(first)) == 2


def test_a_killed_build_is_built_again(index: Path, tmp_path: Path) -> None:
    # The last thing that a build does is to import Mitogen, and this one then kills its builder.
    once = tmp_path / "once"
    once.touch()
    kill = "import os\nif os.path.exists({0!r}): os.remove({0!r}); os.kill(os.getppid(), 9)"
    publish_mitogen(index, "0.3.12", strategy=kill.format(str(once)))
    spec = f"ansible-core==2.{NEW}.0,mitogen==0.3.12"
    code = f"from pbdebug.runners import stacks; stacks.build({spec!r}, print)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == -9

    said: list[str] = []
    assert "mitogen-0.3.12" in installed(stacks.build(spec, said.append))
    assert any("Installing" in line for line in said)
