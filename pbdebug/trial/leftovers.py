"""What a run has left on its hosts: the paths that its tasks named, and the processes that they started."""

from __future__ import annotations

import json
import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from pbdebug.compare.rules.base import UNKNOWN, Hit, hit
from pbdebug.session.recorded import RecordedSession

_MOST_PATHS = 500
_NO_FILES = ("/proc", "/sys", "/dev")
_STARTING = (
    "command",
    "shell",
    "raw",
    "script",
    "service",
    "systemd",
    "systemd_service",
    "sysvinit",
)
_BEGIN = "pbdebug-survey"
_SCRIPT = """echo {begin}; n=0
for path in {paths}; do
  set -- $(ls -ldn "$path" 2>/dev/null); sum=
  if [ -L "$path" ]; then sum=$(readlink "$path" | cksum)
  elif [ -f "$path" ] && [ "$5" -lt 50000000 ]; then sum=$(cksum < "$path" 2>/dev/null); fi
  echo "path $n ${{1:-missing}} $3:$4 $sum"; n=$((n + 1))
done
ps -A -o etime= -o args= 2>/dev/null | sed 's/^/process /'; true"""


class Subject(NamedTuple):
    host: str
    #: path or process.
    kind: str
    name: str


@dataclass
class Leftovers:
    #: How each stands. A process that is not here is not running.
    found: dict[Subject, str] = field(default_factory=dict)
    surveyed: set[str] = field(default_factory=set)

    def state(self, subject: Subject) -> str | None:
        """None if it was not looked at."""
        absent = (
            "not running" if subject.kind == "process" and subject.host in self.surveyed else None
        )
        return self.found.get(subject, absent)


def _seconds(elapsed: str) -> int:
    days, _, clock = elapsed.rpartition("-")
    parts = reversed(clock.split(":"))
    return int(days or 0) * 86400 + sum(int(part) * 60**power for power, part in enumerate(parts))


class Survey:
    """What to look at, from the run under vanilla."""

    def __init__(self, run: RecordedSession) -> None:
        summary = run.summary
        #: By host: each path, and each word of a command, with the last step that has it.
        self._paths: dict[str, dict[str, int]] = {}
        self._words: dict[str, dict[str, int]] = {}
        for step, task in enumerate(summary.steps):
            for host in (n for g in summary.groups(step) if g.status != "skipped" for n in g.hosts):
                name = summary.hosts[host]
                cell = next((each for each in run.cells(step, host) if each and each.status), None)
                for each in cell.flow.paths if cell and cell.flow else ():
                    is_plain = each.path.startswith("/") and "<secret:" not in each.path
                    if is_plain and not each.path.startswith(_NO_FILES):
                        paths = self._paths.setdefault(each.host or name, {})
                        if len(paths) < _MOST_PATHS and (
                            each.how != "read" or each.path not in paths
                        ):
                            paths[each.path] = step
                for item in run.recorded_items(step, host) if task.module in _STARTING else ():
                    text = " ".join(
                        v if isinstance(v, str) else json.dumps(v)
                        for v in (item.sent or {}).values()
                    )
                    words = map(os.path.basename, re.findall(r"""[^\s;&|<>()'"`]+""", text))
                    self._words.setdefault(name, {}).update(dict.fromkeys(words, step))
        self.hosts = [each for each in summary.hosts if each in self._paths or each in self._words]

    def scripts(self) -> dict[str, str]:
        """They only read."""
        texts = {
            h: _SCRIPT.format(begin=_BEGIN, paths=shlex.join(self._paths.get(h, ())))
            for h in self.hosts
        }
        return {host: f"sh -c {shlex.quote(text)}" for host, text in texts.items()}

    def read(self, survey: RecordedSession, seconds: float) -> Leftovers:
        """`seconds` have passed since the run began."""
        left, summary = Leftovers(), survey.summary
        for step in range(len(summary.steps)):
            for number, host in enumerate(summary.hosts):
                cell = next(
                    (each for each in survey.cells(step, number) if each and each.status), None
                )
                text = (
                    str(cell.result.get("stdout") or "")
                    if cell and isinstance(cell.result, dict)
                    else ""
                )
                if _BEGIN in text and host not in left.surveyed:
                    left.surveyed.add(host)
                    left.found.update(self._parsed(host, text.replace("\r", ""), seconds))
        return left

    def _parsed(self, host: str, text: str, seconds: float) -> Iterator[tuple[Subject, str]]:
        paths, words = list(self._paths.get(host, ())), self._words.get(host, {})
        for number, state in re.findall(r"(?m)^path (\d+) (.*)$", text):
            yield Subject(host, "path", paths[int(number)]), state.strip(" :")
        for elapsed, command in re.findall(r"(?m)^process +([\d:-]+) +(.*)$", text):
            # One that no task has named may be anybody's.
            named = [os.path.basename(word).rstrip(":") for word in command.split()]
            is_named = named[0] in words and (
                named[0] not in ("sh", "sleep", "bash") or set(named) <= words.keys()
            )
            if is_named and 1 <= _seconds(elapsed) <= seconds:
                yield Subject(host, "process", named[0]), "running"

    def step_of(self, subject: Subject) -> int:
        return (self._paths if subject.kind == "path" else self._words)[subject.host][subject.name]


def differing(first: Leftovers, second: Leftovers) -> list[Subject]:
    subjects = sorted({*first.found, *second.found})
    both = ((each, first.state(each), second.state(each)) for each in subjects)
    return [each for each, one, other in both if one and other and one != other]


def describe(subject: Subject, first: Leftovers, second: Leftovers) -> Hit:
    """A checksum is not shown, as it could give away a short secret."""
    values = [" ".join((each.state(subject) or "").split()[:2]) for each in (first, second)]
    if values[0] == values[1]:
        values[1] += ", with other content"
    what = subject.name if subject.kind == "path" else f"the process {subject.name}"
    return hit(
        "left-behind",
        f"The engines leave {what} differently",
        subject.name,
        values,
        evidence=[
            f"after the run under {label}: {value}"
            for label, value in zip(("vanilla", "mitogen"), values, strict=True)
        ],
        cause="Two runs under vanilla leave it alike, and the run under Mitogen does not.",
        fix="See the remedies of this trial.",
        certainty=UNKNOWN,
    )
