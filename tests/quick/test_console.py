"""The console turns lines into calls on the session's API, and values into sentences."""

import made
import pytest

from pbdebug.console import Console, complete, execute, wording
from pbdebug.model import Engine, HostSet, LogEntry, UsageError
from pbdebug.session import api
from pbdebug.session.api import Pause, Resume, Scope, State, Status
from pbdebug.store.summary import Summary


class Calls(list):
    """A debugger that notes what it is asked."""

    def __getattr__(self, name):
        answers = {
            "evaluate": 7,
            "find_host": None,
            "resolve_failure": (HostSet(1), LogEntry("", 0, 0, "done")),
        }

        def call(*arguments):
            if name == "reload":
                return api.Reloaded([], [], {})
            self.append((name, *arguments))
            return answers.get(name, LogEntry("", 0, 0, "done"))

        return call

    def __bool__(self):
        return True


class Paused(api.Session):
    cell = source = output_length = output = variables = None

    def __init__(self):
        super().__init__(Summary(made.run()), None)
        for number in range(3):
            self.summary.add_step(made.step(number))
            self.summary.add_host(f"web{number}")
        self.debugger = Calls()
        self.pause = Pause("before", 2, api.Stepped(), (1, 2))

    def evaluate(self, at, expression, lookups=False):
        return self.debugger.evaluate(at, expression)

    def status(self):
        return Status(State.PAUSED, self.pause)


@pytest.fixture
def console():
    return Console(Paused())


@pytest.mark.parametrize(
    ("line", "call"),
    [
        ("n", ("resume", Resume.NEXT, 1)),
        ("step", ("resume", Resume.STEP, 1)),
        ("print {{ a }}", ("evaluate", Scope(2, 1), "a")),
        ("set --mitogen a = [1]", ("assign", "set", "a", "[1]", 1, Engine.MITOGEN)),
        ("retry", ("resolve_failure", "retry", None)),
        ("retry web2 --fresh", ("resolve_failure", "fresh", 2)),
        ("retry --engine vanilla", ("resolve_failure", "vanilla", None)),
        ("ignore all", ("resolve_failure", "ignore", None)),
    ],
)
def test_a_line_becomes_one_call(console, line, call):
    execute(console, line)
    assert console.session.debugger == [call]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("nxet", "Did you mean `next`"),
        ("next 3", "Usage: next"),
        ("set a", "Usage: set VAR=YAML"),
        ("print 1 +", "Not a Jinja expression"),
        ("retry --fast", "Usage: retry"),
        ("host web9", "Near: web"),
        ("reveal a", "only in the TUI"),
    ],
)
def test_a_wrong_line_moves_nothing(console, line, message):
    with pytest.raises(UsageError, match=message):
        execute(console, line)
    assert not {"resume", "assign", "resolve_failure"} & {
        call[0] for call in console.session.debugger
    }


def test_the_cursor_follows_pauses_and_keeps_its_host_where_it_can(console):
    assert console.cursor == (2, 1, 0)
    execute(console, "host web2")
    execute(console, "back")
    assert console.cursor == (1, 2, 0)
    execute(console, "next")  # it only looks forward again
    assert (console.cursor.step, list(console.session.debugger)) == (2, [])
    console.session.pause = Pause("failed", 1, api.HostsFailed(("web0", "web2")), (0, 2))
    assert console.cursor == (1, 2, 0)
    console.session.pause = Pause("before", 2, api.HitBreakpoint(1), (0, 2), focus=Scope(2, 0))
    assert console.cursor == (2, 0, 0)


def test_all_hosts_means_those_at_the_task(console):
    execute(console, "host all")
    assert execute(console, "print a").text == "web1: 7\nweb2: 7"


def test_completion(console):
    assert complete(console, "retry --f", []) == ["retry --fresh", "retry --fork"]
    assert complete(console, "print 1 + ap", ["app", "b"]) == ["print 1 + app"]


def test_a_retry_that_worked_says_what_to_put_in_the_playbook(console):
    text = wording.notice(api.RetryWorked(1, "fork"), console.summary)
    assert "site.yml:5" in text and text.endswith("vars:\n  mitogen_task_isolation: fork")
