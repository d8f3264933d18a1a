"""pbdebug starts wherever ansible-playbook does, and gives it what it would have had."""

import shlex
import sys

import lab
import pexpect
import pytest

SECRET = "- shell: echo {{ word }} >> @SCRATCH@/ran"


def in_shell(project, line, *arguments):
    """`line` has PBDEBUG where the command goes."""
    command = [lab.PBDEBUG, "run", "site.yml", "--format", "json", *arguments]
    done = project.call("/bin/bash", "-c", line.replace("PBDEBUG", shlex.join(command)))
    assert done.code == 0, done.err
    return done


@pytest.mark.parametrize("flag", ["-E", "-I"])
def test_an_ansible_that_ignores_pythonpath(project, any_stack, flag):
    script = (
        (project.environment / "bin/ansible-playbook").read_text().replace("\n", f" {flag}\n", 1)
    )
    project.write("../pipx/ansible-playbook", script).chmod(0o755)
    project.play("- shell: env | grep -ci pbdebug_probe >> @SCRATCH@/ran; true")
    done = project.run("--ansible", project.root / "pipx")
    assert (done.code, done.report["coverage"]["compared"], project.lines("ran")) == (0, 1, ["0"])


@pytest.mark.parametrize(
    ("line", "mode"),
    [
        ("cat ../vault-pass.txt | PBDEBUG -i inventory.yml --vault-password-file /bin/cat", "twin"),
        (
            "ANSIBLE_VAULT_PASSWORD_FILE=/dev/fd/7 PBDEBUG -i inventory.yml 7< <(cat ../vault-pass.txt)",
            "twin",
        ),
    ],
)
def test_a_vault_password_on_a_descriptor(project, line, mode):
    project.write("group_vars/all.yml", project.encrypt("word: opened\n"))
    project.play(SECRET)
    in_shell(project, line, "--compare", mode)
    assert project.lines("ran") == ["opened"] * 2


@pytest.mark.parametrize(
    "line",
    [
        "ANSIBLE_INVENTORY=/dev/fd/7 PBDEBUG -e word=read 7<hosts",
        "PBDEBUG -e word=read -i /dev/stdin <hosts",
    ],
)
def test_an_inventory_on_a_descriptor(project, line):
    project.write("hosts", "web1 ansible_connection=local\n")
    project.play(SECRET)
    in_shell(project, line)
    assert project.lines("ran") == ["read"]


def test_a_lookup_reads_standard_input(project):
    project.stack = "2.16.7-0.3.16"  # from 2.19, Ansible gives its workers none
    project.write(
        "site.yml",
        """
        - hosts: all
          name: "{{ lookup('file', src) }}"
          gather_facts: false
          tasks: [debug: ]
    """,
    )
    project.write("piped", "from-the-pipe")
    line = f"PBDEBUG -i inventory.yml -e src=/dev/stdin --ansible {project.environment} --record ../run.pbd <piped"
    in_shell(project, line)
    assert b"from-the-pipe" in lab.contents(project.root / "run.pbd")


@pytest.mark.parametrize("tui", [False, True], ids=["run", "tui"])
def test_a_vault_script_that_asks_on_the_terminal(project, tui):
    project.write("group_vars/all.yml", project.encrypt("word: opened\n"))
    script = "#!/bin/sh\nprintf 'Unlock: ' >/dev/tty; stty -echo </dev/tty; head -n1 /dev/tty; stty echo </dev/tty\n"
    project.write("../ask", script).chmod(0o755)
    project.play(SECRET)
    arguments = (["run"] if not tui else []) + [
        "site.yml",
        "-i",
        "inventory.yml",
        "--vault-password-file",
        "../ask",
    ]
    env = {**project.env, "TERM": "xterm"}
    child = pexpect.spawn(
        lab.PBDEBUG, arguments, cwd=project.dir, env=env, timeout=60, dimensions=(40, 120)
    )
    child.expect("Unlock: ")
    child.sendline("Canary-vault-password")
    if tui:
        child.expect("paused before")
        child.send("c")
        child.expect("The play is over")
        child.send("q")
    child.expect(pexpect.EOF)
    child.close()
    assert (child.exitstatus, project.lines("ran")) == (0, ["opened"])


def test_a_plugin_that_sets_a_default_timeout_on_sockets(project):
    project.write(
        "vars_plugins/hasty.py",
        "import socket\nsocket.setdefaulttimeout(0.3)\nclass VarsModule:\n    get_vars = lambda *_: {}\n",
    )
    project.play(
        "- {pause: {prompt: Size}, register: size}\n- shell: echo {{ size.user_input }} >> @SCRATCH@/ran"
    )
    command = project.command()
    child = pexpect.spawn(command[0], command[1:], cwd=project.dir, env=project.env, timeout=60)
    child.expect("Size")
    child.delaybeforesend = 1.5
    child.sendline("large")
    child.expect(pexpect.EOF)
    assert project.lines("ran") == ["large"]


@pytest.mark.parametrize("option", ["--list-task", "--syntax"])
def test_an_abbreviated_listing(project, option):
    project.play("- {name: Listed, debug: }")
    done = project.pbdebug("run", "site.yml", "-i", "inventory.yml", option)
    assert (done.code, done.out) == (0, project.plain(option).out) and done.out


def test_a_project_cannot_change_what_a_stack_installs(project):
    project.write(
        "pyproject.toml",
        '[project]\nname = "x"\nversion = "1"\n[tool.uv]\noverride-dependencies = ["mitogen==0.3.53"]\n',
    )
    env = {
        **lab.INDEX,
        "XDG_CACHE_HOME": str(project.home),
        "PATH": f"{sys.prefix}/bin:/usr/bin:/bin",
    }
    done = project.pbdebug("doctor", "--stack", "ansible-core==2.19.15,mitogen==0.3.54", **env)
    assert "0.3.53" not in done.out
    assert "0.3.54" in done.out if done.code == 0 else "override" in done.err


def test_require(project):
    project.play("- ping:")
    assert [project.run("--require", depth).code for depth in ("settings", "results")] == [0, 11]
    assert project.run("--require", "results", "--compare", "rehearse").code == 0
