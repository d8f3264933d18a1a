"""What every session can do. The defaults are those of a run that is over."""

from __future__ import annotations

import abc
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Self

from pbdebug.model import Cell, Finding, Step, UsageError
from pbdebug.model.exits import PROBLEM_FOUND
from pbdebug.session.board import Board
from pbdebug.session.breakpoints import Breakpoints
from pbdebug.session.editor import open_in_editor
from pbdebug.session.views import Activity, Cursor, Editor, Pause, Prompt, Reply, Variable

if TYPE_CHECKING:
    from pbdebug.session.debugger import Debugger


class Session(abc.ABC):
    """Reading is quick and safe from any thread. Only methods that say so wait for Ansible."""

    #: Steps and mends the play. None where there is no play.
    debugger: Debugger | None = None

    def __init__(self, board: Board, path: Path | None) -> None:
        self.board = board
        #: The recording; None for a diff.
        self.path = path
        self.cursor = Cursor()
        #: Set by `host all`: mending then applies to every host.
        self.all_hosts = False
        self.breakpoints = Breakpoints()
        #: starting, running, paused, stopping or ended.
        self.state = "ended"
        self.pause: Pause | None = None
        #: The tasks still ahead in this play. Dynamic includes add theirs when they are read.
        self.upcoming: list[Step] = []
        self.later_plays: list[str] = []
        self.prompts: list[Prompt] = []
        #: Lines for the console that no command asked for: watches, breakpoint warnings, notices.
        self.messages: list[str] = []
        #: Watched expressions and their latest values, as text.
        self.watches: dict[str, str] = {}
        #: Called from any thread, often, after anything has changed. It must not block.
        self.on_change: Callable[[], None] = lambda: None
        #: A front end that owns the terminal replaces this with one that releases it first.
        self.editor: Editor = open_in_editor
        #: Whether `reveal` is allowed: only where the value goes to a screen and nowhere else.
        self.can_reveal = False
        self.lock = threading.RLock()

    @abc.abstractmethod
    def cell(self, step: int, host: int, side: int) -> Cell | None: ...

    @abc.abstractmethod
    def source(self, name: str) -> str | None:
        """A file's masked text, by `Step.source` or `Definition.source`."""

    @abc.abstractmethod
    def output_length(self, side: int) -> int: ...

    @abc.abstractmethod
    def output(self, side: int, start: int, count: int) -> list[str]:
        """Lines of what ansible-playbook printed, without colours. Only live sides have any."""

    @abc.abstractmethod
    def variables(self, step: int, host: int) -> list[Variable]:
        """By name. On the paused step it waits for Ansible, which renders them without lookups."""

    def cells(self, step: int, host: int) -> tuple[Cell | None, Cell | None]:
        return self.cell(step, host, 0), self.cell(step, host, 1)

    def arguments(self, step: int, host: int) -> list[tuple[str | None, list[Variable]]]:
        """The paused task's arguments as they will be rendered, by loop item. Waits for Ansible."""
        return []

    def activity(self, step: int, host: int) -> Activity | None:
        return None

    def unfinished_jobs(self) -> list[tuple[str, str]]:
        """Host and job file of each async job that was started and not seen to finish."""
        return []

    def execute(self, line: str) -> Reply:
        """Run one console command. It may wait for an answer from Ansible, but never for a task.

        Raises UsageError for a wrong command, which leaves the play as it was.
        """
        from pbdebug.session import commands

        try:
            return commands.execute(self, line)
        finally:
            self.on_change()

    def select(self, step: int | None = None, host: int | None = None, item: int = 0) -> None:
        """Move the cursor. Choosing a host ends `host all`."""
        if host is not None:
            self.all_hosts = False
        self.cursor = Cursor(
            self.cursor.step if step is None else step,
            self.cursor.host if host is None else host,
            item,
        )
        self.on_change()

    def show(self, finding: Finding) -> None:
        self.select(finding.step, finding.host, finding.item)

    def answer(self, prompt: Prompt, text: str | None) -> None:
        """None is end of input."""
        raise UsageError("Nothing is asking.")

    def stop(self, interrupt: bool = False) -> None:  # noqa: B027
        """Start no further task. With `interrupt`, also end the running one, as Ctrl-C would."""

    def close(self) -> None:  # noqa: B027
        """Stop the play if it is still going, wait for it, and close the recording."""

    def exit_status(self) -> int:
        return PROBLEM_FOUND if self.board.roots("problem") else 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
