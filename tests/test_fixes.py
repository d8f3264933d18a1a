"""Each kind of fix that a finding prints is applied here, and the finding goes."""

import known_cases
import lab
import pytest

SITE, INVENTORY = "site.yml", "inventory.yml"
WAIT = "      delay: 1\n"
CLEAN_UP = "    - async_status: {jid: '{{ job.ansible_job_id }}', mode: cleanup}\n"

#: Case, mode, rule, words of the printed fix, and the edits that follow them.
FIXES = [
    (
        "templated-host-and-user",
        "shadow-vanilla",
        "untemplated",
        "literal value",
        [(INVENTORY, "'{{ login }}'", "@USER@"), (INVENTORY, "'{{ address }}'", "127.0.0.1")],
    ),
    (
        "ssh-args-user-order",
        "shadow-vanilla",
        "option-overridden",
        "Take User out",
        [(INVENTORY, " -o User=@USER2@", "")],
    ),
    (
        "accept-new-host-key",
        "shadow-vanilla",
        "option-overridden",
        "known_hosts",
        [(INVENTORY, "-o StrictHostKeyChecking=accept-new", "-4")],
    ),
    (
        "slow-start-hits-timeout",
        "twin",
        "connect-timeout",
        "Raise",
        [(SITE, "timeout: 4", "timeout: 60")],
    ),
    (
        "become-method-fqcn",
        "shadow-vanilla",
        "become-crashed",
        "short name",
        [(SITE, "ansible.builtin.sudo", "sudo")],
    ),
    (
        "su-flags-dropped",
        "shadow-vanilla",
        "become-flags",
        "Use sudo",
        [
            (SITE, "method: su", "method: sudo"),
            (SITE, 'become_exe: "@SCRATCH@/su"', "become_exe: sudo"),
            (SITE, "flags: --login", "flags: -i"),
        ],
    ),
    (
        "interpreter-with-arguments",
        "shadow-mitogen",
        "interpreter-split",
        "environment:",
        [
            (INVENTORY, "/usr/bin/env MARK=set python3", "/usr/bin/python3"),
            (SITE, "MARK\n", "MARK\n      environment: {MARK: set}\n"),
        ],
    ),
    (
        "interpreter-config-ignored",
        "twin",
        "interpreter-ignored",
        "Set the variable",
        [(INVENTORY, "  vars:\n", "  vars:\n    ansible_python_interpreter: /bin/python3\n")],
    ),
    (
        "delegate-loop-python",
        "twin",
        "interpreter-differs",
        "literal path",
        [(INVENTORY, "auto_silent", "/usr/bin/python3")],
    ),
    (
        "raw-needs-python",
        "twin",
        "interpreter-needed",
        "one that exists",
        [(INVENTORY, "/nonexistent/", "/usr/bin/")],
    ),
    (
        "payload-date-in-environment",
        "shadow-mitogen",
        "refused-type",
        "Quote",
        [(SITE, "2024-01-02", '"2024-01-02"')],
    ),
    (
        "payload-cwd-from-import-lookup",
        "shadow-mitogen",
        "refused-type",
        "relative path",
        [(SITE, "{{ lookup('env', 'CASE_DIR') }}/", "")],
    ),
    (
        "payload-template-dest-extension",
        "shadow-mitogen",
        "refused-type",
        "`loop`",
        [(SITE, "with_items", "loop")],
    ),
    (
        "payload-inline-vault-argument",
        "shadow-mitogen",
        "unsendable-value",
        "in a variable",
        [
            (
                SITE,
                "        data: !vault",
                '        data: "{{ word }}"\n      vars:\n        word: !vault',
            )
        ],
    ),
    (
        "async-become-only-at-start",
        "shadow-vanilla",
        "async-mismatch",
        "same become",
        [(SITE, WAIT, WAIT + "      become: true\n")],
    ),
    (
        "async-dir-variable-ignored",
        "shadow-mitogen",
        "async-mismatch",
        "default",
        [(SITE, 'ansible_async_dir: "@SCRATCH@/jobs"', "unused: 1")],
    ),
    (
        "async-home-delegate-localhost",
        "twin",
        "async-mismatch",
        "absolute path",
        [(SITE, "  vars:\n", "  vars:\n    ansible_async_dir: '@SCRATCH@/home/.ansible_async'\n")],
    ),
    ("result-cwd-drifts", "twin", "value-differs", "chdir", [(SITE, "pwd", "pwd chdir=/")]),
    (
        "result-raw-has-no-tty",
        "twin",
        "value-differs",
        "`cat`",
        [
            (
                SITE,
                "test -t 1 && printf terminal || printf pipe",
                "(test -t 1 && printf terminal || printf pipe) | cat",
            )
        ],
    ),
    (
        "result-umask-leaks-from-git",
        "diff",
        "value-differs",
        "mitogen_task_isolation",
        [(SITE, "      git:", "      vars: {mitogen_task_isolation: fork}\n      git:")],
    ),
]


def _edit(project, name, old, new):
    path = project.dir / name
    assert project.fill(old) in path.read_text()
    path.write_text(path.read_text().replace(project.fill(old), project.fill(new)))


@pytest.mark.parametrize(
    ("name", "mode", "rule", "words", "edits"),
    [
        row if row[0].startswith(("templated", "ssh-args", "payload-date")) else lab.rest(*row)
        for row in FIXES
    ],
    ids=[row[0] for row in FIXES],
)
def test_the_fix_for_a_known_case(remote, accounts, name, mode, rule, words, edits):
    spec = known_cases.load(remote, name)
    before = known_cases.run(remote, spec, mode)
    assert any(each["rule"] == rule and words in each["fix"] for each in before.problems), (
        before.problems
    )
    for edit in edits:
        _edit(remote, *edit)
    if name == "accept-new-host-key":
        keys = remote.call("ssh-keyscan", "-p", remote.values["PORT"], "127.0.0.1").out
        remote.env["ANSIBLE_SSH_ARGS"] = (
            f"-F /dev/null -o UserKnownHostsFile={remote.write('known', keys)}"
        )
    if name == "async-dir-variable-ignored":  # its launcher moves HOME, which is a fault of its own
        _edit(remote, SITE, 'export HOME="${0%/*}/home"', "")
        _edit(
            remote,
            SITE,
            WAIT,
            WAIT + CLEAN_UP,
        )
    if name == "async-become-only-at-start":  # likewise
        _edit(remote, SITE, '[ "$(id -u)" = 0 ] && export HOME="${0%/*}/root-home"', "")
        _edit(
            remote,
            SITE,
            WAIT + "      become: true\n",
            WAIT + "      become: true\n" + CLEAN_UP + "      become: true\n",
        )
    after = known_cases.run(remote, spec, mode)
    assert (after.problems, after.code) == ([], 0)


@pytest.mark.parametrize(
    ("option", "words", "variables"),
    [
        (
            "ServerAliveInterval=7",
            "mitogen_ssh_keepalive_interval",
            {"mitogen_ssh_keepalive_interval": 7},
        ),
        (
            "ServerAliveCountMax=7",
            "mitogen_ssh_keepalive_count",
            {"mitogen_ssh_keepalive_count": 7},
        ),
        ("Compression=no", "mitogen_ssh_compression", {"mitogen_ssh_compression": False}),
        ("ConnectTimeout=77", "`timeout`", {"ansible_ssh_timeout": 77}),
    ],
)
@pytest.mark.matrix
def test_an_overridden_option(remote, option, words, variables):
    remote.env["ANSIBLE_SSH_ARGS"] = "-4"  # without -C
    remote.play("- raw: 'true'")
    remote.ssh_hosts("web1", ansible_ssh_extra_args=f"-o {option}")
    (problem,) = remote.run().problems
    assert (problem["rule"], problem["defined_at"]) == ("option-overridden", "inventory.yml:9")
    assert words in problem["fix"]
    remote.ssh_hosts("web1", ansible_ssh_extra_args=f"-o {option}", **variables)
    assert remote.run().problems == []


def test_an_option_from_an_ssh_config_file_and_match_exec_is_never_run(remote):
    config = remote.write("ssh_config", "ServerAliveInterval 7\nUserKnownHostsFile /dev/null\n")
    remote.env.update(ANSIBLE_SSH_COMMON_ARGS=f"-F {config}", ANSIBLE_HOST_KEY_CHECKING="False")
    remote.play("- raw: 'true'")
    assert [each["field"] for each in remote.run().problems] == ["ServerAliveInterval"]
    config.write_text(
        f'UserKnownHostsFile /dev/null\nMatch exec "echo x >> {remote.scratch}/count"\n'
    )
    remote.plain()
    expected = remote.lines("count")
    remote.reset_hosts()
    assert remote.run().problems == []
    assert remote.lines("count") == expected != []


@pytest.mark.matrix
def test_wait_for_connection_makes_up_for_retries(remote, accounts):
    spec = known_cases.load(remote, "ssh-retries-ignored")
    (problem,) = known_cases.run(remote, spec, "shadow-vanilla").problems
    assert problem["rule"] == "retries-ignored" and "wait_for_connection" in problem["fix"]
    _edit(remote, SITE, "  tasks:\n", "  tasks:\n    - wait_for_connection: {timeout: 60}\n")
    assert known_cases.run(remote, spec, "shadow-mitogen").code == 0


@pytest.mark.matrix
def test_a_script_for_a_become_exe_with_arguments(remote, accounts):
    task = "- {command: id -un, become: true, become_method: su, become_exe: '%s'}"
    remote.play(task % "sudo su")
    assert remote.run().rules == ["become-split"]
    remote.write("../scratch/su", '#!/bin/sh\nexec sudo su "$@"\n').chmod(0o755)
    remote.play(task % "@SCRATCH@/su")
    assert remote.run("--compare", "twin").code == 0


@pytest.mark.matrix
def test_literal_become_settings_and_flags_that_mitogen_knows(remote, accounts):
    remote.stack = "2.16.9-0.3.8"
    remote.play("- {raw: id -un, become: true}")
    remote.ssh_hosts("web1", ansible_become_user="{{ account }}", account="@USER2@")
    assert remote.run().rules == ["become-differs"]
    remote.ssh_hosts("web1", ansible_become_user="@USER2@", ansible_become_flags="-H -P")
    assert remote.run().rules == ["become-crashed"]
    remote.ssh_hosts("web1", ansible_become_user="@USER2@", ansible_become_flags="-H")
    assert remote.run("--engine", "mitogen").code == 0


def test_a_missing_key_file_is_no_difference(remote):
    remote.play("- raw: 'true'")
    remote.ssh_hosts("web1", ansible_ssh_private_key_file="@DIR@/missing")
    done = remote.run()
    assert (done.code, done.problems, done.recap["web1"]["unreachable"]) == (4, [], 1)
    with remote.recorded() as session:
        lines = [session.cell(0, 0, side).items[0].trace.connection.argv for side in (0, 1)]
    assert all("/missing" in " ".join(line) for line in lines), "both engines were given the file"


@pytest.mark.matrix
def test_the_linear_strategy_gets_past_a_become_that_only_mitogen_fails(remote, accounts):
    sudo = '#!/bin/sh\ncase "$*" in *"/bin/sh -c"*) exec sudo "$@";; esac\necho not allowed >&2; exit 1\n'
    remote.write("../scratch/sudo", sudo).chmod(0o755)
    task = "- {command: id -un, become: true, become_exe: '@SCRATCH@/sudo'}"
    remote.play(task)
    (problem,) = remote.run("--compare", "twin").problems
    assert (problem["rule"], "`strategy: linear`" in problem["fix"]) == ("become-failed", True)
    remote.play(task, strategy="linear")
    assert remote.run(**remote.mitogen_settings).code == 0


def test_the_linear_strategy_gets_past_a_connection_that_only_mitogen_fails(remote):
    ssh = '#!/bin/sh\ncase "$*" in *BatchMode*) echo refused >&2; exit 255;; esac\nexec ssh "$@"\n'
    remote.write("../scratch/ssh", ssh).chmod(0o755)
    remote.ssh_hosts("web1", ansible_ssh_executable="@SCRATCH@/ssh")
    remote.play("- ping:")
    (problem,) = remote.run("--compare", "twin").problems
    assert (problem["rule"], "`strategy: linear`" in problem["fix"]) == ("connect-failed", True)
    remote.play("- ping:", strategy="linear")
    assert remote.run(**remote.mitogen_settings).code == 0


@pytest.mark.matrix
def test_settings_that_differ_between_two_runs(remote, accounts):
    remote.play(
        "- {name: Own, raw: 'true'}\n- {name: Delegated, raw: 'true', delegate_to: db, become: '{{ up }}'}"
    )
    runs = {"a": ("@PORT@", "true"), "b": ("@PORT2@", "false"), "c": ("@PORT@", "true")}
    for name, (port, up) in runs.items():
        remote.ssh_hosts("web1", "db", ansible_port=port)
        remote.run("-l", "web1", "-e", f"up={up}", "--record", f"../{name}.pbd")
    rules = remote.pbdebug("diff", "../a.pbd", "../b.pbd", "--format", "json").rules
    assert rules == ["setting-differs", "wrong-delegate", "become-skipped"]
    assert remote.pbdebug("diff", "../a.pbd", "../c.pbd").code == 0


@pytest.mark.matrix
def test_the_same_delegate_for_both_async_tasks(remote):
    tasks = """
        - {command: "true", async: 60, poll: 0, register: job, delegate_to: localhost}
        - {async_status: {jid: "{{ job.ansible_job_id }}"}, register: state, until: state.finished, delay: 1, retries: 30, %s}
    """
    remote.env["ANSIBLE_ASYNC_DIR"] = f"{remote.home}/.ansible_async"
    remote.play(tasks % "ignore_errors: true")
    (problem,) = remote.run().problems
    assert "same delegate_to" in problem["fix"]
    remote.play(tasks % "delegate_to: localhost")
    assert remote.run().code == 0
