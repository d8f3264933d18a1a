"""One task on one host, in its worker: finds what is recorded of each loop item, and asks at a mismatch."""

from __future__ import annotations

from typing import Any, Callable

from ..context import run
from ..protocol import ItemRecorded, OnHost
from ..rows import Mismatch, RecordedItem, ReplayPlan
from ..transport import abandon_task, link
from . import sent
from .item_replay import FILTER, LABELS, LIST, ItemReplay
from .recorded import Leeway

_MISMATCHES = {
    "new": Mismatch("new", "it is new, and stands among tasks that had finished", []),
    "moved": Mismatch(
        "moved", "it had finished, but at another place in the play or for other hosts", []
    ),
    "cut": Mismatch("cut", "it was cut off, and may or may not have taken effect", []),
}
_NEW_ITEM = Mismatch("new", "this loop item is new, or was skipped in the recorded run", [])
_NOT_RECORDED = Mismatch("new", "the recorded run did not make this call", [])


class Planned:
    """What the recording says of a queued task."""

    plan: ReplayPlan | None = None


class Begun:
    #: None after a fault, so that nothing finished runs again.
    replay: TaskReplay | None = None


def current() -> TaskReplay | None:
    return run.task[Begun].replay if run.task else None


class TaskReplay:
    def __init__(self, about: OnHost, plan: ReplayPlan | None) -> None:
        self._about, self._plan, self._how = about, plan, plan.how if plan else None
        self._is_replay = run.settings["tape"] == "offline"
        every = [RecordedItem(*row) for row in plan.recorded_items] if plan else []
        self._unused = [take for take in every if take.item >= 0]
        self._acted = False
        outside = {take.item: take for take in every if take.item < 0}
        self._labels = ItemReplay(LABELS, None, self._resolve)
        self._labels.recall(outside.get(LABELS), same_draws=True)
        self.item_replay = ItemReplay(LIST, None, self._resolve)
        self._follow_list(outside.get(LIST))

    def _follow_list(self, old: RecordedItem | None) -> None:
        if old and self._how in ("partial", "cut"):
            # Its list may have been mended, so only what is random comes back.
            is_random = all(draw[0].startswith((FILTER, "random")) for draw in old.nondeterminism)
            self.item_replay.recall(old, same_draws=is_random or run.plans)
        elif self._how in ("again", "afresh"):
            self.item_replay.recall(old, same_draws=self._how == "again" or run.plans)
        elif self._how in ("replay", "new", "moved") or self._is_replay:
            self.item_replay.follow(old, _MISMATCHES.get(self._how or ""))

    def _recorded(
        self, item: int, label: str | None, labels: Callable[[], list[str]]
    ) -> RecordedItem | None:
        old = next((take for take in self._unused if sent.alike(take.label, label)), None)
        # Another host's item would pass for this one's if they differ only by the hosts' names.
        is_own = not (self._plan and self._plan.done_by)
        if old is None and is_own:  # the item that stood in its place, if that has left the list
            here = (take for take in self._unused if take.item == item)
            old = next((t for t in here if not any(sent.alike(t.label, x) for x in labels())), None)
        if old:
            self._unused.remove(old)
        return old

    def begin(self, item: int, label: str | None, labels: Callable[[], list[str]]) -> None:
        """`labels` gives those of all the loop's items."""
        self._acted |= self.item_replay.acted
        replay = self.item_replay = ItemReplay(item, label, self._resolve)
        if self._plan is None:
            if self._is_replay:
                replay.follow(None, _NOT_RECORDED)
            return
        how, old = self._plan.how, self._recorded(item, label, labels)
        finished = old is not None and old.status in ("ok", "changed")
        replay.owes = self._plan.owes and (old is not None or how == "cut")
        if self._plan.done_by:
            replay.leeway = Leeway((sent.ADDRESS,), (self._plan.done_by, self._about["host"]))
        if how in ("again", "afresh"):
            replay.recall(old, same_draws=finished and (how == "again" or run.plans))
        elif finished and (how == "cut" or (how == "partial" and label is not None)):
            replay.follow(old)
        elif how == "partial":
            replay.recall(old, same_draws=False)
        elif how == "cut":
            replay.follow(None, _MISMATCHES["cut"])
        elif how == "replay":
            replay.follow(old, _NEW_ITEM if old is None and label is not None else None)
        else:
            replay.follow(old, _NOT_RECORDED if self._is_replay and not old else _MISMATCHES[how])

    @property
    def waits(self) -> bool:
        """Whether the time between attempts, polls or items has to pass."""
        acted = self._acted or self.item_replay.acted
        return not run.offline and (acted or self._how not in ("replay", "moved"))

    def end(self, status: str, task: Any, hidden: bool) -> list[ItemRecorded]:
        """Of the loop's list, of an item, or at last of the labels."""
        take = self.item_replay.take(status, task, hidden)
        self._acted |= self.item_replay.acted
        self.item_replay = self._labels
        return [{"t": "take", **self._about, "take": take}] if take else []

    def _resolve(self, mismatch: Mismatch) -> str:
        link.before_sending()
        channel = link.dial({"t": "mismatch", **self._about, "side": 0, "mismatch": mismatch})
        reply = channel.receive()
        channel.close()
        if reply and reply["t"] == "answer" and reply["answer"]:
            return str(reply["answer"])
        if not (self._acted or self.item_replay.acted):
            link.send({"t": "withdrawn", **self._about})
        return abandon_task()
