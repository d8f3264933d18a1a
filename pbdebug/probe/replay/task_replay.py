"""One task on one host, in its worker: finds what is recorded of each loop item, and asks at a mismatch."""

from __future__ import annotations

from typing import Any, Callable

from ..context import run
from ..protocol import ItemRecorded, Mismatch, OnHost, RecordedItem, ReplayPlan
from ..transport import abandon_task, link
from . import sent
from .item_replay import FILTER, ItemReplay, offline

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
        self._once = bool(plan and plan.once)
        self._about, self._how = about, plan.how if plan else None
        recorded_items = list(map(RecordedItem._make, plan.recorded_items)) if plan else []
        self._unused = [take for take in recorded_items if take.item >= 0]
        self._acted = False
        self.item_replay = ItemReplay(-1, None, self._resolve)
        loop = next((take for take in recorded_items if take.item < 0), None)
        if loop and self._how in ("partial", "cut"):
            # Its list may have been mended, so only what is random comes back.
            random = [
                draw for draw in loop.nondeterminism if draw[0].startswith((FILTER, "random"))
            ]
            loop = loop._replace(nondeterminism=random) if random == loop.nondeterminism else None
        if loop or self._how in ("replay", "new", "moved") or offline():
            self.item_replay.follow(loop, _MISMATCHES.get(self._how or ""))

    def begin(self, item: int, label: str | None, labels: Callable[[], list[str]]) -> None:
        """`labels` gives those of all the loop's items."""
        self._acted |= self.item_replay.acted
        item_replay = self.item_replay = ItemReplay(item, label, self._resolve)
        item_replay.notifies = self._how == "again"
        item_replay.ignored = (sent.ADDRESS,) if self._once else ()
        if self._how in (None, "again"):
            if offline():
                item_replay.follow(None, _NOT_RECORDED)
            return
        old = next((take for take in self._unused if sent.alike(take.label, label)), None)
        if old is None:  # the item that stood in its place, if that is no longer in the list
            here = (take for take in self._unused if take.item == item)
            old = next((t for t in here if not any(sent.alike(t.label, x) for x in labels())), None)
        if old:
            self._unused.remove(old)
        finished = old is not None and old.status in ("ok", "changed") and label is not None
        if self._how in ("partial", "cut") and finished:
            item_replay.follow(old)
        elif self._how == "cut":
            item_replay.follow(None, _MISMATCHES["cut"])
        elif self._how == "replay":
            item_replay.follow(old, _NEW_ITEM if old is None and label is not None else None)
        elif self._how != "partial":
            item_replay.follow(
                old, _NOT_RECORDED if offline() and old is None else _MISMATCHES[str(self._how)]
            )

    @property
    def waits(self) -> bool:
        """Whether the time between attempts, polls or items has to pass."""
        return (
            self._acted
            or self.item_replay.acted
            or not (offline() or self._how in ("replay", "moved"))
        )

    def end(self, status: str, task: Any, hidden: bool) -> list[ItemRecorded]:
        take = self.item_replay.take(status, task, hidden)
        self._acted |= self.item_replay.acted
        self.item_replay = ItemReplay(-1, None, self._resolve)
        return [{"t": "take", **self._about, "take": take}] if take else []

    def _resolve(self, mismatch: Mismatch, can_keep: bool) -> str:
        link.before_sending()
        channel = link.dial(
            {"t": "mismatch", **self._about, "side": 0, "mismatch": mismatch, "can_keep": can_keep}
        )
        reply = channel.receive()
        channel.close()
        if reply and reply["t"] == "answer" and reply["answer"]:
            return str(reply["answer"])
        if not (self._acted or self.item_replay.acted):
            link.send({"t": "withdrawn", **self._about})
        return abandon_task()
