"""What pbdebug does to save time changes nothing that it finds, or that the play does."""

import contextlib
import sqlite3
import subprocess
import sys

import lab

from pbdebug.session.api import Scope
from pbdebug.session.recorded import RecordedSession
from pbdebug.tui.app import DebuggerApp

INSIDE = """
    import gc, sys
    class FilterModule:
        def filters(self):
            return {"inside": lambda _: f"galaxy={'ansible.collections.list' in sys.modules} gc={gc.isenabled()}"}
"""
TELL = """
    from ansible.plugins.action import ActionBase
    class ActionModule(ActionBase):
        def run(self, tmp=None, task_vars=None):
            return {"ansible_facts": dict(self._task.args)}
"""


def test_a_prediction_does_without_galaxy_and_a_later_mitogen_play_has_it(project, any_stack):
    project.write("filter_plugins/inside.py", INSIDE)
    play = """
        - hosts: all
          gather_facts: false
          strategy: %s
          tasks:
            - shell: echo {{ inventory_hostname | inside }} >> @SCRATCH@/seen
    """
    project.write("site.yml", play % "linear" + play % "mitogen_linear")
    project.local_hosts("web1", ansible_python_interpreter="/usr/bin/python3")
    plugins = project.mitogen_settings["ANSIBLE_STRATEGY_PLUGINS"]
    done = project.run(ANSIBLE_STRATEGY_PLUGINS=plugins)
    assert (done.code, done.report["coverage"]["compared"]) == (0, 2)
    assert project.lines("seen") == ["galaxy=False", "gc=True", "galaxy=True", "gc=True"]


def test_forks_and_throttle_stand_while_the_strategy_sleeps(project):
    hosts = [f"web{number}" for number in range(5)]
    project.local_hosts(*hosts)
    project.play("""
        - raw: echo in >> @SCRATCH@/forked; sleep 0.3; echo out >> @SCRATCH@/forked
        - raw: echo {{ inventory_hostname }} >> @SCRATCH@/throttled
          throttle: 1
    """)
    assert project.run("--forks", "2").code == 0
    marks = project.lines("forked")
    at_once = [marks[:n].count("in") - marks[:n].count("out") for n in range(len(marks))]
    assert len(marks) == 10 and max(at_once) <= 2
    assert project.lines("throttled") == hosts


def test_a_connection_is_compared_again_whenever_it_changes(remote):
    remote.play("""
        - {name: Before, raw: 'true'}
        - {name: Odd, raw: 'true', vars: {ansible_ssh_common_args: -o ServerAliveInterval=7}}
        - {name: After, raw: 'true'}
    """)
    (problem,) = remote.run().problems
    assert [each["task"] for each in problem["tasks"]] == ["Odd"]


async def test_a_generated_fleet_is_stored_by_what_differs_and_shows_its_odd_host(project, server):
    generate = [sys.executable, lab.ROOT / "benchmarks/generate.py", project.dir, "30x8", "30x40"]
    subprocess.run(generate, check=True, stdin=subprocess.DEVNULL)

    def connections(size):
        query = "SELECT count(DISTINCT json_extract(items, '$[0][3]')) FROM cells"
        with contextlib.closing(sqlite3.connect(project.dir / f"{size}-a.pbd")) as database:
            return database.execute(query).fetchone()[0]

    assert connections("30x8") == connections("30x40") == 2 * 30
    with RecordedSession.open(project.dir / "30x40-a.pbd") as session:
        summary = session.summary
        odd, rest = summary.groups(17)
        assert (summary.names(odd.hosts), len(rest.hosts)) == (["host0017"], 29)
        assert [each.rule for each in summary.roots("problem")] == ["refused-type"]
        app = DebuggerApp(session)
        async with app.run_test(size=(120, 36)) as pilot:
            # On opening; on coming to a task with only a note; at the problem.
            for key in ("", "j j j j", "d"):
                await pilot.press(*key.split())
                await pilot.pause()
                findings = app.main.panels.findings
                opened = [findings.searched(n) for n in range(findings.count())]
                assert any("Quote the value" in line for line in opened) == ("j" not in key)
            assert "host0007" in app.main.panels.hosts.searched(0)
    compared = project.pbdebug("diff", "30x40-a.pbd", "30x40-b.pbd", "--format", "json")
    assert (compared.code, compared.report["coverage"]["compared"]) == (0, 40)


def test_a_connection_plugin_that_appears_in_mid_run_keeps_out_facts_of_its_name(project):
    project.local_hosts("web1")
    project.write("connection_plugins/README", "")
    project.write("action_plugins/tell.py", TELL)
    project.play("""
        - {tell: {ansible_early_port: 1}}
        - {raw: "touch {{ playbook_dir }}/connection_plugins/late.py"}
        - {tell: {ansible_late_port: 2}}
        - raw: echo {{ ansible_early_port }} {{ ansible_late_port | default('dropped') }} > @SCRATCH@/seen
    """)
    assert project.run().code == 0
    assert project.lines("seen") == ["1", "dropped"]


def test_hosts_keep_their_own_values_where_those_only_compare_equal(project):
    project.local_hosts("a", "b", "c", "d")
    for host, value in zip("abcd", ("1", "true", "'{{ 1 }}'", "!unsafe '{{ 1 }}'"), strict=True):
        project.write(f"host_vars/{host}.yml", f"size: {value}")
    project.play("- {name: Look, debug: }")
    assert project.run("--record", "../run.pbd").code == 0
    with lab.opened(project.root / "run.pbd") as session:
        seen = [str(session.evaluate(Scope(0, host), "size")) for host in range(4)]
    assert seen == ["1", "True", "1", "{{ 1 }}"]
