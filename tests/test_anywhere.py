"""Runs that pbdebug does not start: exec, the bundle with import, and workers."""

import base64
import gzip
import json
import re
import shlex
import subprocess

import lab
import pexpect
import pytest
from test_secrets import AS_PEOPLE_WRITE, CANARY, as_people_supply
from test_stopping import SLOW, processes

from pbdebug.keys import keyring
from pbdebug.probe.seal import RunKey
from pbdebug.probe.spool_lines import LineWriter

TOOLS = "molecule,ansible-navigator"
PLAY = ["ansible-playbook", "site.yml", "-i", "inventory.yml"]
ON = {"ANSIBLE_INVENTORY_ENABLED": "pbdebug_record,host_list,script,auto,yaml,ini,toml"}
DIVERGES = "- {name: Dated, command: 'true', environment: {DAY: 2024-01-02}}\n"


def on_path(project, name=lab.DEFAULT, more=""):
    """An environment with no pbdebug in it."""
    project.env["PATH"] = f"{lab.stack(name, more)}/bin:/usr/bin:/bin"


def reports(project, folder="../out"):
    paths = sorted((project.dir / folder).glob("*.pbd"))
    return [project.pbdebug("report", path, "--format", "json") for path in paths]


def wrapped(project, *command, options=(), **env):
    return project.pbdebug("exec", "--into", "../out", *options, "--", *command, **env)


@pytest.mark.parametrize("stack", [lab.OLDEST, lab.rest(lab.DEFAULT), lab.NEWEST])
def test_exec_changes_nothing_and_records_each_playbook(project, stack):
    on_path(project, stack)
    tasks = "- debug: {msg: \"{{ db_password }} {{ lookup('pipe', 'env | grep -v ^PBDEBUG_KEY= | grep -c -i -e pbdebug -e PYTHONPATH || true') }}\"}\n"
    project.env.pop("PBDEBUG_TRACEBACK")
    project.env["PATH"] = f"{project.root}/bin:/usr/bin:/bin"
    (project.root / "bin").symlink_to(lab.stack(stack) / "bin")
    project.play(tasks + "- fail:", vars={"db_password": "Canary-exec"})
    one = shlex.join(PLAY)
    isolated = f"{lab.stack(stack)}/bin/python -E {lab.stack(stack)}/bin/{one}"
    script = f"""
        {one} > ../first & {isolated} > ../second; wait; cat ../first ../second
        {one} --list-tasks; ansible-config dump --only-changed; ansible-inventory -i inventory.yml --graph
        python -c 'import sys; print(sys.path, len(sys.meta_path))'; cat; exit 7
    """
    plain = project.call("sh", "-c", script, stdin="typed")
    done = wrapped(project, "sh", "-c", script, stdin="typed")
    assert (done.code, done.out) == (7, plain.out) and "Canary-exec 0" in done.out
    *theirs, first, second = done.err.splitlines()
    assert sorted(theirs) == sorted(plain.err.splitlines()) and "Recorded in" in first + second
    assert [each.report["failures"][0]["task"] for each in reports(project)] == ["fail", "fail"]
    recorded = [lab.contents(path) for path in (project.root / "out").iterdir()]
    assert all(b"PLAY RECAP" in data and b"Canary" not in data for data in recorded)


def test_exec_says_why_it_saw_no_playbook(project):
    on_path(project)
    project.play("- debug:")
    done = wrapped(
        project,
        "env",
        "-i",
        f"PATH={project.env['PATH']}",
        "LANG=C.UTF-8",
        f"HOME={project.home}",
        *PLAY,
    )
    assert (done.code, "clean environment" in done.err, "ok=1" in done.out) == (0, True, True)
    assert (
        "matches none of these playbooks: site.yml"
        in wrapped(project, *PLAY, options=["--only", "x*"]).err
    )
    assert (wrapped(project, "no-such-command").code, reports(project)) == (127, [])


@pytest.mark.matrix
def test_exec_records_navigator_and_pull(project):
    on_path(project, more=TOOLS)
    project.play(DIVERGES)
    navigator = [
        "ansible-navigator",
        "run",
        "site.yml",
        "-i",
        "inventory.yml",
        "--ee",
        "false",
        "--mode",
        "stdout",
    ]
    assert (done := wrapped(project, *navigator)).code == 0, done.out + done.err
    project.local_hosts("localhost")
    git = "git init -q . && git add site.yml inventory.yml && git -c user.name=a -c user.email=a@example.org commit -qm a"
    assert project.call("sh", "-c", git).code == 0
    pull = [
        "ansible-pull",
        "-U",
        f"file://{project.dir}",
        "-d",
        project.scratch / "clone",
        "-i",
        project.dir / "inventory.yml",
        "site.yml",
    ]
    assert (done := wrapped(project, *pull)).code == 0, done.out + done.err
    assert [each.rules for each in reports(project)] == [["refused-type"]] * 2


def test_exec_debugs_a_role_under_molecule(project):
    on_path(project, more=TOOLS)
    project.write(
        "roles/shop/tasks/main.yml", "- {name: First of the role, shell: touch @SCRATCH@/ran}\n"
    )
    project.write(
        "molecule/default/converge.yml",
        "- {hosts: localhost, gather_facts: false, roles: ['@DIR@/roles/shop']}\n",
    )
    project.write(
        "molecule/default/verify.yml",
        "- {hosts: localhost, gather_facts: false, tasks: [debug: {msg: verified}]}\n",
    )
    project.write(
        "molecule/default/molecule.yml",
        "prerun: false\nscenario:\n  test_sequence: [converge, verify]\n",
    )
    command = [
        "exec",
        "--tui",
        "--only",
        "*converge*",
        "--into",
        "../out",
        "--",
        "molecule",
        "test",
    ]
    env = {**project.env, "TERM": "xterm-256color"}
    with pexpect.spawn(
        lab.PBDEBUG,
        command,
        cwd=project.dir,
        env=env,
        dimensions=(36, 120),
        encoding="utf-8",
        timeout=120,
    ) as child:
        child.expect_exact("paused before 1/1")
        assert not (project.scratch / "ran").exists()
        child.send("c")
        child.expect_exact("The play is over")
        child.send("q")
        child.expect_exact("verified")
        child.expect(pexpect.EOF)
        assert child.wait() == 0 and child.getecho()
    (only,) = reports(project)
    assert only.statuses("vanilla") == [("First of the role", "localhost", "changed")]


def bundled(project, stack=lab.DEFAULT, more=""):
    on_path(project, stack, more)
    done = project.pbdebug("bundle", ".")
    assert done.code == 0 and ON["ANSIBLE_INVENTORY_ENABLED"] in done.out
    return done


def imported(project, *sources):
    (project.root / "run.pbd").unlink(missing_ok=True)
    done = project.pbdebug("import", *sources, "--record", "../run.pbd")
    return done if done.code else project.pbdebug("report", "../run.pbd", "--format", "json")


@pytest.mark.parametrize("stack", [lab.OLDEST, lab.rest(lab.DEFAULT), lab.NEWEST])
def test_a_bundle_compares_and_masks_as_a_live_run_does(project, stack):
    project.stack = stack
    project.write("site.yml", AS_PEOPLE_WRITE)
    as_people_supply(project)
    project.write("later.yml", (project.dir / "later.yml").read_text() + DIVERGES)
    project.write("group_vars/all.yml", project.encrypt("vaulted: Canary-vaulted\n"))
    project.write(
        "ansible.cfg",
        "\n".join(re.findall(r"(?m)^    (\[.*|\w+ = .*)", bundled(project, stack).out)),
    )
    ran = project.call(*PLAY, "--vault-password-file", "../vault-pass.txt")
    assert ran.code == 0 and "pbdebug " not in ran.err, ran.err
    (spool,) = (project.dir / "pbdebug_bundle/recordings").iterdir()
    assert re.findall(f".{{0,80}}(?:{CANARY})", spool.read_text()) == []
    done = imported(project, spool.parent)
    live = project.run("--vault-password-file", "../vault-pass.txt")
    assert len(live.rules) == 1
    assert (done.rules, done.report["state"], done.report["notices"]) == (
        live.rules,
        "finished",
        [],
    )
    assert lab.leaks(project, CANARY) == []
    assert list(spool.parent.iterdir()) == [spool], "pbdebug's own run is not recorded twice"


def test_with_no_parent_no_fault_stops_the_play_and_a_kill_leaves_what_it_had(project):
    bundled(project)
    project.play("- debug:")
    done = project.call(*PLAY, **ON, PBDEBUG_INTO="/dev/null/x")
    assert (done.code, "ok=1" in done.out, "does not record" in done.err) == (0, True, True)
    broken = project.dir / "pbdebug_bundle/probe/describe/run_report.py"
    sound = broken.read_text()
    broken.write_text(sound.replace("    steps.study_new_tasks()", "    1 / 0"))
    assert project.call(*PLAY, **ON, PBDEBUG_INTO="../broken").code == 0
    assert "ZeroDivisionError" in str(imported(project, "../broken").report["notices"])
    broken.write_text(sound)
    project.play(SLOW)
    with subprocess.Popen(
        PLAY,
        cwd=project.dir,
        env={**project.env, **ON},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
    ):
        lab.until((project.scratch / "began").exists)
        for pid in processes(project):
            subprocess.run(["kill", "-9", str(pid)], capture_output=True)
    report = imported(project, "pbdebug_bundle/recordings").report
    assert (report["state"], report["steps"][0]["task"], report["cut_off"][0]["task"]) == (
        "running",
        "First",
        "Slow",
    )


def test_import_takes_runner_artifacts_and_refuses_what_is_not_sound(project):
    bundled(project, more=TOOLS)
    project.play(DIVERGES)
    runner = [
        "ansible-runner",
        "run",
        "../private",
        "--project-dir",
        project.dir,
        "-p",
        "site.yml",
        "--cmdline=-i inventory.yml",
    ]
    (project.root / "private").mkdir()
    assert (ran := project.call(*runner, **ON, JOB_ID="7")).code == 0, ran.out + ran.err
    assert imported(project, "../private").rules == ["refused-type"]
    (spool,) = project.root.glob("private/artifacts/*/*.pbdlog")
    whole = spool.read_bytes()
    spool.unlink()
    done = imported(project, "../private")  # as AWX has it, in the job's last event
    assert (done.rules, done.report["state"]) == (["refused-type"], "finished")

    lines = whole.splitlines(True)

    def forged(events):
        """Anyone who knows a public key can seal to it."""
        header = {**json.loads(lines[0]), "grants": [(key := RunKey()).grant(keyring().public)]}
        first = json.dumps(header).encode()
        return first + b"\n" + LineWriter(key, first).line(events)

    bomb = base64.b64encode(gzip.compress(lines[0] + b" " * (257 << 20), 1)).decode()
    for data, words in (
        (whole[:-9], "cut off in line"),
        (b"\x80\x04pickle", "not what a bundle writes"),
        (b'{"some": "json"}', "not what a bundle writes"),
        (lines[0] + b'{"t":"end","rc":0,"error":null}\n', ":2 is damaged"),
        (lines[0] + b"".join(lines[2:]), "has been changed"),
        (forged(b'{"t":"source","name":1,"text":""}\n'), ":2 is damaged"),
        (forged(b'{"t":"redact","tokens":{}}\n'), ":2 is damaged"),
        (forged(b'{"t":"status","key":"x","host":"y","status":"ok"}\n'), ":2 is damaged"),
        (forged(b" " * (129 << 20)), ":2 is damaged"),
        (json.dumps({"artifacts": {"pbdebug_recording": bomb}}).encode(), "unpacks to over"),
    ):
        spool.write_bytes(data)
        done = imported(project, spool)
        assert (done.code, words in done.err, (project.root / "run.pbd").exists()) == (
            64,
            True,
            False,
        ), done.err
    spool.write_bytes(b"\xef\xbb\xbf" + whole.replace(b"\n", b"\r\n")[:-9])
    assert imported(project, spool, "--allow-cut").rules == ["refused-type"]


def worker(*before):
    return [
        "--worker",
        shlex.join(
            [
                *before,
                "env",
                f"PATH={lab.stack(lab.DEFAULT, TOOLS)}/bin:/usr/bin:/bin",
                "ansible-runner",
                "worker",
            ]
        ),
    ]


def on_workers(project, *more):
    return project.pbdebug(
        "run", project.dir / "site.yml", "-i", "inventory.yml", "--format", "json", *more
    )


def test_workers_split_the_hosts_and_their_results_merge(remote):
    remote.local_hosts(
        "a", "b", "c", db_password="Canary-worker", ansible_python_interpreter="/usr/bin/python3"
    )
    remote.write("only.yml", "- {name: Only on c, debug: {msg: '{{ db_password }}'}}\n")
    remote.write("../scratch/log", "").chmod(0o666)
    checks = "- assert: {that: \"lookup('config', 'HOST_KEY_CHECKING')\"}\n"
    tasks = "- {include_tasks: only.yml, when: inventory_hostname == 'c'}\n- shell: echo {{ inventory_hostname }} >> @SCRATCH@/log\n"
    remote.play(checks + tasks + DIVERGES)
    values = remote.values
    ssh = f"ssh -F {values['SSH_CONFIG']} -o StrictHostKeyChecking=no -i {values['KEY']} -p {values['PORT']} {values['USER']}@127.0.0.1".split()
    done = on_workers(
        remote, *worker(), *worker(*ssh if values["USER"] == "root" else ()), "--show-output"
    )
    assert (done.code, sorted(remote.lines("log"))) == (10, ["a", "b", "c"]), done.err
    assert [(each["rule"], each["hosts"]) for each in done.problems] == [
        ("refused-type", ["a", "b", "c"])
    ]
    assert list(dict.fromkeys(step["task"] for step in done.report["steps"])) == [
        "assert",
        "include_tasks",
        "Only on c",
        "shell",
        "Dated",
    ]
    assert set(done.recap) == {"a", "b", "c"} and "worker 2: PLAY RECAP" in done.err
    assert "Canary" not in done.err and lab.leaks(remote, "Canary") == []


def test_a_worker_that_dies_leaves_its_hosts_unknown(project):
    project.local_hosts("a", "b")
    project.play("- {name: Works, command: 'true'}")
    done = on_workers(project, *worker(), "--worker", "echo no route to it >&2; exit 255")
    assert (done.code, done.statuses("vanilla")) == (70, [("Works", "a", "changed")]), done.err
    assert "no route to it" in done.report["error"] and not done.report["verdict"]["clean"]
    assert [gap["hosts"] for gap in done.report["coverage"]["gaps"]] == [["b"]]


def test_a_split_that_changes_the_meaning_is_refused_unless_insisted_on(project):
    project.local_hosts("a", "b")
    project.write(
        "roles/db/tasks/main.yml", "- {shell: echo once >> @SCRATCH@/log, run_once: true}\n"
    )
    project.play("- include_role: {name: db}")
    done = on_workers(project, *worker(), *worker())
    assert (done.code, project.lines("log")) == (
        64,
        [],
    ) and "roles/db/tasks/main.yml:1: `run_once`" in done.err
    assert on_workers(project, *worker(), *worker(), "--split-anyway").code == 0
    assert project.lines("log") == ["once", "once"]


UPGRADED = """
    - set_fact: {limit: "{{ workers * 256 }}", names: "{{ [{'name': 'x'}] | community.general.json_query('[].name') }}"}
    - {name: Line, lineinfile: {path: "@SCRATCH@/a", line: "limit = {{ limit | to_json }}", create: true}}
    - {name: Copy, copy: {content: "same\\nlimit = {{ limit | to_json }}\\n", dest: "@SCRATCH@/b"}}
    - {name: Template, template: {src: conf.j2, dest: "@SCRATCH@/c"}}
    - {name: Hidden, copy: {content: "Canary-hidden {{ limit | to_json }}", dest: "@SCRATCH@/d"}, no_log: true}
"""


def test_an_upgrade_of_the_whole_package_shows_what_would_be_written_differently(project):
    project.write("conf.j2", "password = {{ db_password }}\nlimit = {{ limit | to_json }}\n")
    project.play(UPGRADED, vars={"workers": 4, "db_password": "Canary-db"})
    for major in (11, 12):
        options = [
            "--check",
            "--compare",
            "off",
            "--stack",
            f"ansible=={major}.*,jmespath",
            "--record",
            f"../{major}.pbd",
        ]
        done = project.pbdebug(
            "run",
            "site.yml",
            "-i",
            "inventory.yml",
            *options,
            **lab.INDEX,
            XDG_CACHE_HOME=str(lab.ROOT / ".cache"),
        )
        assert done.code == 0, done.out + done.err
    done = project.pbdebug("diff", "../11.pbd", "../12.pbd", "--diff", "--format", "json")
    written = {
        each["task"]: each["evidence"][-2:]
        for each in done.problems
        if each["rule"] == "content-differs"
    }
    assert sorted(written) == ["Copy", "Line", "Template"]
    assert all(lines == ['-limit = "1024"', "+limit = 1024"] for lines in written.values())
    assert lab.leaks(project, "Canary") == []
