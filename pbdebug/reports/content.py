"""What every format reports, as the plain data of report.schema.json.

Text from the run passes through `Report.clean` here, so no format can forget to anonymize.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any

from pbdebug.model import Depth, Finding, HostSet, Mode, Side, outcome, printable
from pbdebug.model.causes import Cause
from pbdebug.reports import causes
from pbdebug.reports.cells import Failed, failures
from pbdebug.session.api import Session
from pbdebug.store import handlers
from pbdebug.store.verdict import resume_command, verdict

FORMAT = 1
_SLOWEST = 3
OUTCOMES = ("ok", "changed", "skipped", "failed", "unreachable")
COUNTS = ("ok", "changed", "unreachable", "failed", "skipped", "rescued", "ignored")
_SURROGATES = re.compile("[\ud800-\udfff]")

Json = dict[str, Any]


class Report:
    def __init__(
        self, session: Session, disguise: Callable[[str], str] | None = None, in_full: bool = False
    ) -> None:
        """`in_full` has the text report spell out its notes, and what was not compared."""
        self.in_full = in_full
        self.session = session
        self.summary = session.summary
        self.run = self.summary.run
        self.anonymous = disguise is not None
        self._disguise = disguise or str
        self.hosts: list[str] = self.clean(self.summary.hosts)
        #: The label of each side that took part, by its number.
        self.labels: dict[int, str] = {
            number: self.clean(side.label)
            for number, side in enumerate(self.run.sides)
            if side.used
        }

    def clean(self, value: Any) -> Any:
        """Anonymized if that was asked for, and free of what strict JSON readers refuse."""
        if isinstance(value, str):
            return _SURROGATES.sub(lambda found: printable(found[0]), self._disguise(value))
        if isinstance(value, Mapping):
            return {self.clean(key): self.clean(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.clean(item) for item in value]
        return str(value) if isinstance(value, float) and not math.isfinite(value) else value

    def names(self, hosts: HostSet) -> list[str]:
        return [self.hosts[number] for number in hosts]

    def task(self, step: int) -> Json:
        found = self.summary.steps[step]
        return {"task": self.clean(found.name), "path": self.clean(found.where)}

    def by_label(self, pair: Any) -> Json:
        return {label: self.clean(pair[side]) for side, label in self.labels.items()}

    @cached_property
    def document(self) -> Json:
        """All but `steps`, which can run to millions."""
        run, summary, path = self.run, self.summary, self.session.path
        silenced = [self._finding(finding) for finding in summary.silenced()]
        return {
            "format": FORMAT,
            "compare": run.compare,
            "state": run.state,
            "error": self.clean(run.error),
            "verdict": verdict(summary)._asdict(),
            # A run in which no task ran is not kept.
            "recording": self.clean(str(path)) if path and summary.steps else None,
            "resume": self.clean(resume_command(summary, path)),
            "replayed": [
                {**self.task(step), "hosts": self.names(HostSet(hosts))}
                for step in range(len(summary.steps))
                if (
                    hosts := sum(g.hosts for g in summary.groups(step) if g.depth is Depth.REPLAYED)
                )
            ],
            "playbooks": self.clean(run.playbooks),
            "runs": [self._side(run.sides[side]) for side in self.labels],
            "causes": [causes.as_data(each, self.clean) for each in self.causes],
            "idle_changes": self.clean(self.session.idle_changes()),
            "findings": [self._root(finding) for finding in summary.roots()],
            "silenced": {"count": len(silenced), "findings": silenced},
            "coverage": self._coverage(),
            "unavailable": self.clean(run.unavailable),
            "failures": [self._failure(failed) for failed in self.failures],
            "cut_off": self._cut_off(),
            "lost_handlers": [
                {
                    "handler": self.clean(each.name),
                    **self.task(each.by),
                    "hosts": self.names(each.hosts),
                }
                for each in handlers.lost(summary)
            ],
            "interventions": self._events("intervention"),
            "notices": self._events("notice"),
            "warnings": self._events("warning"),
            "timing": self._timing(),
            "changed": self._changed(),
            "slowest": self._slowest(),
            **self._trial(),
        }

    @cached_property
    def causes(self) -> list[Cause]:
        return self.session.causes()

    @cached_property
    def failures(self) -> list[Failed]:
        return list(failures(self.session))

    def statuses(self, step: int) -> Iterator[tuple[HostSet, Json]]:
        """The `status` and `handled` of each group of hosts that really ran the step."""
        for group in self.summary.groups(step):
            real = {
                label: status
                for side, label in self.labels.items()
                if (status := group.statuses[side]) and outcome(status) in OUTCOMES
            }
            if real:
                entry: Json = {
                    "status": {label: outcome(real.get(label)) for label in self.labels.values()},
                    "replayed": group.depth is Depth.REPLAYED,
                }
                if handled := {k: v.partition(":")[2] for k, v in real.items() if ":" in v}:
                    entry["handled"] = dict(handled)
                yield group.hosts, entry

    def _side(self, side: Side) -> Json:
        recap = side.recap and {
            self.clean(host): {name: counts.get(name, 0) for name in COUNTS}
            for host, counts in side.recap.items()
        }
        return {
            "label": self.clean(side.label),
            "engine": side.engine,
            "live": side.live,
            "predicted": side.predicted,
            "rehearsed": side.predicted and self.run.compare is Mode.REHEARSE,
            "ansible_core": side.ansible_core,
            "mitogen": side.mitogen,
            "lent": side.lent,
            "python": self.clean(side.python),
            "system": self.clean(side.system),
            "rc": side.rc,
            "recap": recap,
        }

    def _root(self, finding: Finding) -> Json:
        following = self.summary.consequences(finding)
        return {**self._finding(finding), "consequences": [self._finding(f) for f in following]}

    def _finding(self, finding: Finding) -> Json:
        return {
            "rule": finding.rule,
            "severity": finding.severity,
            "kind": finding.kind,
            "predicted": finding.predicted,
            "title": self.clean(finding.title),
            **self.task(finding.step),
            "hosts": self.names(finding.hosts),
            "field": self.clean(finding.field),
            "values": self.by_label(finding.values),
            "evidence": self.clean(finding.evidence),
            "cause": self.clean(finding.cause),
            "certainty": finding.certainty,
            "fix": self.clean(finding.fix),
            "setting": self.clean(finding.setting),
            "defined_at": self.clean(finding.defined_at),
            "differences": [
                {"path": self.clean(path), "values": self.by_label(pair)}
                for path, *pair in finding.differences
            ],
            "tasks": [self.task(step) for step in finding.steps or (finding.step,)],
        }

    def _coverage(self) -> Json:
        coverage = self.summary.coverage()
        return {
            "tasks": len(self.summary.steps),
            "compared": coverage.compared,
            "results_compared": coverage.depths[Depth.RESULTS],
            "nothing_to_compare": coverage.nothing_to_compare,
            "not_compared": len({step for step, _, _ in coverage.gaps}),
            "gaps": [
                {**self.task(step), "hosts": self.names(hosts), "reason": self.clean(reason)}
                for step, hosts, reason in coverage.gaps
            ],
        }

    def _trial(self) -> Json:
        if (trial := self.session.trial) is None:
            return {}
        fields = {name: self.clean(value) for name, value in vars(trial).items()}
        for name in ("runs", "remedies"):
            fields[name] = [
                {k: self.clean(v) for k, v in row._asdict().items()} for row in getattr(trial, name)
            ]
        return {"trial": fields}

    def _changed(self) -> list[Json]:
        found = []
        for step in self.summary.steps_with("changed"):
            hosts = sum(g.hosts for g in self.summary.groups(step) if "changed" in g.statuses)
            found.append({**self.task(step), "hosts": self.names(HostSet(hosts))})
        return found

    def _slowest(self) -> list[Json]:
        seconds = [sum(pair) for pair in self.summary.seconds]
        steps = sorted(range(len(seconds)), key=lambda step: -seconds[step])[:_SLOWEST]
        return [
            {
                **self.task(step),
                "seconds": round(seconds[step], 3),
                "host": self.hosts[last[0]],
                "host_seconds": round(last[1], 3),
            }
            for step in steps
            if (last := self.session.slowest_host(step)) and last[1]
        ]

    def _cut_off(self) -> list[Json]:
        found = []
        for step in self.summary.steps_with("running"):
            groups = [group for group in self.summary.groups(step) if "running" in group.statuses]
            hosts = HostSet(sum(group.hosts for group in groups))
            found.append({**self.task(step), "hosts": self.names(hosts)})
        return found

    def _failure(self, failed: Failed) -> Json:
        status, _, handled = failed.status.partition(":")
        explanation = failed.explanation
        return {
            **self.task(failed.step),
            "run": self.clean(self.run.sides[failed.side].label),
            "status": status,
            "handled": handled or None,
            "hosts": self.names(failed.hosts),
            "message": self.clean(failed.message),
            "sampled": len(failed.hosts) > 1,
            "details": self.clean(failed.details),
            "arguments": self.clean(failed.arguments),
            "explanation": explanation
            and {
                name: self.clean(value)
                for name, value in explanation._asdict().items()
                if name != "source"
            },
        }

    def _events(self, kind: str) -> list[Json]:
        return [
            {
                "text": self.clean(event.text),
                "run": None if event.side is None else self.labels.get(event.side),
                **(
                    self.task(event.step)
                    if 0 <= event.step < len(self.summary.steps)
                    else {"task": None, "path": None}
                ),
            }
            for event in self.summary.events
            if event.kind == kind
        ]

    def _timing(self) -> Json | None:
        totals = self.summary.totals()
        is_replay = self.run.source and self.run.source.offline
        is_uneven = self.run.compare is Mode.DIFF and self.summary.steps_with(
            "failed", "unreachable"
        )
        if totals is None or is_replay or is_uneven:
            return None
        return {
            "seconds": self.by_label([round(total, 3) for total in totals]),
            "speed_up": round(totals[0] / totals[1], 3),
            "tasks": [
                {**self.task(step), "seconds": self.by_label([round(each, 3) for each in pair])}
                for step, pair in enumerate(self.summary.seconds)
                if all(pair)
            ],
        }
