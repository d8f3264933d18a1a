"""Two live engines, in lockstep."""

import lab
import pytest

TWIN = ("--compare", "twin")
WHO = "$(grep -qa mitogen /proc/$PPID/cmdline && echo mitogen || echo vanilla)"


@pytest.mark.parametrize("strategy", ["linear", lab.rest("mitogen_linear"), lab.rest("free")])
def test_each_side_is_its_engine_and_vanilla_goes_first(project, strategy):
    project.local_hosts("a", "b")
    project.env.update(project.mitogen_settings)
    task = f"- shell: echo %d-{WHO} >> @SCRATCH@/{{{{ inventory_hostname }}}}"
    project.play("\n".join(task % number for number in range(3)), strategy=strategy)
    assert project.run(*TWIN).code == 0
    expected = [f"{number}-{engine}" for number in range(3) for engine in ("vanilla", "mitogen")]
    for ran in (project.lines("a"), project.lines("b")):
        assert all(
            ran.index(f"{number}-vanilla") < ran.index(f"{number}-mitogen") for number in range(3)
        )
        # Under free, vanilla may have to go a task ahead on one host to reach another.
        assert (sorted(ran, key=expected.index) if strategy == "free" else ran) == expected


def test_rows_stay_aligned_when_the_sides_part(project, any_stack):
    project.local_hosts("a", "b", ansible_python_interpreter="/usr/bin/python3")
    project.play(f"""
        - block:
            - {{name: Parts, shell: "test {WHO} = vanilla"}}
            - {{name: Vanilla only, debug: }}
          rescue:
            - {{name: Mitogen only, debug: }}
        - {{name: Both, debug: }}
    """)
    done = project.run(*TWIN)
    rows = [(s["task"], *s["status"].values()) for s in done.report["steps"] if s["host"] == "a"]
    assert rows == [
        ("Parts", "changed", "failed"),
        ("Vanilla only", "ok", None),
        ("Mitogen only", None, "ok"),
        ("Both", "ok", "ok"),
    ]
    (problem,) = done.problems
    assert (problem["rule"], problem["hosts"]) == ("status-differs", ["a", "b"])
    assert {each["rule"] for each in problem["consequences"]} == {"one-sided"}


@pytest.mark.matrix
def test_what_follows_from_going_first_is_a_note(project):
    project.write(
        "site.yml",
        """
        - hosts: all
          gather_facts: false
          tasks:
            - {copy: {dest: "@SCRATCH@/file", content: x}, register: written, notify: Once}
            - {debug: {msg: "{{ written.changed }}"}}
            - {command: "true", when: written is changed}
            - meta: flush_handlers
            - {debug: {msg: "{{ 1000000 | random }}"}}
            - {tempfile: {path: "@SCRATCH@"}, register: made}
            - {command: "echo {{ made.path }}"}
            - {command: date --iso-8601=ns}
          handlers:
            - {name: Once, command: "true"}
    """,
    )
    done = project.run(*TWIN)
    assert (done.code, done.problems) == (0, [])
    assert {each["rule"] for each in done.report["findings"]} == {"applied-first", "not-the-engine"}


def test_a_time_zone_is_not_noise(project):
    project.play(f"- shell: TZ=$(test {WHO} = vanilla && echo UTC || echo XXX-3) date +%T")
    assert project.run(*TWIN).rules == ["value-differs"]


def test_one_cause_is_one_finding(project):
    project.local_hosts("a", "b", "c")
    project.play("""
        - {name: First, command: "true", register: first, ignore_errors: true}
        - {name: Second, command: "true", ignore_errors: true}
        - {name: Reads it, debug: {msg: "{{ first.failed }}"}}
    """)
    site = project.dir / "site.yml"
    site.write_text(
        site.read_text().replace("  tasks:", "  environment: {DAY: 2024-01-02}\n  tasks:")
    )
    done = project.run(*TWIN)
    (problem,) = done.problems
    assert (problem["rule"], problem["task"], problem["hosts"]) == (
        "refused-type",
        "First",
        ["a", "b", "c"],
    )
    assert [each["task"] for each in problem["consequences"]] == ["First", "Second", "Reads it"]


def test_silenced_findings_are_counted(project):
    project.play("- {command: 'true', environment: {DAY: 2024-01-02}}")
    for how in (["--silence", "refused-type"], ["--silence", "field:kwargs.env.*"], []):
        if not how:
            project.write("pbdebug.toml", 'silence = ["refused-*:kwargs.env.DAY"]')
        done = project.run(*how)
        assert (done.code, done.problems) == (0, [])
        assert done.report["silenced"]["count"] == 1
    assert project.run("--silence", "refused-typo").code == 64


@pytest.mark.matrix
def test_the_sides_share_no_ssh_connection_or_fact_cache(remote):
    remote.env["ANSIBLE_SSH_ARGS"] = (
        f" -o ControlMaster=auto -o ControlPersist=2 -o ControlPath={remote.tmp}/cp"
    )
    remote.env.update(
        ANSIBLE_CACHE_PLUGIN="jsonfile", ANSIBLE_CACHE_PLUGIN_CONNECTION=f"{remote.scratch}/facts"
    )
    remote.play("- set_fact: {earlier: kept, cacheable: true}")
    remote.plain()
    remote.play(f"""
        - assert: {{that: "earlier == 'kept'"}}
        - shell: echo $SSH_CONNECTION | cut -d' ' -f2 >> @SCRATCH@/ports; echo {WHO}
          register: who
        - set_fact: {{engine: "by-{{{{ who.stdout }}}}", cacheable: true}}
    """)
    done = remote.run(*TWIN)
    assert [run["rc"] for run in done.report["runs"]] == [0, 0]
    assert len(set(remote.lines("ports"))) == 2
    (cache,) = (remote.scratch / "facts").iterdir()
    assert "by-vanilla" in cache.read_text()


def test_mitogen_is_lent_to_an_ansible_that_has_none(project):
    own = lab.stack(lab.DEFAULT)
    packages = next(own.glob("lib/*/site-packages"))
    bare = project.root / "bare"
    project.call(own / "bin/python", "-m", "venv", "--without-pip", bare)
    for package in packages.iterdir():
        if "mitogen" not in package.name:
            (next(bare.glob("lib/*/site-packages")) / package.name).symlink_to(package)
    script = f"#!{bare}/bin/python\nfrom ansible.cli.playbook import main\nmain()\n"
    project.write("../bare/bin/ansible-playbook", script).chmod(0o755)
    project.play("- {name: Ping, ping: }")
    done = project.pbdebug(
        "run", "site.yml", "-i", "inventory.yml", *TWIN, PATH=f"{bare}/bin:/usr/bin:/bin"
    )
    assert done.code == 0, done.err
    assert "pbdebug's copy" in done.out


@pytest.mark.parametrize(
    "mode",
    [TWIN, (), ("--engine", "mitogen")],
    ids=["twin", "shadow-vanilla", "shadow-mitogen"],
)
@pytest.mark.matrix
def test_a_realistic_playbook_raises_no_false_alarm(remote, accounts, mode):
    remote.copy(lab.ROOT / "tests/realistic")
    done = remote.run(*mode)
    assert (done.problems, done.code) == ([], 0)
    assert len({step["path"] for step in done.report["steps"]}) >= 40
    assert {step["host"] for step in done.report["steps"]} == {"web1", "web2", "db1"}
