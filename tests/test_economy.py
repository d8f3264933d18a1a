"""What pbdebug does to save time changes nothing that it finds, or that the play does."""

import contextlib
import sqlite3
import subprocess
import sys

import lab

from pbdebug.session.recorded import RecordedSession
from pbdebug.tui.app import DebuggerApp

INSIDE = """
    import gc, sys
    class FilterModule:
        def filters(self):
            return {"inside": lambda _: f"galaxy={'ansible.collections.list' in sys.modules} gc={gc.isenabled()}"}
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
