"""What a run's summary allows to be said of it, in the words that every front end uses."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import NamedTuple

from pbdebug.model import Depth, Mode, Run, RunState, Severity
from pbdebug.model import failed as is_failure
from pbdebug.model.text import count
from pbdebug.store.summary import Coverage, Summary


class Verdict(NamedTuple):
    headline: str
    #: What was compared.
    checked: str
    #: What was not seen, and how to see it; or "".
    unseen: str
    #: Whether the run was whole, nothing failed, and all that could be compared was, and agreed.
    clean: bool


def verdict(summary: Summary) -> Verdict:
    run, coverage = summary.run, summary.coverage()
    problems, notes = (len(summary.roots(severity)) for severity in Severity)
    failed = len(summary.steps_with("failed", "unreachable"))
    cut_off = (
        len(summary.steps_with("running")) if run.state is not RunState.FINISHED or run.error else 0
    )
    broken = failed or run.error or any(side.rc for side in run.sides)
    clean = False
    if problems:
        lead = count(problems, "problem")
    elif run.state is not RunState.FINISHED:
        lead = "The run is incomplete"
    elif broken and not (run.compare is Mode.DIFF and run.source):
        lead = "The play failed"
    elif run.source and run.source.offline and run.compare is Mode.DIFF:
        lead = "The playbook behaves as it did in the recording"
        lead += ", as far as that could be replayed" if coverage.gaps else ""
        clean = not (coverage.gaps or broken)
    elif not (coverage.depths[Depth.SETTINGS] or coverage.depths[Depth.RESULTS]):
        lead = _nothing_compared(summary, coverage)
    elif run.compare is Mode.SHADOW:
        lead, clean = "The engines agree on what they would send", not coverage.gaps
    elif coverage.gaps:
        lead = "No problem in the tasks that were compared"
    elif hidden := _hidden_by_vanilla(summary):
        lead = f"No problem showed, but vanilla had done the work of {count(hidden, 'task')} before Mitogen came to it"
    elif run.compare is Mode.REHEARSE:
        lead, clean = "No problem showed in the rehearsal", True
    else:
        lead, clean = "No problems found", True
    parts = [lead, count(notes, "note") if notes else ""]
    parts += [f"{silenced:,} silenced"] if (silenced := len(summary.silenced())) else []
    headline = ", ".join(filter(None, parts))
    headline += f"; {count(failed, 'task')} failed" if failed else ""
    headline += (
        f"; {count(cut_off, 'task')} cut off, which may have taken effect" if cut_off else ""
    )
    checked, unseen = _checked(summary, coverage), _unseen(summary, coverage)
    return Verdict(headline + ".", checked, unseen, clean and not run.unavailable)


def outcome_of(summary: Summary) -> str:
    """In a few words, for a list of runs."""
    run, broken = summary.run, summary.steps_with("failed", "unreachable")
    said = {"running": "cut short", "stopped": "stopped"}.get(run.state, "")
    if broken:
        hosts = sum(
            len(g.hosts) for g in summary.groups(broken[0]) if any(map(is_failure, g.statuses))
        )
        failure = f"failed at '{summary.steps[broken[0]].name}' on {count(hosts, 'host')}"
        said = ", ".join(filter(None, (failure, said)))
    elif not said and not run.has_succeeded:
        said = "failed" + (f": {run.error.splitlines()[0][:80]}" if run.error else "")
    elif not said:
        said = f"succeeded, {len(summary.steps_with('changed')):,} changed"
    problems = len(summary.roots(Severity.PROBLEM))
    return said + (f"; {count(problems, 'problem')} between the engines" if problems else "")


def _hidden_by_vanilla(summary: Summary) -> int:
    return len({n for each in summary.findings if each.rule == "applied-first" for n in each.steps})


def _trial(run: Run) -> str:
    command = shlex.join(["pbdebug", "trial", *(run.arguments or run.playbooks)])
    return f"On hosts that can be reset, this shows it: {command} --reset COMMAND"


def _nothing_compared(summary: Summary, coverage: Coverage) -> str:
    if not summary.steps:
        return "No task ran"
    if summary.run.compare is Mode.OFF:
        return "The play succeeded"
    if coverage.replayed and not coverage.gaps:
        return "The play succeeded, and no task was left to send to a host"
    if coverage.compared and not coverage.gaps:
        return "The sides agree, but no task used a connection"
    return "Nothing was compared"


def _checked(summary: Summary, coverage: Coverage) -> str:
    if summary.run.compare is Mode.OFF:
        replayed = f"; {count(coverage.replayed, 'task')} replayed" if coverage.replayed else ""
        return f"Nothing was compared (--compare off){replayed}."
    if not summary.steps:
        return "Nothing was compared."
    text = f"{coverage.compared:,} of {count(len(summary.steps), 'task')} compared"
    if coverage.compared and summary.run.compare is Mode.SHADOW:
        text += " by connection settings, payloads and async paths"
    elif coverage.compared and not (summary.run.source and summary.run.source.offline):
        text += f", {coverage.depths[Depth.RESULTS]:,} by their results on the hosts"
    if coverage.replayed:
        text += f"; {coverage.replayed:,} replayed from a recording"
    if coverage.nothing_to_compare:
        text += f"; {coverage.nothing_to_compare:,} had nothing to compare"
    if gaps := {step for step, _, _ in coverage.gaps}:
        text += f"; {len(gaps):,} could not be compared"
    return text + "."


def _unseen(summary: Summary, coverage: Coverage) -> str:
    run = summary.run
    if run.source and run.source.offline:
        return "Not seen: what any module would do now. No host was contacted."
    if run.compare is Mode.SHADOW and coverage.depths:
        predicted = [side.engine for side in run.sides if side.predicted]
        other = "Mitogen" if predicted == ["mitogen"] else "the other engine"
        return f"Not seen: what {other} would do on the hosts. `--compare rehearse` looks there."
    if run.compare is Mode.REHEARSE and (looked := coverage.depths[Depth.SETTINGS]):
        return f"Not seen: the results of {count(looked, 'task')} that cannot be rehearsed in check mode. {_trial(run)}"
    if run.compare is Mode.TWIN and coverage.depths:
        return "Not seen: what Mitogen would do where vanilla had just made the change. " + _trial(
            run
        )
    return ""


def resume_command(summary: Summary, path: Path | None) -> str | None:
    """For a run that failed or was stopped, and can be resumed."""
    run = summary.run
    if path is None or not (summary.steps and run.options) or why_not_resumable(run):
        return None
    ended_badly = summary.steps_with("failed", "unreachable") or any(side.rc for side in run.sides)
    if run.state is RunState.FINISHED and not ended_badly:
        return None
    command = 2 if run.options[1:2] == ("run",) else 1
    words = [*run.options[:command], *run.arguments, *run.options[command:]]
    return shlex.join([*words, "--resume", str(path)])


def why_not_resumable(run: Run) -> str | None:
    if run.sealed:
        return f"it is sealed, and {run.sealed}. If the run was given --resume-key, give the same"
    if not run.taped:
        return "it does not hold what a resume needs, as no recording in format 1 does"
    if not run.gated and (run.state is not RunState.FINISHED or run.error):
        return "it was recorded from outside and cut short, so it may lack a task that took effect"
    if run.check:
        return "it was made with --check, so its tasks changed nothing"
    if run.compare is Mode.TWIN:
        return "it was made with --compare twin, which applied each task twice"
    if run.source and run.source.offline:
        return "it was made with --replay, so its tasks changed nothing"
    return None
