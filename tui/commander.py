"""Takes console lines from keys, the input line and a script, and routes each reply."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence
from functools import partial

from pbdebug.console import COMMANDS, Reply, complete, execute, wording
from pbdebug.model import Failure, UsageError
from pbdebug.session.api import Variable, Wrote
from pbdebug.tui import marks
from pbdebug.tui.console import Log
from pbdebug.tui.lines import Span
from pbdebug.tui.view import View
from pbdebug.tui.worker import Fetched, Refusal, Worker


class Commander:
    def __init__(
        self,
        view: View,
        worker: Worker,
        log: Log,
        script: Sequence[str],
        replied: Callable[[Reply, bool], None],
    ) -> None:
        self._view, self._session, self._worker, self._log = view, view.session, worker, log
        self._replied = replied
        self.script = script if isinstance(script, deque) else deque(script)
        #: The last thing said, for the status line.
        self.said: Span | None = None
        self._running = self._messages = 0
        self._unavailable: set[str] = set()
        self._names: Fetched[list[Variable]] = Fetched(worker, lambda: None)

    def run(self, line: str, echo: bool = True, scripted: bool = False) -> None:
        session = self._session
        self.said = None
        self._running += 1
        shown = line

        def call() -> Reply:
            nonlocal shown
            try:
                return execute(self._view.console, line)
            finally:
                # Afterwards, because the command may be what makes a value secret.
                if session.debugger and line not in COMMANDS:
                    shown = session.debugger.mask(line)

        def done(outcome: Reply | Refusal) -> None:
            self._running -= 1
            self._view.commands += 1
            if echo or not isinstance(outcome, Reply) or outcome.text:
                self._log.write(f"› {shown}", "accent")
            self._report(outcome, scripted)

        if session.debugger:
            self._worker.submit(call, done)
            return
        try:  # nothing to wait for, so answer within the key press
            done(call())
        except (UsageError, Failure) as error:
            done(error)

    def _report(self, outcome: Reply | Refusal, scripted: bool) -> None:
        if not isinstance(outcome, Reply):
            self.say(str(outcome), "bad")
            if scripted and self.script:
                self._log.write(f"Dropped the rest of the script: {len(self.script)} more.", "bad")
                self.script.clear()
        else:
            if outcome.text:
                self.say(outcome.text)
            self._replied(outcome, scripted)
        self._view.console.on_change()

    def say(self, text: str, tone: str = "") -> None:
        is_diff = not tone and "\n@@ " in text
        for part in text.split("\n") if is_diff else [text]:
            self._log.write(part, marks.diff_tone(part) if is_diff else tone)
        first, more, _ = text.partition("\n")
        self.said = Span(f" {first}{('  … (: shows the rest)' if more else '')}", tone)

    def catch_up(self) -> None:
        """Show the session's new messages, and go on with the script if the play is at rest."""
        fresh = self._session.notices()[self._messages :]
        self._messages += len(fresh)
        for notice in (each for each in fresh if not isinstance(each, Wrote)):  # Output has those
            self.say(wording.notice(notice, self._view.summary), "warn")
        for name, reason in self._session.summary.run.unavailable.items():
            if name not in self._unavailable:  # the banner may be too short for the reason
                self._unavailable.add(name)
                self._log.write(f"Unavailable: {name}: {reason}", "warn")
        if self.script and not self._running and self._session.status().at_rest:
            self.run(self.script.popleft(), scripted=True)

    def learn_names(self) -> None:
        """Fetch the variables' names, ready for completion."""
        view, session = self._view, self._session
        if view.step:
            key = (view.cursor[:2], view.status.state, view.status.pause, view.commands)
            self._names.want(key, partial(session.variables, view.cursor))

    def complete(self, line: str) -> list[str]:
        return complete(self._view.console, line, [v.name for v in self._names.value or ()])
