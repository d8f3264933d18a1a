"""The two themes, and what each tone looks like in them."""

from __future__ import annotations

import functools
import os

from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip
from textual.theme import Theme

from pbdebug.tui.lines import Span

# Each colour is (dark, light).
_PAPERS = {
    "paper": ("#14171f", "#fcfcfa"),
    "band": ("#212634", "#e9ebf0"),
    "here": ("#262d3f", "#e6ecf7"),
    "cursor": ("#30456e", "#c9dcfb"),
    "alarm": ("#381f28", "#fde9e9"),
    "caution": ("#3b321b", "#fbf0cd"),
}
_INKS = {
    "text": ("#d6dae4", "#1f2430"),
    "dim": ("#8d96aa", "#5f6878"),
    "rule": ("#3d455a", "#bcc2ce"),
    "accent": ("#7fb0ff", "#1557c0"),
    "good": ("#8fd18a", "#1c7430"),
    "warn": ("#ebc36f", "#8a5c00"),
    "bad": ("#ff8088", "#c01c2c"),
    "violet": ("#c9a3f5", "#7a3dbd"),
    "cyan": ("#72cfd6", "#0a6f7a"),
}
_ALIASES = {"key": "accent bold", "problem": "bad bold", "title": "text bold"}


def _theme(name: str, shade: int) -> Theme:
    paper, line, accent = _PAPERS["paper"][shade], _INKS["rule"][shade], _INKS["accent"][shade]
    return Theme(
        name,
        primary=accent,
        accent=accent,
        warning=_INKS["warn"][shade],
        error=_INKS["bad"][shade],
        success=_INKS["good"][shade],
        foreground=_INKS["text"][shade],
        background=paper,
        surface=paper,
        panel=_PAPERS["band"][shade],
        dark=not shade,
        variables={
            "border-blurred": line,
            "scrollbar": line,
            "scrollbar-background": paper,
            "block-cursor-background": _PAPERS["cursor"][shade],
            "block-cursor-foreground": _INKS["text"][shade],
        },
    )


DARK, LIGHT = _theme("pbdebug-dark", 0), _theme("pbdebug-light", 1)


def preferred() -> str:
    """PBDEBUG_THEME, else the background that the terminal declares in COLORFGBG."""
    bright = os.environ.get("COLORFGBG", "").rpartition(";")[2] in ("7", "15")
    wanted = os.environ.get("PBDEBUG_THEME") or ("light" if bright else "dark")
    return (LIGHT if wanted == "light" else DARK).name


@functools.cache
def _style(tone: str, dark: bool) -> Style:
    style = Style()
    for word in " ".join(_ALIASES.get(word, word) for word in tone.split()).split():
        if word in _PAPERS:
            style += Style(bgcolor=_PAPERS[word][not dark])
        elif word in _INKS:
            style += Style(color=_INKS[word][not dark])
        else:
            style += Style.parse(word)
    return style


@functools.lru_cache(2048)
def paint(fitted: tuple[Span, ...], ground: str, dark: bool) -> Strip:
    """`fitted` comes from `lines.fit`, which has made it printable."""
    return Strip([Segment(s.text, _style(f"paper text {ground} {s.tone}", dark)) for s in fitted])
