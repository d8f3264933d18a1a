"""Stepping, breakpoints, inspecting and mending, by script."""

import re

import lab
import pytest

from pbdebug.console import Console, execute
from pbdebug.model import UsageError
from pbdebug.runners.options import Options
from pbdebug.session.api import HitBreakpoint
from pbdebug.session.live import LiveSession

MODES = {
    "vanilla": ("--engine", "vanilla"),
    "mitogen": ("--engine", "mitogen"),
    "twin": ("--compare", "twin"),
}


def pauses(done):
    return re.findall(r"^Paused (?:before|after) (.*?) \(\S+\) on (\w+)", done.err, re.M)


def names(done):
    return [name.strip("'") for name, _ in pauses(done)]


@pytest.fixture
def nested(project):
    project.local_hosts("a", "b")
    project.write(
        "inner.yml", "- {name: Inner 1, debug: }\n- {name: Inner 2, debug: , tags: deep}\n"
    )
    project.write(
        "roles/shop/tasks/main.yml",
        "- {name: Role 1, debug: }\n- {name: Role 2, set_fact: {n: 2}}\n",
    )
    project.write(
        "site.yml",
        """
        - hosts: all
          gather_facts: false
          vars: {n: 1}
          tasks:
            - {name: Include, include_tasks: inner.yml}
            - {name: Use role, include_role: {name: shop}}
            - name: Loop
              debug: {msg: "{{ item }}"}
              loop: [x, y, z]
              changed_when: true
              notify: Handler
            - {name: Last, debug: }
          handlers:
            - {name: Handler, debug: }
    """,
    )
    return project


@pytest.mark.parametrize("strategy", ["linear", lab.rest("free")])
@pytest.mark.parametrize("mode", ["mitogen", "twin"])
def test_stepping_over_into_and_out(nested, strategy, mode):
    nested.env["ANSIBLE_STRATEGY"] = strategy
    done = nested.run(
        *MODES[mode], script="next\nstep\nwhere\nfinish\nstep\nprint item\nnext\nfinish\n"
    )
    assert names(done) == [
        "Include",
        "Use role",
        "Role 1",
        "Loop",
        "item 1 of 3: x of 'Loop",
        "item 2 of 3: y of 'Loop",
        "Last",
    ]
    assert re.search(r"play all .*\n  role shop \(site.yml:6\)\n    task Role 1", done.err)
    assert '\n"x"\n' in done.err
    assert done.code == 0


def test_every_kind_of_breakpoint(nested, any_stack):
    specs = [
        "inner.yml:1",
        "tag:deep",
        "module:set_fact",
        "site.yml:9 if item == 'z'",
        "La* if inventory_hostname == 'b'",
        "Handler",
    ]
    flags = [
        word for spec in [*specs, "role:shop", "Nothing like it"] for word in ("--break", spec)
    ]
    done = nested.run(*flags, script="disable 7\nbreakpoints\n" + "continue\n" * 8)
    assert names(done)[:4] == ["Include", "Inner 1", "Inner 2", "Role 2"]
    assert sorted(pauses(done)[4:6]) == [("item 3 of 3: z of 'Loop'", host) for host in "ab"]
    assert pauses(done)[6:] == [("'Last'", "b"), ("'Handler'", "b")]
    assert "role:shop  (disabled" in done.err
    assert "Nothing like it matched no task" in done.err


def test_a_watch_pauses_when_its_value_changes(nested):
    done = nested.run(script="watch n\ncontinue\n")
    assert names(done) == ["Include", "Loop"]
    assert "watch n on a: 1 -> 2" in done.err


def test_divergence_runs_to_the_next_problem(project):
    project.play(
        "- debug:\n- {name: Bad, ping: {data: 2024-01-02}}\n- {name: After, debug: }\n- debug:"
    )
    done = project.run(script="divergence\nwhere\n")
    assert names(done)[-1] == "After"
    assert "task Bad" in done.err


BROKEN = """
    - name: Loop
      shell: test {{ item }} != {{ bad }} && echo {{ item }} >> @SCRATCH@/{{ inventory_hostname }}
      loop: [1, 2, 3]
      register: looped
    - name: Typo
      shell: echo {{ greting }} >> @SCRATCH@/{{ inventory_hostname }}
    - name: Hopeless
      fail:
    - name: Unwanted
      shell: echo unwanted >> @SCRATCH@/{{ inventory_hostname }}
    - name: Edited
      fail:
    - assert: {that: ["looped.results | map(attribute='item') | list == [1, 2, 3]", "looped is success"]}
"""
MENDING = """
    continue
    host all
    set bad=0
    retry
    next
    arg cmd=echo {{ greeting }} >> @SCRATCH@/{{ inventory_hostname }}
    retry
    next
    ignore
    skip
    next
    edit
    retry
"""


@pytest.mark.parametrize("mode", MODES)
def test_mending_leaves_the_play_as_if_it_had_gone_right(project, any_stack, mode):
    project.local_hosts("a", "b", greeting="hello", ansible_python_interpreter="/usr/bin/python3")
    project.play(BROKEN)
    editor = project.write("../editor", "#!/bin/sh\nsed -i '/Edited/{n;s/fail:/debug:/}' \"$1\"\n")
    editor.chmod(0o755)
    done = project.run(*MODES[mode], "-e", "bad=2", script=MENDING, EDITOR=str(editor))
    assert done.code == 0, done.err
    times = 2 if mode == "twin" else 1
    assert (
        project.lines("a")
        == project.lines("b")
        == ["1", "3"] * times + ["2"] * times + ["hello"] * times
    )
    clean = {
        "ok": 5,
        "changed": 2,
        "failed": 0,
        "unreachable": 0,
        "skipped": 1,
        "rescued": 0,
        "ignored": 1,
    }
    assert done.recap == {"a": clean, "b": clean}
    assert "site.yml:9: 'greting' is undefined in {{ greting }}" in done.err
    assert "Write greeting at site.yml:9" in done.err
    assert len(done.report["interventions"]) == 8


def test_a_change_can_name_one_host_or_one_side(project):
    project.local_hosts("a", "b", word="old")
    project.play(
        "- shell: echo {{ word }} >> @SCRATCH@/{{ inventory_hostname }}\n- set_fact: {word: later}\n- assert: {that: word == 'later'}"
    )
    done = project.run("--compare", "twin", script="host b\nset --mitogen word=new\n")
    assert (project.lines("a"), project.lines("b")) == (["old", "old"], ["old", "new"])
    assert [run["rc"] for run in done.report["runs"]] == [0, 0]


@pytest.mark.parametrize("strategy", ["linear", lab.rest("free")])
def test_an_unreachable_host_can_be_retried(remote, strategy):
    remote.ssh_hosts("web1", ansible_port=lab.free_ports()[0])
    remote.play("- ping:\n- ping:", strategy=strategy)
    done = remote.run(script="continue\nset ansible_port=@PORT@\nretry\n")
    assert (done.code, done.recap["web1"]["ok"], done.recap["web1"]["unreachable"]) == (0, 2, 0)


def test_run_once_is_retried_for_every_host(project):
    project.local_hosts("a", "b", good=False)
    project.play(
        "- {assert: {that: good}, run_once: true, register: once}\n- assert: {that: once is success}"
    )
    assert project.run(script="continue\nset good=true\nretry\n").code == 0


def test_an_ignored_failure_is_not_fatal_to_other_hosts(project, any_stack):
    project.local_hosts("a", "b")
    project.play("- {fail: , run_once: true}\n- {fail: , any_errors_fatal: true}\n- debug:")
    done = project.run(script="continue\nignore\ncontinue\nignore a\nignore\n")
    assert done.code == 0, done.err
    assert [(host["ok"], host["ignored"]) for host in done.recap.values()] == [(3, 2), (2, 1)]


def test_handled_failures_do_not_pause_and_others_stand(project):
    project.play("""
        - {fail: , ignore_errors: true}
        - {block: [fail: ], rescue: [debug: ]}
        - {name: Real, fail: }
        - debug:
    """)
    done = project.run(script="continue\ncontinue\n")
    assert names(done)[1:] == ["Real"]
    assert done.code == 2


def test_why_lists_every_layer(project, any_stack):
    project.write(
        "inventory.yml",
        """
        all:
          vars: {port: 1, ansible_connection: local}
          children:
            web:
              vars:
                port: 2
              hosts:
                web1:
                  port: 3
    """,
    )
    project.write("group_vars/web.yml", "# comment\nport: 4\n")
    project.write("host_vars/web1.yml", "port: true\n")
    project.write("roles/shop/defaults/main.yml", "port: 0\n")
    project.write("roles/shop/vars/main.yml", "#\n#\nport: '{{ base + 1 }}'\n")
    project.write("roles/shop/tasks/main.yml", "- debug:\n- set_fact:\n    port: 9\n- debug:\n")
    project.write(
        "site.yml",
        "- hosts: all\n  gather_facts: false\n  vars:\n    port: 5\n    base: 80\n  roles: [shop]\n",
    )
    done = project.run(script="why port\nprint port\nnext\nnext\nwhy port\nset port=7\nwhy port\n")
    first, second, third = (
        block.partition("\n> ")[0] for block in done.err.split("> why port\n")[1:]
    )
    assert re.findall(r"\((\S+:\d+)\)", first) == [
        "roles/shop/vars/main.yml:3",
        "site.yml:4",
        "host_vars/web1.yml:1",
        "inventory.yml:9",
        "group_vars/web.yml:2",
        "inventory.yml:6",
        "inventory.yml:2",
        "roles/shop/defaults/main.yml:1",
        "site.yml:5",
    ]
    assert "uses base" in first
    assert re.search(r'\n"?81"?\n', done.err)
    assert re.search(
        r"\* set_fact or register: 9  \(roles/shop/tasks/main.yml:3\)  <- wins", second
    )
    assert "* set in the debugger: 7" in third


def test_looking_runs_no_lookup(project, any_stack):
    project.local_hosts(
        "web1",
        costly="{{ lookup('pipe', 'echo x >> @SCRATCH@/count; echo y') }}",
        cheap="{{ 1 + 1 }}",
    )
    project.play("- {debug: {msg: '{{ costly }}', verbosity: '{{ cheap }}'}, when: false}")
    done = project.run(script="vars\nargs\nwhy costly\nwatch costly\n")
    assert project.lines("count") == []
    assert done.err.count("runs lookup('pipe')") == 3
    assert re.search(r'verbosity = "{{ cheap }}"  -> "?2', done.err)
    assert '"y"' in project.run(script="print costly\n").err
    assert project.lines("count") == ["x"]


@pytest.mark.parametrize(
    ("task", "expected"),
    [
        (
            "debug: {msg: '{{ site.prot }}'}",
            "site.yml:4: site has no attribute 'prot' in {{ site.prot }}",
        ),
        ("debug: {msg: '{{ 1 + }}'}", "site.yml:4: syntax error"),
        ("debug: {msg: '{{ indirect }}'}", "inventory.yml:7: 'missing' is undefined"),
        ("template: {src: page.j2, dest: /nowhere}", "page.j2:2: 'sit' is undefined in {{ sit }}"),
    ],
)
@pytest.mark.parametrize("stack", [lab.OLDEST, lab.NEWEST])
def test_template_errors_are_explained(project, stack, task, expected):
    project.stack = stack
    project.local_hosts("web1", site={"port": 1}, indirect="{{ missing }}")
    project.write("page.j2", "fine\n{{ sit }}\n")
    project.play(f"- {task}")
    assert expected in project.run(script="continue\n").err


@pytest.mark.parametrize(
    "line",
    [
        "bogus",
        "print 1 +",
        "print nothing",
        "set inventory_hostname=x",
        "retry",
        "host nobody",
        "set a=[1",
    ],
)
def test_a_wrong_command_stops_a_script(project, line):
    project.play("- shell: echo ran >> @SCRATCH@/ran")
    done = project.run(script=f"# a comment\n{line}\n")
    assert (done.code, project.lines("ran")) == (64, [])
    assert "script.txt:2:" in done.err


def test_breakpoints_are_remembered_and_a_wrong_command_leaves_the_play_paused(
    project, monkeypatch
):
    monkeypatch.setenv("XDG_STATE_HOME", str(project.home))
    project.play("- {name: First, debug: }\n- {name: Second, debug: }")
    options = Options(
        ["site.yml", "-i", "inventory.yml"],
        interactive=True,
        remember=True,
        cwd=project.dir,
        env=project.env,
    )
    with LiveSession.start(options) as session:
        console = Console(session)
        session.wait(lambda status: status.state == "paused", 60)
        for line in ("break Second", "break tag:x if 1 > 2", "disable 2"):
            execute(console, line)
    with LiveSession.start(options) as session:
        console = Console(session)
        session.wait(lambda status: status.state == "paused", 60)
        assert [(str(each), each.enabled) for each in session.breakpoints] == [
            ("Second", True),
            ("tag:x if 1 > 2", False),
        ]
        with pytest.raises(UsageError, match="undefined"):
            execute(console, "print nothing")
        execute(console, "continue")
        session.wait(lambda status: status.state == "paused", 60)
        assert session.status().pause.reason == HitBreakpoint(1)
