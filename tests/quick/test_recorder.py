"""A recording is made from a list of events, and its verdict says no more than they do."""

import contextlib
import io
import json
import shutil
import sqlite3

import made
import pytest

from pbdebug import reports
from pbdebug.model import Depth, Mode, RunState, UsageError
from pbdebug.recorder import Recorder
from pbdebug.session.api import Scope
from pbdebug.session.diff import DiffSession
from pbdebug.session.recorded import RecordedSession
from pbdebug.store import Recording
from pbdebug.store.verdict import verdict

END = {"t": "end", "rc": 0}
LOCAL = {"connection": {"transport": "local"}}
SHADOWED = {
    "vanilla": {"engine": "vanilla", **LOCAL},
    "mitogen": {"engine": "mitogen", "predicted": True, **LOCAL},
}


def recorded(path, events, mode=Mode.SHADOW):
    recording = Recording.create(path)
    recorder = Recorder(made.run(mode), recording)
    for each in events:
        recorder.take(*(each if isinstance(each, tuple) else (0, each)))
    whole = all(process.complete for process in recorder.processes)
    recorder.end(9.0, RunState.FINISHED if whole else RunState.RUNNING, cut_short=not whole)
    recording.close()
    return RecordedSession.open(path)


def report(session, format="json"):
    stream = io.StringIO()
    reports.write(session, format, stream)
    return json.loads(stream.getvalue()) if format == "json" else stream.getvalue()


def test_a_shadow_run_says_what_it_did_not_see(tmp_path):
    events = [*made.events_of(made.step(), "web", result={"rc": 0}, traces=SHADOWED), END]
    with recorded(tmp_path / "a.pbd", events) as session:
        assert session.cell(0, 0, 0).result == {"rc": 0} and session.cell(0, 0, 1).status is None
        assert [each.name for each in session.variables(Scope())] == ["n"]
        assert report(session)["coverage"]["results_compared"] == 0
        assert [session.exit_status(depth) for depth in (None, Depth.SETTINGS, Depth.RESULTS)] == [
            0,
            0,
            11,
        ]
        for format in reports.FORMATS:
            text = str(report(session, format))
            assert "--compare rehearse" in text and "No problems found" not in text


def test_twin_sides_are_paired_and_what_one_lacks_is_found(tmp_path):
    both, alone = made.step(0), made.step(1)
    events = [*made.events_of(both, "web"), *made.events_of(alone, "web"), END]
    events += [(1, each) for each in (*made.events_of(both, "web", engine="mitogen"), END)]
    with recorded(tmp_path / "a.pbd", events, Mode.TWIN) as session:
        document = report(session)
        assert [each["rule"] for each in document["findings"]] == ["one-sided"]
        assert (document["coverage"]["results_compared"], session.exit_status(Depth.RESULTS)) == (
            1,
            10,
        )


@pytest.mark.parametrize(
    ("events", "mode", "headline"),
    [
        (
            [*made.events_of(made.step(), "web", "failed", traces=SHADOWED), END],
            Mode.SHADOW,
            "The play failed; 1 task failed.",
        ),
        (
            [*made.events_of(made.step(), "web", traces={}), END],
            Mode.SHADOW,
            "Nothing was compared.",
        ),
        ([*made.events_of(made.step(), "web"), END], Mode.OFF, "The play succeeded."),
        ([END], Mode.SHADOW, "No task ran."),
        (
            [*made.events_of(made.step(), "web", ends=False)],
            Mode.SHADOW,
            "The run is incomplete; 1 task cut off, which may have taken effect.",
        ),
    ],
)
def test_no_all_clear_without_grounds(tmp_path, events, mode, headline):
    with recorded(tmp_path / "a.pbd", events, mode) as session:
        said = verdict(session.summary)
    assert (said.headline, said.clean) == (headline, False)


@pytest.fixture
def recorder(tmp_path):
    with contextlib.closing(Recording.create(tmp_path / "a.pbd")) as recording:
        yield Recorder(made.run(), recording)


def test_a_host_is_committed_as_started_before_it_is_let_go(tmp_path, recorder):
    recorder.take(0, next(made.events_of(made.step(), "web")))
    recorder.journal.release(0, recorder.journal.number("0"), ["web"])
    with RecordedSession.open(shutil.copy(tmp_path / "a.pbd", tmp_path / "killed.pbd")) as session:
        assert report(session)["cut_off"][0]["hosts"] == ["web"]
        assert '<error message="Cut off' in report(session, "junit")
    recorder.end(9.0, made.run().state)  # it said nothing, and ended in order: it never started
    with RecordedSession.open(tmp_path / "a.pbd") as session:
        assert report(session)["cut_off"] == []


def test_a_reader_that_keeps_the_lock_holds_nothing_up(tmp_path, recorder):
    recorder.journal.flush()
    with contextlib.closing(sqlite3.connect(tmp_path / "a.pbd")) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM run").fetchall()
        for event in made.events_of(made.step(), "web"):
            recorder.take(0, event)
        recorder.journal.flush()
        with RecordedSession.open(tmp_path / "a.pbd") as session:
            assert session.cell(0, 0, 0).status == "ok"


def test_a_damaged_copy_is_refused(tmp_path):
    steps = (made.events_of(made.step(n), "web", result={"n": str(n) * 300}) for n in range(200))
    recorded(tmp_path / "a.pbd", [*(event for each in steps for event in each), END]).close()
    data = bytearray((tmp_path / "a.pbd").read_bytes())
    middle = len(data) // 8192 * 4096
    data[middle : middle + 4096] = bytes(4096)
    (tmp_path / "a.pbd").write_bytes(data)
    with pytest.raises(UsageError, match="damaged"):
        RecordedSession.open(tmp_path / "a.pbd", thoroughly=True)


def test_a_diff_pairs_hosts_whose_names_hold_a_secret(tmp_path):
    for name in "ab":
        events = [*made.events_of(made.step(), f"web-<secret:{name * 6}>"), END]
        recorded(tmp_path / name, events, Mode.OFF).close()
    with DiffSession(tmp_path / "a", tmp_path / "b") as session:
        assert (session.summary.hosts, session.summary.findings) == (["web-<secret>"], [])


def test_each_value_of_a_process_knows_the_task_that_changed_it(tmp_path):
    def events(number, groups, status):
        trace = {"engine": "vanilla", **LOCAL, "target": {"state": {"user": "u", "groups": groups}}}
        return made.events_of(made.step(number), "web", status, traces={"vanilla": trace})

    other = made.events_of(made.step(1), "web", "changed")
    with recorded(
        tmp_path / "a.pbd", [*events(0, "a", "ok"), *other, *events(2, "a b", "ok"), END]
    ) as session:
        assert session.cell(2, 0, 0).items[0].trace.target.changed_by == {"groups": 1}


def test_noise_is_not_marked_as_differing(tmp_path):
    with recorded(tmp_path / "a.pbd", [*made.events_of(made.step(), "web"), END]) as session:
        first, second = ({"start": str(n), "delta": str(n), "stdout": str(n)} for n in (1, 2))
        assert session.differing(Scope(), first, second) == {"stdout"}
