"""The Target pane: the process that runs modules on the host, and what was tried in it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from pbdebug.compare.rules.causes import felt
from pbdebug.model import Finding, Trace, failed, failures
from pbdebug.panes.rows import ORDER, UNKNOWN, Row, Traces
from pbdebug.store.summary import Summary

#: This is about Mitogen's process alone.
_ONE_SIDED = ("fetched size",)
_VARIABLES = {
    "user": "ansible_become_user",
    "python": "ansible_python_interpreter",
    "temp": "ansible_remote_tmp",
}


def _facts(trace: Trace | None) -> dict[str, str]:
    found: dict[str, str] = {}
    if trace is None:
        return found
    for trial in trace.trials:
        said = f": {failures.of_result(trial.result)}" if failed(trial.status) else ""
        found[f"rehearsed {trial.module.rpartition('.')[2]}"] = (
            f"{trial.status} ({trial.how}){said}"
        )
    if trace.runner:
        found["module runs as"] = trace.runner
    if target := trace.target:
        if target.age is not None:
            reused = trace.engine == "mitogen" and target.age >= 1
            found["started"] = f"{target.age:.0f} s before the task" if reused else "for this task"
        found.update(target.state)
    return found


def rows(summary: Summary, traces: Traces, problems: Sequence[Finding]) -> Iterator[Row]:
    if not any(trace and trace.target for trace in traces) and not any(
        t and t.trials for t in traces
    ):
        return
    sides = [_facts(trace) for trace in traces]
    kinds = {finding.kind for finding in problems}
    seen = (
        felt(traces[0], traces[1])
        if traces[0] and traces[1] and kinds & {"target", "result"}
        else {}
    )
    found = []
    for label in {**sides[0], **sides[1]}:
        values = [
            side.get(
                label,
                "" if label in _ONE_SIDED or not trace else "none" if trace.target else UNKNOWN,
            )
            for side, trace in zip(sides, traces, strict=True)
        ]
        mark = (
            "unknown"
            if UNKNOWN in values
            else "differs"
            if len(set(values) - {""}) > 1
            else "equal"
        )
        if label in seen or (label == "temp exists" and "no" in values and problems):
            mark = "problem"
        for number, trace in enumerate(traces):
            step = trace.target.changed_by.get(label) if trace and trace.target else None
            if step is not None and step < len(summary.steps):
                values[number] += f"  (since task {step + 1}, {summary.steps[step].name})"
        found.append(Row(label, (values[0], values[1]), mark, variable=_VARIABLES.get(label)))
    trials = zip(*(trace.trials if trace else () for trace in traces), strict=False)
    apart = {f"rehearsed {a.module.rpartition('.')[2]}" for a, b in trials if a.status != b.status}
    found = [r._replace(mark="problem") if r.label in apart and problems else r for r in found]
    yield from sorted(found, key=lambda row: ORDER[row.mark])
