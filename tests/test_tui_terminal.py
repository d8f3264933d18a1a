"""The TUI on a real terminal, which it must hand back."""

import contextlib
import os
import signal
import sys
from pathlib import Path

import lab
import pexpect
import pytest

ENTER_SCREEN, LEAVE_SCREEN = "\x1b[?1049h", "\x1b[?1049l"
PLAYBOOK = """\
- hosts: localhost
  gather_facts: false
  tasks:
    - command: touch before
"""


@pytest.fixture
def terminal(tmp_path):
    (tmp_path / "site.yml").write_text(PLAYBOOK)
    editor = tmp_path / "editor"
    editor.write_text(
        f"#!/bin/sh\nprintf 'Name? '\nread name\necho '{PLAYBOOK}' > \"$1\"\n".replace(
            "before", "'$name'"
        )
    )
    editor.chmod(0o700)
    environment = {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "HOME": str(tmp_path),
        "ANSIBLE_REMOTE_TMP": str(tmp_path / "tmp"),
        "EDITOR": str(editor),
        "TERM": "xterm-256color",
        "LANG": os.environ.get("LANG", "C.UTF-8"),
    }
    child = pexpect.spawn(
        sys.executable,
        ["-m", "pbdebug", "site.yml", "--compare", "off"],
        cwd=tmp_path,
        env=environment,
        dimensions=(36, 120),
        encoding="utf-8",
        timeout=90,
    )
    try:
        child.expect_exact("paused before 1/1")
        yield child
    finally:
        child.close(force=True)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_restores_the_terminal_and_runs_nothing(terminal, tmp_path, number):
    terminal.kill(number)
    terminal.expect_exact(LEAVE_SCREEN)
    terminal.expect(pexpect.EOF)
    assert terminal.getecho()
    assert terminal.wait() == 130
    assert not (tmp_path / "before").exists()


def test_the_editor_gets_the_terminal_and_gives_it_back(terminal, tmp_path):
    terminal.send("e")
    terminal.expect_exact("Name? ")
    terminal.sendline("after")
    terminal.expect_exact(ENTER_SCREEN)
    terminal.expect_exact("paused before 1/1")
    terminal.send("c")
    terminal.expect_exact("The play is over")
    terminal.send("q")
    terminal.expect(pexpect.EOF)
    assert terminal.wait() == 0
    assert (tmp_path / "after").exists()
    assert not (tmp_path / "before").exists()


def test_make_demo_opens_the_screen_on_a_terminal(tmp_path):
    child = pexpect.spawn(
        "make",
        ["-o", ".venv/installed", "demo", f"BIN={Path(sys.executable).parent}"],
        cwd=lab.ROOT,
        env={"PATH": "/usr/bin:/bin", "HOME": str(tmp_path), "TERM": "xterm", "LANG": "C.UTF-8"},
        dimensions=(36, 120),
        encoding="utf-8",
        timeout=90,
    )
    with contextlib.closing(child):
        assert child.expect_exact(["paused before 1/", pexpect.EOF]) == 0, child.before
