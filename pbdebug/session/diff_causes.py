"""Has `causes` name the edits behind a diff, and puts its answers into the findings."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from pbdebug.causes import regressions
from pbdebug.causes.graph import Graph
from pbdebug.causes.regressions import Explained, Symptom
from pbdebug.causes.two_runs import Pair, TwoRuns
from pbdebug.model import Certainty, Severity
from pbdebug.session.recorded import RecordedSession
from pbdebug.store.summary import Summary

_MOST_FINDINGS = 100
#: Their own cause only repeats what differs.
_UNEXPLAINED = ("call-differs", "call-new", "one-sided")


def explain(
    summary: Summary, first: RecordedSession, second: RecordedSession, pairs: Sequence[Pair]
) -> Explained:
    problems = [
        each
        for each in summary.findings
        if each.severity is Severity.PROBLEM and not summary.is_silenced(each)
    ]
    symptoms = [
        Symptom(f.id, f.step, summary.steps[f.step], pairs[f.step], summary.names(f.hosts), f.title)
        for f in sorted(problems, key=lambda each: each.parent is not None)[:_MOST_FINDINGS]
        if f.hosts
    ]
    runs = TwoRuns((Graph(first), Graph(second)), pairs)
    found = regressions.explain(runs, second.causes(), symptoms)
    for number, cause in found.findings.items():
        finding = summary.findings[number]
        if cause.origin and (
            finding.certainty is Certainty.UNKNOWN or finding.rule in _UNEXPLAINED
        ):
            summary.findings[number] = dataclasses.replace(
                finding,
                cause=f"It follows from the change at {cause.origin.place}: {cause.origin.text}",
                certainty=cause.certainty,
                fix=finding.fix if finding.rule.startswith("call-") else "",
            )
    return found if len(problems) <= _MOST_FINDINGS else found._replace(idle=[])
