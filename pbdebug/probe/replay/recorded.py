"""One recorded item, with its secrets where they were kept, and how today's call differs from it."""

from __future__ import annotations

import json
import re
from typing import Any, NamedTuple

from ..rows import Mismatch, RecordedItem
from ..secrets import values
from ..terms import TOKEN
from . import answers, inputs, keeping, sent
from .answers import Answer

#: Among a lookup's terms, for its keyword options. Format 2 did not record them.
OPTIONS = "(options)"


def is_whole(value: Any) -> bool:
    text = json.dumps(value)
    return not (TOKEN.search(text) or "[cut: " in text)


def same_terms(old: Any, new: list[Any]) -> bool:
    has_options = not isinstance(old, list) or any(
        isinstance(each, dict) and OPTIONS in each for each in old[-1:]
    )
    return sent.alike(old, new if has_options else new[:-1])


class Leeway(NamedTuple):
    """How a call may differ from the recorded one, and still be the same."""

    ignored: tuple[str, ...] = ()
    #: For work that is done once for the play: the host that did it, and the one that would now.
    hosts: tuple[str, str] = ("", "")

    def ignoring(self, name: str) -> Leeway:
        return self._replace(ignored=(*self.ignored, name))

    def as_this_host(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self.as_this_host(each) for key, each in value.items()}
        if isinstance(value, list):
            return list(map(self.as_this_host, value))
        before = rf"(?<![^\W_]){re.escape(self.hosts[0])}(?![^\W_])"
        return re.sub(before, lambda _: self.hosts[1], value) if isinstance(value, str) else value


class Recorded:
    def __init__(self, item: RecordedItem) -> None:
        self.status, self._digests = item.status, item.digests or {}
        self._closed = "" if item.sealed else keeping.why_no_late_secrets()
        parts = keeping.with_late_secrets([item.sent, item.calls, item.nondeterminism])
        if item.sealed:
            try:
                parts = keeping.unseal(item.sealed)
            except keeping.Closed as error:
                self._closed = str(error)
        self.sent: sent.Sent | None = parts[0]
        # A secret that was learned late has left its token in what was first kept whole.
        self.calls: list[Answer] | None = parts[1] if is_whole(parts[1]) else None
        self.draws: list[Any] = parts[2]

    @property
    def reported_a_change(self) -> bool:
        """Whatever became of the task."""
        return bool(self.calls and self.calls[-1]["result"].get("changed"))

    def lacking(self, what: str) -> Mismatch:
        if self._closed:
            return Mismatch("lacking", f"{what} holds a secret: {self._closed}", [])
        return Mismatch("lacking", f"{what} was not kept: it holds a secret or is too large", [])

    def difference(self, now: sent.Sent, task: Any, leeway: Leeway) -> Mismatch | None:
        old, ignored = self.sent or {}, leeway.ignored
        names = sent.differing(old, now, ignored)
        if names and leeway.hosts[0]:
            names = [
                n for n in sent.differing(leeway.as_this_host(old), now, ignored) if n in names
            ]
        if self._digests.get("") == sent.digest(""):
            names += [
                name
                for name in self._masked(ignored)
                if name not in names
                and self._digests.get(name, "") not in ("", sent.digest(now.get(name)))
            ]
        if not names:
            return None
        if all(name.endswith(inputs.TIME) for name in names):
            return Mismatch(
                "lacking", "its large source file has been written since, and may have changed", []
            )
        names = [name for name in names if not name.endswith(inputs.TIME)]
        module = str(task.resolved_action or task.action)
        shown = (sent.masked(each, module, bool(task.no_log)) for each in (old, now))
        if sent.CONTENT in names:
            what = "what it writes has"
        else:
            what = (
                "its source file has" if any(map(inputs.is_file, names)) else "its arguments have"
            )
        return Mismatch("changed", f"{what} changed", sent.lines(names, *shown))

    def _masked(self, ignored: tuple[str, ...]) -> list[str]:
        every = (self.sent or {}).items()
        return [n for n, value in every if n not in ignored and TOKEN.search(json.dumps(value))]

    def unchecked(self, ignored: tuple[str, ...]) -> Mismatch | None:
        """If it sends a secret of which neither the value nor a digest can be compared."""
        checked = self._digests if self._digests.get("") == sent.digest("") else {}
        if all(name in checked for name in self._masked(ignored)):
            return None
        why = f": {self._closed}" if self._closed else ""
        return Mismatch(
            "lacking",
            f"it sends a secret, and the recording cannot tell if that has changed{why}",
            [],
        )


def gone(answer: Answer, module: str) -> Mismatch | None:
    path = answers.left_nothing(answer, module)
    reason = f"the file that it fetched has gone: {values.text(path)}"
    return Mismatch("lacking", reason, []) if path else None
