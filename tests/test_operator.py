"""What an operator needs of a run: all that Ansible says, the failure first, and a way out of a hang."""

import fcntl
import json
import re
import socket
import subprocess
import sys
import time
from xml.etree import ElementTree

import jsonschema
import lab
import pytest

from pbdebug.console import Console, execute
from pbdebug.model import Mode, UsageError
from pbdebug.probe.engines.stuck.scripts import line_that_asks
from pbdebug.runners.options import Options
from pbdebug.session.api import Looked, Resume, Scope
from pbdebug.session.live import LiveSession
from pbdebug.tui import failure
from pbdebug.tui.view import View

SCHEMA = json.loads((lab.ROOT / "pbdebug/reports/report.schema.json").read_text())
VAULTED = "$ANSIBLE_VAULT;1.1;AES256\n  " + "3031" * 60
#: Each fails on a host of its own.
FAILURES = {
    "include": 'include_tasks: "{{ family }}.yml"',
    "role": "include_role: {name: nosuchrole}",
    "vars": "include_vars: nosuch.yml",
    "badvars": "include_vars: bad.yml",
    "filter": "template: {src: filter.j2, dest: '@SCRATCH@/x'}",
    "syntax": "template: {src: syntax.j2, dest: '@SCRATCH@/x'}",
    "undefined": "template: {src: undefined.j2, dest: '@SCRATCH@/x'}",
    "nested": "debug: {msg: '{{ outer }}'}",
    "vault": "debug: {msg: '{{ locked }}'}",
    "lookup": "debug: {msg: \"{{ lookup('file', 'nosuch.txt') }}\"}",
    "errno": "command: /nosuch/program",
    "status": "shell: echo to-stdout; echo to-stderr >&2; exit 3",
    "path": "file: {path: /proc/nosuch/folder, state: directory}",
    "argument": "file: {path: /tmp, colour: red}",
    "assert": "assert: {that: family == 'x', fail_msg: wrong family}",
    "when": "debug: {msg: x}\n  changed_when: nosuch > 1",
    "item": "command: test {{ item }} = a\n  loop: [a, b]",
    "crash": "crash:",
    "url": "uri: {url: 'http://127.0.0.1:1/'}",
    "loop": "debug: {msg: x}\n  loop: '{{ family }}'",
}


def failing_everywhere(project):
    project.local_hosts(*FAILURES, ansible_python_interpreter="@PYTHON@")
    project.write(
        "group_vars/all.yml",
        f"family: Debain\nouter: 'a {{{{ inner }}}}'\nlocked: !vault |\n  {VAULTED}\n",
    )
    project.write("bad.yml", "a: [1\nb: 2\n")
    project.write("filter.j2", "a\n{{ 5 | join(',') }}\n")
    project.write("syntax.j2", "a\n{% if %}\n")
    project.write("undefined.j2", "a\n{{ nosuch.x }}\n")
    project.write(
        "library/crash.py",
        "from ansible.module_utils.basic import AnsibleModule\nAnsibleModule({})\n{}['lost']\n",
    )
    project.play(
        "\n".join(
            f"- name: {n}\n  {task}\n  when: inventory_hostname == '{n}'"
            for n, task in FAILURES.items()
        )
    )


#: Up to 2.18, the results of assert and debug take several lines.
RESULT = r"(?m)^(?:fatal|failed): .* => (\{.*\}|\{(?:\n .*)+\n\})$"


def flat(text, project):
    return re.sub(r"[\s.:'\"\\]+", "", text.replace(f"{project.dir}/", ""))


def printed_by_ansible(out):
    """By task: each message, file and line of its errors, and each value in its result."""
    for name, text in re.findall(r"(?s)TASK \[(\w+)\] \*+\n(.*?)(?=\nTASK \[|\nPLAY RECAP)", out):
        found = re.findall(r"Origin: (/[^:\s]+(?::\d+)?)", text)
        for error in re.findall(r"(?m)^(?:\[ERROR\]: |ERROR! |<<< caused by >>>\n\n)(.*)", text):
            found += [
                p
                for p in error.split(": ")
                if not re.fullmatch(r"(Task|Module|Action) failed\.?", p)
            ]
        for result in map(json.loads, re.findall(RESULT, text)):
            for key in (
                "msg",
                "reason",
                "message",
                "stdout",
                "stderr",
                "path",
                "errno",
                "rc",
                "url",
            ):
                found += (
                    [str(result[key])]
                    if result.get(key) and "MODULE FAILURE" not in str(result[key])
                    else []
                )
        yield name, [part for each in found for part in re.split(r"\n|(?<=[.'])\s+(?=[A-Z])", each)]


@pytest.mark.parametrize("stack", [None, lab.rest(lab.OLDEST), lab.rest(lab.NEWEST)])
def test_nothing_that_ansible_says_of_a_failure_is_lost(project, stack):
    project.stack = stack
    failing_everywhere(project)
    command = [project.environment / "bin/ansible-playbook", "site.yml", "-i", "inventory.yml"]
    plain = project.call("sh", "-c", '"$@" 2>&1', "sh", *command)
    done = project.run()
    jsonschema.validate(done.report, SCHEMA)
    expected = dict(printed_by_ansible(plain.out))
    assert done.code == plain.code and all(expected[name] for name in FAILURES), expected
    in_json = re.sub(
        r"\\[ntr]", " ", json.dumps([done.report[key] for key in ("failures", "causes")])
    )
    said = {"json": in_json, "text": project.pbdebug("report").out, "tui": ""}
    with project.recorded() as session:
        view = View(Console(session))
        for step in session.summary.steps_with("failed"):
            view.select(step, session.summary.groups(step)[0].hosts.first)
            view.select_failed_item()
            rows = failure.rows(view, 2000, 100)
            said["tui"] += view.step.where + "".join(span.text for row in rows for span in row.line)
            said["tui"] += "".join(str(cell.result.get("msg")) for cell in view.failures)
    lost = [
        (where, name, piece)
        for where, text in said.items()
        for name, pieces in expected.items()
        for piece in pieces
        if flat(re.sub(r"ansible-(tmp|local)-[\w.-]+.*", "", piece), project)
        not in flat(text, project)
    ]
    assert not lost, "\n".join(map(str, lost))
    by_task = {each["task"]: each for each in done.report["failures"]}
    assert by_task["argument"]["arguments"] == {"path": "/tmp", "colour": "red"}
    assert not any("offending line" in cause["summary"] for cause in done.report["causes"])


def test_hosts_are_grouped_by_what_went_wrong(project):
    hosts = [f"h{n:02}" for n in range(12)]
    project.local_hosts(*hosts)
    for number, host in enumerate(hosts):
        project.write(
            f"host_vars/{host}.yml", f"ansible_host: 127.0.0.{number + 1}\nnumber: {number}"
        )
    reasons = ["no such package", "mirror timed out", "disk full"]
    project.play(
        """
        - fail: {msg: "{{ inventory_hostname }} ({{ ansible_host }}): {{ reasons[number % 3] }}"}
        """,
        vars={"reasons": reasons},
    )
    report = project.run().report
    assert [each["hosts"] for each in report["failures"]] == [hosts[n::3] for n in range(3)]
    assert [each["hosts"] for each in report["causes"]] == [hosts[n::3] for n in range(3)]
    for name in ("text", "markdown", "html", "junit"):
        out = project.pbdebug("report", "--format", name).out
        assert all(reason in out for reason in reasons), name
    assert "failed at 'fail' on 12 hosts" in project.pbdebug("list").out


def test_a_report_puts_the_play_before_the_comparison(remote):
    remote.play(
        """
        - {name: Slow, command: sleep 1}
        - copy: {content: Canary-content, dest: /proc/nosuch/x}
          when: broken is defined
        """
    )
    remote.run()
    green = remote.pbdebug("report").out
    assert re.search(
        r"Changed\n  Slow \(site.yml:4\) on web1\n\nSlowest\n .* Slow .* on web1", green
    )
    assert len(re.findall("(?i)mitogen|shadow|vanilla", green)) == 1
    assert "The play succeeded" in green and "succeeded, 1 changed" in remote.pbdebug("list").out
    assert "Not seen" in remote.pbdebug("report", "--details").out
    remote.run("-e", "broken=1")
    red = remote.pbdebug("report", "--details").out
    assert red.index("FAILED") < red.index("- note")
    assert "dest=/proc/nosuch/x" in red and "Canary" not in red
    suite = ElementTree.fromstring(remote.pbdebug("report", "--format", "junit").out)
    assert "dest=/proc/nosuch/x" in suite.find(".//failure").text


@pytest.fixture
def silent_port():
    """It accepts connections, and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server.getsockname()[1]


def stop_processes(looks):
    """Those that the test's own tasks have started."""
    pids = [str(p.pid) for look in looks for p in look.processes if "Mitogen" not in p.command]
    subprocess.run(["kill", *pids], capture_output=True)


@pytest.mark.parametrize(
    ("engine", "stack"),
    [lab.rest("vanilla", None), ("mitogen", None)]
    + [
        lab.rest(engine, stack)
        for engine in ("vanilla", "mitogen")
        for stack in (lab.OLDEST, lab.NEWEST)
    ],
)
def test_each_kind_of_hang_is_named(remote, silent_port, engine, stack):
    remote.stack = stack
    remote.ssh_hosts("web1", ansible_python_interpreter="/usr/bin/python3")
    lock = remote.scratch / "lock"
    lock.touch(0o666)
    remote.write(
        "../scratch/ask.sh",
        "printf 'Sure? '; mkfifo @SCRATCH@/in; exec <> @SCRATCH@/in; read answer",
    )
    hangs = {
        "Prompt": ("command: sh @SCRATCH@/ask.sh", r"ask\.sh .* waits for input", "site.yml"),
        "Lock": (f"command: flock {lock} true", rf"lock on {lock}, which \S+ \(process", None),
        "Socket": (
            f"uri: {{url: 'http://127.0.0.1:{silent_port}/', timeout: 99}}",
            rf"answer from 127.0.0.1:{silent_port}",
            None,
        ),
    }
    reset = "\n- meta: reset_connection"
    remote.play(
        "\n".join(
            f"- name: {name}\n  {task}\n  timeout: 11\n  ignore_errors: true{reset}"
            for name, (task, _, _) in hangs.items()
        )
    )
    with lock.open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        done = remote.run("--engine", engine, "--stuck-after", 6, "--compare", "off")
    with remote.recorded() as session:
        looks = session.looks()
        stop_processes(looks[:1])
        assert len(looks) == 3, done.err
        for look, (name, (_, says, origin)) in zip(looks, hangs.items(), strict=True):
            step = next(n for n, each in enumerate(session.summary.steps) if each.name == name)
            cause = session.cause_at(Scope(step, 0))
            assert re.search(says, cause.summary) and look.text in done.err, done.err
            assert (cause.heading, cause.origin and cause.origin.where.partition(":")[0]) == (
                "stuck",
                origin,
            )


@pytest.mark.parametrize("engine", ["vanilla", lab.rest("mitogen")])
def test_a_host_that_never_answers_is_named_though_the_look_hangs(remote, silent_port, engine):
    remote.ssh_hosts(
        "web1",
        ansible_port=silent_port,
        ansible_timeout=100,
        ansible_python_interpreter="/usr/bin/python3",
    )
    remote.play("- {ping: , timeout: 16}")
    (cause,) = remote.run("--engine", engine, "--stuck-after", 1).report["causes"]
    assert (
        f"127.0.0.1, port {silent_port}, got no answer" in cause["summary"]
        and cause["origin"] is None
    )


def started(project, *arguments, **more):
    words = ["site.yml", "-i", "inventory.yml", *arguments]
    options = Options(
        words,
        Mode.OFF,
        interactive=True,
        cwd=project.dir,
        env=project.env,
        record=project.root / "run.pbd",
        **more,
    )
    session = LiveSession.start(options)
    assert session.wait(lambda status: status.at_rest, 60)
    return session


def test_one_stuck_host_is_given_up_and_the_others_go_on(remote):
    remote.ssh_hosts("a", "b", word="hello")
    remote.play(
        """
        - {name: Wait, command: "sleep {{ 611 if inventory_hostname == 'a' else 0 }}"}
        - {name: After, debug: {msg: x}}
        """
    )
    with started(remote, "--forks", "1") as session:
        console = Console(session)
        execute(console, "continue")
        lab.until(
            lambda: (
                (doing := session.activity(Scope(0, 0)))
                and doing.phase == "executing"
                and time.monotonic() - doing.since > 3
            )
        )
        assert execute(console, "print word ~ '!'").text == '"hello!"'
        with pytest.raises(UsageError, match="give-up"):
            execute(console, "set word=x")
        execute(console, "look")
        lab.until(
            lambda: any(
                "sleep 611" in n.look.text for n in session.notices() if isinstance(n, Looked)
            )
        )
        execute(console, "give-up a")
        assert session.wait(lambda status: status.at_rest, 60) and session.status().state == "ended"
        stop_processes(session.looks()[-1:])
        said = session.cell(0, 0, 0).result["msg"]
        assert re.search("You gave up.* (have ended|still running on the host)", said), said
        assert [session.summary.behaviour(1, host).statuses[0] for host in (0, 1)] == [None, "ok"]
        assert session.exit_status() == 2 and session.causes()[0].heading == "stuck"


def test_a_long_wait_is_announced_and_its_prompt_is_shown(project):
    project.play(
        "- {name: Ask, shell: \"printf 'Use {{ db_password }}? Or Canary-pro'; sleep 3; echo mpted\"}",
        vars={"db_password": "Canary-prompted"},
    )
    code = "import sys; from pbdebug.cli import main, progress; progress._REMINDER = 2; sys.exit(main())"
    done = project.call(sys.executable, "-c", code, *project.command("--live-output")[1:])
    assert re.search(r"web1 \| Use <secret:\w+>\? Or \n", done.err) and "Canary" not in done.err
    assert "Still running after 2 s: 'Ask' (site.yml:5) on web1." in done.err


def test_ansibles_ways_to_ask_for_a_stop_are_honoured(project):
    project.local_hosts("a", "b")
    project.play(
        "- {fail: , when: inventory_hostname == 'b'}\n- command: touch @SCRATCH@/after",
        strategy="debug",
    )
    assert (project.plain().code, project.run().code) == (99, 99)
    assert not (project.scratch / "after").exists()
    project.play(
        """
        - {debug: , debugger: always}
        - {name: Second, fail: , when: inventory_hostname == 'b', debugger: never}
        - {name: Third, debug: , when: false, debugger: on_skipped}
        - {name: Fourth, debug: }
        """
    )
    said = project.run(script="continue\ncontinue\ncontinue\n").err
    assert re.findall(r"Paused (\w+ '\w+').*debugger: (\w+)", said) == [
        ("before 'Second'", "always"),
        ("before 'Fourth'", "on_skipped"),
    ]
    assert "Paused after" not in said


def test_until_never_runs_past_its_task(project):
    project.write(
        "site.yml",
        """
        - hosts: all
          gather_facts: false
          tags: web
          tasks: [{name: First, debug: }, {name: Second, debug: }, {name: Extra, debug: , tags: extra}]
        - hosts: nobody
          tags: web
          tasks: [{name: Elsewhere, debug: }]
        - hosts: all
          gather_facts: false
          tasks: [{name: Dangerous, command: touch @SCRATCH@/ran}]
        """,
    )
    with started(project, "--skip-tags", "extra") as session:
        console = Console(session)
        execute(console, "until Second")
        assert session.wait(lambda status: status.held and status.held.step == 1, 60)
        for task, why in (("Extra", "--skip-tags extra leaves it out"), ("First", "past it")):
            with pytest.raises(UsageError, match=why):
                execute(console, f"until {task}")
        execute(console, "until Elsewhere")
        assert session.wait(lambda status: status.at_rest and status.pause.step == 2, 60)
        assert session.status().held and not (project.scratch / "ran").exists()
        session.debugger.resume(Resume.FREE)


@pytest.mark.parametrize(
    "edit", ["sed -i s/'{{ base }}'/2/ site.yml", "echo base: 2 > group_vars/all.yml"]
)
def test_an_edit_that_comes_too_late_gets_the_offer_to_rewind(project, edit):
    project.write("group_vars/all.yml", "base: 1\n")
    project.play(
        "- name: Pick\n  set_fact: {port: '{{ base }}'}\n- assert: {that: port | int == 2}"
    )
    project.write("../editor", f"#!/bin/sh\n{edit}\n").chmod(0o755)
    said = project.run(script="continue\nedit\n", EDITOR=str(project.root / "editor")).err
    assert "'Pick' has run already" in said and "`rewind site.yml:4`" in said


def test_help_opens_with_examples_and_the_editors_default_is_the_adapters(project):
    text = project.pbdebug("--help").out
    assert text.index("examples:") < text.index("  why ") < text.index("--compare")
    manifest = json.loads((lab.ROOT / "editors/vscode/package.json").read_text())
    launch = manifest["contributes"]["debuggers"][0]["configurationAttributes"]["launch"]
    assert launch["properties"]["stopOnEntry"]["default"] is False


@pytest.mark.parametrize(
    ("script", "line"),
    [
        ("while :; do\n  printf 'Sure? '\n  read -r a && break\n  sleep 1\ndone", 3),
        ('until [ "$a" = y ]; do read a; done', 1),
        ("while read line; do sleep 1; done < file", None),
        ("ls | while :; do read a; sleep 1; done", None),
        ("while :; do read a < /proc/loadavg; sleep 1; done", None),
        ("read a\nwhile :; do sleep 1; done  # read on", None),
    ],
)
def test_only_a_question_in_a_loop_is_taken_for_one(script, line):
    assert line_that_asks(script) == line
