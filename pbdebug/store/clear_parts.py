"""What of a run, a step and a finding stays in clear: no more than Ansible itself prints.

A field that is not named here is sealed, so a new one cannot leak by being forgotten.
"""

from __future__ import annotations

import dataclasses
from typing import Any

from pbdebug.model import Finding, Run, Step

Fields = dict[str, Any]
SEALED = "(sealed)"
_OF_A_RUN = (
    "compare", "sides", "started", "ended", "state", "playbooks", "silence", "error", "pbdebug",
    "taped", "gated", "check", "source", "sealed",
)  # fmt: skip
_OF_A_STEP = ("name", "action", "path", "line", "end", "order", "resets")
_OF_A_FINDING = (
    "rule", "severity", "kind", "certainty", "predicted", "defined_at", "id", "parent", "step",
    "host", "item", "steps", "hosts",
)  # fmt: skip


def _fields(value: Any) -> Fields:
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}


def _split(fields: Fields, clear: tuple[str, ...]) -> tuple[Fields, Fields]:
    return {name: fields.pop(name) for name in clear}, fields


def of_run(run: Run) -> tuple[Fields, Fields]:
    """The clear fields, and the rest."""
    return _split({**_fields(run), "sides": [_fields(side) for side in run.sides]}, _OF_A_RUN)


def of_step(step: Step) -> tuple[Fields, Fields]:
    clear, rest = _split(_fields(step), _OF_A_STEP)
    return {
        **clear,
        "stack": [(*frame[:3], frame.where or frame.name) for frame in step.stack],
    }, rest


def of_finding(finding: Finding) -> tuple[Fields, Fields]:
    return _split({**_fields(finding), "hosts": f"{finding.hosts:x}"}, _OF_A_FINDING)


def step_without_key(number: int, clear: Fields) -> Fields:
    return {
        "key": str(number),
        "site": f"{clear['path']}:{clear['line']}",
        "source": SEALED,
        **clear,
    }


def finding_without_key(clear: Fields) -> Fields:
    """Its words may quote a value, so it has only its rule to go by."""
    return {
        "title": f"The sides differ by the rule {clear['rule']}",
        "field": SEALED,
        "values": (SEALED, SEALED),
        "evidence": (),
        "cause": "The values and the cause are sealed.",
        "fix": "Open the recording with a key that it is sealed to.",
        **clear,
    }
