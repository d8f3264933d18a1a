"""Finds any of many strings in a text, in a time that depends on the text and not on how many they are."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

SHORTEST = 6
#: So few are found fastest one by one.
_FEW = 24
#: Looking at this many more characters takes as long as making one needle's glimpses.
_WORTH_A_NEEDLE = 16
#: The glimpses of so few needles take no time to speak of.
_CHEAP = 20_000


class _Tier:
    """Looks at `width` characters every `stride`. No needle of its length fits between two looks.

    Glimpses cost several times the memory of the needles, so until enough text has been searched
    to pay for them, it looks at every character instead.
    """

    def __init__(self, width: int, stride: int) -> None:
        self.width, self.stride, self.shortest = width, stride, width + stride - 1
        #: A needle's first `shortest` characters, to the lengths of those that start so.
        self._lengths: dict[str, tuple[int, ...]] = {}
        self._glimpses: set[str] = set()
        self._unglimpsed: list[str] = []
        self._searched = 0

    def add(self, needles: Iterable[str]) -> None:
        lengths, shortest = self._lengths, self.shortest
        shared: dict[tuple[int, ...], tuple[int, ...]] = {}
        for needle in needles:
            start = needle[:shortest]
            if not (known := lengths.get(start, ())):
                self._unglimpsed.append(start)
            if len(needle) not in known:
                known += (len(needle),)
                lengths[start] = shared.setdefault(known, known)

    def prepare(self, characters: int) -> None:
        """For a search of so many."""
        self._searched += characters
        if self._searched < _WORTH_A_NEEDLE * (len(self._unglimpsed) - _CHEAP):
            return
        taken = self._unglimpsed[:]
        for at in range(self.stride):
            self._glimpses.update([start[at : at + self.width] for start in taken])
        _drop(self._unglimpsed, taken)
        self._searched = 0

    def candidates(self, text: str) -> Iterator[tuple[int, int]]:
        width, shortest = self.width, self.shortest
        glimpses, lengths = self._glimpses, self._lengths
        if self._unglimpsed:
            self.prepare(len(text))
        if self._unglimpsed:
            starts = [at for at in range(len(text)) if text[at : at + shortest] in lengths]
        else:
            looks = range(0, len(text) - width + 1, self.stride) if lengths else ()
            seen = [at for at in looks if text[at : at + width] in glimpses]
            starts = [start for at in seen for start in range(max(at - self.stride + 1, 0), at + 1)]
        for start in starts:
            for length in lengths.get(text[start : start + shortest], ()):
                yield start, start + length


def _drop(pending: list[str], done: list[str]) -> None:
    """Another thread may be searching, so each stays listed until it has been dealt with."""
    if pending[: len(done)] == done:
        del pending[: len(done)]


class StringSearch:
    def __init__(self, needles: Iterable[str] = ()) -> None:
        #: Each, with the number under which it was first added.
        self.numbers: dict[str, int] = {}
        self._tiers = (_Tier(4, 3), _Tier(9, 6))
        #: A worker often learns many and then masks little, so they are indexed when needed.
        self._unindexed: list[str] = []
        self.add(needles)

    def add(self, needles: Iterable[str], number: int = 0) -> None:
        for needle in needles:
            if len(needle) >= SHORTEST and needle not in self.numbers:
                self.numbers[needle] = number
                self._unindexed.append(needle)

    def _sort(self) -> None:
        short, long = self._tiers
        taken = self._unindexed[:]
        short.add([needle for needle in taken if len(needle) < long.shortest])
        long.add([needle for needle in taken if len(needle) >= long.shortest])
        _drop(self._unindexed, taken)

    def index(self) -> None:
        """Do now what the next search would."""
        self._sort()
        for tier in self._tiers:
            tier.prepare(0)

    def spans(self, text: str) -> list[tuple[int, int]]:
        """Every occurrence, overlapping ones too."""
        if len(text) < SHORTEST:
            return []
        if len(self.numbers) <= _FEW:
            found = []
            for needle in [needle for needle in tuple(self.numbers) if needle in text]:
                at = -1
                while (at := text.find(needle, at + 1)) >= 0:
                    found.append((at, at + len(needle)))
            return found
        if self._unindexed:
            self._sort()
        every = (span for tier in self._tiers for span in tier.candidates(text))
        return [
            (start, end)
            for start, end in every
            if end <= len(text) and text[start:end] in self.numbers
        ]
