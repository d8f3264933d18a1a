"""Lines of toned text. Nothing here is markup, and all of it passes through `printable`."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from rich.cells import cell_len, chop_cells, set_cell_size

from pbdebug.model import printable

#: The most characters of one value that are wrapped onto the screen.
LONGEST = 20_000


class Span(NamedTuple):
    text: str
    #: Names from `theme`, separated by spaces.
    tone: str = ""
    #: The screen's action that a click runs. Never built from a run's text.
    click: str = ""


Line = Sequence[Span]


def clip(text: str, width: int) -> str:
    """At most `width` cells on one line, at a cost that does not grow with the text."""
    if width <= 0:
        return ""
    return _clipped(text[: width * 4 + 1], width)


@functools.lru_cache(4096)
def _clipped(text: str, width: int) -> str:
    safe = printable(text, one_line=True)
    return safe if cell_len(safe) <= width else set_cell_size(safe, width - 1) + "…"


def pad(text: str, width: int) -> str:
    return set_cell_size(clip(text, width), max(width, 0))


def tail(text: str, width: int) -> str:
    """Like `clip`, but keeps the end, which is the telling part of a path."""
    return text if len(text) <= width else "…" + text[len(text) - max(width - 1, 0) :]


def measure(line: Line) -> int:
    return sum(cell_len(printable(span.text[:2000], one_line=True)) for span in line)


def fit(line: Line, width: int, fill: str = " ", tone: str = "") -> list[Span]:
    """Exactly `width` cells of printable text."""
    fitted = []
    for span in line:
        if width <= 0:
            break
        text = clip(span.text, width)
        fitted.append(Span(text, span.tone, span.click))
        width -= cell_len(text)
    return [*fitted, Span(fill * width, tone)] if width > 0 else fitted


def spread(left: Line, right: Line, width: int, fill: str = " ", tone: str = "") -> list[Span]:
    """`left` gives way to `right`."""
    return [*fit(left, width - measure(right), fill, tone), *right]


def rule(left: Line, right: Line, width: int) -> list[Span]:
    """A panel's heading."""
    return spread([Span("─", "rule"), *left], right, width, "─", "rule")


def wrap(text: str, width: int) -> list[str]:
    """Break at a space, a slash or a dot if there is one, and mark what is left off past `LONGEST`."""
    width = max(width, 4)
    lines = [
        piece
        for paragraph in printable(text[:LONGEST]).split("\n")
        for piece in _pieces(paragraph, width)
    ]
    if len(text) > LONGEST:
        lines.append(f"… {len(text) - LONGEST:,} more characters")
    return lines


def _pieces(text: str, width: int) -> Iterator[str]:
    while cell_len(text[: width * 4]) > width:
        piece = chop_cells(text[: width * 4], width)[0] or text[0]
        space = text.rfind(" ", len(piece) // 2, len(piece) + 1)
        joint = piece.rfind("/", len(piece) // 2) + 1 or piece.rfind(".", len(piece) // 2) + 1
        end = space if space > 0 else joint or len(piece)
        yield text[:end]
        text = text[end + (space > 0) :]
    yield text


def labelled(label: Span, text: str, width: int, tone: str = "") -> list[Line]:
    """Text that wraps beside its label."""
    indent = measure([label])
    return [
        [Span(" " * indent) if number else label, Span(piece, tone)]
        for number, piece in enumerate(wrap(text, width - indent))
    ]


def keys(pairs: Iterable[tuple[str, str, str]]) -> list[Span]:
    """Key, what it does, and the action for a click."""
    return [
        span
        for key, text, action in pairs
        for span in (Span(f" {key}", "key", action), Span(f" {text} ", "dim", action))
    ]


def hint(text: str, tone: str = "") -> list[Span]:
    """Our own sentence, with each `key` picked out."""
    return [Span(part, "key" if n % 2 else tone) for n, part in enumerate(text.split("`"))]


def tab(name: str, chosen: bool, tone: str, action: str) -> Span:
    return Span(f"[{name}]", tone, action) if chosen else Span(f" {name} ", "dim", action)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{('s' if count != 1 else '')}"
