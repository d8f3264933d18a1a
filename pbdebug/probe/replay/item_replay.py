"""One loop item, or one task without a loop: answered from the recording, or live and recorded."""

from __future__ import annotations

import json
from typing import Any, Callable, Literal

from ansible import context
from ansible.errors import AnsibleError

from .. import compat
from ..context import run
from ..faults import intended, shielded
from ..protocol import TOKEN, Mismatch, RecordedItem
from ..secrets import values
from ..secrets.walking import leaves
from ..transport import link
from . import answers, resume_key, sent
from .answers import Answer

#: Is given a mismatch and whether there is a result to keep. Says run or keep, or does not return.
Resolve = Callable[[Mismatch, bool], str]
#: A random value or a lookup that may have an effect; or one that only reads a store of secrets.
Draw = Literal["random", "lookup", "store"]
#: Before the name of a filter, to tell it from a lookup.
FILTER = "|"
_UNKNOWN = "Unknown: the recording does not hold this."


def offline() -> bool:
    return run.settings["tape"] == "offline"


def _is_whole(value: Any) -> bool:
    text = json.dumps(value)
    return not (TOKEN.search(text) or "[cut: " in text)


def _kept(value: Any) -> Any:
    """None if it holds a secret, or is too large."""
    shown = values.plain(value)
    return shown if _is_whole(shown) else None


class ItemReplay:
    def __init__(self, item: int, label: str | None, resolve: Resolve) -> None:
        self.item, self._label, self._resolve = item, label, resolve
        #: Whether its actions reach the host.
        self.live = not offline()
        #: Whether one has.
        self.acted = False
        #: Whether it must report a change, to notify the handlers that an earlier run of it did.
        self.notifies = False
        #: What is not compared with the recorded call.
        self.ignored: tuple[str, ...] = ()
        self._old: RecordedItem | None = None
        #: A mismatch that stands from the start, and is raised once the task would do something.
        self._standing: Mismatch | None = None
        self._mismatch: Mismatch | None = None
        self._opened = False
        self._unused: list[Any] = []
        self._sent: sent.Sent | None = None
        self._calls: list[Answer] | None = []
        self._nondeterminism: list[tuple[str, Any, Any, Draw]] = []

    def follow(self, old: RecordedItem | None, standing: Mismatch | None = None) -> None:
        self.live, self._old, self._standing = False, old, standing
        if old and old.sealed and resume_key.has_key() and (parts := resume_key.unseal(old.sealed)):
            self._old, self._opened = (
                old._replace(sent=parts[0], calls=parts[1], nondeterminism=parts[2]),
                True,
            )
        # A secret that was learned late has left its token in what was first kept whole.
        elif old and not _is_whole(old.calls):
            self._old = old._replace(calls=None)
        self._unused = list(self._old.nondeterminism) if self._old else []

    def _lacking(self, what: str) -> Mismatch:
        if self._old and self._old.sealed and not self._opened:
            why = (
                "this --resume-key does not open it"
                if resume_key.has_key()
                else "give its --resume-key"
            )
            return Mismatch("lacking", f"{what} holds a secret: {why}", [])
        return Mismatch(
            "lacking",
            f"{what} was not kept: it holds a secret (see --resume-key) or is too large",
            [],
        )

    def _settle(self, mismatch: Mismatch, can_keep: bool) -> None:
        """Afterwards it is live, or goes on with what the recording has."""
        self._standing = None
        if not offline():
            self.live = self._resolve(mismatch, can_keep) == "run"
        elif mismatch.kind != "moved" and self._mismatch is None:
            if mismatch.kind in ("cut", "lacking"):
                self._resolve(mismatch, False)
            self._mismatch = mismatch

    def draw(self, name: str, terms: Any, kind: Draw, run: Callable[[], Any]) -> Any:
        found = [] if self.live else self._recorded_draw(name, terms, kind)
        if found:
            value = compat.untrusted(json.loads(json.dumps(found[0])))
        elif offline() and kind != "random" and not name.startswith(FILTER):
            raise intended(AnsibleError(f"{_UNKNOWN} It is lookup('{name}')."))
        else:
            value = run()
        if isinstance(value, (str, int, float, list, dict)):
            with shielded("keeping a lookup's value"):
                self._nondeterminism.append((name, terms, values.plain(value, reveal=True), kind))
        return value

    def _recorded_draw(self, name: str, terms: Any, kind: Draw) -> list[Any]:
        def first(nondeterminism: Any) -> Any:
            return next(
                (d for d in nondeterminism if d[0] == name and sent.alike(d[1], terms)), None
            )

        if (found := first(self._unused)) is not None:
            self._unused.remove(found)
        elif self._old:  # versions differ in how often they render one template
            found = first(reversed(self._old.nondeterminism))
        if found and found[2] is not None and _is_whole(found[2]):
            return list(found[2])
        if kind == "store" and (name.startswith(FILTER) or not offline()):
            return []
        if found:
            self._settle(self._lacking(f"the value of {name}"), False)
        elif kind != "random":
            self._settle(
                self._standing
                or Mismatch("changed", f"it now runs lookup('{name}') on other terms", []),
                False,
            )
        return []

    def call(
        self,
        action: Any,
        describe: Callable[[], sent.Sent],
        run: Callable[[], Any],
        side_effects: list[Any],
    ) -> Any:
        """`side_effects` gains what the action does past its result."""
        first = self._sent is None
        if first:
            self._sent = {}
            with shielded("noting what a task sends"):
                self._sent = describe()
        if not self.live and (answer := self._recorded_call(action, first)) is not None:
            self._keep(lambda: answer)
            return answers.give(answer, action)
        self.acted = True
        try:
            result = run()
        except Exception as error:
            raised = error
            self._keep(lambda: answers.of_error(raised))
            raise
        if self.notifies and isinstance(result, dict) and not result.get("failed"):
            result["changed"] = True
        whole = self._label is not None and bool(action._task.register)
        self._keep(lambda: {**answers.of_result(result, whole), answers.SIDE_EFFECTS: side_effects})
        return result

    def _keep(self, answer: Callable[[], Answer]) -> None:
        calls, self._calls = self._calls, None
        if calls is not None:
            with shielded("keeping a result"):
                self._calls = [*calls, answer()]

    def _recorded_call(self, action: Any, first: bool) -> Answer | None:
        """None if it is to run."""
        old, done = self._old, len(self._calls or ())
        answer = old.calls[done] if old and old.calls and done < len(old.calls) else None
        mismatch = self._compare(action, answer) if first else None
        if answer is None and mismatch is None:
            mismatch = Mismatch("changed", "it now makes more attempts than it did", [])
        if mismatch:
            self._settle(mismatch, answer is not None)
        if self.live or answer:
            return None if self.live else answer
        self._calls, status = None, old.status if old else ""
        unknown = {"msg": _UNKNOWN, "changed": status == "changed", "failed": status == "failed"}
        unknown.update({"skipped": True} if action._task.async_val else {})
        return {"result": unknown, "split": [], "environment": []}

    def _compare(self, action: Any, answer: Answer | None) -> Mismatch | None:
        old, now, task = self._old, self._sent or {}, action._task
        if self._standing and not (offline() and self._standing.kind == "moved"):
            return self._standing
        if old is None or old.sent is None:
            return Mismatch("new", "it was skipped, or ran no module, in the recorded run", [])
        if offline() or context.CLIARGS.get("check"):
            self.ignored += (sent.ADDRESS,) if offline() else (sent.CHECK,)
        if names := sent.differing(old.sent, now, self.ignored):
            shown = (
                sent.masked(each, _module(task), bool(task.no_log)) for each in (old.sent, now)
            )
            what = (
                "what it writes has"
                if sent.CONTENT in names
                else "its source file has"
                if sent.SOURCE in names
                else "its arguments have"
            )
            return Mismatch("changed", f"{what} changed", sent.lines(names, *shown))
        if answer is None:
            return self._lacking("its result")
        if not offline() and (path := answers.left_nothing(answer, now.get("(module)", ""))):
            return Mismatch(
                "lacking", f"the file that it fetched has gone: {values.text(path)}", []
            )
        if not _is_whole(old.sent) and not offline():
            name = values.text(task.name or task.action)
            link.send(
                {
                    "t": "notice",
                    "text": f"'{name}' was replayed. It sends a secret, and only --resume-key can tell whether that has changed.",
                }
            )
        return None

    def take(self, status: str, task: Any, hidden: bool) -> RecordedItem | None:
        """Once the task's secrets are known. None if there is nothing to keep."""
        if self._sent is None and not self._nondeterminism and not self._mismatch:
            return None
        nondeterminism = [
            [
                name,
                "<secret:000000>" if hidden else values.plain(terms),
                None if hidden or kind == "store" else _kept([value]),
            ]
            for name, terms, value, kind in self._nondeterminism
        ]
        sealed = None
        if resume_key.has_key():  # always, as a secret may come to light only later
            parts = [self._sent, self._calls, [[n, t, [v]] for n, t, v, _ in self._nondeterminism]]
            if _is_whole(self._calls):
                texts = [str(leaf) for _, leaf in leaves(parts)]
                sealed = resume_key.seal(parts, resume_key.secrets_in(texts))
        return RecordedItem(
            self.item,
            self._label,
            status,
            None if self._sent is None else sent.masked(self._sent, _module(task), hidden),
            None if hidden else _kept(self._calls),
            nondeterminism,
            sealed,
            self._sent is not None and not self.acted,
            self._mismatch,
        )


def _module(task: Any) -> str:
    return str(task.resolved_action or task.action)
