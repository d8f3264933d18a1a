"""bisect and diff across published releases, and the search itself over any history."""

import os
import pty
import subprocess

import lab
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pbdebug.bisect import Behaviour, CannotRun, Observation, Search, most_runs
from pbdebug.model import UsageError

UPGRADE = lab.ROOT / "tests/upgrade"
ON_2_16 = ("--stack", "ansible-core==2.16.9")


@pytest.fixture
def online(project):
    """A project that reaches the package index as its user does, and shares the tests' stacks."""
    lab.stack("2.16.9-0.3.8")  # skips where there is no index
    passed = ("PIP_", "UV_", "SSL_", "PYENV_", "HTTP_", "HTTPS_", "NO_PROXY")
    project.env |= {k: v for k, v in os.environ.items() if k.upper().startswith(passed)}
    project.env |= {
        "XDG_CACHE_HOME": str(lab.ROOT / ".cache"),
        "XDG_CONFIG_HOME": os.environ.get("XDG_CONFIG_HOME", os.path.expanduser("~/.config")),
        "PYENV_ROOT": os.environ.get("PYENV_ROOT", os.path.expanduser("~/.pyenv")),
        "UV_PYTHON_INSTALL_DIR": str(lab.ROOT / ".cache/python"),
    }
    return project


def bisect(project, *options):
    return project.pbdebug("bisect", "site.yml", "-i", "inventory.yml", *options)


def test_finds_the_release_that_renders_a_templated_user(online):
    closed = lab.free_ports()[0]
    online.values.update(PORT=str(closed), USER="alice", KEY=str(online.home / "key"))
    online.copy(lab.ROOT / "tests/cases/templated-host-and-user")
    reset = f"echo reset >> {online.scratch}/resets"
    done = bisect(online, "--mitogen", "0.3.11..0.3.17", *ON_2_16, "--yes", "--reset", reset)
    assert (done.code, done.out.splitlines()[-1]) == (0, "First changed: 0.3.13"), done.err
    assert "gone: Mitogen gives ssh an untemplated ansible_user" in done.out
    assert "bisect 0.3.13..0.3.17" in done.out
    assert "up to 6 times" in done.err
    assert len(online.lines("resets")) == done.err.count("Running the playbook") <= 6


@pytest.mark.matrix
def test_finds_the_ansible_core_that_breaks_a_task(online):
    online.copy(UPGRADE)
    done = bisect(online, "--core", "2.18.19..2.19.0", "--compare", "off", "--yes")
    assert done.out.splitlines()[-2:] == [
        "  now: failed: Install the packages (site.yml:11) on localhost",
        "First changed: 2.19.0",
    ], done.err
    assert "the version in your own Ansible" in done.err


def test_diff_shows_what_an_upgrade_changes(online):
    online.copy(UPGRADE)
    for core in ("2.18.19", "2.19.15"):
        stack = f"ansible-core=={core},mitogen==0.3.54"
        online.pbdebug("run", "site.yml", "--compare", "off", "--stack", stack, "--record", core)
    done = online.pbdebug("diff", "2.18.19", "2.19.15", "--format", "json")
    assert [(each["field"], each["values"]) for each in done.problems] == [
        ("ansible_facts.connections", {"core 2.18.19": "1024", "core 2.19.15": 1024}),
        ("status", {"core 2.18.19": "ok", "core 2.19.15": "failed"}),
    ]


@pytest.mark.matrix
def test_a_change_in_the_hosts_is_not_blamed_on_a_release(online):
    online.play("- command: mkdir @SCRATCH@/once")
    options = ("--mitogen", "0.3.12..0.3.13", *ON_2_16, "--compare", "off", "--yes")
    done = bisect(online, *options)
    assert done.code == 1
    assert "the hosts changed" in done.out
    assert "First changed" not in done.out

    done = bisect(online, *options, "--reset", f"rmdir {online.scratch}/once")
    assert done.code == 0
    assert done.out.splitlines()[-1] == "No change: 0.3.12 and 0.3.13 give the same task outcomes."


def test_releases_that_refuse_the_other_package_are_skipped(online):
    online.play("- shell: echo ran >> @SCRATCH@/runs")
    done = bisect(
        online, "--mitogen", "0.3.11..0.3.13", "--stack", "ansible-core==2.19.15", "--yes"
    )
    assert done.code == 64
    assert "0.3.11: skipped. Mitogen 0.3.11 accepts ansible-core up to 2.17" in done.err
    assert "Fewer than two releases" in done.err
    assert not online.lines("runs")


def test_nothing_runs_without_consent(online):
    online.play("- shell: echo ran >> @SCRATCH@/runs")
    options = ("--mitogen", "0.3.12..0.3.13", *ON_2_16)
    done = bisect(online, *options)
    assert done.code == 64
    assert "--yes" in done.err

    ours, theirs = pty.openpty()
    with open(ours, "wb", 0) as keyboard, open(theirs, "rb") as terminal:
        keyboard.write(b"n\n")
        command = [lab.PBDEBUG, "bisect", "site.yml", "-i", "inventory.yml", *options]
        asked = subprocess.run(
            command, cwd=online.dir, env=online.env, stdin=terminal, capture_output=True, text=True
        )
    assert asked.returncode == 130
    assert "up to 3 times" in asked.stderr
    assert "Go ahead?" in asked.stderr

    failed = bisect(online, *options, "--yes", "--reset", "exit 3")
    assert failed.code == 64
    assert "status 3" in failed.err
    assert not online.lines("runs")


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ([], "--mitogen"),
        (["--mitogen", "0.3.9"], "OLD..NEW"),
        (["--mitogen", "0.3.9..0.3.8"], "older release must come first"),
        (["--core", "2.9.0..2.16.0"], "2.14 or newer"),
        (["--mitogen", "0.3.8..0.3.9", "--stack", "mitogen==0.3.8"], "being bisected"),
    ],
)
def test_a_wrong_request_is_refused(project, options, complaint):
    done = bisect(project, *options, "--yes")
    assert done.code == 64
    assert complaint in done.err


def showing(*rules):
    marks = {Observation(rule, "", "task", "", ()): rule for rule in rules}
    return Behaviour(
        marks, frozenset({Observation("ok", "", "task", "", ())}), False, {}, None, None
    )


@given(st.lists(st.booleans(), min_size=2, max_size=70), st.integers(0, 70))
def test_the_search_finds_the_change_within_the_runs_it_promised(runnable, change):
    ran = []

    def trial(release):
        if not runnable[int(release)]:
            raise CannotRun("does not fit", tried=False)
        ran.append(release)
        return showing("bug") if int(release) < change else showing()

    search = Search([str(n) for n in range(len(runnable))], trial, len)
    usable = [n for n, runs in enumerate(runnable) if runs]
    if len(usable) < 2:
        with pytest.raises(UsageError, match="Fewer than two"):
            search.run()
        return
    search.run()
    fixed = [str(n) for n in usable if n >= change > usable[0]]
    assert search.changed == (fixed[0] if fixed else None)
    assert len(ran) <= most_runs(len(runnable))
    assert not any(runnable[int(release)] for release in search.untested_before_change())


def test_a_playbook_that_never_runs_ends_the_search_early():
    def trial(release):
        raise CannotRun("the playbook could not be found")

    search = Search([str(n) for n in range(40)], trial, len)
    with pytest.raises(UsageError, match="could not be found"):
        search.run()
    assert len(search.skipped) == 3
