"""Keeping, opening and comparing recordings."""

import contextlib
import json
import os
import shutil
import sqlite3
import time

import lab
import pytest

from pbdebug.console import Console, execute
from pbdebug.model import UsageError
from pbdebug.panes import panes
from pbdebug.session.api import Scope
from pbdebug.session.diff import DiffSession
from pbdebug.session.recorded import RecordedSession

FORMAT_1 = lab.ROOT / "tests/fixtures/format-1.pbd"
FORMAT_2 = lab.ROOT / "tests/fixtures/format-2.pbd"


def test_format_1_always_opens_whole():
    """Never regenerate this file. It is `pbdebug demo --compare twin` with one intervention."""
    with RecordedSession.open(FORMAT_1) as session:
        summary = session.summary
        assert (summary.run.compare, summary.hosts, len(summary.steps)) == (
            "twin",
            ["web1", "web2", "web3"],
            7,
        )
        assert [each.rule for each in summary.roots("problem")] == [
            "interpreter-split",
            "async-mismatch",
            "refused-type",
        ]
        assert [event.text for event in summary.events if event.kind == "intervention"] == [
            'set note="kept" for web1'
        ]
        assert (
            summary.run.sides[1].mitogen == "0.3.54" and summary.run.settings and summary.totals()
        )
        assert "Stamp the release" in session.source(summary.steps[0].source)
        assert "PLAY RECAP" in "".join(session.output(1, 0, 1000))
        assert "backup" in [each.name for each in session.variables(Scope(4, 0)) if each.changed]
        for pane, finding in zip((0, 2, 1), summary.roots("problem"), strict=True):
            assert panes(session, finding.step, finding.host)[pane].rows[0].mark == "problem"
        cells = [session.cells(step, host) for step in range(6) for host in range(3)]
        assert all(cell.status and cell.items[0].trace for pair in cells for cell in pair)


def test_format_2_always_opens_whole():
    """Never regenerate this file. It is a rehearsed run of the folder beside it, with its key."""
    with RecordedSession.open(FORMAT_2, thoroughly=True) as session:
        summary = session.summary
        assert (summary.run.compare, summary.hosts) == ("rehearse", ["web1"])
        assert [session.cell(step, 0, 0).status for step in range(len(summary.steps))] == [
            "changed",
            "ok",
            "changed",
            "failed",
        ]
        assert [item.label for item in session.cell(0, 0, 0).items] == ["one", "two"]
        assert "db_password: <secret:" in session.source(summary.steps[0].source)
        assert "PLAY RECAP" in "".join(session.output(0, 0, 1000))
        assert "ticket" in [each.name for each in session.variables(Scope(3, 0))]


def test_format_2_always_resumes(project):
    project.copy(FORMAT_2.with_suffix(""))
    project.write("mended", "")
    project.write("hosts", "web1 ansible_connection=local ansible_python_interpreter=@PYTHON@")
    resume = ["--resume", FORMAT_2, "--resume-key", "key", "--ansible", project.environment]
    done = project.pbdebug("run", "site.yml", "-i", "hosts", *resume)
    assert done.code == 0, done.err
    assert (project.dir / "log").read_text() == "two 850433 True\nrestart\n"


def test_opening_changes_nothing_and_needs_nothing(project):
    copy = shutil.copy(FORMAT_1, project.dir / "with ? and #.pbd")
    before = (copy.read_bytes(), sorted(project.root.rglob("*")))
    assert project.pbdebug("report", copy, PATH="/nowhere").code == 10
    with RecordedSession.open(copy) as session:
        console = Console(session)
        execute(console, "divergence")
        assert session.summary.steps[console.cursor.step].name == "Check the migrations"
        execute(console, "back")
        execute(console, "next")
        assert console.cursor == (2, 2, 0)
        with pytest.raises(UsageError, match="recording"):
            execute(console, "print lookup('pipe', 'touch made')")
    assert (copy.read_bytes(), sorted(project.root.rglob("*"))) == before


def _altered(path, statement):
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.executescript(statement)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: os.truncate(path, 20_000), "truncated"),
        (lambda path: os.truncate(path, 50), "truncated"),
        (lambda path: path.write_text("- hosts: all\n"), "not a pbdebug recording"),
        (lambda path: _altered(path, "PRAGMA application_id = 7"), "not a pbdebug recording"),
        (lambda path: _altered(path, "PRAGMA user_version = 99"), "newer format 99"),
        (lambda path: _altered(path, "UPDATE steps SET body = '{'"), "damaged"),
        (lambda path: path.unlink(), "No such file"),
    ],
)
def test_a_file_that_cannot_be_opened(project, spoil, message):
    spoil(shutil.copy(FORMAT_1, project.dir / "run.pbd"))
    done = project.pbdebug("report", "run.pbd")
    assert (done.code, message in done.err) == (64, True), done.err


def test_old_recordings_are_pruned_but_named_ones_never(project):
    state_dir = project.home / ".local/state/pbdebug/recordings"
    state_dir.mkdir(parents=True)
    for name in [*(f"run-20200101-0000{n:02}-000-1.auto.pbd" for n in range(25)), "mine.pbd"]:
        os.utime(shutil.copy(FORMAT_1, state_dir / name), (time.time() - 8 * 86400,) * 2)
    project.play("- {name: The latest, debug: }")
    project.run()
    assert len(project.pbdebug("list").out.splitlines()) == 20
    assert (state_dir / "mine.pbd").exists()
    assert "The latest" in project.pbdebug("report", "--format", "json").out


def test_diff_aligns_moved_and_added_tasks(project):
    project.play(
        "- {name: A, command: echo a}\n- {name: B, command: echo b}\n- {name: C, command: date +%s}"
    )
    project.run("--record", "../yesterday.pbd")
    project.play(
        "\n# moved down\n- {name: New, ping: }\n- {name: A, command: echo a}\n- {name: B, shell: echo x}\n- {name: C, command: date +%s}".replace(
            "shell", "command"
        ),
        vars={"port": 1},
    )
    project.run("--record", "../today.pbd")
    done = project.pbdebug("diff", "../yesterday.pbd", "../today.pbd", "--format", "json")
    assert [run["label"] for run in done.report["runs"]] == ["yesterday", "today"]
    assert [(each["rule"], each["task"]) for each in done.problems] == [
        ("one-sided", "New"),
        ("value-differs", "B"),
    ]
    assert "new-warning" in [each["rule"] for each in done.report["findings"]], (
        "port is a reserved name"
    )
    assert done.code == 10
    assert project.pbdebug("diff", "../today.pbd", "../today.pbd").code == 0


def test_diff_across_versions_raises_no_alarm_where_nothing_changed(project):
    project.local_hosts(
        "web1", ansible_python_interpreter="/usr/bin/python3", ansible_password="the same password"
    )
    project.play("""
        - command: echo a
        - {stat: {path: /etc/passwd}}
        - {debug: {msg: "{{ item }} {{ ansible_password }}"}, loop: [a, b]}
        - {ping: , when: false}
    """)
    for name, stack in (("old", lab.OLDEST), ("new", lab.NEWEST)):
        project.stack = stack
        project.run("--record", f"../{name}.pbd")
    done = project.pbdebug("diff", "../old.pbd", "../new.pbd", "--format", "json")
    assert [run["label"] for run in done.report["runs"]] == ["core 2.14.9", "core 2.22.0"]
    assert done.problems == []


def test_an_older_recording_whose_label_is_not_utf_8_can_be_compared(tmp_path):
    shutil.copy(FORMAT_2, path := tmp_path / "old.pbd")
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        relabel = (
            "UPDATE cells SET items = '[[' || ? || substr(items, 7) WHERE items LIKE '[[null%'"
        )
        assert database.execute(relabel, (json.dumps("caf\udce9"),)).rowcount
    with DiffSession(path, path) as compared:
        assert compared.summary.steps and compared.exit_status() == 0
