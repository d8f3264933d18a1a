"""The lines under the panels: what to do now, and the keys."""

from __future__ import annotations

from pbdebug.model import Severity
from pbdebug.session.api import Wrote
from pbdebug.store.verdict import verdict
from pbdebug.tui import hosts
from pbdebug.tui.lines import Line, Span, hint, keys, measure, tail
from pbdebug.tui.view import View

# Key, word, action, and how soon it goes when the terminal is narrow.
_KEYS = (
    ("n", "next", "key('next')", 0),
    ("s", "step", "key('step')", 3),
    ("c", "continue", "key('continue')", 0),
    ("d", "next problem", "key('divergence')", 0),
    ("p", "back", "key('back')", 1),
    ("b", "break", "breakpoint", 2),
    (":", "console", "console", 0),
    ("/", "search", "search", 4),
    ("1-3", "zoom", "pane(0)", 2),
    ("8", "target", "pane(3)", 3),
    ("m", "map", "zoom('map')", 3),
    ("Tab", "panel", "app.focus_next", 5),
    ("^p", "palette", "app.command_palette", 5),
    ("?", "help", "help", 0),
    ("q", "quit", "app.quit", 0),
)


_AT_A_FAILURE = (
    ("r", "retry", "key('retry')", 0),
    ("e", "edit", "key('edit')", 0),
    ("x", "explain", "key('explain')", 0),
    ("v", "preview", "key('preview')", 3),
    ("6", "variables", "tab('variables')", 1),
    ("p", "back", "key('back')", 1),
    ("c", "let it fail", "key('continue')", 0),
    (":", "console", "console", 0),
    ("?", "help", "help", 2),
    ("q", "quit", "app.quit", 0),
)


_WHILE_RUNNING = (
    ("^c", "pause after it", "app.interrupt", 0),
    ("L", "look at the host", "key('look')", 0),
    ("F", "give up on it", "key('give-up')", 0),
    ("]", "next host", "cycle(1)", 2),
    (":", "console", "console", 0),
    ("7", "output", "tab('output')", 3),
    ("?", "help", "help", 1),
    ("q", "quit", "app.quit", 0),
)


def footer(view: View, width: int) -> Line:
    is_running = view.status.state == "running"
    offered = _AT_A_FAILURE if view.held else _WHILE_RUNNING if is_running else _KEYS
    lines = (keys(each[:3] for each in offered if each[3] <= most) for most in range(5, 0, -1))
    fallback = keys(each[:3] for each in offered if not each[3])
    return next((line for line in lines if measure(line) <= width), fallback)


def urgent(view: View, width: int) -> Line:
    """What the user must know, whichever panel has the focus."""
    if view.status.prompts:
        return hint(
            f" {view.status.prompts[0].asker} is waiting for an answer: `a` opens the question.",
            "warn",
        )
    if view.status.state == "stopping":
        return hint(" Stopping: waiting for the running task. `q` again interrupts it.", "warn")
    if (pause := view.status.held) and pause.kind == "failed":
        place = view.place
        if view.cursor.step < pause.step:
            return hint(
                " Looking back. `x` says why it ran or not; `:rerun` runs it now; `r` retries.",
                "warn",
            )
        opens = (
            f"`e` opens {tail(place.path.rpartition('/')[2], 20)}"
            if place and place.path
            else "`e` edits"
        )
        whom = f" all {len(pause.hosts):,} hosts" if len(pause.hosts) > 1 else ""
        text = f" Paused before it counts as failed. {opens}, `r` retries{whom}."
        more = " `5` follows the cause. Or `:why VAR`, `:set`, `:skip`, `:ignore`."
        return hint(text + (more if width >= len(text) + len(more) - 14 else ""), "bad")
    return []


def advice(view: View) -> Line:
    session, summary = view.session, view.summary
    if view.status.state == "starting":
        return hint(" Starting ansible-playbook. It will pause before the first task.", "dim")
    if view.status.evaluating:
        return hint(" Ansible is evaluating a condition or a watch. `Ctrl-C` pauses here.")
    if view.status.state == "running":
        phase = hosts.activity(view, view.cursor.host) if view.step else ""
        doing = Span((f"  {view.host}: {phase}" if phase else ""), "accent")
        if wrote := next(
            (each for each in reversed(session.notices()[-1:]) if isinstance(each, Wrote)), None
        ):
            doing = (
                Span(f"{doing.text}  {wrote.host} | {wrote.lines[-1]}", "accent")
                if phase
                else doing
            )
        return [*hint(" Running."), doing]
    if view.status.state == "ended":
        said = verdict(summary)
        if summary.roots(Severity.PROBLEM):
            return hint(f" {said.headline} `d` goes to each problem, `q` quits.")
        over = "The play is over. " if session.debugger else ""
        more = (
            "`--compare rehearse` also looks at the hosts."
            if summary.run.compare == "shadow" and said.unseen
            else "`p` and `n` move, `q` quits."
        )
        return hint(f" {over}{said.headline} {more}")
    pause = view.status.pause
    if view.step and summary.behaviour(*view.cursor[:2]).depth == "replayed":
        return hint(
            " ↺ Replayed: this result came from the recording, and the host was not contacted."
        )
    if summary.run.source and len(summary.steps) <= 1 and view.waiting:
        return hint(" Nothing has run yet. `c` replays what had finished, and goes on from there.")
    if view.step and "skipped" in summary.behaviour(*view.cursor[:2]).statuses:
        return hint(" Skipped. `x` says why; once that is mended, `:rerun` runs it now.")
    if pause and view.cursor.step < pause.step:
        if summary.severity(summary.behaviour(*view.cursor[:2])[1]) == "problem":
            return hint(" This task has a problem. `d` goes on to the next one, `c` to the end.")
        return hint(" Looking back; nothing is undone. `n` moves forward, `c` continues the play.")
    if len(summary.steps) <= 1 and view.waiting:
        return hint(
            " Nothing has run yet. `n` runs this task, `d` runs to a problem, `c` runs all."
        )
    return hint(" `n` runs this task, `s` steps into it, `d` runs to the next problem.")
