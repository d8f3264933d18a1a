"""Today's tasks against a recorded run: what is replayed, what is asked about, and what is live."""

import dataclasses

import made
from hypothesis import given
from hypothesis import strategies as st

from pbdebug.probe.protocol import TaskFingerprint
from pbdebug.recorder.merging import in_order
from pbdebug.session.resume.matching import Matcher
from pbdebug.session.resume.past import Entry, land

A, B = 0, 1


def task(shape, name="", once=False, guards=(), **more):
    return made.step(
        name=name or shape,
        fingerprint=TaskFingerprint(name, shape, once, list(guards)),
        **more,
    )


def ran(step, hosts=0b1, failed=0, cut=0, changed=0):
    return Entry(
        step, step.fingerprint, lambda host: [step.name], hosts, hosts, hosts, changed, failed, cut
    )


def hows(entries, steps, host=A, start=None):
    land(entries, host, start)
    matcher = Matcher(entries)
    return [plan and plan.how for step in steps for plan in matcher.plans(step, [host])]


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


def test_a_block_runs_again_after_its_rescue_has_failed_and_owes_its_handlers():
    inside, rescue = [("id", "block")], [("id", "rescue")]
    steps = [task("0"), task("1", guards=inside, notifies=("H",)), task("2", guards=inside)]
    entries = [ran(steps[0]), ran(steps[1], changed=1), ran(steps[2])]
    entries += [ran(task("undo", guards=rescue)), ran(task("fail", guards=rescue), failed=1)]
    assert hows(entries, steps) == ["replay", "again", None]


def test_run_once_is_one_task_whichever_host_ran_it():
    gate, once = task("gate"), task("once", once=True)
    entries = [ran(gate, 0b11, failed=0b01), ran(once, 0b10)]
    for host in (A, B):
        land(entries, host, None)
    matcher = Matcher(entries)
    assert [plan.how for step in (gate, once) for plan in matcher.plans(step, [A, B])] == [
        "partial",
        "replay",
        "replay",
        "replay",
    ]


def test_what_a_stopped_resume_did_not_come_to_is_left_for_the_next():
    steps = [task(word) for word in "abc"]
    matcher, later = Matcher(list(map(ran, steps))), [ran(steps[0]), ran(steps[1], failed=1)]
    later[1].acted = 0  # an edit has broken it, before it did anything
    matcher.follow(later)
    assert ([each.step for each in matcher.left()], later[1].hosts) == (steps[1:], 0)


@given(st.lists(st.sets(st.integers(0, 9)), min_size=1, max_size=4))
def test_workers_steps_merge_in_the_playbooks_order(parts):
    steps = [
        [{**dataclasses.asdict(made.step(n)), "order": [0, n]} for n in sorted(part)]
        for part in parts
    ]
    assert [step["key"] for step in in_order(steps)] == list(map(str, sorted(set().union(*parts))))
