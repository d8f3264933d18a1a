"""The JSON report, as report.schema.json describes it. `steps` is streamed, one entry a line."""

from __future__ import annotations

import json
from collections.abc import Iterator

from pbdebug.reports.content import Report


def render(report: Report) -> Iterator[str]:
    yield "{\n"
    for key, value in report.document.items():
        if key in ("causes", "findings"):
            yield f'  "{key}": ' + json.dumps(value, indent=2).replace("\n", "\n  ") + ",\n"
        else:
            yield f'  "{key}": {json.dumps(value)},\n'
    yield '  "steps": ['
    hosts = [json.dumps(name) for name in report.hosts]
    separator = "\n"
    for step in range(len(report.summary.steps)):
        opening = json.dumps(report.task(step))[:-1]
        closings: dict[int, str] = {}
        for group, entry in report.statuses(step):
            closings.update(dict.fromkeys(group, json.dumps(entry)[1:]))
        if closings:
            yield separator + ",\n".join(
                f'    {opening}, "host": {hosts[host]}, {closings[host]}'
                for host in sorted(closings)
            )
            separator = ",\n"
    yield "\n  ]\n}\n"
