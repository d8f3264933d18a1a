"""One loop item, or one task without a loop: answered from the recording, or live and recorded."""

from __future__ import annotations

import json
from typing import Any, Callable, Literal, NamedTuple

from ansible import context
from ansible.errors import AnsibleConnectionFailure, AnsibleError

from .. import compat
from ..context import run
from ..faults import intended, shielded
from ..rows import Mismatch, RecordedItem
from ..secrets import values
from ..transport import abandon_task
from . import answers, inputs, keeping, recorded, sent
from .answers import Answer
from .recorded import Leeway, Recorded, is_whole

#: Says run, keep or drop, or does not return.
Resolve = Callable[[Mismatch], str]
#: random: it has no effect. lookup: it may have one. generated: it makes a secret, which is never
#: recorded in clear. store: it only fetches a secret, so a resume fetches that again.
Draw = Literal["random", "lookup", "generated", "store"]
#: Before the name of a filter, to tell it from a lookup.
FILTER = "|"
#: As the number of an item: for the loop's list, and for what is rendered after an item, such as its label.
LIST, LABELS = -1, -2
_UNKNOWN = "Unknown: the recording does not hold this."


class Call(NamedTuple):
    """An action that is about to reach for its host."""

    action: Any
    describe: Callable[[], sent.Sent]
    proceed: Callable[[], Any]
    #: Afterwards: the names of the files and variables that it has read for itself.
    inputs: Callable[[], list[str]]
    #: Gains what the action does past its result.
    side_effects: list[Any]


def _kept(value: Any) -> Any:
    """None if it holds a secret, or is too large."""
    shown = values.plain(value)
    return shown if is_whole(shown) else None


class ItemReplay:
    def __init__(self, item: int, label: str | None, resolve: Resolve) -> None:
        self.item, self._label, self._resolve = item, label, resolve
        #: Whether the recording does not answer for it.
        self.live = True
        #: Whether an action of its has reached the host, or would have.
        self.acted = False
        #: Whether it must report a change that an earlier run of it has made, or may have made.
        self.owes = False
        self.leeway = Leeway()
        self._old: Recorded | None = None
        #: A mismatch that stands from the start, and is raised once the task would do something.
        self._standing: Mismatch | None = None
        self._mismatch: Mismatch | None = None
        self._unused: list[Any] = []
        self._redraws = True
        self._sent: sent.Sent | None = None
        self._calls: list[Answer] | None = []
        self._draws: list[tuple[str, Any, Any, Draw]] = []

    def follow(self, old: RecordedItem | None, standing: Mismatch | None = None) -> None:
        self.recall(old, same_draws=True)
        self.live, self._standing = False, standing

    def recall(self, old: RecordedItem | None, same_draws: bool) -> None:
        """It stays live, and knows how it went before."""
        self._old, self._redraws = Recorded(old) if old else None, not same_draws
        self._unused = list(self._old.draws) if self._old else []

    @property
    def reaches_the_host(self) -> bool:
        return self.live and not run.offline

    def _settle(self, mismatch: Mismatch) -> str:
        """Afterwards it is live, or goes on with what the recording has."""
        self._standing = None
        if not run.offline:
            answer = self._resolve(mismatch)
            self.live = answer == "run"
            return answer
        if self._mismatch is None and (run.plans or mismatch.kind != "moved"):
            self._mismatch = mismatch
        return "keep"

    def draw(self, name: str, terms: list[Any], kind: Draw, proceed: Callable[[], Any]) -> Any:
        is_harmless = kind == "random" or name.startswith(FILTER)
        fetches = kind == "store" and run.settings["tape"] != "offline"
        found = [] if self._redraws or fetches else self._recorded_draw(name, terms, kind)
        if found:
            value = compat.untrusted(json.loads(json.dumps(found[0])))
        elif not run.offline or is_harmless or (fetches and not self.live):
            value = proceed()
        elif self.item == LABELS or (self._mismatch and self.item != LIST):
            return [sent.HIDDEN]  # so that the run goes on to what does not depend on it
        else:
            self.acted = True
            raise intended(AnsibleError(f"{_UNKNOWN} It is lookup('{name}')."))
        if isinstance(value, (str, int, float, list, dict)):
            with shielded("keeping a lookup's value"):
                self._draws.append((name, terms, values.plain(value, reveal=True), kind))
        return value

    def _recorded_draw(self, name: str, terms: list[Any], kind: Draw) -> list[Any]:
        def first(draws: Any) -> Any:
            return next(
                (d for d in draws if d[0] == name and recorded.same_terms(d[1], terms)), None
            )

        if (found := first(self._unused)) is not None:
            self._unused.remove(found)
        elif self._old and not self.live:  # versions differ in how often they render one template
            found = first(reversed(self._old.draws))
        if found and found[2] is not None and is_whole(found[2]):
            return list(found[2])
        if self.live or not (found or (kind != "random" and not name.startswith(FILTER))):
            return []
        if found and self._old:
            mismatch = self._old.lacking(f"the value of {name.removeprefix(FILTER)}")
        else:
            other = Mismatch(
                "changed", f"it now runs lookup('{name}') on other terms or options", []
            )
            mismatch = self._standing or other
        if self._settle(mismatch) == "drop":
            abandon_task()
        return []

    def call(self, call: Call) -> Any:
        first, task = self._sent is None, call.action._task
        if first:
            self._sent = {}
            with shielded("noting what a task sends"):
                self._sent = call.describe()
        answer = None if self.live else self._recorded_call(call.action, first)
        if run.plans and (self.live or self._mismatch):
            answer, self.acted = self._guess(task), True
        if answer is not None:
            self._keep(lambda: answer)
            return answers.give(answer, call.action)
        self.acted = True
        try:
            result = call.proceed()
        except Exception as error:
            raised = error
            self._keep(lambda: answers.of_error(raised))
            raise
        if first:
            with shielded("noting what a task has read"):
                self._note_inputs(call.action, call.inputs(), {})
        if self.owes and isinstance(result, dict) and not result.get("failed"):
            self._report_change(result, task)
        whole = self._label is not None and bool(task.register)
        self._keep(
            lambda: {**answers.of_result(result, whole), answers.SIDE_EFFECTS: call.side_effects}
        )
        return result

    def _note_inputs(self, action: Any, names: list[str], before: sent.Sent) -> None:
        own = {k: v for k, v in (self._sent or {}).items() if not inputs.is_input(k)}
        self._sent = {**own, **inputs.current(action, names, before)}

    def _report_change(self, result: dict[str, Any], task: Any) -> None:
        """Run again, it finds its change made, and would notify no handler."""
        if self._old and self._old.status == "changed":
            result["changed"], task.changed_when = True, []
        elif self._old is None or (self._old.status == "failed" and self._old.reported_a_change):
            result["changed"] = True

    def _keep(self, answer: Callable[[], Answer]) -> None:
        calls, self._calls = self._calls, None
        if calls is not None:
            with shielded("keeping a result"):
                self._calls = [*calls, answer()]

    def _guess(self, task: Any) -> Answer:
        """For a plan: what it gave before if that was good, and else as little as can be."""
        old = self._old
        if not (old and old.calls and old.status in ("ok", "changed")):
            return self._unknown(task, "changed")
        answer = old.calls[min(len(self._calls or ()), len(old.calls) - 1)]
        if self._mismatch:  # so that the plan comes to its handlers
            answer, task.changed_when = (
                {**answer, "result": {**answer["result"], "changed": True}},
                [],
            )
        return answer

    def _unknown(self, task: Any, status: str) -> Answer:
        self._calls = None
        task.until, task.failed_when, task.changed_when, task.poll = [], [], [], 0
        result = {"msg": _UNKNOWN, "changed": status == "changed", "failed": status == "failed"}
        return {"result": result, "split": [], "environment": []}

    def _recorded_call(self, action: Any, first: bool) -> Answer | None:
        """None if it is to run."""
        old, done = self._old, len(self._calls or ())
        answer = old.calls[done] if old and old.calls and done < len(old.calls) else None
        mismatch = self._compare(action, answer) if first else None
        if answer is None and mismatch is None:
            mismatch = Mismatch("changed", "it now makes more attempts than it did", [])
        if mismatch and self._settle(mismatch._replace(can_keep=answer is not None)) == "drop":
            # Not a failure, which would set off the host's rescue.
            raise AnsibleConnectionFailure(f"pbdebug did not run it: {mismatch.reason}.")
        if self.live or answer or run.plans:
            return None if self.live else answer
        return self._unknown(action._task, old.status if old else "")

    def _compare(self, action: Any, answer: Answer | None) -> Mismatch | None:
        old, is_replay = self._old, run.settings["tape"] == "offline"
        if old and old.sent:
            self._note_inputs(action, list(filter(inputs.is_input, old.sent)), old.sent)
        if self._standing and not (is_replay and self._standing.kind == "moved"):
            return self._standing
        if old is None or old.sent is None:
            return Mismatch("new", "it was skipped, or ran no module, in the recorded run", [])
        if is_replay or context.CLIARGS.get("check"):
            self.leeway = self.leeway.ignoring(sent.ADDRESS if is_replay else sent.CHECK)
        now = self._sent or {}
        if mismatch := old.difference(now, action._task, self.leeway):
            return mismatch
        if answer is None:
            return old.lacking("its result")
        if is_replay:
            return None
        return recorded.gone(answer, now.get("(module)", "")) or old.unchecked(self.leeway.ignored)

    def take(self, status: str, task: Any, hidden: bool) -> RecordedItem | None:
        """Once the task's secrets are known. None if there is nothing to keep."""
        if self._sent is None and not (self._draws or self._mismatch or self.acted):
            return None
        clear = [self._sent, self._calls, [[name, t, [v]] for name, t, v, _ in self._draws]]
        draws = [
            [
                name,
                sent.HIDDEN if hidden else values.plain(terms),
                None if hidden or kind in ("generated", "store") else _kept([value]),
            ]
            for name, terms, value, kind in self._draws
        ]
        module = str(task.resolved_action or task.action) if task else ""
        shown = None if self._sent is None else sent.masked(self._sent, module, hidden)
        calls = None if hidden else _kept(self._calls)
        return RecordedItem(
            self.item,
            self._label,
            status,
            shown,
            calls,
            draws,
            None if run.offline or [shown, calls, draws] == clear else keeping.seal(clear),
            self._sent is not None and not self.acted,
            self._mismatch,
            sent.digests(self._sent, shown) if self._sent and shown else None,
        )
