"""--resume, rewind and --replay: no effect is repeated or skipped in silence."""

import contextlib
import json
import os
import random
import re
import shlex
import signal
import textwrap

import lab
import pytest
from test_stopping import processes, started

from pbdebug.store import run_notes, state_dir

STACKS = (lab.OLDEST, lab.DEFAULT, lab.NEWEST)


def effect(name):
    return f'"echo {name}-{{{{ inventory_hostname }}}} >> @SCRATCH@/log"'


def does(name, **more):
    keywords = "".join(f", {key}: {json.dumps(value)}" for key, value in more.items())
    return f"- {{name: {name}, shell: {effect(name)}{keywords}}}\n"


#: Fails on the host `a` until `mend` is called.
GATE = "- {name: Gate, shell: 'test {{ inventory_hostname }} != a -o -e @SCRATCH@/mended'}\n"


@pytest.fixture
def project(project):
    jobs = f"{project.home}/.ansible_async"  # HOME is not the account's own here
    project.local_hosts("a", "b", ansible_python_interpreter="@PYTHON@", ansible_async_dir=jobs)
    return project


def mend(project):
    (project.scratch / "mended").touch()


def fail(project, tasks, *arguments, **keywords):
    project.play(tasks, **keywords)
    done = project.run(*arguments)
    assert done.code == 2, done.err
    mend(project)
    return done


def resume(project, *arguments, **more):
    return project.run("--resume", "last", *arguments, **more)


def edit(project, old, new, name="site.yml"):
    path = project.dir / name
    assert project.fill(old) in path.read_text()
    path.write_text(path.read_text().replace(project.fill(old), project.fill(new)))


def log(project):
    return sorted(project.lines("log"))


FEATURES = {
    "facts": "- setup: {gather_subset: ['!all', '!min', env, platform]}\n- set_fact: {v_facts: '{{ ansible_facts.system }} {{ ansible_facts.env.HOME }}'}\n",
    "register": '- {shell: "echo register-{{ inventory_hostname }} >> @SCRATCH@/log; printf \'{\'; echo \'{ x }}\'", register: out}\n- copy: {content: "{{ out.stdout }}", dest: "@SCRATCH@/out"}\n- set_fact: {v_register: "{{ out.stdout_lines }}"}\n',
    "include_vars": "- include_vars: more.yml\n",
    "add_host": "- add_host: {name: late, groups: added}\n- group_by: {key: 'of_{{ inventory_hostname }}'}\n- set_fact: {v_groups: '{{ groups.added + group_names }}'}\n",
    "handler": does("notifies", notify="Handler"),
    "includes": "- {include_tasks: inner.yml, loop: [x, y], loop_control: {loop_var: outer}}\n",
    "roles": "- {include_role: {name: part}, loop: [p, q]}\n",
    "rescue": "- block:\n    - shell: \"echo tried-{{ inventory_hostname }} >> @SCRATCH@/log; exit 3\"\n  rescue:\n    - set_fact: {v_rescue: '{{ ansible_failed_result.rc }}'}\n",
    "until": "- {shell: 'echo until-{{ inventory_hostname }} >> @SCRATCH@/log; grep -c until-{{ inventory_hostname }} @SCRATCH@/log', register: tries, until: tries.stdout == '2', delay: 0}\n- set_fact: {v_until: '{{ tries.attempts }}'}\n",
    "async": f"- {{shell: {effect('async')}, async: 30, poll: 1, register: job}}\n- set_fact: {{v_async: '{{{{ job.rc }}}}'}}\n",
    "run_once": "- {shell: 'echo once >> @SCRATCH@/log; echo all', run_once: true, register: once}\n- set_fact: {v_once: '{{ once.stdout }}'}\n",
    "delegate": does("delegated", delegate_to="b"),
    "random": "- set_fact: {drawn: \"{{ 1000000000 | random }}-{{ lookup('pipe', 'echo piped >> @SCRATCH@/log; date +%N') }}\"}\n- copy: {content: '{{ drawn }}', dest: '@SCRATCH@/drawn-{{ inventory_hostname }}'}\n",
    "template": "- template: {src: note.j2, dest: '@SCRATCH@/note-{{ inventory_hostname }}'}\n",
    "ignored": "- {shell: 'echo ignored-{{ inventory_hostname }} >> @SCRATCH@/log; false', ignore_errors: true}\n",
}
STOP = """\
- name: Stop
  shell: "if test {{ inventory_hostname }} = a -a ! -e @SCRATCH@/mended; then test ! -e @SCRATCH@/hang || { touch @SCRATCH@/began; sleep 60; }; exit 1; fi"
"""
LAST = """\
- assert: {that: "drawn is undefined or drawn == lookup('file', '@SCRATCH@/drawn-' ~ inventory_hostname)"}
- copy:
    content: "{% for name in q('varnames', '^v_') | sort %}{{ name }}={{ lookup('vars', name) }} {% endfor %}"
    dest: "@SCRATCH@/final-{{ inventory_hostname }}"
"""


def build(project, chance, count):
    tasks = [FEATURES[name] for name in chance.sample(sorted(FEATURES), count)]
    tasks.insert(chance.randint(count // 2, count), STOP)
    project.write("more.yml", "v_more: '{{ inventory_hostname }}'\n")
    project.write("note.j2", "{{ inventory_hostname }} {{ 1000 | random }}\n")
    project.write("inner.yml", f"- {{shell: {effect('{{ outer }}{{ item }}')}, loop: [1, 2]}}\n")
    project.write("roles/part/tasks/main.yml", f"- shell: {effect('{{ item }}')}\n")
    serial = {"serial": 1} if count < len(FEATURES) and chance.random() < 0.4 else {}
    handlers = [{"name": "Handler", "shell": json.loads(effect("handler"))}]
    project.play("".join(tasks) + LAST, handlers=handlers, **serial)


@pytest.mark.parametrize(
    ("seed", "count", "first", "second", "ending"),
    [
        lab.rest(1, 15, (lab.OLDEST, "vanilla"), (lab.NEWEST, "mitogen"), "failure"),
        (2, 7, (lab.DEFAULT, "mitogen"), (lab.DEFAULT, "vanilla"), "kill"),
        *(
            lab.rest(
                seed,
                8,
                (STACKS[seed % 3], ("vanilla", "mitogen")[seed % 2]),
                (STACKS[seed % 3], "vanilla"),
                ("failure", "kill", "interrupt")[seed // 3 % 3],
            )
            for seed in range(3, 12)
        ),
    ],
    ids=str,
)
def test_a_resumed_run_ends_as_one_clean_run(project, seed, count, first, second, ending):
    def final():
        return log(project), [project.lines(f"final-{host}") for host in "ab"]

    build(project, random.Random(seed), count)
    project.stack = second[0]
    mend(project)
    assert (clean := project.plain()).code == 0, clean.out[-1500:]
    expected = final()
    project.reset_hosts()
    project.stack = first[0]
    if ending == "failure":
        assert project.run("--engine", first[1]).code == 2
    else:
        (project.scratch / "hang").touch()
        with started(project, "--engine", first[1]) as running:
            lab.until((project.scratch / "began").exists, 200)
            for pid in processes(project) if ending == "kill" else [running.pid]:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL if ending == "kill" else signal.SIGINT)
            running.communicate()
    mend(project)
    project.stack = second[0]
    if ending != "failure":
        stopped = resume(project, "--engine", second[1])
        assert stopped.code == 12 and "may or may not have taken effect" in stopped.err
    done = resume(
        project, "--engine", second[1], *(["--on-change", "run"] if ending != "failure" else [])
    )
    assert (done.code, final()) == (0, expected), done.err
    assert "cannot be replayed" not in done.err.replace("'Stop' (", "\0").partition("\0")[0]
    assert {step["replayed"] for step in done.report["steps"]} == {True, False}
    again = resume(project)
    assert (again.code, final()) == (0, expected), again.err


def test_a_plan_is_worked_out_on_the_newest_ansible(project):
    project.stack = lab.NEWEST
    project.play(f"- add_host: {{name: more}}\n{STOP}")
    assert project.run("--compare", "off").code == 2
    mend(project)
    done = resume(project, "--compare", "off")
    assert done.code == 0, done.err
    assert {step["replayed"] for step in done.report["steps"]} == {True, False}


def test_the_report_gives_the_command_and_a_finished_host_is_not_contacted(remote):
    remote.ssh_hosts("a", "b")
    remote.write("note.j2", "{{ 1000 | random }}")
    tasks = (
        does("First") + FEATURES["template"] + "- meta: reset_connection\n" + GATE + does("Last")
    )
    done = fail(remote, tasks, "--record", "../one run.pbd")
    edit(remote, "  tasks:\n", "  tasks:\n\n    # moved\n")
    remote.write("host_vars/b.yml", "ansible_ssh_executable: @SCRATCH@/ssh\n")
    remote.write("../scratch/ssh", "#!/bin/sh\ntouch @SCRATCH@/contacted\n").chmod(0o755)
    done = remote.pbdebug(*shlex.split(done.report["resume"])[1:])
    assert (done.code, done.report["resume"]) == (0, None), done.err
    assert re.search(r"a: 2 tasks replayed; live from 'Gate' .*where it failed", done.err)
    assert log(remote) == ["First-a", "First-b", "Last-a", "Last-b"]
    assert not (remote.scratch / "contacted").exists()
    for name in ("text", "markdown", "html", "junit"):
        assert "Replayed from a recording" in remote.pbdebug("report", "--format", name).out


@pytest.mark.parametrize(
    ("name", "old", "new", "shown"),
    [
        lab.rest("site.yml", "echo First", "echo Other", 'cmd: "echo First-'),
        ("note.j2", "one", "two", "-one\n  +two"),
        lab.rest("run.sh", "true", "exit", "its source file has changed"),
        lab.rest("site.yml", "    - template", f"    {does('New')}    - template", "it is new"),
    ],
    ids=["arguments", "template", "source", "new"],
)
def test_a_change_among_finished_tasks_stops_the_run(project, name, old, new, shown):
    project.write("note.j2", "one\n")
    project.write("run.sh", "#!/bin/sh\ntrue\n")
    tasks = (
        "- template: {src: note.j2, dest: '@SCRATCH@/{{ inventory_hostname }}'}\n- script: run.sh\n"
    )
    fail(project, does("First") + tasks + GATE + does("Last"), "--limit", "a")
    edit(project, old, new, name)
    done = resume(project, "--limit", "a", "--diff")
    assert (done.code, shown in done.err, done.report["cut_off"]) == (12, True, []), done.err
    assert log(project) == ["First-a"]
    done = resume(project, "--limit", "a", "--on-change", "run")
    assert done.code == 0 and done.err.count("cannot be replayed") == 1, done.err
    assert [line for line in log(project) if line[0] in "FL"] == ["First-a", "Last-a"]


def test_a_mended_task_a_new_one_further_on_and_only_the_failed_item(project):
    loop = "- {shell: 'test {{ item }} != 2 && echo {{ item }} >> @SCRATCH@/log', loop: '{{ items }}'}\n"
    fail(project, does("First") + loop, "--limit", "a", vars={"items": [1, 2, 3]})
    edit(project, "[1, 2, 3]", "[1, 4, 3]")
    edit(project, "'{{ items }}'}\n", "'{{ items }}'}\n    " + does("New"))
    done = resume(project, "--limit", "a")
    assert (done.code, log(project)) == (0, ["1", "3", "4", "First-a", "New-a"]), done.err


@pytest.mark.matrix
def test_a_block_whose_always_has_run_starts_again_and_still_notifies(project):
    block = """
        - block:
            - {tempfile: {state: directory, path: "@SCRATCH@"}, register: made}
            - {copy: {content: x, dest: "@SCRATCH@/conf"}, notify: Handler}
            - {name: Gate, shell: "test -e @SCRATCH@/mended && touch {{ made.path }}/file"}
          always:
            - {name: Tidy, file: {path: "{{ made.path }}", state: absent}}
    """
    handlers = [{"name": "Handler", "shell": json.loads(effect("handler"))}]
    fail(project, does("First") + textwrap.dedent(block), "--limit", "a", handlers=handlers)
    done = resume(project, "--limit", "a")
    assert (done.code, log(project)) == (0, ["First-a", "handler-a"]), done.err
    assert re.search("start of its block.*'Tidy'.*may have undone", done.err)


@pytest.mark.matrix
def test_run_once_does_not_move_and_from_goes_live_earlier(project):
    once = "- {shell: 'echo once >> @SCRATCH@/log', run_once: true}\n"
    fail(project, does("First") + GATE + once + does("Last"))
    assert resume(project).code == 0
    assert log(project) == ["First-a", "First-b", "Last-a", "Last-b", "once"]
    done = resume(project, "--from", "Last")
    assert "has run again since" not in done.err
    assert "not rewound" in done.err and log(project).count("Last-b") == 2
    assert (log(project).count("once"), log(project).count("First-a")) == (1, 1)


def test_a_fetched_file_that_has_gone_is_a_change(project):
    fail(
        project,
        "- fetch: {src: site.yml, dest: '@SCRATCH@/got', flat: true}\n" + GATE,
        "--limit",
        "a",
    )
    (project.scratch / "got").unlink()
    done = resume(project, "--limit", "a")
    assert done.code == 12 and "fetched has gone" in done.err


SECRETS = """\
- {shell: "echo made >> @SCRATCH@/log; printf 'Canary%s' -hidden", no_log: true, register: hidden}
- {command: "echo {{ db_password }}", register: echoed}
- {command: "echo Canary{{ '-late' }}", register: early}
- {include_tasks: later.yml}
- set_fact: {new_password: "{{ lookup('password', '/dev/null') }}"}
- copy: {content: "{{ new_password }}", dest: "@SCRATCH@/before"}
"""


@pytest.mark.parametrize("stack", [lab.DEFAULT, lab.rest(lab.OLDEST), lab.rest(lab.NEWEST)])
def test_secret_results_come_back_and_are_shown_nowhere(project, stack):
    project.stack = stack
    project.write("later.yml", "- set_fact: {late_password: '{{ early.stdout }}'}\n")
    after = "- copy: {content: '{{ hidden.stdout }} {{ echoed.stdout }} {{ early.stdout }} {{ new_password }}', dest: '@SCRATCH@/after'}\n"
    one = ("--limit", "a")
    fail(
        project,
        SECRETS + GATE + after,
        *one,
        "--record",
        "../1.pbd",
        vars={"db_password": "Canary-db"},
    )
    done = project.run(*one, "--resume", "../1.pbd", "--record", "../2.pbd")
    assert (done.code, log(project), "Canary" in done.out + done.err) == (0, ["made"], False), (
        done.err
    )
    assert project.lines("after") == [
        "Canary-hidden",
        "Canary-db",
        "Canary-late",
        *project.lines("before"),
    ]
    assert lab.leaks(project, "Canary-|" + project.lines("before")[0]) == []


def keeps_secrets(path):
    with lab.opened(path) as session:
        return bool(session.recording.secrets_key(has_expired=False))


VAULTED = """\
- {name: Sends, shell: "echo sent >> @SCRATCH@/log; echo {{ vault_word }}", register: echoed}
- {name: Late, command: "echo Canary{{ '-late' }}", register: early}
- {include_tasks: later.yml}
"""
USES = "- shell: echo {{ echoed.stdout }} {{ early.stdout }} >> @SCRATCH@/used\n"


def fail_with_a_vault(project, *arguments):
    project.write("later.yml", "- set_fact: {late_password: '{{ early.stdout }}'}\n")
    project.write("vault.yml", project.encrypt("vault_word: Canary-vault\nother: 1\n"))
    given = ("--limit", "a", "--vault-password-file", "../vault-pass.txt")
    tasks = VAULTED + GATE + USES
    fail(project, tasks, *given, "--record", "../1.pbd", *arguments, vars_files=["vault.yml"])
    return given


def test_secrets_need_the_vaults_password_and_go_once_the_run_is_complete(project):
    given = fail_with_a_vault(project)
    vaulted = (project.dir / "vault.yml").read_text()
    project.write("vault.yml", "vault_word: guess\n")
    done = resume(project, "--limit", "a", "--on-change", "keep")
    assert (done.code, "Canary" in done.err, project.lines("used")) == (12, False, []), done.err
    assert "give the vault passwords" in done.err
    project.write("vault.yml", vaulted)
    assert keeps_secrets(project.root / "1.pbd")
    done = resume(project, *given, "--record", "../2.pbd")
    assert (done.code, log(project)) == (0, ["sent"]), done.err
    assert project.lines("used") == ["Canary-vault", "Canary-late"]
    assert not any(keeps_secrets(project.root / name) for name in ("1.pbd", "2.pbd"))
    assert project.pbdebug("report", "../1.pbd").code == 0  # so its checksum holds
    assert lab.leaks(project, "Canary-(?:vault|late)") == []


@pytest.mark.matrix
def test_secrets_expire_unless_there_is_a_resume_key(project, monkeypatch):
    project.write("../key", "the key\n")
    (project.root / "saved").write_bytes(b"\xef\xbb\xbfthe key\r\n")
    given = fail_with_a_vault(project, "--resume-key", "../key")
    monkeypatch.setenv("XDG_STATE_HOME", str(project.home / ".local/state"))
    monkeypatch.setattr(state_dir, "KEEP_SECONDS", 0)
    run_notes.erase_expired()
    assert not keeps_secrets(project.root / "1.pbd")
    done = resume(project, *given)
    assert (done.code, "no longer keeps secrets" in done.err) == (12, True), done.err
    done = resume(project, *given, "--resume-key", "../saved")
    assert (done.code, project.lines("used")) == (0, ["Canary-vault", "Canary-late"]), done.err


def test_a_changed_secret_is_a_change_also_where_the_secrets_are_gone(project):
    project.write("vault.yml", project.encrypt("vault_word: Canary-one\nother: 1\n"))
    given = ("--limit", "a", "--vault-password-file", "../vault-pass.txt")
    project.play(
        "- {name: Sends, raw: ': {{ vault_word }}'}\n" + does("Last"), vars_files=["vault.yml"]
    )
    assert project.run(*given, "--record", "../1.pbd").code == 0
    assert not keeps_secrets(project.root / "1.pbd")
    assert resume(project, *given, "--from", "Last").code == 0
    project.write("vault.yml", project.encrypt("vault_word: Canary-two\nother: 1\n"))
    done = resume(project, *given, "--from", "Last")
    assert (done.code, "'Sends'" in done.err, "Canary" in done.err) == (12, True, False), done.err
    assert log(project) == ["Last-a", "Last-a"]


@pytest.mark.matrix
def test_what_is_of_another_run_is_refused(project):
    fail(project, does("First") + GATE, "--record", "../1.pbd")
    project.run("--check", "--record", "../check.pbd")
    project.write("other.yml", (project.dir / "site.yml").read_text())
    project.write("hosts.yml", (project.dir / "inventory.yml").read_text())
    for arguments, playbook, words in (
        (["../check.pbd"], "site.yml", "--check"),
        ([lab.ROOT / "tests/fixtures/format-1.pbd"], "site.yml", "format 1"),
        (["../1.pbd"], "other.yml", "another playbook"),
        (["../1.pbd", "-i", "hosts.yml"], "site.yml", "another inventory"),
        (["../1.pbd", "--from", "Nowhere"], "site.yml", "not a task"),
        (["../1.pbd", "-e", "x=<secret:3fa2c1>"], "site.yml", "Put the value back"),
        (["last"], "other.yml", "no recording yet"),
    ):
        done = project.run("--resume", *arguments, playbook=playbook)
        assert (done.code, words in done.err) == (64, True), done.err
    assert log(project) == ["First-a", "First-b"]


def test_rewind_replays_and_pauses_with_breakpoints_kept(project):
    project.play(does("One") + does("Two") + does("Three") + does("Four"))
    script = "break One\nbreak Four\ncontinue\nrewind Two\nwhere\ncontinue\nwhere\n"
    done = project.run("--limit", "a", "--record", "../run.pbd", script=script)
    assert re.findall(r"task (\w+) \(", done.err) == ["Two", "Four"], done.err
    assert "hosts are not rewound" in done.err and done.report["recording"].endswith(
        "run.rewind1.pbd"
    )
    assert (done.code, project.lines("log")) == (
        0,
        ["One-a", "Two-a", "Three-a", "Two-a", "Three-a", "Four-a"],
    )


REPLAYED = """\
- {name: Reads, shell: "echo read >> @SCRATCH@/log; echo {{ lookup('pipe', 'echo pipe >> @SCRATCH@/log; date +%N') }}", register: out}
- {name: Writes, template: {src: note.j2, dest: "@SCRATCH@/note"}, register: wrote}
- {name: Depends, debug: {var: wrote.changed}}
- {name: Sometimes, command: "true", when: port > 1000}
- {name: Shows, debug: {msg: "{{ out.rc }}"}}
"""


def test_replay_needs_no_host_and_finds_what_has_changed(remote):
    remote.write("note.j2", "port {{ port }}\n")
    remote.write("../scratch/log", "").chmod(0o666)
    remote.play(REPLAYED, vars={"port": 80}, gather_facts=True)
    assert remote.run("--record", "../1.pbd").code == 0
    remote.reset_hosts()
    remote.ssh_hosts("web1", ansible_ssh_executable="/bin/false")
    remote.stack = lab.NEWEST
    same = remote.run("--replay", "../1.pbd")
    assert (same.code, same.problems, same.report["verdict"]["clean"]) == (0, [], True), same.out
    done = remote.run("--replay", "../1.pbd", "--diff", "-e", '{"port": 8080}')
    found = [(each["rule"], each["task"]) for each in done.problems]
    assert (done.code, found) == (10, [("call-differs", "Writes"), ("call-new", "Sometimes")])
    assert "+port 8080" in done.problems[0]["evidence"]
    gaps = {each["task"]: each["reason"] for each in done.report["coverage"]["gaps"]}
    assert "depends on 'Writes'" in gaps["Depends"] and "Shows" not in gaps
    assert list(remote.scratch.iterdir()) == []


ASIDE = """
    from ansible.plugins.action import ActionBase
    class ActionModule(ActionBase):
        def run(self, tmp=None, task_vars=None):
            self.add_host("made", parent_group_names=["new"])
            self.register_host_variables({"aside": 7})
            return {"changed": True}
"""


@pytest.mark.matrix
def test_what_an_action_does_past_its_result_comes_back(project):
    project.stack = lab.NEWEST
    project.write("action_plugins/aside.py", ASIDE)
    last = "- assert: {that: [\"groups.new == ['made']\", aside == 7]}\n"
    fail(project, "- aside:\n" + GATE + last, "--limit", "a")
    done = resume(project, "--limit", "a")
    assert (done.code, done.report["steps"][0]["replayed"]) == (0, True), done.err


@pytest.mark.parametrize(
    "reader",
    ["{{ probe.stdout | default('') }}", lab.rest("{{ hostvars.a.probe.stdout | default('') }}")],
)
def test_a_template_that_reads_an_unknown_result_is_not_compared(project, reader):
    project.write("out.j2", "{% include 'inner.j2' %}")
    project.write("inner.j2", reader + "{{ '' if true else other }}")
    tasks = """
        - {name: Probe, command: "%s", register: probe}
        - {name: Write, template: {src: out.j2, dest: "@SCRATCH@/{{ inventory_hostname }}"}}
        - {name: Apart, debug: {msg: "{{ 1 if true else probe.stdout }}"}}
    """
    project.play(tasks % "true")
    assert project.run("--record", "../first.pbd").code == 0
    project.play(tasks % "true now")
    gaps = project.run("--replay", "../first.pbd").report["coverage"]["gaps"]
    reasons = {gap["task"]: gap["reason"] for gap in gaps}
    assert reasons.keys() == {"Probe", "Write"}
    assert "depends on 'Probe'" in reasons["Write"]
