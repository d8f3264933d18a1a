"""`pbdebug dap`, driven as an editor would."""

import contextlib
import itertools
import json
import queue
import shutil
import signal
import subprocess
import threading
import time
import zipfile

import lab
import pytest
from test_stopping import SLOW, processes


class Editor:
    def __init__(self, project):
        self.project, self.events, self._seen = project, [], 0
        self._numbers, self._inbox = itertools.count(1), queue.SimpleQueue()
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen(
            [lab.PBDEBUG, "dap"], cwd=project.root, env=project.env, start_new_session=True, **pipes
        )
        threading.Thread(target=self._read, daemon=True).start()
        self.capabilities = self.ask("initialize", adapterID="pbdebug")
        self.event("initialized")

    def _read(self):
        while header := self.process.stdout.readline():
            assert self.process.stdout.readline() == b"\r\n"
            self._inbox.put(json.loads(self.process.stdout.read(int(header.split(b":")[1]))))

    def raw(self, data):
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(data), data))
        self.process.stdin.flush()
        while (message := self._inbox.get(timeout=90))["type"] == "event":
            self.events.append(message)
        return message

    def send(self, command, **arguments):
        message = {
            "seq": next(self._numbers),
            "type": "request",
            "command": command,
            "arguments": arguments,
        }
        return self.raw(json.dumps(message).encode())

    def ask(self, command, **arguments):
        response = self.send(command, **arguments)
        assert response["success"], response["message"]
        return response["body"]

    def event(self, name):
        while True:
            for event in self.events[self._seen :]:
                self._seen += 1
                if event["event"] == name:
                    return event["body"]
                assert event["event"] != "terminated", self.output
            self.events.append(self._inbox.get(timeout=90))

    def said(self, name):
        return [event["body"] for event in self.events if event["event"] == name]

    @property
    def output(self):
        return "".join(each["output"] for each in self.said("output"))

    def breakpoints(self, name, *wanted):
        return self.ask(
            "setBreakpoints", source={"path": str(self.project.dir / name)}, breakpoints=wanted
        )["breakpoints"]

    def launch(self, *args, **more):
        given = {"playbook": "site.yml", "args": ["-i", "inventory.yml", *args], **more}
        self.ask("launch", cwd=str(self.project.dir), **given)
        self.ask("configurationDone")

    def stop(self, command=None):
        """Make a move, and return the reason for the next stop with the names of its frames."""
        if command:
            self.ask(command, threadId=self.thread, frameId=self.frames and self.frames[0]["id"])
        stopped = self.event("stopped")
        self.thread = stopped["threadId"]
        self.frames = self.ask("stackTrace", threadId=self.thread)["stackFrames"]
        return stopped["reason"], *(frame["name"] for frame in self.frames)

    def scope(self, name):
        scopes = self.ask("scopes", frameId=self.frames[0]["id"])["scopes"]
        return next(each for each in scopes if each["name"].startswith(name))["variablesReference"]

    def rows(self, reference, **page):
        return {
            row["name"]: row
            for row in self.ask("variables", variablesReference=reference, **page)["variables"]
        }

    def type(self, text, context="repl"):
        return self.send(
            "evaluate",
            expression=text,
            context=context,
            frameId=self.frames[0]["id"] if self.frames else None,
        )


@pytest.fixture
def editor(project):
    editor = Editor(project)
    yield editor
    with contextlib.suppress(OSError):
        editor.process.stdin.close()
    editor.process.wait(60)
    editor.process.stdout.close()


TASKS = """
    - {name: First, command: "echo {{ db_password }}"}
    - {name: Includes, include_role: {name: web}}
    - {name: Checks, assert: {that: port > 1024 or inventory_hostname != 'b'}}
    - {name: Dated, command: "true", environment: {DAY: 2024-01-02}}
"""


def test_a_whole_session(project, editor):
    project.local_hosts("a", "b", "c")
    project.write(
        "roles/web/tasks/main.yml",
        "- name: Loops\n  debug: {var: item}\n  loop: [x, y, z]\n- {name: After, debug: }\n",
    )
    project.play(TASKS, vars={"port": 80, "db_password": "Canary-dap", "many": list(range(2000))})
    (waiting,) = editor.breakpoints(
        "roles/web/tasks/main.yml",
        {"line": 2, "condition": "item != 'x' and inventory_hostname == 'c'", "hitCondition": "2"},
    )
    _, bad = editor.breakpoints(
        "site.yml",
        {"line": 5, "logMessage": "port {port} {db_password}"},
        {"line": 6, "condition": "1 +"},
    )
    assert (waiting["verified"], "Not a Jinja" in bad["message"]) == (False, True)
    editor.ask("setExceptionBreakpoints", filters=["failed", "problem"])
    editor.launch()
    assert editor.stop() == ("breakpoint", "item 3 of 3: z", "Loops", "role web", "play all")
    assert (editor.thread, editor.frames[2]["line"]) == (3, 6)
    assert {"id": waiting["id"], "verified": True, "line": 1}.items() <= editor.said("breakpoint")[
        -1
    ]["breakpoint"].items()
    assert "b: port 80 <secret:" in editor.output
    assert editor.stop("stepOut")[:2] == ("step", "After")
    assert editor.stop("stepBack")[:2] == ("step", "Loops")

    assert editor.stop("continue")[:2] == ("exception", "Checks")
    assert [each["name"] for each in editor.ask("threads")["threads"]][editor.thread - 1] == "b"
    assert "port = 80" in editor.ask("exceptionInfo", threadId=editor.thread)["description"]
    many = editor.rows(editor.scope("Variables"))["many"]
    assert list(editor.rows(many["variablesReference"], filter="indexed", start=1500, count=2)) == [
        "1500",
        "1501",
    ]
    assert (many["indexedVariables"], len(editor.rows(many["variablesReference"]))) == (2000, 4)
    touching = project.fill("lookup('pipe', 'touch @SCRATCH@/ran')")
    assert "runs lookup('pipe')" in editor.type(touching, "hover")["message"]
    assert not (project.scratch / "ran").exists()
    assert "play vars" in editor.type("why port")["body"]["result"]
    assert [
        each["label"] for each in editor.ask("completions", text="why po", column=7)["targets"]
    ] == ["port"]
    assert (
        editor.ask(
            "setVariable", variablesReference=editor.scope("Variables"), name="port", value="8080"
        )["value"]
        == "8080"
    )
    assert editor.stop("restartFrame")[:2] == ("step", "Dated")
    assert editor.rows(editor.scope("Arguments"))["_raw_params"]["value"] == '"true"'

    assert editor.stop("continue")[:2] == ("exception", "Dated")
    assert any(
        name.startswith("! ") and "DAY" in name
        for name in editor.rows(editor.scope("Payload types !"))
    )
    assert editor.rows(editor.scope("Result"))["rc"]["value"] == "0"
    editor.ask("continue", threadId=1)
    assert editor.event("exited") == {"exitCode": 10}
    placed = {
        each["output"].split(" *")[0].split(":")[0]: each.get("line")
        for each in editor.said("output")
    }
    assert (placed["TASK [Checks]"], placed["problem"], "PLAY RECAP" in placed) == (7, 8, True)
    assert "Canary" not in json.dumps(editor.events)


def test_a_recording_is_browsed(editor):
    editor.launch(playbook=None, recording=str(lab.ROOT / "tests/fixtures/format-1.pbd"))
    assert editor.stop()[0] == "entry"
    before, source = editor.frames[0]["line"], editor.frames[0]["source"]
    assert (
        "Stamp the release"
        in editor.ask("source", sourceReference=source["sourceReference"])["content"]
    )
    editor.stop("next")
    assert editor.frames[0]["line"] > before and editor.rows(editor.scope("Connection"))
    assert "recording" in editor.send("restartFrame", frameId=editor.frames[0]["id"])["message"]


def test_a_recording_answers_and_reverse_continue_stops_where_a_watch_changes(project, editor):
    project.play(
        """
        - {name: First, set_fact: {count: 1}}
        - {name: Second, set_fact: {count: 2}}
        - {name: Idle, debug: {msg: a}}
        - {name: Still idle, debug: {msg: b}}
        - {name: Last, debug: {msg: c}}
        """
    )
    project.run("--record", "../run.pbd")
    editor.launch(playbook=None, recording=str(project.root / "run.pbd"))
    editor.stop()
    assert editor.stop("continue")[1] == "Last"
    assert editor.type("count * 10", "watch")["body"]["result"] == "20"
    assert editor.stop("reverseContinue")[1] == "Second"
    assert editor.type("count * 10", "watch")["body"]["result"] == "10"  # as the task starts


def test_what_is_malformed_gets_an_error_and_the_adapter_goes_on(editor):
    for response, words in (
        (editor.raw(b"{"), "not JSON"),
        (editor.raw(b"[]"), "not a request"),
        (editor.send("fly"), "no request 'fly'"),
        (editor.send("next", threadId=1), "No play"),
        (editor.send("setBreakpoints"), "lacks 'source'"),
        (editor.send("launch"), '"playbook" or "recording"'),
        (editor.send("launch", playbook="x.yml", args="-v"), "$.args"),
        (editor.send("launch", playbook="missing.yml"), "no playbook missing.yml"),
    ):
        assert (response["success"], words in response["message"]) == (False, True), response
    editor.ask("disconnect")
    assert editor.process.wait(30) == 0


def test_a_question_can_be_answered_and_a_password_is_refused(project, editor):
    prompts = [{"name": "colour", "prompt": "Which colour", "private": False}]
    project.play(
        "- debug: {msg: 'it is {{ colour }}'}\n- pause: {prompt: The pin, echo: false}\n- shell: touch @SCRATCH@/later",
        vars_prompt=prompts,
    )
    editor.launch()
    assert editor.stop() == ("pause",) and "Which colour" in editor.output
    assert editor.type("teal")["success"]
    assert editor.event("exited") == {"exitCode": 130}
    assert "it is teal" in editor.output and "asks for a secret" in editor.output
    assert list(project.scratch.iterdir()) == []


def test_rewind_and_a_failure_that_is_not_asked_for(project, editor):
    project.play("- {name: One, command: 'true'}\n- {name: Two, command: 'true'}\n- fail:")
    editor.ask("setExceptionBreakpoints", filters=["unreachable"])
    editor.launch(stopOnEntry=True)
    assert [editor.stop(move)[1] for move in (None, "next", "stepIn")] == ["One", "Two", "fail"]
    assert "not rewound" in editor.type("rewind Two")["body"]["result"]
    assert editor.stop()[1] == "Two"
    editor.ask("continue", threadId=1)
    assert editor.event("exited") == {"exitCode": 2} and "--resume" in editor.output


def test_when_the_editor_goes_away_no_further_task_starts(project, editor):
    project.play(SLOW)
    editor.launch()
    lab.until((project.scratch / "began").exists)
    editor.process.stdin.close()
    time.sleep(1)  # for the adapter to see that, while the task still runs
    (project.scratch / "go").touch()
    lab.until(lambda: not processes(project))
    assert sorted(each.name for each in project.scratch.iterdir()) == ["began", "ended", "go"]


def test_sigint_ends_a_session_in_good_order(project, editor):
    project.play("- shell: touch @SCRATCH@/ran")
    editor.launch(stopOnEntry=True)
    editor.stop()
    editor.process.send_signal(signal.SIGINT)
    assert editor.process.wait(30) == 0
    lab.until(lambda: not processes(project))
    assert not list(project.scratch.iterdir())


@pytest.mark.node
@pytest.mark.parametrize("engine", ["vanilla", "mitogen"])
def test_with_microsofts_client(project, engine):
    project.write("inner.yml", "- command: 'true'\n- command: test {{ port }} -gt 1024\n")
    project.play(
        "- include_tasks: inner.yml\n- copy: {content: '{{ port }}', dest: '@DIR@/port'}",
        vars={"port": 80},
    )
    node = [shutil.which("node"), lab.ROOT / "tests/editor_client.js", lab.PBDEBUG, engine]
    done = project.call(*node, NODE_PATH=str(lab.ROOT / ".cache/node/node_modules"))
    assert done.code == 0, done.err


@pytest.mark.node
def test_the_extension_is_packaged():
    subprocess.run(["make", "vscode"], cwd=lab.ROOT, check=True, stdin=subprocess.DEVNULL)
    assert "extension/extension.js" in zipfile.ZipFile(lab.ROOT / "dist/pbdebug.vsix").namelist()
