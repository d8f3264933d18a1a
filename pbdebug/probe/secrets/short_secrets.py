"""Masks a secret that is too short to be masked everywhere, in the task that has read it."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from ansible.errors import AnsibleError

from .. import compat
from ..context import Identity, ItemContext, TaskContext, run
from ..events import EVERYTHING, Read, Rendering
from ..feature import Feature, Proceed
from ..transport import link
from .masking import masker
from .walking import leaves


class _ByTask(dict[Identity, tuple[str, ...]]):
    """In the main process, which prints the results."""


class _Apart(list[list[Any]]):
    """For each `apart` block that is open, the secrets that have been read in it."""


@link.listener
def _note(identity: Identity, secrets: tuple[str, ...]) -> None:
    run[_ByTask][identity] = secrets


@contextlib.contextmanager
def apart() -> Iterator[list[Any]]:
    """What is read in this block is masked until its end. The list gains those values."""
    before = masker.nearby
    run[_Apart].append([])
    try:
        yield run[_Apart][-1]
    finally:
        run[_Apart].pop()
        masker.nearby = before


def _secrets_in(read: Read) -> Iterator[Any]:
    names = masker.names if read.name == EVERYTHING else [read.name]
    for name in list(names) if read.scope is not None else ():
        if name not in masker.names and not run[_Apart]:
            continue
        value = compat.raw_variable(read.scope, name)
        if masker.hides(name) or compat.ciphertext(value):
            for _, leaf in leaves(value):
                with contextlib.suppress(AnsibleError):  # there is no password for it
                    yield str(leaf) if compat.ciphertext(leaf) else leaf


class ShortSecrets(Feature):
    masks = True

    def variables_read(self, rendering: Rendering, reads: list[Read]) -> None:
        for read in reads if run.in_worker or run[_Apart] else ():
            for secret in _secrets_in(read) if read.defined else ():
                for found in run[_Apart]:
                    found.append(secret)
                if isinstance(secret, (str, int)):
                    masker.add_nearby(str(secret))

    def task_began(self, task: TaskContext) -> None:
        masker.nearby = ()

    def item_ended(self, item: ItemContext) -> None:
        if item.label is not None:
            self._share(item.task)

    def action_made(self, action: Any) -> None:
        """Before the first attempt of an `until` is printed."""
        if run.task and action._task.until:
            self._share(run.task)

    def task_ended(self, task: TaskContext, result: dict[str, Any]) -> None:
        self._share(task)

    def _share(self, task: TaskContext) -> None:
        if masker.nearby:
            link.tell(_note, task.queued.identity, masker.nearby)

    def around_callback(self, name: str, result: compat.Result, proceed: Proceed) -> Any:
        masker.nearby = run[_ByTask].get(result.identity, ())
        try:
            return proceed()
        finally:
            masker.nearby = ()
