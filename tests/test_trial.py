"""A trial finds divergences by experiment, and its patch cures them."""

import json
import signal
import subprocess

import jsonschema
import lab
import pytest

SCHEMA = json.loads((lab.ROOT / "pbdebug/reports/report.schema.json").read_text())
RESET = "rm -rf @SCRATCH@/*"
#: Each spoils Mitogen's interpreter, or leans on a process of its own.
MODULES = {
    "spoil": "os.umask(0o077)",
    "tidy": "open('@SCRATCH@/left', 'w').close(); atexit.register(os.unlink, '@SCRATCH@/left')",
}


def command(project, *more, reset=RESET):
    return [
        lab.PBDEBUG,
        "trial",
        "site.yml",
        "-i",
        "inventory.yml",
        "--reset",
        project.fill(reset),
        *more,
    ]


def trial(project, *more, reset=RESET):
    for name, code in MODULES.items():
        head = "import atexit, os\nfrom ansible.module_utils.basic import AnsibleModule\n"
        project.write(
            f"library/{name}.py",
            f"{head}module = AnsibleModule({{'path': {{}}}})\n{code}\nmodule.exit_json()\n",
        )
    done = project.call(
        *command(
            project, "--yes", "--patch", "../fix.patch", "--format", "json", *more, reset=reset
        )
    )
    jsonschema.validate(done.report, SCHEMA)
    return done, done.report["trial"]


def test_engines_that_agree_take_two_runs(project):
    project.play("- copy: {content: x, dest: '@SCRATCH@/a'}\n- shell: sleep 5 > /dev/null 2>&1")
    refused = project.call(*command(project))
    assert (refused.code, "web1" in refused.err, "--yes" in refused.err) == (64, True, True)
    assert project.call(*command(project, "--yes", reset="exit 3")).code == 64
    assert not (project.scratch / "a").exists()
    project.play("- copy: {content: x, dest: '@SCRATCH@/a'}")
    done, found = trial(project)
    assert (done.code, found["verdict"], len(found["runs"]), found["unsurveyed"]) == (
        0,
        "safe",
        2,
        [],
    )
    assert "as under vanilla" in found["conclusion"] and not (project.root / "fix.patch").exists()


@pytest.mark.matrix
def test_a_reset_that_does_not_reset_gets_no_verdict(project):
    project.play("- copy: {content: x, dest: '@SCRATCH@/a'}")
    done, found = trial(project, reset="true")
    assert (done.code, found["verdict"], found["remedies"]) == (1, "unknown", [])
    assert "The reset does not put the hosts back" in found["conclusion"]


def test_a_patch_cures_one_divergence_and_the_one_that_it_hid(remote):
    outside = remote.write(
        "../outside/tidier/tasks/main.yml", "- name: Tidy\n  tidy: {path: '@SCRATCH@/left'}\n"
    )
    remote.env["ANSIBLE_ROLES_PATH"] = str(outside.parents[2])
    before = remote.play(
        """
        - {name: Noise, shell: od -An -N8 -tx8 /dev/urandom}
        # It changes the umask.
        - name: Spoil
          spoil:
        - name: Check
          shell: test $(umask) != 0077
        - include_role: {name: tidier}
        """
    ).read_text()
    done, found = trial(remote)
    assert (done.code, found["verdict"], done.rules[-1]) == (10, "patch", "left-behind"), done.err
    assert [each["task"] for each in found["remedies"]] == ["Check", "Tidy"]
    assert (
        all(each["cure"] for each in found["remedies"])
        and (remote.dir / "site.yml").read_text() == before
    )
    subprocess.run(["git", "apply", "../fix.patch"], cwd=remote.dir, check=True)
    after = (remote.dir / "site.yml").read_text()
    assert set(before.splitlines()) <= set(after.splitlines())
    remote.reset_hosts()
    assert remote.plain(engine="mitogen").code == 0 and not (remote.scratch / "left").exists()


@pytest.mark.matrix
def test_one_divergence_takes_the_narrowest_remedy_in_ten_runs(project):
    project.play("- ping:\n- spoil:\n- ping:\n- stat: {path: /}\n- shell: test $(umask) != 0077")
    _, found = trial(project)
    assert len(found["runs"]) <= 10
    assert [each["cure"] for each in found["remedies"]] == ["fork isolation at site.yml:8"]


@pytest.mark.matrix
def test_ctrl_c_reports_what_is_proved(project):
    project.play("- spoil:\n- shell: test $(umask) != 0077")
    trial(project, "--most-runs", "3")
    words = command(project, "--yes", "--format", "json")
    with subprocess.Popen(
        words,
        cwd=project.dir,
        env=project.env,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    ) as run:
        next(line for line in run.stderr if line.startswith("Run 4"))
        run.send_signal(signal.SIGINT)
        found = json.loads(run.communicate()[0])
    assert (run.returncode, found["trial"]["verdict"], len(found["findings"]) > 0) == (
        130,
        "unknown",
        True,
    )


@pytest.mark.matrix
def test_molecule_resets_the_hosts(project):
    tools = lab.stack(lab.DEFAULT, "molecule,ansible-navigator")
    project.env["PATH"] = f"{tools}/bin:/usr/bin:/bin"
    for name, state in (("destroy", "absent"), ("create", "directory")):
        task = f"file: {{path: '@SCRATCH@/host', state: {state}}}"
        project.write(
            f"molecule/default/{name}.yml",
            f"- {{hosts: localhost, gather_facts: false, tasks: [{task}]}}\n",
        )
    project.write("molecule/default/molecule.yml", "prerun: false\n")
    project.write("molecule/default/converge.yml", "- import_playbook: ../../site.yml\n")
    project.play("- copy: {content: x, dest: '@SCRATCH@/host/a'}")
    done, found = trial(project, reset="molecule destroy && molecule create")
    assert (found["verdict"], len(found["runs"])) == ("safe", 2), done.err
    assert done.report["steps"][0]["status"] == {"vanilla": "changed", "mitogen": "changed"}
