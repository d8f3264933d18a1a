"""Passes on what has been learned: from a worker to the main process, and from there to the recording."""

from __future__ import annotations

from ..protocol import Clear
from ..transport import link
from .masking import LONG, masker, spellings
from .needles import Needles

#: Up to this much, pbdebug is told only of the secrets that it has already been sent in clear.
_MOST_REMEMBERED = 4 << 20
_new: list[tuple[str, bool]] = []
_sent: list[str] = []
_sent_length = 0


def note(secret: str, password: bool) -> None:
    _new.append((secret, password))


def remember(text: str) -> None:
    """Text that is on its way into the recording."""
    global _sent_length
    _sent_length += len(text)
    if _sent_length > _MOST_REMEMBERED:
        _sent.clear()
    else:
        _sent.append(text)


def flush() -> None:
    """Before anything else is sent, so that nothing overtakes a secret."""
    if not _new:
        return
    batch = [_new.pop() for _ in range(len(_new)) if _new]
    if link.queue is not None:
        link.tell("secrets", batch)
    elif link.is_main:
        _take_back([secret for secret, _ in batch if len(secret) >= LONG])


def _from_worker(batch: list[tuple[str, bool]]) -> None:
    _new.extend(each for each in batch if masker.add(*each))
    flush()


def _take_back(secrets: list[str]) -> None:
    forms = {
        secret: [form for form in spellings(secret) if len(form) >= LONG] for secret in secrets
    }
    # The other side of a twin run may send what only this one knows to be secret.
    if _sent_length <= _MOST_REMEMBERED and not link.compares("twin"):
        text = "\n".join(_sent)
        _sent[:] = [text]
        # With many, the masker's own index serves: it finds these among the rest.
        needles = (
            masker.needles
            if len(secrets) > 5
            else Needles(f for each in forms.values() for f in each)
        )
        seen = {text[start:end] for start, end in needles.spans(text)}
        forms = {secret: each for secret, each in forms.items() if not seen.isdisjoint(each)}
    tokens = {Clear(form): masker.token(form) for each in forms.values() for form in each}
    if tokens:
        link.redact(tokens)


link.listeners["secrets"] = _from_worker
link.before_sending = flush
link.on_sent = remember
