"""What a rule is given, and what it gives back."""

from __future__ import annotations

import shlex
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pbdebug.compare.history import History
from pbdebug.compare.rules import RULES
from pbdebug.model import Certainty, Engine, Finding, Severity, Step, Trace

#: What a finding can account for in the same task's result.
EVERYTHING, FAILURE, NOTHING = "everything", "failure", "nothing"
SHOWN, LIKELY, UNKNOWN = Certainty.SHOWN, Certainty.LIKELY, Certainty.UNKNOWN


class Hit(NamedTuple):
    finding: Finding
    #: Hits of one rule that share any key have one cause, and become one finding.
    keys: tuple[Hashable, ...]
    explains: str
    #: Why the task cannot count as compared, if it cannot.
    gap: str = ""
    #: Whether an experiment stands behind it.
    tested: bool = False


def hit(
    rule: str,
    title: str,
    field: str,
    values: Any,
    *,
    evidence: Any,
    cause: str,
    fix: str,
    certainty: Certainty,
    gap: str = "",
    note: bool = False,
    explains: str = EVERYTHING,
    keys: tuple[Hashable, ...] | None = None,
    **more: Any,
) -> Hit:
    severity = Severity.NOTE if note else Severity.PROBLEM
    lines = tuple(filter(None, evidence))
    finding = Finding(
        rule,
        severity,
        RULES[rule],
        title,
        field,
        tuple(values),
        lines,
        cause,
        fix,
        certainty,
        **more,
    )
    return Hit(finding, (field,) if keys is None else keys, NOTHING if note else explains, gap)


@dataclass(frozen=True)
class Pair:
    """Both sides' traces of one task or loop item on one host."""

    step: Step
    labels: tuple[str, str]
    traces: tuple[Trace, Trace]
    #: How it ended on each side; None where that side did not run it.
    statuses: tuple[str | None, str | None] = (None, None)
    #: What each side said if it failed, or "".
    failures: tuple[str, str] = ("", "")
    #: Whether the two results differ.
    felt: bool = False
    #: Both sides' traces of the loop items before this one.
    earlier: tuple[tuple[Trace | None, Trace | None], ...] = ()
    history: History = field(default_factory=History)

    def name(self, side: int) -> str:
        label = self.labels[side]
        return "Mitogen" if label == "mitogen" else label

    def title(self, side: int) -> str:
        name = self.name(side)
        return name.capitalize() if name == "vanilla" else name

    @property
    def mitogen(self) -> int | None:
        """The side that is Mitogen, if just one is."""
        engines = [trace.engine for trace in self.traces]
        return engines.index(Engine.MITOGEN) if engines.count(Engine.MITOGEN) == 1 else None

    def lone_fault(self, stage: str) -> int | None:
        """The side that alone failed at this stage, where the other is known to have got further."""
        for side, trace in enumerate(self.traces):
            other = self.traces[1 - side]
            if trace.fault is None or trace.fault.stage != stage:
                continue
            if trace.fault.early and not (other.fault and other.fault.early):
                return side
            if other.connected and not other.fault:
                return side
        return None

    def setting(self, *names: str) -> dict[str, Any]:
        """The first of these variables that is set, and where, as arguments for `hit`."""
        origins = {**self.traces[1].origins, **self.traces[0].origins}
        name = next((name for name in names if name in origins), None)
        return {"setting": name, "defined_at": origins.get(name or "") or None}

    def quote(self, argvs: Any) -> list[str]:
        return [
            f"{label}: {shlex.join(argv)}"
            for label, argv in zip(self.labels, argvs, strict=True)
            if argv
        ]

    def errors(self, stage: str | None = None) -> list[str]:
        return [
            f"{label}: {trace.fault.text}"
            for label, trace in zip(self.labels, self.traces, strict=True)
            if trace.fault and stage in (None, trace.fault.stage)
        ]


def short_name(plugin: str | None) -> str | None:
    """One plugin goes by `community.docker.docker`, `docker` and `mitogen_docker`."""
    return plugin and plugin.rpartition(".")[2].removeprefix("mitogen_")


def is_jinja(text: str | None) -> bool:
    return text is not None and ("{{" in text or "{%" in text)


def vanilla_for_this_play(lead: str = "Or run") -> str:
    return f"{lead} this play with `strategy: linear`."


TRIAL = "`pbdebug trial PLAYBOOK --reset COMMAND` finds a remedy by experiment, on hosts that can be reset."
