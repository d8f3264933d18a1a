"""One session as the editor sees it: says when it stops, goes on and ends."""

from __future__ import annotations

import time
from collections.abc import Callable

from pbdebug.console import Console, wording
from pbdebug.dap.breakpoints import Lines
from pbdebug.dap.output import Output, said
from pbdebug.dap.places import Places
from pbdebug.dap.values import Values
from pbdebug.dap.wire import Body, Writer
from pbdebug.model import UsageError, failed
from pbdebug.session import api
from pbdebug.session.api import Pause, Prompt, Scope, Session, State
from pbdebug.store.verdict import resume_command, verdict

_NO_PASSWORDS = """Ansible asks for a secret ({}), and an editor's console would show it. The play was stopped.
Add --vault-password-file, --become-password-file, --connection-password-file or -e @FILE to "args"."""
_NO_TERMINAL = """A program such as ssh or a vault script asks something on a terminal, and there is none. The play was stopped.
Run it once in a terminal, or use an agent."""
#: Seconds of quiet after which Ansible's last lines are taken to have come.
_QUIET = 0.3


def _no_editor(path: str, line: int) -> None:
    raise UsageError(
        f"Open {path}:{line}, and save it. `reload` or Restart Frame then reads it again."
    )


class Target:
    def __init__(
        self,
        session: Session,
        writer: Writer,
        places: Places,
        lines: Lines,
        changed: Callable[[], None],
    ) -> None:
        self.session, self.console, self.values = session, Console(session), Values()
        self.console.editor = _no_editor
        self.frames: dict[int, Scope] = {}
        #: What the editor has evaluated for its list of watches since the last stop.
        self.watches: set[str] = set()
        self.ended = False
        self._writer, self._lines, self._output = writer, lines, Output(session, places)
        #: Where the editor was last told that it stands; None while it runs.
        self._stop: tuple[Pause | Prompt | None, Scope] | None = None
        self._entered = self._refused = False
        self._passed: Pause | None = None
        session.subscribe(lambda _: changed())

    def say(self, text: str, category: str = "console") -> None:
        self._writer.event("output", **said(text, category))

    def went_on(self) -> None:
        """The editor has asked for a move, and expects to hear of a stop even if nothing has moved."""
        self._stop = None

    def pass_the_end(self) -> None:
        self._passed = self.session.status().pause

    @property
    def prompt(self) -> Prompt | None:
        return next((each for each in self.session.status().prompts if not each.private), None)

    def sync(self) -> None:
        if self.ended:
            return
        status = self.session.status()
        self._tell()
        if secret := next((each for each in status.prompts if each.private), None):
            self._refuse(_NO_PASSWORDS.format(secret.text.strip().rstrip(":")))
        elif status.terminal_wanted:
            self._refuse(_NO_TERMINAL)
        elif status.prompts:
            self._stopped(status.prompts[0])
        elif self.session.debugger is None or status.state is State.PAUSED:
            self._stopped(status.pause)
        elif (
            status.state is State.ENDED
            and status.pause
            and status.pause.focus
            and status.pause is not self._passed
        ):
            self._stopped(status.pause)  # the last task has a problem
        elif status.state is State.ENDED:
            self._end()
        elif self._stop:
            self._stop = None
            self._writer.event(
                "continued", threadId=self.console.cursor.host + 1, allThreadsContinued=True
            )

    def _tell(self) -> bool:
        for each in self._lines.newly_verified():
            self._writer.event("breakpoint", reason="changed", breakpoint=each)
        news = list(self._output.news())
        for each in news:
            self._writer.event("output", **each)
        return bool(news)

    def _refuse(self, text: str) -> None:
        if not self._refused:
            self._refused = True
            self.say(text, "stderr")
            self.session.stop(interrupt=self.session.status().terminal_wanted)

    def _stopped(self, at: Pause | Prompt | None) -> None:
        before, now = self._stop, (at, self.console.cursor)
        if before == now:
            return
        self._stop, self.frames, self.watches = now, {}, set()
        self.values.forget()
        why = self._reason(at)
        self._entered = True
        self._writer.event("stopped", threadId=now[1].host + 1, allThreadsStopped=True, **why)

    def _reason(self, at: Pause | Prompt | None) -> Body:
        if isinstance(at, Prompt):
            self.say(f"{at.text.strip()}\nType the answer here. Continue gives an empty one.")
            return {
                "reason": "pause",
                "description": f"{at.asker} asks a question",
                "text": at.text,
            }
        cursor, summary = self.console.cursor, self.session.summary
        plain = {"reason": "step" if self._entered else "entry"}
        if at is None:
            hit = [
                n
                for each in self.session.breakpoints.on(summary.steps[cursor.step])
                for n in self._lines.ids(each.number)
            ]
            return (
                {"reason": "breakpoint", "hitBreakpointIds": hit}
                if hit and self._entered
                else plain
            )
        if (
            at.focus
            and (at.kind == "end" or isinstance(at.reason, api.NewProblem))
            and cursor == at.focus
        ):
            return {
                "reason": "exception",
                "description": "A new problem",
                "text": self.trouble(cursor)[1],
            }
        if cursor.step != at.step:
            return plain
        match at.reason:
            case api.HitBreakpoint(number):
                return {"reason": "breakpoint", "hitBreakpointIds": self._lines.ids(number)}
            case api.HostsFailed():
                return {
                    "reason": "exception",
                    "description": wording.reason(at.reason),
                    "text": self.trouble(cursor)[1],
                }
            case api.WatchChanged():
                return {"reason": "data breakpoint", "description": wording.reason(at.reason)}
            case api.Interrupted():
                return {"reason": "pause"}
        return plain

    def trouble(self, at: Scope) -> tuple[str, str]:
        """A failure's status or a problem's rule, and what explains it."""
        summary = self.session.summary
        for cell in self.session.cells(at.step, at.host):
            if cell and failed(cell.status):
                return str(cell.status), wording.failure(cell, self.session.cause_at(at))
        for number in summary.behaviour(at.step, at.host).findings:
            if summary.severity([number]) == "problem":
                finding = summary.findings[number]
                return finding.rule, f"{finding.title}. {finding.cause}"
        raise UsageError("This host has no failure or problem here.")

    def _end(self) -> None:
        time.sleep(_QUIET)
        while self._tell():
            time.sleep(_QUIET)
        self.ended, summary = True, self.session.summary
        self.session.close()
        if summary.run.error:
            self.say(summary.run.error, "stderr")
        if summary.steps:
            found = verdict(summary)
            self.say(
                f"{found.headline} {found.checked} {found.unseen}".strip()
                + f"\nRecorded in {self.session.path}"
            )
        if command := resume_command(summary, self.session.path):
            self.say(f"To go on from here: {command}")
        self._writer.event("exited", exitCode=self.session.exit_status())
        self._writer.event("terminated")
