"""The hosts see what ansible-playbook would do: the same statuses, effects, recap and exit status."""

import json

import lab
import pytest

VARIANTS = {
    "whole": [],
    "check-diff-tags": ["--check", "--diff", "--tags", "chosen"],
    "start-at-task": ["--start-at-task", "Late start"],
}


def _trials():
    for stack in (lab.OLDEST, lab.DEFAULT, lab.NEWEST):
        for engine in ("vanilla", "mitogen"):
            for variant in VARIANTS:
                quick = (stack, engine) in ((lab.OLDEST, "vanilla"), (lab.DEFAULT, "mitogen"))
                marks = [pytest.mark.matrix] if not quick or variant != "whole" else []
                yield pytest.param(stack, engine, variant, marks=marks)


def _observed(project):
    *results, recap = map(json.loads, (project.scratch / "statuses").read_text().splitlines())
    recaps = [row for row in (*results, recap) if len(row) == 1]
    seen = (
        sorted(tuple(row) for row in results if len(row) == 3),
        recaps,
        sorted(project.lines("effects")),
    )
    project.reset_hosts()
    return seen


@pytest.mark.parametrize(("stack", "engine", "variant"), list(_trials()))
def test_same_as_plain(project, stack, engine, variant):
    project.stack = stack
    project.copy(lab.ROOT / "tests/transparency")
    project.local_hosts("a", "b", ansible_python_interpreter="/usr/bin/python3")
    project.write("vault.yml", project.encrypt("hidden: Canary-transparent\n"))
    project.env["STATUS_LOG"] = str(project.scratch / "statuses")
    project.env.update(project.mitogen_settings if engine == "mitogen" else {})
    prefix = "mitogen_" if engine == "mitogen" else ""
    site = project.dir / "site.yml"
    site.write_text(site.read_text().replace("{{ prefix }}", prefix))
    arguments = ["--vault-password-file", "../vault-pass.txt", *VARIANTS[variant]]
    command = [
        project.environment / "bin/ansible-playbook",
        "site.yml",
        "second.yml",
        "-i",
        "inventory.yml",
    ]

    plain = project.call(*command, *arguments)
    expected = _observed(project)
    ours = project.command(*arguments)
    done = project.call(*ours[:3], "second.yml", *ours[3:])

    assert _observed(project) == expected
    assert len(expected[0]) > 3, plain.out + plain.err
    assert (done.problems, done.code) == ([], plain.code)
    assert [gap for gap in done.report["coverage"]["gaps"] if gap["task"] != "meta"] == []
    reported = [row for row in done.statuses(engine) if row[0] != "meta"]
    assert sorted(reported) == [row for row in expected[0] if row[0] != "meta"]
    counts = expected[1][-1][0]
    assert done.recap == {
        h: {k.replace("failures", "failed"): n for k, n in c.items()} for h, c in counts.items()
    }


def test_the_users_configuration_and_environment_stand(project):
    project.write(
        "ansible.cfg",
        """
        [defaults]
        fact_caching = jsonfile
        fact_caching_connection = @SCRATCH@/facts
        retry_files_enabled = true
        stdout_callback = oneline
        log_path = @SCRATCH@/log
    """,
    )
    project.play("""
        - set_fact: {kept: 1, cacheable: true}
        - shell: env | grep -v '^_=' | sort > @SCRATCH@/env
        - copy: {dest: "@SCRATCH@/checking", content: "{{ lookup('config', 'HOST_KEY_CHECKING') }}"}
        - fail:
    """)
    project.plain()
    environment = (project.scratch / "env").read_text()
    project.reset_hosts()
    (project.dir / "site.retry").unlink()

    assert project.run().code == 2
    assert (project.scratch / "env").read_text() == environment
    assert (project.scratch / "checking").read_text().lower() == "true"
    assert list((project.scratch / "facts").iterdir())
    assert (project.dir / "site.retry").read_text() == "web1\n"
    assert "web1 | FAILED!" in (project.scratch / "log").read_text()
