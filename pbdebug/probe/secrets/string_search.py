"""Finds any of many strings in a text, in a time that depends on the text and not on how many they are."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from typing import Literal

SHORTEST = 6
#: So few are found fastest one by one.
_FEW = 24


def _bytes(text: str) -> bytes:
    """One for each character. That some look alike only adds candidates."""
    return text.encode("latin-1", "replace")


def _one_by_one(needles: Iterable[str], text: str) -> list[tuple[int, int]]:
    found = []
    for needle in [needle for needle in needles if needle in text]:
        at = -1
        while (at := text.find(needle, at + 1)) >= 0:
            found.append((at, at + len(needle)))
    return found


class _Tier:
    """Looks at `width` characters every `stride`. No needle of its length fits between two looks.

    It reads them as one machine word, so that no Python code runs for a look that finds nothing.
    """

    def __init__(self, word: Literal["I", "Q"], width: int, stride: int) -> None:
        self._word, self._width, self._stride = word, width, stride
        self.shortest = max(width + stride - 1, SHORTEST)
        #: A needle's first `shortest` characters, to the lengths of those that start so.
        self._lengths: dict[str, tuple[int, ...]] = {}
        self._glimpses: set[int] = set()
        #: All of its needles, while they are few.
        self._few: list[str] | None = []

    def add(self, needles: list[str]) -> None:
        lengths, shortest = self._lengths, self.shortest
        shared: dict[tuple[int, ...], tuple[int, ...]] = {}
        for needle in needles:
            known = lengths.get(start := needle[:shortest], ())
            if len(needle) not in known:
                known += (len(needle),)
                lengths[start] = shared.setdefault(known, known)
        for at in range(self._stride):
            parts = "".join([needle[at : at + self._width] for needle in needles])
            self._glimpses.update(memoryview(_bytes(parts)).cast(self._word))
        if self._few is not None:
            self._few = self._few + needles if len(self._few) + len(needles) <= _FEW else None

    def candidates(self, text: str) -> Iterator[tuple[int, int]]:
        width, shortest, lengths = self._width, self.shortest, self._lengths
        if len(text) < shortest:
            return
        if self._few is not None:
            yield from _one_by_one(self._few, text)
            return
        data = memoryview(_bytes(text))
        for first in range(0, width, self._stride):
            words = data[first : len(text) - (len(text) - first) % width].cast(self._word)
            seen = map(self._glimpses.__contains__, words)
            for at in itertools.compress(range(first, len(text), width), seen):
                for start in range(max(at - self._stride + 1, 0), at + 1):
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
        self._tiers = (_Tier("I", 4, 2), _Tier("Q", 8, 4))
        #: A worker often learns many and then masks little, so they are indexed when needed.
        self._unindexed: list[str] = []
        self.add(needles)

    def add(self, needles: Iterable[str], number: int = 0) -> None:
        for needle in needles:
            if len(needle) >= SHORTEST and needle not in self.numbers:
                self.numbers[needle] = number
                self._unindexed.append(needle)

    def index(self) -> None:
        """Do now what the next search would."""
        short, long = self._tiers
        taken = self._unindexed[:]
        short.add([needle for needle in taken if len(needle) < long.shortest])
        long.add([needle for needle in taken if len(needle) >= long.shortest])
        _drop(self._unindexed, taken)

    def spans(self, text: str) -> list[tuple[int, int]]:
        """Every occurrence, overlapping ones too."""
        if len(text) < SHORTEST:
            return []
        if len(self.numbers) <= _FEW:
            return _one_by_one(tuple(self.numbers), text)
        if self._unindexed:
            self.index()
        every = (span for tier in self._tiers for span in tier.candidates(text))
        return [
            (start, end)
            for start, end in every
            if end <= len(text) and text[start:end] in self.numbers
        ]
