"""Questions reach the terminal once, and nothing waits where there is none."""

import shutil

import lab
import pexpect
import pytest

ASKING = """
    - hosts: all
      gather_facts: false
      vars_prompt:
        - {name: colour, prompt: Colour, private: false, default: grey}
      tasks:
        - {pause: {prompt: Size}, register: size}
        - shell: echo {{ colour }}-{{ size.user_input }} >> @SCRATCH@/answers
"""


def on_terminal(project, *arguments):
    command = project.command(*arguments)
    return pexpect.spawn(
        command[0], command[1:], cwd=project.dir, env=project.env, encoding="utf-8", timeout=90
    )


def converse(child, answers):
    for question, answer in answers.items():
        child.expect_exact(question)
        child.sendline(answer)
    rest = child.read()
    child.close()
    return child.exitstatus, rest


def test_asked_once_for_both_sides(project, any_stack):
    project.write("site.yml", ASKING)
    project.write("group_vars/all.yml", project.encrypt("unused: 1\n"))
    child = on_terminal(project, "--compare", "twin", "--ask-vault-pass", "-K")
    answers = {
        "BECOME password": "unused",
        "Vault password": "Canary-vault-password",
        "Colour": "red",
        "Size": "XL",
    }
    status, rest = converse(child, answers)
    assert (status, project.lines("answers")) == (0, ["red-XL"] * 2), rest


def test_without_a_terminal_as_ansible_playbook(project, any_stack):
    project.write("site.yml", ASKING)
    assert project.run().code == 0
    assert project.lines("answers") == ["grey-"]


def test_step_asks_or_fails_as_it_would(project):
    project.play("- shell: echo 1 >> @SCRATCH@/ran\n- shell: echo 2 >> @SCRATCH@/ran")
    assert project.call(*project.command("--step")).code == project.plain("--step").code != 0
    assert project.run("--step", stdin="n\ny\n").code == 0
    assert project.lines("ran") == ["2"]


def test_a_password_from_a_pipe_reaches_both_sides(project):
    project.write("group_vars/all.yml", project.encrypt("word: 1\n"))
    project.play("- assert: {that: word == 1}")
    done = project.run(
        "--compare", "twin", "--vault-password-file", "/dev/stdin", stdin="Canary-vault-password\n"
    )
    assert done.code == 0, done.err


@pytest.mark.parametrize("stack", [lab.rest("2.16.9-0.3.8"), lab.NEWEST])  # 0.3.7 ignores -K
def test_real_ssh_and_sudo_passwords(remote, accounts, stack):
    if not shutil.which("sshpass"):
        lab.lacking("needs sshpass")
    remote.stack = stack
    remote.ssh_hosts("web1", ansible_user=lab.CAROL, ansible_ssh_private_key_file=None)
    remote.play("- {shell: 'id -un >> @SCRATCH@/who', become: true}")
    child = on_terminal(
        remote, "--compare", "twin", "-k", "-K", "--record", remote.root / "run.pbd", "-vvv"
    )
    status, rest = converse(child, {"SSH password": lab.CAROLS_PASSWORD, "BECOME password": ""})
    assert (status, remote.lines("who")) == (0, ["root"] * 2), rest
    assert lab.CAROLS_PASSWORD not in rest
    assert lab.leaks(remote, lab.CAROLS_PASSWORD) == []


def test_sshs_own_question_about_a_new_host_key(remote):
    remote.stack = lab.OLDEST  # from 2.19, Ansible keeps ssh away from the terminal
    remote.env.update(
        ANSIBLE_HOST_KEY_CHECKING="True",
        ANSIBLE_SSH_COMMON_ARGS=f"-F /dev/null -o UserKnownHostsFile={remote.tmp}/known",
    )
    remote.play("- ping:")
    assert remote.run("--compare", "off").code == 4
    status, rest = converse(on_terminal(remote, "--compare", "off"), {"(yes/no": "yes"})
    assert status == 0, rest
