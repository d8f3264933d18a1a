"""Today's tasks against a recorded run: what is replayed, what is asked about, and what is live."""

import dataclasses

import made
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pbdebug.probe.rows import RecordedItem, TaskFingerprint
from pbdebug.recorder.merging import in_order
from pbdebug.session.resume import effects
from pbdebug.session.resume.landings import Landings
from pbdebug.session.resume.matching import Matcher
from pbdebug.session.resume.past import Entry
from pbdebug.session.resume.scope import scope_of

A, B = 0, 1


def task(shape, name="", once=False, guards=(), fatal=False, **more):
    return made.step(
        name=name or shape,
        fingerprint=TaskFingerprint(name, shape, once, list(guards), once or fatal),
        **more,
    )


def ran(step, hosts=0b1, sent=None, **bits):
    item = RecordedItem(0, None, "ok", sent or {"cmd": "work"}, [], [], None, False, None)
    bits = {"called": hosts, "acted": hosts, "changed": hosts, **bits}
    return Entry(step, step.fingerprint, lambda host: [item], hosts=hosts, **bits)


def land(entries):
    landings = Landings(entries, ["a", "b"])
    landings.work_out()
    return landings


def hows(entries, steps, hosts=(A,)):
    land(entries)
    matcher = Matcher(entries)
    return [each.plan and each.plan.how for step in steps for each in matcher.plans(step, hosts)]


shapes = st.lists(st.sampled_from("abc"), min_size=1, max_size=8)


@given(shapes, st.data())
def test_an_unedited_playbook_replays_up_to_the_failure_however_alike_its_tasks(words, data):
    steps, at = list(map(task, words)), data.draw(st.integers(0, len(words) - 1))
    entries = [*map(ran, steps[:at]), ran(steps[at], failed=1)]
    assert hows(entries, steps) == ["replay"] * at + ["partial"] + [None] * (len(steps) - at - 1)


@given(st.integers(1, 6), st.data())
def test_however_it_is_edited_no_finished_task_runs_again_unasked(count, data):
    finished = [task(str(n), data.draw(st.sampled_from(["", f"name {n}"]))) for n in range(count)]
    entries = [*map(ran, finished), ran(task("fails"), failed=1)]
    pool = [*finished, task("fails"), task("new"), task("newer", "named")]
    today = data.draw(st.permutations(pool))[: data.draw(st.integers(0, len(pool)))]
    for step, how in zip(today, hows(entries, today), strict=True):
        assert step not in finished or how in ("replay", "moved")


def test_a_new_task_is_asked_about_only_among_finished_ones():
    first, second, new = task("1", "first"), task("2", "second"), task("3", "new")
    assert hows([ran(first), ran(second)], [first, new, second, new]) == [
        "replay",
        "new",
        "replay",
        None,
    ]


def test_a_renamed_task_and_one_that_was_cut_off():
    entries = [ran(task("1", "old name")), ran(task("2"), cut=1)]
    assert hows(entries, [task("1", "new name"), task("2")]) == ["replay", "cut"]


INSIDE, RESCUE, ALWAYS = ([("id", section)] for section in ("block", "rescue", "always"))


def test_a_block_runs_again_after_its_rescue_has_failed_and_owes_its_handlers():
    steps = [task("0"), task("1", guards=INSIDE, notifies=("H",)), task("2", guards=INSIDE)]
    entries = [ran(steps[0]), ran(steps[1]), ran(steps[2], rescued=1)]
    entries += [ran(task("undo", guards=RESCUE)), ran(task("fail", guards=RESCUE), failed=1)]
    assert hows(entries, steps) == ["replay", "again", "again"]
    assert [entry.owed for entry in entries[:2]] == [0, 1]


@pytest.mark.parametrize(
    ("action", "sent", "changed", "effect"),
    [
        ("stat", {}, 0, "none"),
        ("file", {}, 0, "none"),
        ("file", {}, 1, "some"),
        ("uri", {"method": "GET"}, 0, "none"),
        ("uri", {"method": "POST"}, 0, "some"),
        ("shell", {"cmd": "journalctl -u app 2>&1 | /usr/bin/tail -n 5"}, 1, "none"),
        ("command", {"argv": ["systemctl", "status", "app"]}, 1, "none"),
        ("command", {"cmd": "systemctl stop app"}, 1, "some"),
        ("shell", {"cmd": "echo up > /run/state"}, 1, "some"),
        ("shell", {"cmd": "echo $(undrain)"}, 1, "some"),
        ("shell", {"cmd": "cat list && undrain"}, 1, "some"),
        ("command", {"cmd": "date -s 12:00"}, 1, "some"),
        ("command", {"cmd": "undrain"}, 0, "unsure"),
    ],
)
def test_only_an_always_that_may_have_changed_something_has_undone_its_block(
    action, sent, changed, effect
):
    steps = [task("work", guards=INSIDE), task("gate", guards=INSIDE)]
    last = ran(task("last", guards=ALWAYS, action=action), sent=sent, changed=changed)
    entries = [ran(steps[0]), ran(steps[1], failed=1), last]
    assert effects.of(last, A) == effect
    assert bool(land(entries).unsure) == (effect == "unsure")
    assert hows(entries, steps) == (["replay", "partial"] if effect == "none" else ["again"] * 2)


@pytest.mark.parametrize(("fatal", "of_the_healthy"), [(True, "again"), (False, "replay")])
def test_a_healthy_host_repeats_its_block_only_if_the_failure_stopped_it(fatal, of_the_healthy):
    drain, gate = task("drain", guards=INSIDE), task("gate", guards=INSIDE, fatal=fatal)
    entries = [ran(drain, 0b11), ran(gate, 0b11, failed=0b10), ran(task("up", guards=ALWAYS), 0b11)]
    assert hows(entries, [drain], (A, B)) == [of_the_healthy, "again"]


def test_a_rescue_that_works_on_a_shared_machine_has_undone_the_work_of_all_there():
    seed, gate, on_db = (
        task("seed", guards=INSIDE),
        task("gate", guards=INSIDE),
        {"(delegate)": "db"},
    )
    entries = [ran(seed, 0b11, on_db), ran(gate, 0b11, rescued=0b10)]
    entries += [ran(task("restore", guards=RESCUE), 0b10, on_db)]
    entries += [ran(task("fail", guards=RESCUE), 0b10, failed=0b10)]
    assert hows(entries, [seed], (A, B)) == ["again", "again"]


def test_run_once_is_one_task_whichever_host_ran_it():
    gate, once = task("gate"), task("once", once=True)
    entries = [ran(gate, 0b11, failed=0b01), ran(once, 0b10)]
    assert hows(entries, [gate, once], (A, B)) == ["partial", "replay", "replay", "replay"]


@pytest.mark.parametrize(("is_narrowed", "expected"), [(True, "abc"), (False, "bc")])
def test_what_tags_have_left_out_is_carried_forward(is_narrowed, expected):
    steps = [task(word) for word in "abc"]
    merged = Matcher(list(map(ran, steps))).follow([ran(steps[1])], is_narrowed)
    assert "".join(entry.step.name for entry in merged) == expected


def test_the_scope_of_a_command_line_does_not_depend_on_its_spelling():
    one = scope_of(["site.yml", "-i", "hosts", "-e", "x=1", "-tweb", "--limit=a"], "/project")
    assert one == scope_of(["-l", "a", "--tags", "web", "--inventory", "/project/hosts"], "/")
    assert (one.is_whole, scope_of(["site.yml", "-vv", "--diff"], "/").is_whole) == (False, True)


def test_what_a_stopped_resume_did_not_come_to_is_left_for_the_next():
    steps = [task(word) for word in "abc"]
    matcher, later = Matcher(list(map(ran, steps))), [ran(steps[0]), ran(steps[1], failed=1)]
    later[1].acted = 0  # an edit has broken it, before it did anything
    left = matcher.follow(later, is_narrowed=False)[2:]
    assert ([each.step for each in left], later[1].hosts) == (steps[1:], 0)


@given(st.lists(st.sets(st.integers(0, 9)), min_size=1, max_size=4))
def test_workers_steps_merge_in_the_playbooks_order(parts):
    steps = [
        [{**dataclasses.asdict(made.step(n)), "order": [0, n]} for n in sorted(part)]
        for part in parts
    ]
    assert [step["key"] for step in in_order(steps)] == list(map(str, sorted(set().union(*parts))))
