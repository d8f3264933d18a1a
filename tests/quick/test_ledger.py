"""One cause is one finding, and what follows from it hangs under it."""

from made import Judge, cell, mitogen, rehearsed, target, vanilla

from pbdebug.model import Experiment, Mode


def test_one_cause_on_many_hosts_takes_the_words_of_its_experiment():
    judge, own = Judge(Mode.REHEARSE), vanilla(target=target("groups", groups="a b"))
    for host, tried in enumerate([(), (Experiment("fresh", True),), ()]):
        judge(own, rehearsed(target=target("groups", groups="a"), experiments=tried), host)
    (finding,) = judge.findings
    assert (list(finding.hosts), finding.steps, finding.certainty) == (
        [0, 1, 2],
        (0, 1, 2),
        "shown",
    )
    assert "reset_connection" in finding.fix and "site.yml:5" in finding.fix


def test_a_guess_does_not_outrank_an_experiment_that_disproved_it():
    judge, own = Judge(Mode.REHEARSE), vanilla(target=target("groups", groups="a b"))
    for host, tried in enumerate([(Experiment("fresh", False),), ()]):
        judge(own, rehearsed(target=target("groups", groups="a"), experiments=tried), host)
    assert [each.certainty for each in judge.findings] == ["unknown"]


def test_what_reads_a_differing_result_follows_from_it():
    judge = Judge()
    (root,) = judge(cell(vanilla(), stdout="a"), cell(mitogen(), stdout="b"), register="r")
    (reader,) = judge(cell(msg="a"), cell(msg="b"), reads=("r",))
    (other,) = judge(cell(vanilla(), stdout="c"), cell(mitogen(), stdout="d"))
    assert (reader.parent, other.parent) == (root.id, None)


def test_a_variable_that_agrees_again_explains_nothing():
    judge = Judge()
    judge(cell(vanilla(), stdout="a"), cell(mitogen(), stdout="b"), register="r")
    judge(vanilla(), mitogen(), register="r")
    assert judge(cell(msg="a"), cell(msg="b"), reads=("r",))[0].parent is None


def test_tasks_after_a_one_sided_failure_follow_from_it():
    judge = Judge()
    (root,) = judge(vanilla(), cell(mitogen(), "failed", msg="boom"))
    assert [judge(vanilla(), None)[0].parent for _ in range(2)] == [root.id] * 2


def _after_the_first_side_changed(first, second):
    judge = Judge()
    judge(cell(vanilla(), "changed"), mitogen(), register="r")
    (finding,) = judge(first, second, reads=("r",))
    return finding.severity, judge.coverage


def test_reading_what_vanilla_changed_does_not_excuse_a_real_failure():
    own = cell(mitogen(inputs="a"), "failed", msg="no", rc=1)
    assert _after_the_first_side_changed(vanilla(inputs="a"), own)[0] == "problem"
    crash = cell(mitogen(inputs="b"), "failed", module_stderr="Traceback")
    assert _after_the_first_side_changed(vanilla(inputs="a"), crash)[0] == "problem"


def test_a_failure_on_an_input_that_vanilla_changed_is_a_note_and_a_gap():
    own = cell(mitogen(inputs="b"), "failed", msg="no", rc=1)
    severity, coverage = _after_the_first_side_changed(vanilla(inputs="a"), own)
    assert severity == "note" and "input differed" in coverage
