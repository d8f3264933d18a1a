"""Bad input gets a short message and the right exit status."""

import sys

import lab
import pytest

RUN = ["run", "site.yml", "-i", "inventory.yml"]


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["run", "missing.yml"], 1, "missing.yml could not be found"),
        (["run", "broken.yml"], 4, "broken.yml"),
        ([*RUN, "-l", "nobody"], 1, "no hosts to target"),
        (["run", "nobody.yml", "-i", "inventory.yml"], 0, "no hosts matched"),
        ([*RUN, "--bogus"], 2, "unrecognized arguments: --bogus"),
        ([*RUN, "--ansible", "/bin/true"], 64, "is not an ansible-playbook"),
        ([*RUN, "--ansible", "/usr/share"], 64, "holds no bin/ansible-playbook"),
        ([*RUN, "--ansible", "nowhere"], 64, "does not exist"),
        ([*RUN, "--compare", "both"], 64, "invalid choice"),
        ([*RUN, "--compare", "twin", "--engine", "mitogen"], 64, "takes no --engine"),
        ([*RUN, "--record", "site.yml"], 64, "never overwrites"),
        ([*RUN, "--record", "no/folder.pbd"], 64, "Cannot create the recording"),
        ([*RUN, "--commands", "missing"], 64, "cannot read missing"),
        ([*RUN, "--break", "x if 1 +"], 64, "Not a Jinja expression"),
        (["site.yml", "-i", "inventory.yml"], 64, "pbdebug run"),
        ([], 64, "Name a playbook"),
        (["report"], 64, "no recording"),
    ],
)
def test_bad_input(project, arguments, code, message):
    project.play("- shell: touch @SCRATCH@/ran")
    project.write("broken.yml", "- hosts: all\n  tasks:\n  - debug: [\n")
    project.write("nobody.yml", "- {hosts: nobody, tasks: [debug: ]}\n")
    done = project.pbdebug(*arguments)
    assert (done.code, done.out) == (code, "")
    assert message in done.err
    assert "Traceback" not in done.err
    assert len(done.err.splitlines()) < 20
    assert not (project.scratch / "ran").exists()
    assert not list(project.home.rglob("*.pbd")) and not list(project.tmp.glob("pbdebug-*"))


def test_listings_pass_through(project):
    project.play("- {name: Listed, debug: }")
    done = project.pbdebug("site.yml", "-i", "inventory.yml", "--list-tasks")
    assert (done.code, done.out.strip()) == (0, project.plain("--list-tasks").out.strip())


def test_help_imports_neither_textual_nor_ansible(project):
    done = project.call(sys.executable, "-X", "importtime", "-m", "pbdebug", "--help")
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.err.splitlines()}
    assert "pbdebug" in imported and "--compare" in done.out
    assert not imported & {"textual", "ansible", "ansible_runner", "rich"}


@pytest.mark.matrix
def test_the_demo_has_a_fault_on_the_target(project):
    done = project.pbdebug("demo", "--format", "json", "--compare", "rehearse")
    (found,) = [each for each in done.problems if each["kind"] == "target"]
    assert (found["task"], found["certainty"]) == ("Leave a note", "shown")


def test_the_demo_diverges_in_every_pane_and_leaves_nothing(project, any_stack):
    done = project.pbdebug("demo", "--format", "json", "--ansible", project.environment)
    expected = {"payload", "async"} | (set() if any_stack == lab.OLDEST else {"interpreter"})
    assert ({each["kind"] for each in done.problems}, done.code) == (expected, 10)
    assert not list(project.home.iterdir())
    assert not list(project.tmp.iterdir())


def test_doctor_finds_every_hook(project, any_stack):
    done = project.pbdebug("doctor", "--ansible", project.environment)
    assert done.code == 0, done.out
    assert all(version in done.out for version in any_stack.split("-"))
    assert "stepping hooks    ok" in done.out


def _altered_ansible(project, change):
    """A real ansible-playbook in which a hook point has moved."""
    script = f"#!{sys.executable}\nfrom ansible.cli.playbook import main\n{change}\nmain()\n"
    project.write("../altered/ansible-playbook", script).chmod(0o755)
    project.play("- shell: touch @SCRATCH@/ran")
    return [*RUN, "--ansible", project.root / "altered"]


def test_refuses_to_run_where_it_could_not_pause(project):
    done = project.pbdebug(
        *_altered_ansible(
            project, "from ansible.plugins.strategy import StrategyBase as S; del S._execute_meta"
        )
    )
    assert done.code == 70
    assert "pausing cannot work" in done.err and "_execute_meta" in done.err
    assert not (project.scratch / "ran").exists()


def test_says_which_pane_is_unavailable(project):
    done = project.pbdebug(
        *_altered_ansible(project, "import ansible_mitogen.planner as p; del p._invoke_async_task")
    )
    assert done.code == 0
    assert "Async paths pane" in done.out
    assert (project.scratch / "ran").exists()


def test_no_play_runs_without_the_probe(project):
    arguments = _altered_ansible(project, "")
    script = project.root / "altered/ansible-playbook"
    script.write_text(
        f'#!/bin/sh\nexec env -i LANG=C.UTF-8 {project.environment}/bin/ansible-playbook "$@"\n'
    )
    done = project.pbdebug(*arguments)
    assert (done.code, "probe did not load" in done.err) == (70, True)
    assert not (project.scratch / "ran").exists()
