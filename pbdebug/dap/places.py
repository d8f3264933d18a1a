"""Files and lines, as the editor counts and finds them."""

from __future__ import annotations

import os

from pbdebug.dap.wire import Body
from pbdebug.session.api import Session


class Places:
    def __init__(self) -> None:
        #: The editor's numbers for a file's first line and a line's first column.
        self.first_line = self.first_column = 1
        self._names: list[str] = []

    def ours(self, line: int) -> int:
        return line + 1 - self.first_line

    def theirs(self, line: int) -> int:
        return line - 1 + self.first_line

    def of(self, session: Session, where: str) -> Body:
        """`where` is FILE:LINE. A recording has its own masked copy of the file, and the editor is shown that."""
        path, _, line = where.rpartition(":")
        if not (path and line.isdigit()):
            return {}
        source: Body = {
            "name": os.path.basename(path),
            "path": os.path.join(session.summary.run.directory, path),
        }
        kept = (step.source for step in session.summary.steps if step.path == path)
        if session.debugger is None and (name := next(kept, None)):
            self._names += [name] if name not in self._names else []
            source["sourceReference"] = self._names.index(name) + 1
        return {"source": source, "line": self.theirs(int(line)), "column": self.first_column}

    def text(self, session: Session, reference: int) -> str | None:
        return (
            session.source(self._names[reference - 1])
            if 0 < reference <= len(self._names)
            else None
        )
