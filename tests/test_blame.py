"""A comparison blames the right thing, and nothing that is innocent."""

import lab
import pytest

MODULE = (
    "import os\nfrom ansible.module_utils.basic import AnsibleModule\nmodule = AnsibleModule({})\n"
)


def test_a_command_that_creates_has_guarded_is_no_problem_in_a_twin_run(project):
    project.play(
        "- {command: touch @SCRATCH@/made, args: {creates: '@SCRATCH@/made'}, changed_when: false}"
    )
    done = project.run("--compare", "twin")
    assert (done.code, done.problems) == (0, [])
    assert "No problems found" not in done.report["verdict"]["headline"]


def test_a_module_that_ends_its_process_is_not_a_failed_connection(remote):
    remote.write("library/leave.py", MODULE + "print('{}', flush=True)\nos._exit(0)\n")
    remote.play("- leave:")
    (found,) = remote.run("--compare", "twin").problems
    assert found["rule"] == "interpreter-died" and "os._exit" in found["cause"]


def test_a_reset_counts_as_not_compared_in_shadow_mode(remote):
    remote.play("- ping:\n- meta: reset_connection")
    done = remote.run("--require", "settings")
    assert (done.code, [gap["task"] for gap in done.report["coverage"]["gaps"]]) == (11, ["meta"])


@pytest.mark.matrix
def test_an_error_of_mitogens_in_a_rehearsal_is_a_problem(remote):
    remote.write(
        "collections/ansible_collections/acme/shop/plugins/modules/greet.py",
        MODULE + "module.exit_json()\n",
    )
    remote.play("- greet:", collections=["acme.shop"])
    assert remote.plain(engine="mitogen").code != 0
    assert remote.run("--compare", "rehearse").code == 10


@pytest.mark.matrix
def test_check_mode_under_two_versions_differs_by_no_diff_key(project):
    (project.scratch / "old").write_text("a\n")
    project.play(
        """
        - copy: {content: b, dest: "@SCRATCH@/old"}
        - file: {path: "@SCRATCH@/new", state: directory}
        - lineinfile: {path: "@SCRATCH@/old", line: c}
        """
    )
    for project.stack in ("2.18.19-0.3.54", lab.DEFAULT):
        project.run("--check", "--compare", "off", "--record", f"../{project.stack}.pbd")
    done = project.pbdebug("diff", *sorted(project.root.glob("*.pbd")), "--format", "json")
    assert (done.code, done.problems) == (0, [])
