"""Passes on what has been learned: from a worker to the main process, and from there to the recording."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ..context import run
from ..dispatch import tell
from ..terms import Clear
from ..transport import link
from .masking import LONG, escapings, masker, spellings
from .string_search import StringSearch

#: Up to this much, pbdebug is told only of the secrets that it has already been sent in clear.
_MOST_REMEMBERED = 4 << 20
#: For more new secrets than this, the masker's own index is the faster.
_FEW = 4


class _Outgoing:
    def __init__(self) -> None:
        #: Secrets not passed on yet, as `Masker.add` takes them, each with its label.
        self.new: list[tuple[str, bool, bool, str]] = []
        self.sent: list[str] = []
        self.sent_length = 0


def note(secret: str, password: bool, encoded: bool = True) -> None:
    run[_Outgoing].new.append((secret, password, encoded, masker.label_of(secret)))


def remember(text: str) -> None:
    """Text that is on its way into the recording."""
    run[_Outgoing].sent_length += len(text)
    if run[_Outgoing].sent_length > _MOST_REMEMBERED:
        run[_Outgoing].sent.clear()
    else:
        run[_Outgoing].sent.append(text)


def _on_sent(data: bytes, known: int) -> None:
    """Messages from a process that knew so many secrets."""
    if run[_Outgoing].sent_length > _MOST_REMEMBERED and known >= link.secrets_known:
        return
    # Python reads JSON's escapes too, but leaves a surrogate pair as two characters.
    halves = data.decode("unicode_escape").encode("utf-16", "surrogatepass")
    remember(text := halves.decode("utf-16", "surrogatepass"))
    if known < link.secrets_known:  # a worker hears of nothing that is learned after its fork
        _redact(_standing_in(text, known))


def flush() -> None:
    """Before anything else is sent, so that nothing overtakes a secret."""
    if not run[_Outgoing].new:
        return
    batch = [run[_Outgoing].new.pop() for _ in range(len(run[_Outgoing].new)) if run[_Outgoing].new]
    if run.in_worker:
        link.tell(_from_worker, batch)
    elif run.in_main:
        _take_back()


@link.listener
def _from_worker(batch: list[tuple[str, bool, bool, str]]) -> None:
    for secret, password, encoded, name in batch:
        masker.add(secret, password, encoded)
        masker.label(secret, name)
    _take_back()


def _spellings_from(first: int) -> Iterator[str]:
    return (form for secret in masker.order[first:] for form in spellings(secret))


def _take_back() -> None:
    first, link.secrets_known = link.secrets_known, len(masker.order)
    # The other side of a twin run may send what only this one knows to be secret.
    if run[_Outgoing].sent_length > _MOST_REMEMBERED or run.compares("twin"):
        _redact(_spellings_from(first))
    elif first < len(masker.order):
        _redact(_standing_in("".join(run[_Outgoing].sent), first))


def _standing_in(text: str, first: int) -> set[str]:
    """What it holds of the secrets from number `first` on, and how pbdebug may have quoted that."""
    few = len(masker.order) - first <= _FEW
    needles = StringSearch(_spellings_from(first)) if few else masker.needles
    found = {text[start:end] for start, end in needles.spans(text)}
    new = {form for form in found if masker.needles.numbers.get(form, first) >= first}
    return new.union(*map(escapings, new))


def _redact(forms: Iterable[str]) -> None:
    if tokens := {Clear(form): masker.token(form) for form in forms if len(form) >= LONG}:
        link.redact(tokens)
        tell.secrets_erased(tokens)


def start() -> None:
    link.before_sending, link.on_sent = flush, _on_sent
