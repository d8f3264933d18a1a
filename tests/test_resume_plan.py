"""A resume works out its plan before it touches a host, and takes the right recording, once."""

import json
import resource
import sys

import lab
import pytest
from lab import resumes
from test_resume import GATE, does, edit, effect, fail, log, project, resume
from test_stopping import started

__all__ = ["project"]
HANDLER = [{"name": "Handler", "shell": json.loads(effect("handler"))}]


@pytest.mark.parametrize("seed", [2, 21, 199, *map(lab.rest, range(22, 38))])
def test_a_resume_reaches_the_state_of_a_clean_run(project, seed):
    project.stack = (None, lab.OLDEST, lab.NEWEST)[seed % 3] if seed >= 22 else None
    assert resumes.outcome(project, seed) == "through"


def test_every_question_comes_before_the_first_effect(project):
    """The host `a` goes live first, and it is on `b` that a later task has changed."""
    fail(project, GATE + does("Drain") + does("Last") + does("Also"), handlers=HANDLER)
    edit(project, "echo Last", "echo Other")
    edit(project, "echo Also", "echo More")
    before, done = log(project), resume(project)
    assert (done.code, log(project), "Nothing was run" in done.err) == (12, before, True), done.err
    assert "'Last'" in done.err and "'Also'" in done.err
    assert resume(project, "--on-change", "keep").code == 0
    assert log(project) == sorted([*before, "Drain-a", "More-a", "Other-a"])


def test_a_handler_that_a_live_task_notifies_runs_live_and_a_later_edit_is_made_again(project):
    tasks = """
        - {copy: {content: "one\\n", dest: "@SCRATCH@/conf"}, notify: Handler}
        - {name: Edit, lineinfile: {path: "@SCRATCH@/conf", line: more}}
        - meta: flush_handlers
        - {name: Gate, raw: "test -e @SCRATCH@/mended"}
    """
    fail(project, tasks, "--limit", "a", handlers=HANDLER)
    edit(project, '"one', '"two')
    done = resume(project, "--limit", "a", "--on-change", "run")
    assert (done.code, log(project)) == (0, ["handler-a"] * 2), done.err
    assert project.lines("conf") == ["two", "more"]
    plan = done.err.partition("had finished, and run again")[2]
    assert "'Handler'" in plan and "'Edit'" in plan


@pytest.mark.parametrize("stack", [None, lab.rest(lab.OLDEST), lab.rest(lab.NEWEST)])
def test_the_answer_behind_a_failure_is_asked_again_and_no_other(project, stack):
    project.stack = stack
    tasks = f"""
        - {{name: Old, stat: {{path: "@SCRATCH@/log"}}, register: old}}
        - {{name: Needed, stat: {{path: "@SCRATCH@/mended"}}, register: needed}}
        {does("Work").strip()}
        - add_host: {{name: more}}
        - assert: {{that: needed.stat.exists}}
        - assert: {{that: [not old.stat.exists, "'more' in groups.all"]}}
    """
    fail(project, tasks, "--limit", "a")
    done = resume(project, "--limit", "a")
    assert (done.code, log(project)) == (0, ["Work-a"]), done.err
    assert "'Needed' (site.yml:5) on a: it only reads" in done.err


@pytest.mark.matrix
def test_only_the_job_that_failed_is_started_again(project):
    tasks = """
        - shell: "echo job-{{ item }} >> @SCRATCH@/log; test {{ item }} = 1 -o -e @SCRATCH@/mended"
          loop: [1, 2]
          async: 60
          poll: 0
          register: jobs
        - async_status: {jid: "{{ item.ansible_job_id }}"}
          loop: "{{ jobs.results }}"
          register: job
          until: job.finished
          retries: 100
          delay: 1
    """
    fail(project, tasks, "--limit", "a")
    done = resume(project, "--limit", "a")
    assert (done.code, log(project)) == (0, ["job-1", "job-2", "job-2"]), done.err


@pytest.mark.matrix
@pytest.mark.parametrize(("answer", "times"), [("keep", 1), ("run", 2)])
def test_an_always_that_reports_no_change_is_asked_about(project, answer, times):
    always = does("Quiet", changed_when=False)
    fail(project, f"- block:\n  {does('Work')}  {GATE}  always:\n  {always}", "--limit", "a")
    done = resume(project, "--limit", "a")
    assert (done.code, "reports no change" in done.err) == (12, True), done.err
    assert resume(project, "--limit", "a", "--on-change", answer).code == 0
    assert log(project).count("Work-a") == times


def test_once_for_the_play_holds_under_a_limit_and_a_loop_gains_the_hosts_that_are_back(project):
    each = "- {shell: 'echo joined-{{ item }} >> @SCRATCH@/log', loop: '{{ ansible_play_hosts }}', run_once: true}\n"
    fail(project, GATE + does("Once", run_once=True) + each, "--record", "../1.pbd")
    done = resume(project, "--limit", "a")
    assert (done.code, log(project)) == (0, ["Once-b", "joined-a", "joined-b"]), done.err


def test_last_passes_over_a_short_run_and_tags_carry_the_rest_forward(project):
    gate = GATE.replace("}\n", ", tags: web}\n")
    tasks = (
        does("First") + gate + does("Between") + does("Web", tags="web") + does("Look", tags="look")
    )
    fail(project, tasks, "--limit", "a", "--record", "../1.pbd")
    assert project.run("--limit", "a", "--tags", "look", "--record", "../look.pbd").code == 0
    done = resume(project, "--limit", "a", "--tags", "web", "--record", "../2.pbd")
    assert (
        done.code,
        "Resuming " + str(project.root / "1.pbd") in done.err.replace("project/../", ""),
    ) == (0, True)
    assert "has run again since" in done.err
    refused = project.run("--limit", "a", "--resume", "../1.pbd")
    assert (refused.code, "2.pbd" in refused.err, "--from" in refused.err) == (64, True, True)
    assert (done := resume(project, "--limit", "a")).code == 0, done.err
    assert log(project) == ["Between-a", "First-a", "Look-a", "Look-a", "Web-a"]


def test_a_recording_is_resumed_by_one_run_at_a_time(project):
    wait = "- shell: touch @SCRATCH@/began; until test -e @SCRATCH@/go; do sleep 0.1; done\n"
    fail(project, GATE + wait + does("Last"), "--limit", "a", "--record", "../1.pbd")
    with started(project, "--limit", "a", "--resume", "last", "--record", "../2.pbd") as running:
        lab.until((project.scratch / "began").exists, 200)
        refused = [project.run("--limit", "a", "--resume", name) for name in ("../1.pbd", "last")]
        (project.scratch / "go").touch()
        running.communicate()
    assert [(each.code, "2.pbd" in each.err) for each in refused] == [(64, True)] * 2
    assert (running.returncode, log(project)) == (0, ["Last-a"])


@pytest.mark.matrix
@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_a_task_whose_result_could_not_be_written_is_not_called_skipped(project):
    big = "- {name: Big, shell: 'touch @SCRATCH@/began; sleep 1; head -c 300000 /dev/urandom | base64'}\n"
    project.play(does("First") + big + does("Last"))
    with started(project, "--limit", "a") as running:
        lab.until((project.scratch / "began").exists, 200)
        resource.prlimit(running.pid, resource.RLIMIT_FSIZE, (120_000, 120_000))
        running.communicate()
    done = resume(project, "--limit", "a")
    assert (done.code, "'Big'" in done.err, "was skipped" in done.err) == (12, True, False), (
        done.err
    )


@pytest.mark.matrix
def test_a_task_that_the_plan_had_not_foreseen_leaves_only_its_host_behind(project):
    """The file that `b` was sent changes while the resume runs."""
    project.write("sent", "one")
    tasks = f"""
        {GATE.strip()}
        - {{shell: "echo two > @DIR@/sent", when: "inventory_hostname == 'a'"}}
        - {{name: Send, copy: {{src: sent, dest: "@SCRATCH@/{{{{ inventory_hostname }}}}"}}}}
        {does("Last").strip()}
    """
    fail(project, tasks)
    done = resume(project)
    assert (done.code, "had not foreseen" in done.err) == (12, True), done.err
    assert (log(project), project.lines("b")) == (["Last-a", "Last-b"], ["one"])
    done = resume(project, "--on-change", "run")
    assert (done.code, log(project), project.lines("b")) == (0, ["Last-a", "Last-b"], ["two"]), (
        done.err
    )
