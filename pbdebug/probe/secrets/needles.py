"""Finds any of many strings in a text, in a time that depends on the text and not on how many they are."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

SHORTEST = 6
#: So few are found fastest one by one.
_FEW = 24


class _Tier:
    """Looks at `width` characters every `stride`. No needle of its length fits between two looks."""

    def __init__(self, width: int, stride: int) -> None:
        self.width, self.stride, self.shortest = width, stride, width + stride - 1
        self.glimpses: set[str] = set()
        #: A needle's first `shortest` characters, to the lengths of those that start so.
        self.lengths: dict[str, tuple[int, ...]] = {}

    def add(self, needle: str) -> None:
        start = needle[: self.shortest]
        known = self.lengths.get(start, ())
        if not known:
            self.glimpses.update([start[at : at + self.width] for at in range(self.stride)])
        if len(needle) not in known:
            self.lengths[start] = (*known, len(needle))

    def candidates(self, text: str) -> Iterator[tuple[int, int]]:
        width, glimpses, lengths = self.width, self.glimpses, self.lengths
        looks = range(0, len(text) - width + 1, self.stride) if lengths else ()
        for at in [at for at in looks if text[at : at + width] in glimpses]:
            for start in range(max(at - self.stride + 1, 0), at + 1):
                for length in lengths.get(text[start : start + self.shortest], ()):
                    yield start, start + length


class Needles:
    def __init__(self, needles: Iterable[str] = ()) -> None:
        self._all: set[str] = set()
        self._tiers = (_Tier(4, 3), _Tier(9, 6))
        #: A worker often learns many and then masks little, so they are indexed when needed.
        self._unindexed: list[str] = []
        for needle in needles:
            self.add(needle)

    def __len__(self) -> int:
        return len(self._all)

    def add(self, needle: str) -> None:
        if len(needle) >= SHORTEST and needle not in self._all:
            self._all.add(needle)
            self._unindexed.append(needle)

    def index(self) -> None:
        short, long = self._tiers
        # Another thread may be searching, so each stays listed until it is in its tier.
        for needle in (taken := self._unindexed[:]):
            (short if len(needle) < long.shortest else long).add(needle)
        if self._unindexed[: len(taken)] == taken:
            del self._unindexed[: len(taken)]

    def spans(self, text: str) -> list[tuple[int, int]]:
        """Every occurrence, overlapping ones too."""
        if len(text) < SHORTEST:
            return []
        if len(self._all) <= _FEW:
            found = []
            for needle in [needle for needle in tuple(self._all) if needle in text]:
                at = -1
                while (at := text.find(needle, at + 1)) >= 0:
                    found.append((at, at + len(needle)))
            return found
        if self._unindexed:
            self.index()
        every = (span for tier in self._tiers for span in tier.candidates(text))
        return [
            (start, end)
            for start, end in every
            if end <= len(text) and text[start:end] in self._all
        ]
