"""The TUI, driven by keys and mouse over real runs."""

import asyncio
import contextlib
import json
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import lab
import pytest
from textual import events

from pbdebug.cli import demo
from pbdebug.console import COMMANDS
from pbdebug.model import Mode, printable
from pbdebug.runners.options import Options
from pbdebug.session.diff import DiffSession
from pbdebug.session.live import LiveSession
from pbdebug.session.recorded import RecordedSession
from pbdebug.tui.app import DebuggerApp

WALKTHROUGH = Path(__file__).parent / "walkthrough"
PATIENCE = 60


class User:
    """Presses keys and reads the screen."""

    def __init__(self, pilot):
        self.pilot, self.app, self.session = pilot, pilot.app, pilot.app.session

    @property
    def lines(self):
        return [strip.text for strip in self.app.screen._compositor.render_strips()]

    @property
    def screen(self):
        return "\n".join(self.lines)

    async def until(self, condition):
        for _ in range(PATIENCE * 20):
            if condition():
                return
            await asyncio.sleep(0.05)
        pytest.fail(f"Gave up waiting, at:\n{self.screen}")

    async def sees(self, *texts):
        await self.until(lambda: all(text in self.screen for text in texts))

    async def press(self, *keys):
        """In one burst, as over a slow link."""
        for key in keys:
            self.app.post_message(events.Key(NAMES.get(key, key), key if len(key) == 1 else None))
        await self.pilot.pause(0.05)

    async def type(self, text):
        await self.press(*text)

    async def command(self, line):
        await self.type(f":{line}\r\x1b")
        await self.until(lambda: not self.app.main.worker.pending)

    async def click(self, text, dx=0):
        await self.sees(text)
        y, line = next((y, line) for y, line in enumerate(self.lines) if text in line)
        await self.pilot.click(offset=(line.index(text) + dx, y))


NAMES = {"\r": "enter", "\x1b": "escape", "\t": "tab", ":": "colon", "/": "slash"}


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("ANSIBLE_")]:
        monkeypatch.delenv(name)
    for name in ("HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("ANSIBLE_REMOTE_TMP", str(tmp_path / "tmp"))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.chdir(tmp_path)


def write_play(playbook, hosts=("web1",)):
    local = {"ansible_connection": "local", "ansible_python_interpreter": sys.executable}
    Path("inventory.yml").write_text(
        json.dumps({"all": {"hosts": dict.fromkeys(hosts), "vars": local}})
    )
    Path("site.yml").write_text(textwrap.dedent(playbook).lstrip())


def live(compare="shadow"):
    arguments = ["site.yml", "-i", "inventory.yml"]
    record = Path("run.db").absolute()
    return LiveSession.start(
        Options(arguments, Mode(compare), record=record, terminal=True, interactive=True)
    )


@contextlib.asynccontextmanager
async def using(session, size=(120, 36), commands=()):
    with session:
        async with DebuggerApp(session, commands).run_test(size=size) as pilot:
            yield User(pilot)


STEPS = """
    - name: First play
      hosts: all
      gather_facts: false
      vars:
        greeting: "hello {{ inventory_hostname }}"
      tasks:
        - name: Greet
          debug:
            msg: "{{ greeting }}"
        - name: Count
          debug:
            var: item
          loop: [one, two]
        - name: Be odd
          command: "true"
          changed_when: inventory_hostname == "web4"
        - name: Leave a mark
          command: touch mark
    - name: Second play
      hosts: web1
      gather_facts: false
      tasks:
        - name: Last
          debug:
"""
FLEET = [f"web{number}" for number in range(1, 6)]


async def test_stepping_breakpoints_and_quitting():
    write_play(STEPS, FLEET)
    async with using(live()) as user:
        await user.sees("paused before 1/4+", "Nothing has run yet", "Leave a mark", "Second play")
        await user.sees("vanilla live, mitogen predicted")
        await user.press("5")
        await user.sees("has not run yet", "msg: hello web1")
        await user.press("6")
        await user.type("/greet\r")
        await user.sees('→ "hello web1"', "1 variable on web1")
        await user.press("escape", "n")
        await user.sees("paused before 2/4+", "previous task 1")

        await user.press("down", "down", "b")
        await user.sees("Breakpoint 1: site.yml:17", "●")
        await user.click("17     - name: Leave a mark")
        await user.sees("Deleted the breakpoint")
        await user.command("break Leave*")
        await user.press("escape", "c")
        await user.sees("paused before 4/4+", "breakpoint 2")

        await user.press("p")
        await user.sees("Looking back", "+3 that agree")
        assert user.app.main.panels.hosts.entries[0].subject == FLEET.index("web4")
        await user.press("p")
        await user.sees("├ one", "└ two")

        await user.press("q")
        await user.sees("Stop the play?")
        await user.press("n")
        assert user.session.status().state == "paused"
        await user.press("q", "y")
        await user.until(lambda: user.app.return_code == 0)
    assert not Path("mark").exists()


async def test_a_twin_run_and_then_its_recording():
    write_play(STEPS, ["web1", "web4", "web5"])
    script = ["continue", "print 6 * 7", "nonsense", "print 7 * 7"]
    async with using(live("twin"), commands=script) as user:
        await user.sees("each task is applied twice", "ended", "There is no command `nonsense`")
        await user.press("colon")
        await user.sees("42", "Dropped the rest of the script")
        assert "49" not in [span.text for span in user.app.main.panels.console.written]

    async with using(RecordedSession.open(Path("run.db")), size=(80, 24)) as user:
        await user.sees("recording 1/5", "[1 Connection]")
        assert "applied twice" not in user.screen
        await user.type("/odd\r")
        await user.sees("recording 3/5", "web4 chg chg")
        await user.press("m")
        await user.sees("3 hosts in 3 groups", "speed-up")
        await user.press("g", "enter")
        await user.sees("recording 1/5", "Tasks")
        await user.press("7", "z")
        await user.sees("PLAY RECAP")
        await user.press("escape", "r")
        await user.sees("this is a recording")

        await user.type(":hos\tweb5\r")
        await user.sees("Selected web5.")
        await user.press("up")
        await user.sees(": host web5")
        await user.press("escape", "question_mark")
        await user.sees("Keys and commands")
        listed = "".join(s.text for entry in user.app.screen.body.entries for s in entry.line)
        assert all(name in listed for name in COMMANDS)
        await user.press("escape", "ctrl+p")
        await user.sees("Search for commands")
        await user.type("retry")
        await user.sees("retry [HOST]")
        await user.press("escape")
        await user.until(lambda: user.app.screen is user.app.main)
        await user.press("q")
        await user.until(lambda: user.app.return_code == 0)


async def test_a_diff_is_labelled_by_its_recordings():
    for name, word in (("old", "one"), ("new", "two")):
        task = {"name": "Say", "debug": {"msg": word}}
        write_play(json.dumps([{"hosts": "all", "gather_facts": False, "tasks": [task]}]))
        options = Options(
            ["site.yml", "-i", "inventory.yml"], Mode.OFF, record=Path(name).absolute()
        )
        with LiveSession.start(options) as session:
            assert session.wait(lambda status: status.state == "ended", PATIENCE)
    async with using(DiffSession(Path("old"), Path("new"))) as user:
        first, second = (side.label for side in user.session.summary.run.sides)
        await user.sees("diff 1/1", f"{first} vs {second}", f"{first}: one", f"{second}: two")
        await user.press("5")
        await user.sees("~ msg", "│ one", "│ two")


async def test_the_demo_shows_a_problem_in_each_pane():
    options = Options([], terminal=True, interactive=True)
    with demo.prepared(options) as prepared:
        async with using(LiveSession.start(prepared)) as user:
            await user.sees("paused before 1/")
            await user.press("d")
            await user.sees("1 Connection !", "! interpreter", "TZ=UTC", "Evidence", "!▶ web3")
            await user.click("! interpreter")
            await user.press("w")
            await user.sees("Why ansible_python_interpreter on web3", "uses migration_python")
            await user.press("escape", "escape", "d")
            await user.sees("3 Async paths !", "! written by task 4", "! looked for in")
            await user.pilot.resize_terminal(80, 24)
            await user.press("d")
            await user.sees("[2 Payload types]!", "datetime.date", "refused", "Findings]!3")


def assert_mended(recap):
    assert (recap["ok"], recap["changed"], recap["failed"], recap["ignored"]) == (4, 3, 0, 0)
    # Each folder comes from a bare mkdir, which would have failed had it run twice.
    assert sorted(os.listdir("out")) == ["app.conf", "cache", "logs", "uploads"]
    assert Path("out/app.conf").read_text() == "shop:8080\n"


async def test_the_walkthrough_on_screen():
    shutil.copytree(WALKTHROUGH, ".", dirs_exist_ok=True)
    async with using(live()) as user:
        await user.sees("paused before 1/4")
        await user.press("c")
        await user.sees("paused at 2/4", "Port 80 needs root", "r retries")
        await user.type(":why app_port\r")
        await user.sees("Why app_port on web1", "8080", "8000")
        assert "vars/main.yml:2" in next(line for line in user.lines if "wins" in line)
        await user.press("enter")
        await user.sees("Left over from the days")
        await user.command("set app_port=8080")
        await user.press("r")
        await user.sees("paused before 3/4")

        await user.press("c")
        await user.sees("paused at 3/4", "It is spelled app_name")
        await user.command('arg line="{{ app_name }}:{{ app_port }}"')
        await user.press("r")
        await user.sees("paused before 4/4")

        await user.press("c")
        await user.sees("paused at 4/4", "├ cache", 'item is "cache"')
        await user.sees('storage_folders.cache is "var/cache"')
        await user.command("set storage_folders={cache: cache}")
        await user.press("r")
        await user.sees("The play is over")
        assert_mended(user.session.summary.run.sides[0].recap["web1"])
        assert user.session.exit_status() == 0


def test_the_walkthrough_by_script():
    shutil.copytree(WALKTHROUGH, ".", dirs_exist_ok=True)
    arguments = ["run", "site.yml", "-i", "inventory.yml", "--commands", "mend.txt"]
    done = subprocess.run(
        [sys.executable, "-m", "pbdebug", *arguments, "--format", "json"],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=PATIENCE,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    assert_mended(json.loads(done.stdout)["runs"][0]["recap"]["web1"])


BROKEN = """
    - hosts: all
      gather_facts: false
      tasks:
        - {name: Loud, shell: "seq 200 >&2; echo the real error >&2; test {{ ready }} = yes"}
        - {name: Writes, template: {src: outer.j2, dest: "{{ playbook_dir }}/out"}}
        - {name: Middle, debug: }
    - hosts: all
      name: Second play
      gather_facts: false
      tasks:
        - {name: Far away, debug: }
"""


@pytest.mark.parametrize("size", [lab.rest((100, 35)), (80, 24)], ids=str)
async def test_an_ordinary_failure_is_found_and_mended_on_screen(size, monkeypatch):
    write_play(BROKEN)
    Path("group_vars").mkdir()
    Path("group_vars/all.yml").write_text("ready: never\n")
    Path("outer.j2").write_text("{% include 'inner.j2' %}")
    Path("inner.j2").write_text("one\ntwo\n{{ raedy }}\n")
    Path("editor").write_text('#!/bin/sh\nsed -i "s/never/\'yes\'/; s/raedy/ready/" "$1"\n')
    Path("editor").chmod(0o755)
    monkeypatch.setenv("EDITOR", "./editor")
    async with using(live(), size) as user:
        await user.sees("paused before 1/")
        await user.press("c")
        await user.sees("exit status 1", "the real error", "The engines agree", "r retry", "e edit")
        await user.press("n")
        await user.sees("Let it fail?")
        await user.press("escape", "7")
        await user.sees("the real error")
        await user.type(":why ready\r")
        await user.sees("Why ready")
        await user.type("print 'c' ~ ready\r")
        await user.sees('"cnever"', "paused at 1/")
        await user.type("why ready\r")
        await user.sees("Why ready")
        await user.press("enter")
        await user.sees("e opens all.yml")
        await user.press("e")
        await user.sees("Read again: group_vars/all.yml")
        await user.press("r")
        await user.sees("paused before 2/")
        await user.press("c")
        await user.sees("inner.j2:3", "{{ raedy }}", "e opens inner.j2")
        await user.press("e")
        await user.until(lambda: "ready" in Path("inner.j2").read_text())
        await user.press("r")
        await user.sees("paused before 3/")
        await user.press("escape")
        await user.type("/far\r")
        await user.press("u")
        await user.sees("paused before 4/")
        await user.press("6")
        await user.sees("ready", "of Ansible's own")
        await user.press("y")
        assert user.app.clipboard == "yes"


async def test_a_failed_recording_opens_at_its_failure():
    write_play("- {hosts: all, gather_facts: false, tasks: [debug: , {fail: {msg: the reason}}]}")
    with LiveSession.start(
        Options(["site.yml", "-i", "inventory.yml"], record=Path("r").absolute())
    ) as session:
        session.wait(lambda status: status.at_rest, PATIENCE)
    async with using(RecordedSession.open(Path("r"))) as user:
        await user.sees("recording 2/2", "fail said: the reason")


async def test_prompts_and_reveal():
    write_play("""
        - hosts: all
          gather_facts: false
          vars_prompt:
            - {name: colour, prompt: "Which [colour]", private: false}
            - {name: token, prompt: The token}
          tasks:
            - debug: {msg: "{{ colour }} {{ token }}"}
    """)
    async with using(live("off")) as user:
        await user.sees("Ansible asks", "Which [colour]")
        await user.press("escape")
        await user.sees("waiting for an answer")
        await user.press("a")
        await user.sees("Which [colour]")
        await user.type("teal\r")
        await user.sees("The token")
        await user.type("canary-7391")
        await user.sees("•" * 11)
        await user.press("enter")
        await user.sees("paused before 1/1", "msg: teal")
        assert "canary" not in user.screen
        await user.type(":reveal token\r")
        await user.sees("Revealed", "canary-7391")
        await user.press("escape")
        await user.sees("Revealed on screen.")
        assert "canary" not in user.screen


async def test_pausing_and_stopping_wait_for_the_running_task():
    write_play("""
        - hosts: all
          gather_facts: false
          tasks:
            - shell: until [ -e first ]; do sleep 0.05; done
            - shell: until [ -e second ]; do sleep 0.05; done; touch finished
            - command: touch mark
    """)
    async with using(live("off")) as user:
        try:
            await user.sees("paused before 1/3")
            await user.press("c")
            await user.sees("running 1/3", "web1 executing")
            await user.press("ctrl+c")
            await user.until(lambda: not user.app.main.worker.pending)
            Path("first").touch()
            await user.sees("paused before 2/3")
            await user.press("c")
            await user.sees("running 2/3", "web1 executing")
            await user.press("q", "y")
            await user.sees("waiting for the running task")
        finally:
            Path("first").touch()
            Path("second").touch()
        await user.until(lambda: user.app.return_code == 0)
    assert Path("finished").exists()
    assert not Path("mark").exists()


async def test_hostile_and_huge_text_shows_as_text():
    write_play(
        r"""
        - name: "[bold]play \e]0;title\a"
          hosts: all
          gather_facts: false
          vars:
            odd: "[/tmp/x] \e[31m \u202e 漢字"
          tasks:
            - name: "[/tmp/x] \e[2J"
              command: printf '\033[31m[@click=quit]\007\n'
            - name: Huge
              debug: {msg: "{{ 'x' * 1000000 }}"}
        """
    )
    async with using(live(), size=(200, 60), commands=["continue"]) as user:
        await user.sees("ended", r"[bold]play \x1b]0;title\x07", r"[/tmp/x] \x1b[2J")
        await user.press("G", "5", "z", "G")
        await user.sees("more characters")
        await user.press("escape", "g", "5")
        await user.sees(r"\x1b[31m[@click=quit]")
        await user.command("print odd")
        await user.sees(r"\u202e 漢字")
        for key in "467123m":
            await user.press(key)
            assert user.screen == printable(user.screen)
        await user.press("escape")
        for size in ((80, 24), (30, 8), (120, 36)):
            await user.pilot.resize_terminal(*size)
        await user.sees("3 Async paths", "Hosts")


async def test_a_playbook_that_does_not_load_leaves_no_empty_screen():
    write_play("- hosts: [")
    async with using(live()) as user:
        await user.until(lambda: user.app.return_code == 0)
        assert user.session.exit_status() == 4
