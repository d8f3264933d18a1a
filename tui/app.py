"""The application: it owns the terminal, and gives it back for an editor, a signal or the end."""

from __future__ import annotations

import asyncio
import contextlib
import signal
from collections.abc import Sequence
from typing import ClassVar

from textual import events
from textual.app import App, SuspendNotSupported
from textual.binding import Binding, BindingType

from pbdebug.console import Console
from pbdebug.model import UsageError
from pbdebug.probe import log
from pbdebug.session.api import Session
from pbdebug.tui import theme
from pbdebug.tui.console import Typed
from pbdebug.tui.dialogs import Dialog, Why
from pbdebug.tui.help import Palette
from pbdebug.tui.messages import Say
from pbdebug.tui.screen import MainScreen

_SIGNALS = (signal.SIGTERM, signal.SIGHUP, signal.SIGINT)


class DebuggerApp(App[str]):
    """It exits with the task to rewind to, if that is asked for."""

    TITLE = "pbdebug"
    CSS_PATH = "app.tcss"
    COMMANDS: ClassVar = {Palette}
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+c", "interrupt", priority=True),
        Binding("ctrl+z", "suspend_process", priority=True),
    ]
    main: MainScreen

    def __init__(self, session: Session, commands: Sequence[str] = ()) -> None:
        super().__init__()
        self.session, self._script = session, commands
        self._debug_console = Console(session)
        self._editor, self._edited = self._debug_console.editor, False
        self._debug_console.editor, self._debug_console.can_reveal = self._edit, True
        self.register_theme(theme.DARK)
        self.register_theme(theme.LIGHT)
        self.theme = theme.preferred()

    def get_default_screen(self) -> MainScreen:
        self.main = MainScreen(self._debug_console, self._script, self._lend_terminal)
        return self.main

    def on_load(self) -> None:
        if not self.is_headless:
            for number in _SIGNALS:
                asyncio.get_running_loop().add_signal_handler(number, self._signalled, number)

    async def on_event(self, event: events.Event) -> None:
        """Finish with each key before the next.

        Textual sends a burst of keys to whatever had the focus when it began. Over a slow link,
        `:print` would then be taken as the keys for back, retry and next.
        """
        ours = self.screen_stack and isinstance(self.screen, MainScreen | Dialog)
        if not (isinstance(event, events.Key) and ours) or event.is_forwarded:
            await super().on_event(event)
            return
        self.main.acknowledge()
        if (
            isinstance(self.screen, Why)
            and event.is_printable
            and (self.main.prompt.display or event.key == "colon")
        ):
            # The user is typing the next command, and none of its letters may be taken for a key.
            await self.pop_screen()
            if not self.main.prompt.display:
                self.main.action_console()
            elif event.character and event.key != "colon":
                self.main.prompt.line.insert_text_at_cursor(event.character)
            return
        if isinstance(self.focused, Typed) and event.is_printable and event.character:
            self.focused.replace(event.character, *self.focused.selection)
        elif not await self._check_bindings(event.key, priority=True):
            await self._check_bindings(event.key)
            self.main.catch_up()

    def _signalled(self, number: int) -> None:
        if number == signal.SIGINT and self._edited:  # Ctrl-C, meant for the editor
            return
        if self.session.status().state != "ended":
            self.session.stop()
        self.exit()

    def _lend_terminal(self) -> None:
        """For a program of Ansible's that asks on /dev/tty, such as a vault script."""
        with contextlib.suppress(SuspendNotSupported), self.suspend():
            self.session.lend_terminal()

    def _edit(self, path: str, line: int) -> None:
        """Called on the worker's thread."""
        if error := self.call_from_thread(self._suspend_for_editor, path, line):
            raise error

    def _suspend_for_editor(self, path: str, line: int) -> Exception | None:
        def attempt() -> Exception | None:
            # An exception that left `suspend` would leave the screen suspended.
            try:
                self._editor(path, line)
            except Exception as error:
                log.fault("drawing", error)
                return error
            return None

        if self.is_headless:
            return attempt()
        self._edited = True
        try:
            with self.suspend():
                return attempt()
        except SuspendNotSupported:
            return UsageError("This terminal cannot be handed to an editor.")
        finally:
            self.set_timer(0.5, lambda: setattr(self, "_edited", False))

    def action_interrupt(self) -> None:
        main, status = self.main, self.session.status()
        if status.state in ("starting", "running") and not status.prompts:
            main.commander.run("interrupt", echo=False)
        elif status.state == "stopping" or status.prompts:
            main.leave()
        elif main.prompt.display:
            main.prompt.cancel()
        else:
            main.post_message(Say("Nothing is running. Press q to quit."))

    async def action_quit(self) -> None:
        self.main.leave()

    def action_switch_theme(self) -> None:
        self.theme = (theme.LIGHT if self.current_theme.dark else theme.DARK).name

    def _fatal_error(self) -> None:
        # Textual's own traceback prints local variables, and one may be a password.
        self._close_messages_no_wait()


def run(session: Session, commands: Sequence[str] = ()) -> str | None:
    """Return when the user has quit, or with the task to rewind to. The caller closes the session.

    If `commands` is a deque, it is left holding those that have not run.
    """
    handlers = {number: signal.getsignal(number) for number in _SIGNALS}
    app = DebuggerApp(session, commands)
    try:
        # A loop of our own, because closing it is what removes its signal handlers.
        asyncio.run(app.run_async())
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if app._exception:
        raise app._exception
    return app.return_value
