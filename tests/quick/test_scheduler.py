"""The scheduler and its lockstep, driven by events alone."""

import dataclasses

import made
from hypothesis import given
from hypothesis import strategies as st

from pbdebug.probe.rows import Checked, Match, Reading
from pbdebug.session import api
from pbdebug.session.api import Interrupted, Resume
from pbdebug.session.breakpoints import Breakpoints
from pbdebug.session.lockstep import Gate, Lockstep
from pbdebug.session.scheduler import (
    Arrived,
    Evaluate,
    Evaluated,
    Finished,
    Left,
    PauseAt,
    Release,
    Reported,
    Resumed,
    Scheduler,
)

HOSTS = ["a", "b"]


def gate(number, process=0, kind="before", hosts=HOSTS, together=True):
    return Gate(process, kind, made.step(number), hosts, together)


def scheduler(*specs, how=Resume.CONTINUE, processes=1, problems=lambda: 0):
    breakpoints = Breakpoints()
    for spec in specs:
        breakpoints.add(spec)
    return Scheduler(processes, how, breakpoints, problems)


def script(process, tasks, together, failing):
    """The gates that one process comes to, in order."""
    for number in range(tasks):
        for hosts in [HOSTS] if together else [[host] for host in HOSTS]:
            yield gate(number, process, "before", hosts, together)
            if number in failing:
                yield gate(number, process, "failed", hosts[:1], together)


@given(st.data(), st.integers(1, 2), st.booleans(), st.sets(st.integers(0, 3)), st.integers(1, 4))
def test_in_any_order_each_gate_opens_once_and_nothing_passes_a_pause(
    data, processes, together, failing, tasks
):
    deciding = scheduler("Task 1 if x", "Task 2", how=Resume.STEP, processes=processes)
    ahead = [list(script(process, tasks, together, failing)) for process in range(processes)]
    every = [each for gates in ahead for each in gates]
    waiting, running, finished, released = {}, set(), set(), []
    paused = asked = None
    for _ in range(300):
        moves = [Reported(*each) for each in sorted(running)]
        for process in set(range(processes)) - waiting.keys() - finished:
            busy = {host for own, host in running if own == process}
            coming = ahead[process][:1]
            if not busy or (coming and not together and not busy & set(coming[0].hosts)):
                moves.append(Arrived(coming[0]) if coming else Finished(process))
        if paused:
            moves += [Resumed(how) for how in Resume]
        if asked:
            answers = [
                Checked([Match(host, None)] * len(asked.breakpoints), []) for host in ("a", None)
            ]
            moves += [Interrupted(), *(Evaluated(asked, each) for each in (*answers, None))]
        if not moves:
            break
        move = data.draw(st.sampled_from(moves))
        match move:
            case Arrived(arriving):
                waiting[arriving.process] = ahead[arriving.process].pop(0)
            case Reported(process, host):
                running.remove((process, host))
            case Finished(process):
                finished.add(process)
            case Resumed():
                paused = None
            case _:
                asked = None
        for decision in deciding.handle(move):
            assert not (paused or asked)
            if isinstance(decision, Release):
                assert waiting.pop(decision.gate.process) is decision.gate
                assert not {host for _, host in running} & set(decision.running), (
                    "both sides on one host"
                )
                running |= {(decision.gate.process, host) for host in decision.running}
                released.append(decision.gate)
            paused = decision if isinstance(decision, PauseAt) else None
            asked = decision if isinstance(decision, Evaluate) else None
    assert sorted(map(id, released)) == sorted(map(id, every))


def test_a_condition_leaves_as_a_question_and_returns_as_an_answer():
    deciding, first = scheduler("Task 0 if x"), gate(0)
    (asked,) = deciding.handle(Arrived(first))
    decisions = deciding.handle(Evaluated(asked, Checked([Match("b", "oops")], [])))
    assert decisions == [api.ConditionFailed(1, "oops"), PauseAt(first, api.HitBreakpoint(1), "b")]


def test_a_condition_with_no_answer_is_not_false():
    deciding, first = scheduler("Task 0 if x"), gate(0)
    (asked,) = deciding.handle(Arrived(first))
    assert deciding.handle(Evaluated(asked, None)) == [PauseAt(first, Interrupted())]


def test_an_interrupt_does_not_wait_for_a_slow_condition():
    deciding, first = scheduler("Task 0 if x"), gate(0)
    (asked,) = deciding.handle(Arrived(first))
    assert deciding.handle(Interrupted()) == [PauseAt(first, Interrupted())]
    assert deciding.handle(Evaluated(asked, Checked([Match(None, None)], []))) == []


def test_a_watch_pauses_when_it_changes():
    deciding, before, after = scheduler(), Reading("value", 1), Reading("value", 2)
    deciding.watches["n"] = api.Watch("a", before)
    (asked,) = deciding.handle(Arrived(gate(0)))
    assert isinstance(deciding.handle(Evaluated(asked, Checked([], [before])))[0], Release)
    (asked,) = deciding.handle(Arrived(gate(1)))
    change, pause = deciding.handle(Evaluated(asked, Checked([], [after])))
    assert pause.reason == change == api.WatchChanged("n", "a", before, after)


def test_a_verdict_for_one_host_holds_the_others():
    deciding = scheduler()
    deciding.handle(Arrived(gate(0, kind="failed")))
    (release,) = deciding.handle(Resumed(Resume.NEXT, verdicts={"a": "retry"}))
    assert (release.verdicts, release.running) == ({"a": "retry", "b": "hold"}, ["a"])


def test_running_to_the_next_problem():
    found = [0]
    deciding = scheduler(how=Resume.DIVERGENCE, problems=lambda: found[0])
    assert isinstance(deciding.handle(Arrived(gate(0)))[0], Release)
    found[0] = 1
    assert deciding.handle(Arrived(gate(1)))[0].reason == api.NewProblem()


def test_a_worker_that_dies_at_a_pause_ends_the_pause():
    deciding, item = scheduler(), gate(0, kind="item", hosts=["a"], together=False)
    deciding.handle(Interrupted())
    deciding.handle(Arrived(item))
    assert deciding.gate is item
    assert (deciding.handle(Left(item)), deciding.gate) == ([], None)


def test_vanilla_goes_first_and_a_step_that_it_skipped_is_not_waited_for():
    lockstep, first, second = Lockstep(2), gate(0), gate(0, 1)
    lockstep.arrive(second)
    assert lockstep.next() is None
    lockstep.arrive(first)
    assert lockstep.next() is first
    lockstep.release(first, HOSTS)
    lockstep.arrive(gate(2))
    assert lockstep.next() is second
    lockstep.release(second, HOSTS)
    lockstep.arrive(own := gate(1, 1))
    assert lockstep.next() is own
    assert lockstep.behind_both(first.step) and not lockstep.behind_both(own.step)


def test_hit_counts_log_points_and_the_kinds_of_failure_that_pause():
    own = scheduler()
    own._breakpoints.add_at("site.yml", 3, None, "% 2", None)
    own._breakpoints.add_at("site.yml", 5, None, None, "port {port}")
    again = [
        Gate(0, "before", dataclasses.replace(made.step(0), key=key), HOSTS, True) for key in "ab"
    ]
    assert [type(own.handle(Arrived(each))[0]) for each in again] == [Release, PauseAt]
    own.handle(Resumed(Resume.CONTINUE))
    (asked,) = own.handle(Arrived(gate(1)))
    *logged, last = own.handle(Evaluated(asked, Checked([], [Reading("value", n) for n in (1, 2)])))
    assert ([(each.host, each.readings[0].value) for each in logged], type(last)) == (
        [("a", 1), ("b", 2)],
        Release,
    )
    own.pause_on = frozenset({"unreachable"})
    assert type(own.handle(Arrived(gate(1, kind="failed")))[0]) is Release
