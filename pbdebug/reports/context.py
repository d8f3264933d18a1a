"""What someone without the playbook or the hosts needs, for the formats that get passed on."""

from __future__ import annotations

import shlex
from collections import defaultdict
from typing import Any

from pbdebug.model import HostSet
from pbdebug.reports import wording
from pbdebug.reports.cells import first_steps, gathered_facts, unprefixed
from pbdebug.reports.content import Report
from pbdebug.session.api import Scope


def command(report: Report) -> str:
    return shlex.join(["ansible-playbook", *report.clean(report.run.arguments)])


def source(report: Report, step: int) -> str:
    """The task as it is written, without its indentation."""
    task = report.summary.steps[step]
    text = report.session.source(task.source) if task.source and task.line else None
    lines = (text or "").replace("\r\n", "\n").split("\n")[task.line - 1 : max(task.end, task.line)]
    indent = min((len(line) - len(line.lstrip(" ")) for line in lines if line.strip()), default=0)
    return wording.shorten(report.clean("\n".join(line[indent:] for line in lines).strip()), 60)


def outcomes(report: Report, step: int, hosts: HostSet) -> list[list[str]]:
    """Rows of hosts, then what the step came to under each side."""
    alike: dict[tuple[str, ...], int] = defaultdict(int)
    for group in report.summary.groups(step):
        if group.hosts & hosts:
            statuses = tuple(status(group.statuses[side]) for side in report.labels)
            alike[statuses] |= group.hosts & hosts
    return [[wording.hosts(report.names(HostSet(bits))), *row] for row, bits in alike.items()]


def status(raw: str | None) -> str:
    if raw in (None, "predicted", "running"):
        return {None: "not run", "predicted": "not run (predicted)"}.get(raw, "cut off")
    return "{} ({})".format(*raw.split(":", 1)) if raw and ":" in raw else str(raw)


def targets(report: Report) -> list[list[str]]:
    """Hosts, operating system and Python, folded where they are alike."""
    session = report.session
    known: dict[int, tuple[str, str]] = {}
    for host, facts in gathered_facts(session):
        if facts:
            known.setdefault(host, _describe(facts))
    for host, step in first_steps(session).items():
        if host not in known:  # a fact cache may have them
            variables = {each.name: each.rendered for each in session.variables(Scope(step, host))}
            known[host] = _describe(unprefixed(variables.get("ansible_facts")))
    alike = defaultdict(list)
    for host, description in sorted(known.items()):
        alike[description].append(report.hosts[host])
    return [[wording.hosts(names), *report.clean(row)] for row, names in alike.items()]


def _describe(facts: dict[str, Any]) -> tuple[str, str]:
    def words(*names: str) -> str:
        return " ".join(str(facts[name]) for name in names if facts.get(name))

    system = (
        words("distribution", "distribution_version"),
        words("system", "kernel", "architecture"),
    )
    python = words("python_version", "discovered_interpreter_python")
    unknown = "unknown (no facts gathered)"
    return ", ".join(filter(None, system)) or unknown, python or unknown
