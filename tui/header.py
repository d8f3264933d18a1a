"""The lines above the panels: where the play is, and on what it runs."""

from __future__ import annotations

from pbdebug.console import wording
from pbdebug.model import Run
from pbdebug.session.api import Session
from pbdebug.tui.lines import Line, Span, measure, plural, spread, tail
from pbdebug.tui.view import View


def _state(view: View) -> list[Span]:
    session, summary = view.session, view.summary
    pause, done = view.status.pause, len(summary.steps)
    total = f"{done + len(view.status.upcoming)}{('+' if view.status.later else '')}"
    if session.debugger is None and view.status.state == "ended":
        kind = "diff" if summary.run.compare == "diff" else "recording"
        early = {"running": "cut short", "stopped": "stopped early"}.get(summary.run.state, "")
        text, tone, reason = f"{kind} {view.cursor.step + 1}/{done}", "violet", early
    elif view.status.state == "paused" and pause:
        word = {"before": "before", "item": "in"}.get(pause.kind, "at")
        text, tone = f"paused {word} {pause.step + 1}/{total}", "warn"
        tone = "bad" if pause.kind == "failed" else tone
        reason = ", ".join(filter(None, (wording.reason(pause.reason), pause.item)))
    elif view.status.state == "ended":
        status = next((side.rc for side in summary.run.sides if side.rc), 0)
        text = "stopped" if summary.run.state == "stopped" else "ended"
        tone, reason = ("bad", f"exit status {status}") if status else ("good", "")
    else:
        text = f"running {done}/{total}" if view.status.state == "running" else view.status.state
        tone, reason = "accent", ""
    return [Span(f" {text} ", f"{tone} bold reverse"), Span((f" {reason}" if reason else ""), tone)]


def _sides(run: Run) -> str:
    if run.compare == "diff":
        return " vs ".join(side.label for side in run.sides)
    used = sorted((side for side in run.sides if side.used), key=lambda side: not side.live)
    if len(used) == 2 and all(side.live for side in used):
        return "both live"
    other = "rehearsed" if run.compare == "rehearse" else "predicted"
    return ", ".join(f"{side.label} {'live' if side.live else other}" for side in used)


def _versions(run: Run) -> str:
    cores = dict.fromkeys(side.ansible_core for side in run.sides if side.ansible_core)
    mitogens = dict.fromkeys(
        f"{side.mitogen}{(' lent' if side.lent else '')}" for side in run.sides if side.mitogen
    )
    named = (("core", cores), ("mitogen", mitogens))
    return "  ".join(f"{name} {'/'.join(found)}" for name, found in named if found)


def header(view: View, width: int) -> Line:
    run = view.summary.run
    playbooks = " ".join(name.rpartition("/")[2] for name in run.playbooks)
    left = [Span(f" {tail(playbooks, width // 4)} ", "title"), *_state(view)]
    name, sides = Span(" pbdebug", "key"), Span(f"  {_sides(run)} ")
    versions = Span(f"  {_versions(run)} ", "dim")
    lent = Span(("(lent) " if any(side.lent for side in run.sides) else ""), "dim")
    choices: tuple[tuple[Line, Line], ...] = (
        ([name], [sides, versions]),
        ([], [sides, versions]),
        ([name], [sides, lent]),
        ([], [sides, lent]),
        ([], [sides]),
    )
    for start, right in choices:
        if measure([*start, *left, *right]) <= width:
            return spread([*start, *left], right, width)
    return left


def warnings(session: Session) -> str:
    run, parts = session.summary.run, []
    if run.compare == "twin" and session.debugger:
        parts.append("TWIN: each task is applied twice, by vanilla and then by Mitogen.")
    if run.unavailable:
        count = plural(len(run.unavailable), "feature")
        reasons = "; ".join(f"{name} ({why})" for name, why in run.unavailable.items())
        parts.append(f"{count} unavailable: {reasons}")
    return "  ".join(parts)
