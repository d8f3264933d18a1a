"""--replay and `preview` change nothing, tell nobody, and miss no change."""

import os
import subprocess

import lab
import pytest

CALLBACK = """
    from ansible.plugins.callback import CallbackBase
    open("@SCRATCH@/told", "a").write("loaded ")
    class CallbackModule(CallbackBase):
        CALLBACK_VERSION, CALLBACK_TYPE, CALLBACK_NAME = 2.0, "notification", "tell"
"""
LOOKUP = """
    from ansible.plugins.lookup import LookupBase
    class LookupModule(LookupBase):
        def run(self, terms, variables=None, **options):
            return [options["place"]]
"""
ACTION = """
    from ansible.plugins.action import ActionBase
    class ActionModule(ActionBase):
        def run(self, tmp=None, task_vars=None):
            text = open(self._loader.get_basedir() + "/" + self._task.args["src"]).read()
            try:
                from ansible.template import trust_as_template
                text = trust_as_template(text)
            except ImportError:
                pass
            return {"changed": True, "applied": self._templar.template(text)}
"""
TASKS = """
    - {name: Option, raw: ": {{ lookup('setting', 'db', place=place) }}"}
    - {name: Label, raw: "true", loop: [1, 2], loop_control: {label: "{{ lookup('pipe', 'echo x') }}"}}
    - {name: Order, raw: ": {{ range(30) | map('string') | difference(['3']) | join(' ') }}"}
    - {name: Own file, apply: {src: own.j2}}
    - {name: Own variable, apply: {src: other.j2}}
    - {name: Hidden, raw: "echo hush", no_log: true, register: hidden, changed_when: hidden.rc == 0}
    - {name: Seed, raw: "test -z \\"$PYTHONHASHSEED$PBDEBUG_SEEDED\\""}
"""


def test_a_replay_tells_no_callback_and_finds_exactly_what_has_changed(project, any_stack):
    for name, text in {
        "callback_plugins/tell.py": CALLBACK,
        "lookup_plugins/setting.py": LOOKUP,
        "action_plugins/apply.py": ACTION,
        "own.j2": "one",
        "other.j2": "{{ port }}",
    }.items():
        project.write(name, text)
    project.play(TASKS, vars={"place": "staging", "port": 80})
    assert project.run("--record", "../1.pbd").code == 0
    (project.scratch / "told").unlink()
    same = project.run("--replay", "../1.pbd")
    assert (same.code, same.problems, project.lines("told")) == (0, [], []), same.err
    assert [gap["task"] for gap in same.report["coverage"]["gaps"]] == ["Hidden"]
    project.write("own.j2", "two")
    project.play(TASKS, vars={"place": "production", "port": 81})
    done = project.run("--replay", "../1.pbd")
    assert [each["task"] for each in done.problems] == ["Option", "Own file", "Own variable"]


def test_no_more_of_a_source_is_read_than_ansible_reads(project):
    (project.dir / "unused").mkdir()
    os.mkfifo(project.dir / "unused/pipe")
    with open(project.dir / "large", "wb") as file:
        file.truncate(8 << 20)
    project.play("""
        - unarchive: {src: unused, dest: "@SCRATCH@", creates: "@DIR@/site.yml"}
        - {name: Large, copy: {src: large, dest: "@SCRATCH@/large"}}
    """)
    assert project.run("--record", "../1.pbd").code == 0
    with lab.opened(project.root / "1.pbd") as session:
        sent = [session.recording.tape.sent(step, 0)[0] for step in (0, 1)]
    assert "(source file)" not in sent[0] and sent[1]["(source file)"].startswith("sample")
    os.utime(project.dir / "large", (0, 0))
    done = project.run("--replay", "../1.pbd")
    assert (done.problems, done.report["coverage"]["gaps"][0]["task"]) == ([], "Large")


@pytest.mark.parametrize("engine", ["vanilla", lab.rest("mitogen")])
def test_a_preview_is_judged_by_the_module_that_would_run_and_its_arguments(project, engine):
    key = project.scratch / "id"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    project.play(f"""
        - user: {{name: {project.env["USER"]}, create_home: false, generate_ssh_key: true, force: "{{{{ 'yes' }}}}", ssh_key_file: {key}}}
        - package: {{use: apt, clean: true}}
        - apt: {{name: absent-package, policy_rc_d: 0}}
        - service: {{use: service, name: absent-service, enabled: false}}
    """)
    for step, argument in enumerate(("generate_ssh_key", "clean", "policy_rc_d", "enabled")):
        script = "skip\n" * step + "preview\n"
        done = project.run("--engine", engine, "--compare", "off", script=script)
        assert (done.code, f"With `{argument}`" in done.err) == (64, True), done.err
    assert key.with_suffix(".pub").exists()
