"""What a run leaves behind gives a stranger no more than Ansible has printed."""

import base64
import contextlib
import gzip
import json
import random
import re
import shutil
import sqlite3
import stat
import subprocess

import lab
import pytest
from test_anywhere import ON, PLAY, bundled
from test_recordings import FORMAT_1, FORMAT_2
from test_resume import GATE, mend

from pbdebug.model import UsageError
from pbdebug.session.api import Scope
from pbdebug.session.diff import DiffSession

STRANGER = {"PBDEBUG_KEY": "../stranger.key"}
#: Each has a place for a canary, and gives the task and the files that go with it.
PLACES = (
    lambda c: {"command": "true", "vars": {"plain": c}},
    lambda c: {"command": f"echo {c}", "register": "out"},
    lambda c: {"command": "true", "environment": {"PLAIN": c}},
    lambda c: {"set_fact": {"fact": {c: [c]}}},
    lambda c: {"slurp": {"src": f"@DIR@/{c[-4:]}.txt"}, "register": "out"},
    lambda c: {
        "copy": {"content": f"{{{{ lookup('file', '{c[-4:]}.txt') }}}}", "dest": "@SCRATCH@/c"}
    },
    lambda c: {"template": {"src": f"{c[-4:]}.txt", "dest": "@SCRATCH@/t"}},
    lambda c: {"set_fact": {"got": f"{{{{ lookup('pipe', 'cat @DIR@/{c[-4:]}.txt') | upper }}}}"}},
    lambda c: {"set_fact": {"got": f"{{{{ lookup('env', 'E{c[-4:]}') }}}}"}},
    lambda c: {"ping": {"data": "{{ item }}"}, "loop": [c], "loop_control": {"label": "x"}},
    lambda c: {"include_tasks": "more.yml", "loop": [c], "loop_control": {"label": "x"}},
    lambda c: {"command": "true", "tags": [c], "when": f"'{c}' != ''"},
    lambda c: {"file": {"path": f"@SCRATCH@/{c}", "state": "touch"}},
    lambda c: {"command": f"false {c}", "failed_when": False},
    lambda c: {
        "ping": {"data": "{{ '2020-01-01' | to_datetime('%Y-%m-%d') }}"},
        "environment": {c: "x"},
    },
    lambda c: {"fail": {"msg": c}, "ignore_errors": True},
    lambda c: {"setup": {"gather_subset": "!all"}},
)


def spellings(canary):
    raw = canary.encode()
    encoded = [base64.b64encode(b"\0" * n + raw)[4:-4] for n in range(3)]
    return [raw, raw.upper(), raw.hex().encode(), canary.encode("utf-16-le"), *encoded]


def left_behind(project):
    """By file, as a stranger can unpack it."""
    skipped = (project.dir, project.scratch)
    paths = [
        p
        for p in project.root.rglob("*")
        if p.is_file() and not any(s in p.parents for s in skipped)
    ]
    found = {path: lab.contents(path, with_key=False) for path in paths}
    for path, data in list(found.items()):
        for packed in re.findall(rb'"pbdebug_recording": "([^"]+)"', data):
            found[path] += gzip.decompress(base64.b64decode(packed))
    return found


@pytest.mark.parametrize(
    ("seed", "how"),
    [(1, "run"), (2, "bundle"), lab.rest(3, "twin"), lab.rest(4, "exec"), lab.rest(5, "worker")],
)
def test_no_canary_that_ansible_does_not_print_is_left_in_any_file(project, seed, how):
    chance = random.Random(seed)
    canaries = [f"Canary{chance.randbytes(8).hex()}" for _ in range(len(PLACES) + 3)]
    if how == "bundle":
        bundled(project)
    for canary in canaries:
        project.write(f"{canary[-4:]}.txt", canary)
        project.env[f"E{canary[-4:]}"] = canary
    tasks = [
        place(canary)
        for place, canary in zip(chance.sample(PLACES, len(PLACES)), canaries, strict=False)
    ]
    project.write("more.yml", "- ping:")
    project.write("group_vars/all.yml", f"plain: {canaries[-1]}\n# {canaries[-2]}\n")
    project.write("site.yml", json.dumps([{"hosts": "all", "gather_facts": False, "tasks": tasks}]))
    extra = ("-e", f"answer={canaries[-3]}")
    plain = project.plain(*extra)
    assert plain.code == 0, plain.out
    if how == "bundle":
        stats = {"ANSIBLE_SHOW_CUSTOM_STATS": "1", "PBDEBUG_ARTIFACT": "1"}
        done = project.call(*PLAY, *extra, **ON, **stats, PBDEBUG_INTO="../spools")
        (project.root / "job.json").write_text(
            re.search(r'"pbdebug_recording": "[^"]+"', done.out)[0]
        )
        assert project.pbdebug("import", "../spools").code == 0
    elif how == "exec":
        project.pbdebug(
            "exec", "--", project.environment / "bin/ansible-playbook", *PLAY[1:], *extra
        )
    elif how == "worker":
        worker = f"{project.environment}/bin/ansible-runner worker"
        path = f"{project.environment}/bin:/usr/bin:/bin"
        project.pbdebug("run", *PLAY[1:], *extra, "--worker", worker, PATH=path)
    else:
        project.run(*extra, "--compare", "twin" if how == "twin" else "shadow")
    hidden = [each for each in canaries if each not in plain.out + plain.err]
    assert len(hidden) == len(canaries) - 1, "Ansible prints only the one in a failure"
    files = left_behind(project)
    assert [
        (path.name, canary)
        for path, data in files.items()
        for canary in hidden
        if any(form in data for form in spellings(canary))
    ] == []
    (recording,) = [path for path in files if path.suffix == ".pbd"]
    held = lab.contents(recording)
    assert sum(each.encode() in held for each in hidden) >= 10, "its owner can read them"


@pytest.fixture
def recorded(project):
    """A twin run with a failure and a divergence, in ../run.pbd."""
    project.local_hosts("web1", note="Canary-note", ansible_python_interpreter="@PYTHON@")
    project.play(
        """
        - {name: Stamp, command: "true", environment: {Canary_key: 2020-01-01}, ignore_errors: true}
        - {name: Check, shell: "echo no room >&2; exit 3"}
        """
    )
    assert project.run("--compare", "twin", "--record", "../run.pbd").code == 10
    return project


def report(project, name, **env):
    return project.pbdebug("report", f"../{name}.pbd", "--format", "json", **env)


def test_without_a_key_it_shows_the_clear_part_and_claims_nothing(recorded):
    own, theirs = report(recorded, "run"), report(recorded, "run", **STRANGER)
    assert theirs.statuses("vanilla") == own.statuses("vanilla")
    assert (theirs.code, theirs.rules) == (10, own.rules)
    assert "no room" in theirs.report["failures"][-1]["message"]
    assert "Canary" in own.out and re.findall(".{0,200}Canary.{0,50}", theirs.out) == []
    assert theirs.report["coverage"]["compared"] == 0 < own.report["coverage"]["compared"]
    for name in ("text", "markdown", "html", "junit"):
        shown = recorded.pbdebug("report", "../run.pbd", "--format", name, **STRANGER).out
        assert "sealed" in shown and "pbdebug share" in " ".join(shown.split()), name
    diff = recorded.pbdebug("diff", "../run.pbd", "../run.pbd", "--format", "json", **STRANGER)
    assert (diff.report["coverage"]["compared"], diff.report["verdict"]["clean"]) == (0, False)
    assert not (recorded.root / "stranger.key").exists(), "reading makes no key"
    refused = recorded.pbdebug("share", "../run.pbd", "--open", "--record", "../x.pbd", **STRANGER)
    assert (refused.code, (recorded.root / "x.pbd").exists()) == (64, False)


def test_share_gives_access_to_a_key_or_to_anyone(recorded):
    public = recorded.pbdebug("key", **STRANGER).out
    assert re.fullmatch(r"pbdebug1\w+\n", public)
    for name, how in (("to", ["--to", public]), ("open", ["--open"])):
        assert recorded.pbdebug("share", "../run.pbd", "--record", f"../{name}.pbd", *how).code == 0
        theirs = report(recorded, name, **STRANGER)
        assert theirs.out.replace(f"{name}.pbd", "run.pbd") == report(recorded, "run").out
    assert b"Canary" not in lab.contents(recorded.root / "to.pbd", with_key=False)
    mistyped = public[:20] + ("b" if public[20] == "a" else "a") + public[21:]
    refused = recorded.run("--seal-to", mistyped)
    assert (refused.code, "typing mistake" in refused.err) == (64, True)


@pytest.mark.parametrize("fixture", [FORMAT_1, FORMAT_2])
def test_an_older_recording_is_shared_whole(project, fixture):
    public = project.pbdebug("key", **STRANGER).out
    assert project.pbdebug("share", fixture, "--record", "../new.pbd", "--to", public).code == 0
    with lab.opened(fixture) as old, lab.opened(project.root / "new.pbd") as new:
        for part in ("run", "steps", "hosts", "findings", "events"):
            assert getattr(old.summary, part) == getattr(new.summary, part)
        assert old.output(0, 0, 9999) == new.output(0, 0, 9999) != []
        for number, step in enumerate(old.summary.steps):
            assert old.source(step.source) == new.source(step.source)
            assert old.variables(Scope(number, 0)) == new.variables(Scope(number, 0))
            assert old.cells(number, 0) == new.cells(number, 0)


def test_a_recording_that_has_been_tampered_with_is_refused(recorded):
    for statement in (
        "UPDATE blobs SET data = CAST(substr(data, 2) || 'x' AS BLOB) WHERE id = 1",
        "UPDATE cells SET status = 'ok' WHERE status = 'failed'",
        "UPDATE hosts SET name = '\"db1\"'",
        "DELETE FROM findings",
        "DELETE FROM seal WHERE reader = 'checksum'",
        "UPDATE seal SET wrapped = '00' || substr(wrapped, 3, 70) WHERE reader != 'checksum'",
        "UPDATE run SET rest = CAST('{}' AS BLOB)",
    ):
        copy = shutil.copy(recorded.root / "run.pbd", recorded.root / "copy.pbd")
        with contextlib.closing(sqlite3.connect(copy)) as database:
            database.executescript(statement)
        done = report(recorded, "copy")
        assert (done.code, "tampered with" in done.err) == (64, True), statement
    with contextlib.closing(sqlite3.connect(recorded.root / "run.pbd")) as database:
        database.execute("VACUUM")
    assert report(recorded, "run").code == 10, "SQLite may lay it out anew"


def test_diff_refuses_a_large_recording_that_has_been_tampered_with(recorded, monkeypatch):
    monkeypatch.setattr("pbdebug.store.files._ALWAYS_CHECKED", 0)
    good = recorded.root / "run.pbd"
    DiffSession(good, good).close()
    copy = shutil.copy(good, recorded.root / "large.pbd")
    with contextlib.closing(sqlite3.connect(copy)) as database:
        database.executescript("UPDATE cells SET seconds = 7")
    with pytest.raises(UsageError, match=r"large\.pbd is damaged or has been tampered with"):
        DiffSession(good, copy)


def test_two_first_runs_at_once_share_one_key(project):
    del project.env["PBDEBUG_KEY"]
    project.play("- debug:")
    pipe = subprocess.PIPE
    runs = [
        subprocess.Popen(
            project.command("--record", f"../{n}.pbd"),
            cwd=project.dir,
            env=project.env,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            text=True,
        )
        for n in "ab"
    ]
    said = [
        line for run in runs for line in run.communicate()[1].splitlines() if "--seal-to" in line
    ]
    assert ([run.returncode for run in runs], len(said)) == ([0, 0], 1)
    (key,) = (project.home / ".config/pbdebug").iterdir()
    assert stat.S_IMODE(key.stat().st_mode) == 0o600
    key.write_bytes(b"\xef\xbb\xbf" + key.read_bytes().replace(b"\n", b"\r\n"))
    assert [report(project, name).report["unavailable"] for name in "ab"] == [{}, {}]


@pytest.mark.parametrize("trouble", ["damaged", "unwritable"])
def test_trouble_with_the_key_stops_no_play_and_leaves_nothing_in_clear(project, trouble):
    public = project.pbdebug("key").out.strip()
    del project.env["PBDEBUG_KEY"]
    if trouble == "damaged":
        project.write("../home/.config/pbdebug/key", "half a k")
    else:  # as root can write anywhere, files stand where the folders should be
        project.write("../home/.config", "")
        project.write("../home/.local", "")
    project.write("pbdebug.toml", f'seal_to = ["{public}"]')
    project.play("- set_fact: {plain: Canary-plain}")
    done = project.run()
    assert (done.code, "Cannot use your key" in done.err) == (0, True)
    assert lab.leaks(project, "Canary", with_key=False) == [] != lab.leaks(project, "Canary")
    assert project.pbdebug("key").code == 64
    if trouble == "damaged":
        assert (project.home / ".config/pbdebug/key").read_text() == "half a k"


def test_the_resume_key_opens_a_recording_on_a_machine_with_no_key(project):
    project.local_hosts("a")
    project.write("../password", "Canary-resume\n")
    project.play("- shell: echo once >> @SCRATCH@/ran\n" + GATE)
    assert project.run("--record", "../run.pbd", "--resume-key", "../password").code == 2
    mend(project)
    refused = project.run("--resume", "../run.pbd", **STRANGER)
    assert (refused.code, "sealed" in refused.err, "--resume-key" in refused.err) == (
        64,
        True,
        True,
    )
    assert (
        project.run("--resume", "../run.pbd", "--resume-key", "../password", **STRANGER).code == 0
    )
    assert project.lines("ran") == ["once"]


def test_a_bundle_holds_no_private_key_and_a_stranger_imports_the_clear_part(project):
    bundled(project)
    project.play("- {name: Check, shell: 'echo no room >&2; exit 3', vars: {x: Canary-x}}")
    assert "PRIVATE" not in (project.dir / "pbdebug_bundle/bundle.json").read_text()
    assert (
        project.call(*PLAY, **ON, PBDEBUG_KEY="/dev/null/none", PBDEBUG_INTO="../spools").code == 2
    )
    done = project.pbdebug("import", "../spools", "--record", "../run.pbd", **STRANGER)
    assert (done.code, "Only names" in done.err) == (0, True)
    theirs = report(project, "run", **STRANGER)
    assert theirs.statuses("vanilla") == [("Check", "web1", "failed")]
    assert "no room" in theirs.report["failures"][0]["message"]
    assert theirs.report["coverage"]["compared"] == 0 and theirs.report["unavailable"]
    (spool,) = (project.root / "spools").iterdir()
    spool.write_bytes(spool.read_bytes().replace(b'"status":"failed"', b'"status":"ok"'))
    refused = project.pbdebug("import", spool)
    assert (refused.code, "has been changed" in refused.err) == (64, True)
