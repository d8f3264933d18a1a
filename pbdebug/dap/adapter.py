"""One method for each request. Each turns it into a console command, or a call on the session."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable

import msgspec

from pbdebug.console import COMMANDS, Reply, complete, execute
from pbdebug.console.expressions import bare
from pbdebug.console.movement import go_to_a_stop
from pbdebug.dap import frames
from pbdebug.dap.breakpoints import Lines
from pbdebug.dap.launching import Launch, Launcher
from pbdebug.dap.output import said
from pbdebug.dap.places import Places
from pbdebug.dap.target import Target
from pbdebug.dap.wire import Body, Writer
from pbdebug.model import Failure, UsageError, printable
from pbdebug.session.api import PauseOn, Scope, Session, State

_FILTERS: dict[PauseOn, tuple[str, bool]] = {
    "failed": ("Failed tasks", True),
    "unreachable": ("Unreachable hosts", True),
    "problem": ("A new problem between the engines", False),
}
_SUPPORTED = (
    "ConfigurationDoneRequest",
    "ConditionalBreakpoints",
    "HitConditionalBreakpoints",
    "LogPoints",
    "EvaluateForHovers",
    "StepBack",
    "SetVariable",
    "RestartFrame",
    "CompletionsRequest",
    "ExceptionInfoRequest",
    "TerminateRequest",
)


class Adapter:
    def __init__(self, writer: Writer, launcher: Launcher, changed: Callable[[], None]) -> None:
        self._writer, self._launcher, self._changed = writer, launcher, changed
        self._places = Places()
        self._lines = Lines(self._places)
        self._target: Target | None = None
        self._filters = frozenset(name for name, (_, on) in _FILTERS.items() if on)
        self._launch: Launch | None = None
        self._configured = self._started = self._invalidates = self._terminating = False
        self._frame_ids = itertools.count(1)
        #: Events that must follow the response to the request in hand.
        self._after: list[Callable[[], None]] = []

    def handler(self, command: str) -> Callable[[Body], Body | None]:
        name = "on_" + re.sub("[A-Z]", lambda found: "_" + found[0].lower(), command)
        if found := getattr(self, name, None):
            return found  # type: ignore[no-any-return]
        raise UsageError(f"pbdebug has no request {command!r}.")

    def sync(self) -> None:
        while self._after:
            self._after.pop(0)()
        if self._launch and self._configured and not self._started:
            self._started = True
            self._begin(lambda: self._launcher.start(self._attach))
        if self._target:
            self._target.sync()

    def _begin(self, start: Callable[[], None]) -> None:
        try:
            start()
        except (UsageError, Failure, OSError) as error:
            self._target = None
            self._writer.event("output", **said(str(error), "stderr"))
            self._writer.event("terminated")

    def _attach(self, session: Session) -> None:
        self._target = Target(session, self._writer, self._places, self._lines, self._changed)
        debugs = not (self._launch and self._launch.no_debug)
        if debugs:
            self._lines.attach(session)
        if session.debugger:
            session.debugger.pause_on(self._filters if debugs else frozenset())

    @property
    def target(self) -> Target:
        if self._target is None or self._target.ended:
            raise UsageError("No play is running.")
        return self._target

    def stop(self) -> None:
        """Start no further task. Safe from any thread."""
        if self._target:
            self._target.session.stop()

    def close(self) -> None:
        if self._target:
            self._target.session.close()

    def on_initialize(self, given: Body) -> Body:
        self._places.first_line = int(given.get("linesStartAt1", True))
        self._places.first_column = int(given.get("columnsStartAt1", True))
        self._invalidates = bool(given.get("supportsInvalidatedEvent"))
        self._after.append(lambda: self._writer.event("initialized"))
        filters = [
            {"filter": name, "label": label, "default": on}
            for name, (label, on) in _FILTERS.items()
        ]
        return {
            **{f"supports{name}": True for name in _SUPPORTED},
            "exceptionBreakpointFilters": filters,
        }

    def on_launch(self, given: Body) -> None:
        if self._launch:
            raise UsageError("This adapter has launched already.")
        launch = msgspec.convert({k: v for k, v in given.items() if v is not None}, Launch)
        if bool(launch.playbook) == bool(launch.recording):
            raise UsageError('Give "playbook" or "recording" in the launch configuration.')
        self._launcher.accept(launch)
        self._launch = launch

    def on_configuration_done(self, _: Body) -> None:
        self._configured = True

    def on_set_breakpoints(self, given: Body) -> Body:
        listed = given.get("breakpoints") or [{"line": line} for line in given.get("lines") or ()]
        if not all(isinstance(each["line"], int) for each in listed):
            raise TypeError("a line is not a number")
        return {"breakpoints": self._lines.replace(str(given["source"]["path"]), listed)}

    def on_set_exception_breakpoints(self, given: Body) -> None:
        self._filters = frozenset(name for name in _FILTERS if name in given["filters"])
        if self._target and self._target.session.debugger:
            self._target.session.debugger.pause_on(self._filters)

    def on_threads(self, _: Body) -> Body:
        hosts = self._target.session.summary.hosts if self._target else []
        return {
            "threads": [
                {"id": n, "name": name} for n, name in enumerate(hosts or ["ansible-playbook"], 1)
            ]
        }

    def _host(self, given: Body) -> int:
        if not 0 < given["threadId"] <= max(len(self.target.session.summary.hosts), 1):
            raise UsageError(f"There is no thread {given['threadId']}.")
        return int(given["threadId"]) - 1

    def _frame(self, given: Body) -> Scope:
        if given.get("frameId") is None:
            return self.target.console.cursor
        if given["frameId"] not in self.target.frames:
            raise UsageError("That frame is of an earlier stop.")
        return self.target.frames[given["frameId"]]

    def on_stack_trace(self, given: Body) -> Body:
        target, host, listed = self.target, self._host(given), []
        for name, where, at in (
            frames.stack(target.session, target.console.cursor, host)
            if target.session.summary.steps
            else ()
        ):
            target.frames[number := next(self._frame_ids)] = at
            listed.append(
                {
                    "id": number,
                    "name": name,
                    "line": 0,
                    "column": 0,
                    **self._places.of(target.session, where),
                }
            )
        start, levels = given.get("startFrame") or 0, given.get("levels") or len(listed)
        return {"stackFrames": listed[start : start + levels], "totalFrames": len(listed)}

    def on_source(self, given: Body) -> Body:
        reference = given.get("sourceReference") or given["source"]["sourceReference"]
        if (text := self._places.text(self.target.session, reference)) is None:
            raise UsageError("The recording does not hold that file.")
        return {"content": text, "mimeType": "text/x-yaml"}

    def on_scopes(self, given: Body) -> Body:
        target = self.target
        found = frames.scopes(target.session, self._frame(given))
        return {
            "scopes": [
                {"name": name, "variablesReference": target.values.add(each), "expensive": False}
                for name, each in found
            ]
        }

    def on_variables(self, given: Body) -> Body:
        page = (given.get("filter"), given.get("start") or 0, given.get("count") or 0)
        return {"variables": self.target.values.page(given["variablesReference"], *page)}

    def on_set_variable(self, given: Body) -> Body:
        target, name = self.target, str(given["name"])
        container = target.values.get(given["variablesReference"])
        if container.settable is None or name.startswith("item "):
            raise UsageError(
                "Only a whole variable, or an argument of the paused task, can be set."
            )
        what, at = container.settable
        target.console.debugger.assign(what, name, str(given["value"]), at.host)
        return target.values.describe(dict(container.rows()).get(name))

    def on_exception_info(self, given: Body) -> Body:
        name, text = self.target.trouble(
            self.target.console.cursor._replace(host=self._host(given))
        )
        return {"exceptionId": name, "description": printable(text), "breakMode": "unhandled"}

    def on_evaluate(self, given: Body) -> Body:
        target, text, at = self.target, str(given["expression"]).strip(), self._frame(given)
        typed = given.get("context") == "repl"
        if typed and target.prompt:
            target.session.answer(target.prompt, text)
            return {"result": "", "variablesReference": 0}
        if typed and text.partition(" ")[0] in COMMANDS:
            if at.host != target.console.cursor.host:
                target.console.select(host=at.host)
            return {"result": printable(self._run(text).text), "variablesReference": 0}
        if given.get("context") == "watch":
            target.watches.add(bare(text))
        value = target.session.evaluate(at, bare(text), lookups=typed)
        shown = target.values.describe(value)
        return {"result": shown.pop("value"), **shown}

    def _run(self, line: str) -> Reply:
        reply = execute(self.target.console, line)
        if reply.action == "quit":
            self.on_terminate({})
        elif reply.action == "rewind":
            self._lines.detach()
            self._after.append(
                lambda: self._begin(lambda: self._launcher.rewind(reply.spec, self._attach))
            )
        elif self._invalidates and COMMANDS[line.partition(" ")[0]].group == "Mend":
            self._after.append(lambda: self._writer.event("invalidated", areas=["variables"]))
        return reply

    def on_completions(self, given: Body) -> Body:
        target, end = self.target, int(given["column"]) - self._places.first_column
        typed = str(given["text"])[:end]
        paused = target.session.summary.steps and target.session.status().at_rest
        names = (
            [each.name for each in target.session.variables(self._frame(given))] if paused else []
        )
        lines = complete(target.console, typed, names)
        lines += [name for name in names if name.startswith(typed)] if " " not in typed else []
        start = len(typed) - len(re.split(r"\W", typed)[-1])
        return {
            "targets": [
                {
                    "label": line[start:],
                    "length": len(typed) - start,
                    "start": start + self._places.first_column,
                }
                for line in lines
            ]
        }

    def _move(self, command: str, host: int) -> None:
        target = self.target
        status = target.session.status()
        if target.prompt:
            target.session.answer(target.prompt, "")
        elif (
            target.session.debugger
            and status.state is State.ENDED
            and command in ("continue", "next")
        ):
            target.pass_the_end()
        else:
            target.console.select(host=host)
            if text := self._run(command).text:
                self._after.append(lambda: target.say(text))
        target.went_on()

    def on_continue(self, given: Body) -> Body:
        self._move("continue", self._host(given))
        return {"allThreadsContinued": True}

    def on_next(self, given: Body) -> None:
        self._move("next", self._host(given))

    def on_step_in(self, given: Body) -> None:
        self._move("step", self._host(given))

    def on_step_out(self, given: Body) -> None:
        self._move("finish", self._host(given))

    def on_step_back(self, given: Body) -> None:
        self._move("back", self._host(given))

    def on_restart_frame(self, given: Body) -> None:
        self._move("retry", self._frame(given).host)

    def on_reverse_continue(self, given: Body) -> None:
        target, console = self.target, self.target.console
        console.select(host=self._host(given))
        earlier = range(console.cursor.step - 1, -1, -1)
        if text := go_to_a_stop(console, earlier, 0, target.watches):
            self._after.append(lambda: target.say(text))
        target.went_on()

    def on_pause(self, _: Body) -> None:
        self.target.console.debugger.interrupt()

    def on_terminate(self, _: Body) -> None:
        target = self._target
        if target and target.session.debugger:
            target.pass_the_end()
            target.session.stop(interrupt=self._terminating)  # the second time, as Ctrl-C would
            self._terminating = True
        else:
            self._started = True
            self._after.append(lambda: self._writer.event("terminated"))

    def on_disconnect(self, _: Body) -> None:
        self.stop()
