"""The main screen: its keys, and keeping up with the session."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen

from pbdebug.console import COMMANDS, Console, Reply, wording
from pbdebug.console.stuck import running_host
from pbdebug.model import HostSet, Severity, UsageError
from pbdebug.session.api import Definition, Looked, Planned, Prompt, State, Wrote
from pbdebug.store.verdict import resume_command
from pbdebug.tui import header, hints, hosts, marks
from pbdebug.tui.commander import Commander
from pbdebug.tui.dialogs import GiveUp, Leave, LetFail, Question, Secret, Why
from pbdebug.tui.help import VIEWS, Help
from pbdebug.tui.lines import Line, Span, hint, plural
from pbdebug.tui.messages import Run, Say
from pbdebug.tui.panels import Panels
from pbdebug.tui.prompt import PromptLine
from pbdebug.tui.rows import Bar, Rows
from pbdebug.tui.view import Place, View
from pbdebug.tui.worker import Worker

#: Seconds between repaints while the play runs. Each takes its CPU time from the play.
_PACE = 0.5
_JUST_NOW = 0.05
_SOON, _NOW = 1, 2
_STEPS = ("next", "step", "finish")
_ANSWERS = ("explain", "preview", "time")


class MainScreen(Screen[None]):
    AUTO_FOCUS = "#tasks"
    BINDINGS: ClassVar[list[BindingType]] = [
        *(
            Binding(c.key, f"key('{c.name}')")
            for c in COMMANDS.values()
            if len(c.key or "") == 1 and c.key
        ),
        *(Binding(key, action) for key, _, action in VIEWS),
        Binding("escape", "back"),
        Binding("pageup", "page_console(-1)"),
        Binding("pagedown", "page_console(1)"),
        Binding("a", "answer"),
        Binding("w", "console('why ')"),
    ]

    def __init__(
        self, console: Console, script: Sequence[str], lend_terminal: Callable[[], None]
    ) -> None:
        super().__init__(id="main")
        self.session = session = console.session
        self.view, self.worker, self._lend_terminal = View(console), Worker(self), lend_terminal
        self.view.update()
        self.panels = Panels(self.view, self.worker)
        self.commander = Commander(self.view, self.worker, self.panels.console, script, self._reply)
        self.prompt = PromptLine(self.panels, self.commander)
        self.banner = Bar(lambda _: [Span(f" {header.warnings(session)}", "warn")], "caution")
        self.status = Bar(self._status, "here")
        self.bars = [
            Bar(partial(header.header, self.view), "band"),
            self.banner,
            self.status,
            Bar(
                lambda w: (
                    self.prompt.footer() if self.prompt.display else hints.footer(self.view, w)
                ),
                "band",
            ),
        ]
        self._thread = threading.get_ident()
        self._wanted = self._problems = self._noticed = 0
        self._leaving = False
        self._asked: Prompt | None = None
        self._moment: object = None
        self._arrived = 0.0

    def compose(self) -> ComposeResult:
        yield from (*self.bars[:2], self.panels, self.status, self.prompt, self.bars[3])

    def on_mount(self) -> None:
        self.view.console.on_change = self._changed
        self._unsubscribe = self.session.subscribe(lambda _: self._changed())
        self.set_interval(1, self._tick)
        self.sync()

    def on_unmount(self) -> None:
        self.view.console.on_change = lambda: None
        self._unsubscribe()
        self.worker.close()

    def _changed(self) -> None:
        """Called from any thread, however often: at most one repaint is ever waiting."""
        status = self.session.status()
        ours = threading.get_ident() == self._thread
        urgent = ours or status.prompts or status.at_rest or status.terminal_wanted
        self._want(_NOW if urgent else _SOON)

    def _want(self, want: int) -> None:
        if want > self._wanted:
            self._wanted = want
            later = partial(self.set_timer, _PACE, self.catch_up)
            self.call_later(self.catch_up if want == _NOW else later)

    def catch_up(self) -> None:
        if self._wanted:
            self.sync()

    def _tick(self) -> None:
        if not self.session.status().at_rest:  # elapsed times
            self._want(_SOON)

    def sync(self) -> None:
        self._wanted = 0
        if self.session.status().terminal_wanted:
            self._lend_terminal()
        self.view.update()
        session, status = self.session, self.view.status
        if status.state is State.ENDED and (self._leaving or not session.summary.steps):
            self.app.exit(self.app.return_value)
            return
        if (status.state, status.pause) != self._moment:
            self._moment, self._arrived = (status.state, status.pause), time.monotonic()
            self._arrive()
        self.commander.catch_up()
        if len(notices := session.notices()) > self._noticed:
            self._noticed, last = len(notices), notices[-1]
            if (
                isinstance(last, Wrote)
                and self.panels.tab is self.panels.result
                and self.view.following
            ):
                self.panels.bring(self.panels.output)
            elif isinstance(last, Looked) and not self.prompt.display:
                self.panels.bring(self.panels.result)
            elif isinstance(last, Planned):
                self.panels.bring(self.panels.console)
        self._ask()
        self.banner.display = bool(header.warnings(session))
        self.status.display = not self.prompt.display
        if status.state is State.RUNNING and time.monotonic() - self._arrived < _JUST_NOW:
            # The header says that it runs; a short task ends before the rest must.
            self._want(_SOON)
        else:
            self.panels.sync()
        for bar in self.bars:
            bar.sync()

    def _arrive(self) -> None:
        """The play has paused, gone on or ended."""
        session, panels, status = self.session, self.panels, self.view.status
        self.view.peek = None
        if not status.at_rest:
            return
        before, self._problems = self._problems, len(session.summary.roots(Severity.PROBLEM))
        broken = session.summary.steps_with("failed", "unreachable")
        if (
            status.state is State.ENDED
            and session.debugger
            and broken
            and not (status.pause and status.pause.focus)
        ):
            self.view.select(broken[0], session.summary.groups(broken[0])[0].hosts.first)
        failed = self.view.held or (status.state is State.ENDED and bool(self.view.failures))
        said = self.commander.said
        if failed or (said and not said.tone):  # a plain reply to the command that led here
            self.commander.said = None
        if failed:
            self.view.select_failed_item()
            self.view.peek_at_culprit()
        if not self.prompt.display and panels.zoom is None:
            if self._problems > before and (self.view.troubled or not failed):
                panels.bring(panels.findings)
            elif failed:
                panels.bring(panels.result)
        if status.state is State.ENDED and session.summary.run.error:
            self.commander.say(session.summary.run.error, "bad")
        if status.state is State.ENDED and (
            command := resume_command(session.summary, session.path)
        ):
            panels.console.write(f"To go on from here: {command}", "accent")

    def _status(self, width: int) -> Line:
        said, focused = self.commander.said, self.focused
        urgent = hints.urgent(self.view, width)
        if said and not (self.view.status.prompts or self.view.status.state is State.STOPPING):
            return [said]
        if isinstance(focused, Rows) and focused is not self.panels.tasks and not urgent:
            return hint(f" {focused.HINT}", "dim")
        return urgent or hints.advice(self.view)

    def on_descendant_focus(self) -> None:
        self.status.sync()

    def acknowledge(self) -> None:
        """Any key clears the last message from the status line."""
        if self.commander.said:
            self.commander.said = None
            self.status.sync()

    def _ask(self) -> None:
        waiting, top = self.session.status().prompts, self.app.screen
        if isinstance(top, Question):
            if top.prompt not in waiting:
                top.dismiss(None)
        elif waiting and waiting[0] is not self._asked:
            self._asked = waiting[0]
            self.app.push_screen(Question(waiting[0], self._answer), lambda _: self._changed())

    def _answer(self, prompt: Prompt, text: str | None) -> None:
        try:
            self.session.answer(prompt, text)
        except UsageError as error:
            self.commander.say(str(error), "bad")

    def action_answer(self) -> None:
        self._asked = None
        self._ask()

    def on_run(self, message: Run) -> None:
        if message.line.startswith("print "):
            self.panels.bring(self.panels.console)
        self.commander.run(message.line)

    def on_say(self, message: Say) -> None:
        self.commander.said = Span(f" {message.text}")
        self.status.sync()

    def _reply(self, reply: Reply, scripted: bool) -> None:
        if reply.action == "quit":
            self.leave(ask=not scripted)
        elif reply.action == "rewind":
            self._leaving, self.commander.script = True, deque()  # the rest is for the next run
            self.app.exit(reply.spec)
        elif reply.secret is not None:
            self.app.push_screen(Secret(reply.secret))
        elif reply.origins and not scripted:
            self.commander.said = None
            self.app.push_screen(Why(reply.origins, self.view.host), self._jump)
        elif reply.action == "help" and not scripted:
            self.action_help()
        elif "\n" in reply.text:
            self.panels.bring(self.panels.console)

    def _jump(self, definition: Definition | None) -> None:
        if self.prompt.display and not self.prompt.line.value:
            self.prompt.close()
        if definition:
            path = definition.where.rpartition(":")[0] or definition.where
            self.view.peek = Place(definition.source, path, definition.line, definition.line)
            self.panels.bring(self.panels.source)
            self.sync()

    def leave(self, ask: bool = True) -> None:
        session = self.session
        if session.status().state is State.ENDED:
            self.app.exit()
        elif self._leaving or not ask or not session.summary.steps:
            again, self._leaving = self._leaving, True
            self.commander.script.clear()
            session.stop(interrupt=again)
            self.sync()
        elif not isinstance(self.app.screen, Leave):
            self.app.push_screen(Leave(), lambda yes: self.leave(ask=False) if yes else None)

    def action_key(self, name: str) -> None:
        if name == "quit":  # not through the worker, which may be waiting on a slow expression
            self.leave()
        elif name == "help":
            self.action_help()
        elif name == "break":
            self.action_breakpoint()
        elif name == "give-up" and self.view.status.state is State.RUNNING:
            host = self.view.summary.hosts[running_host(self.view.console, "")]
            run = partial(self._press, name, f"give-up {host}")
            self.app.push_screen(GiveUp(host), lambda yes: run() if yes else None)
        elif name in ("edit", "until"):
            peek = self.view.peek
            place = f"{peek.path}:{peek.line}" if peek else ""
            if name == "until" and self.panels.source.has_focus:
                place = self.panels.source.where
            if name == "until" and not place:
                self.post_message(Say("Put the cursor on a task ahead, and `u` runs to it."))
            else:
                self._move(name, f'until "{place}"' if name == "until" else f"edit {place}")
        else:
            self._move(name, name)

    def _move(self, name: str, line: str) -> None:
        """Ask first, if it would let a held host fail."""
        pause, cursor = self.view.status.held, self.view.cursor
        ahead = name == "divergence" and any(
            f.step > cursor.step for f in self.view.summary.roots(Severity.PROBLEM)
        )
        runs = name in ("continue", "until", "divergence") or (
            name in _STEPS and pause and cursor.step >= pause.step
        )
        if not (pause and self.view.held and runs and not ahead):
            self._press(name, line)
            return

        def chosen(choice: str | None) -> None:
            if choice:
                self._press(*((name, line) if choice == "fail" else (choice, choice)))

        hosts = marks.host_names(self.view.summary, HostSet(sum(1 << host for host in pause.hosts)))
        self.app.push_screen(LetFail(hosts, wording.handlers_at_risk(self.view.summary)), chosen)

    def _press(self, name: str, line: str) -> None:
        panels = self.panels
        if name != "edit":
            self.view.peek = None
        if panels.zoom is None and name == "divergence":
            panels.bring(panels.findings)
        elif panels.zoom is None and name in _ANSWERS:
            panels.bring(panels.console)
        elif panels.zoom is None and panels.tab is panels.console:
            panels.bring(panels.result)
        self.commander.run(line, echo=False)

    def action_copy(self) -> None:
        panel = self.focused if self.focused is not self.panels.tasks else self.panels.tab
        text = panel.value if isinstance(panel, Rows) else None
        if text:
            self.app.copy_to_clipboard(text)
        self.post_message(
            Say(f"Copied {plural(len(text), 'character')}." if text else "Nothing to copy here.")
        )

    def action_help(self) -> None:
        self.app.push_screen(Help())

    def action_breakpoint(self) -> None:
        source, peek = self.panels.source, self.view.peek
        if source.has_focus:
            self.commander.run(f"toggle {source.where}")
        elif peek:
            self.commander.run(f"toggle {peek.path}:{peek.line}")
        else:
            self.commander.run("break")

    def action_console(self, text: str = "") -> None:
        self.panels.bring(self.panels.console)
        self.prompt.open(searching=False, text=text)

    def action_page_console(self, by: int) -> None:
        self.panels.console.scroll_row(self.panels.console.top + by * self.panels.console.page)
        self.panels.console.sync()

    def action_search(self) -> None:
        self.prompt.open(searching=True)

    def _enter(self, panel: Rows, zoom: bool = False) -> None:
        self.panels.bring(panel, zoom)
        self.set_focus(panel)
        self.sync()

    def action_tab(self, name: str) -> None:
        if name == "console":
            self.action_console()
        else:
            self._enter(self.panels.named(name))

    def action_pane(self, number: int) -> None:
        panels, pane = self.panels, self.panels.panes[number]
        if panels.zoom is pane:
            self.action_back()
        else:  # where the panes are tabs, the first press only turns to the tab
            self._enter(pane, zoom=pane.display or panels.zoom is not None)

    def action_zoom(self, name: str = "") -> None:
        panel = self.panels.named(name) if name else self.focused
        if self.panels.zoom is panel:
            self.action_back()
        elif isinstance(panel, Rows):
            self._enter(panel, zoom=True)

    def action_back(self) -> None:
        if self.prompt.display:
            self.prompt.cancel()
        else:
            self.view.peek = None
            self._enter(self.panels.tasks)

    def action_host(self, number: int) -> None:
        self.view.select(host=number)

    def action_cycle(self, by: int) -> None:
        hosts.cycle(self.view, by)

    def action_column(self, number: int) -> None:
        self.panels.map.point(number)
