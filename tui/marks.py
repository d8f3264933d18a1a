"""The words and symbols for statuses. Each can be told from the others without colour."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice

from pbdebug.model import Group, HostSet, outcome
from pbdebug.store.summary import Summary
from pbdebug.tui.lines import Span

#: The width of one side's column.
COLUMN = 5

# From the least to the most pressing.
_WORDS = {
    "": ("", ""),
    "nothing": ("·", "dim"),
    "skipped": ("skip", "cyan"),
    "same": ("=", "dim"),
    "ok": ("ok", "good"),
    "note": ("~", "warn"),
    "changed": ("chg", "warn"),
    "gap": ("?", "warn"),
    "ignored": ("ign", "violet"),
    "rescued": ("resc", "violet"),
    "running": ("run", "accent"),
    "problem": ("!", "problem"),
    "failed": ("FAIL", "problem"),
    "unreachable": ("UNRE", "problem"),
}
_RANKS = {name: rank for rank, name in enumerate(_WORDS)}


def _name(status: str | None) -> str:
    first, _, handled = (status or "").partition(":")
    return next((name for name in (handled, first) if name and name in _WORDS), "")


def _verdict(summary: Summary, group: Group, side: int) -> str:
    if group.statuses[side] is None and summary.run.sides[side].predicted:
        return "nothing" if group.statuses[1 - side] not in (None, "running") else ""
    if group.statuses[side] != "predicted":
        return _name(group.statuses[side])
    coverage = {"compared": "same", "": "nothing"}.get(group.coverage, "gap")
    return summary.severity(group.findings) or coverage


def word(status: str | None) -> Span:
    text, tone = _WORDS[_name(status)]
    return Span(text.ljust(COLUMN), tone)


def tone(status: str | None) -> str:
    return _WORDS[_name(status)][1]


def failed(status: str | None) -> bool:
    return outcome(status) in ("failed", "unreachable")


def sides(summary: Summary) -> list[int]:
    """The sides that get a column."""
    return [n for n, side in enumerate(summary.run.sides) if side.used] or [0]


def statuses(summary: Summary, groups: Sequence[Group]) -> list[Span]:
    """For each side, the most pressing status among the groups."""
    return [
        word(max((_verdict(summary, g, side) for g in groups), key=_RANKS.__getitem__, default=""))
        for side in sides(summary)
    ]


def severity(summary: Summary, groups: Sequence[Group]) -> Span:
    worst = summary.severity(number for group in groups for number in group.findings)
    if worst == "problem":
        return Span("!", "problem")
    return Span("↺", "violet") if any(group.depth == "replayed" for group in groups) else Span(" ")


def initials(summary: Summary) -> list[Span]:
    """Column headings to go in a rule: V and M, or A and B where the labels start alike."""
    letters = [side.label[:1].upper() for side in summary.run.sides]
    if letters[0] == letters[1] or not "".join(letters).isalpha():
        letters = ["A", "B"]
    return [
        span
        for side in sides(summary)
        for span in (Span(f" {letters[side]} ", "dim"), Span("─" * (COLUMN - 3), "rule"))
    ]


def host_names(summary: Summary, hosts: HostSet, most: int = 2) -> str:
    most += len(hosts) == most + 1
    names = " ".join(summary.hosts[number] for number in islice(hosts, most))
    return names + (f" +{len(hosts) - most:,}" if len(hosts) > most else "")


def diff_tone(line: str) -> str:
    if line.startswith(("+++", "---", "@@")):
        return "dim"
    return {"+": "good", "-": "bad"}.get(line[:1], "")
