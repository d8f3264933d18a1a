"""What happened earlier on one host, where a rule needs it as evidence."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from pbdebug.model import Cell, Engine, Step, Trace, failed, failures, outcome

#: By the `timeout` keyword.
TIMED_OUT = re.compile(r"Timed out after \d+ second|failed to execute in the expected time frame")


@dataclass
class History:
    #: Each account that Mitogen keeps a process for, with the task that started it.
    accounts: dict[str, Step] = field(default_factory=dict)
    #: The latest task that was given a `umask` in Mitogen's interpreter.
    umask: Step | None = None
    #: The latest task that its `timeout` has cut short.
    timed_out: Step | None = None
    #: For each side, the tasks that reported a change and notify a handler.
    notifiers: tuple[list[Step], list[Step]] = field(default_factory=lambda: ([], []))

    def note_trace(self, step: Step, trace: Trace) -> None:
        if trace.engine != Engine.MITOGEN or trace.delegate or trace.fault:
            return
        if trace.become and trace.become.method and trace.become.user:
            self.accounts.setdefault(str(trace.become.user), step)
        given = {node.path.rpartition(".")[2] for call in trace.arguments for node in call.nodes}
        if "umask" in given:
            self.umask = step

    def note_task(self, step: Step, cells: Sequence[Cell | None]) -> None:
        for side, cell in enumerate(cells):
            if cell and outcome(cell.status) == "changed" and step.notifies:
                self.notifiers[side].append(step)
            if cell and failed(cell.status) and TIMED_OUT.search(failures.of_cell(cell)):
                self.timed_out = step
        if step.resets and any(cell and cell.status == "ok" for cell in cells):
            self.accounts, self.umask, self.timed_out = {}, None, None

    def notifier(self, side: int, handler: Step) -> Step | None:
        """The latest task that notified this handler on that side."""
        earlier = reversed(self.notifiers[side])
        return next(
            (step for step in earlier if any(map(handler.answers, step.notifies or ()))), None
        )
