"""What the debug console is told: Ansible's output, findings and notices, each with its file and line."""

from __future__ import annotations

from collections.abc import Iterator

from pbdebug.console import wording
from pbdebug.dap.places import Places
from pbdebug.dap.wire import Body
from pbdebug.model import Finding, printable
from pbdebug.session.api import Logged, Session, Wrote

_BANNERS = ("TASK [", "RUNNING HANDLER [")
_MOST_HOSTS = 5


def said(text: str, category: str = "console") -> Body:
    return {"category": category, "output": printable(text) + "\n"}


class Output:
    def __init__(self, session: Session, places: Places) -> None:
        self._session, self._places = session, places
        self._lines, self._steps = [0, 0], [-1, -1]
        self._notices = 0
        self._findings: set[int] = set()

    def news(self) -> Iterator[Body]:
        session = self._session
        for side in (0, 1) if session.debugger else ():
            yield from self._printed(side)
        for notice in session.notices()[self._notices :]:
            self._notices += 1
            where = notice.breakpoint.spec if isinstance(notice, Logged) else ""
            if not isinstance(notice, Wrote):  # that is in the output too
                yield {
                    **said(wording.notice(notice, session.summary)),
                    **self._places.of(session, where),
                }
        for finding in session.summary.roots():
            if finding.id not in self._findings:
                self._findings.add(finding.id)
                yield self._finding(finding)

    def _printed(self, side: int) -> Iterator[Body]:
        session, steps = self._session, self._session.summary.steps
        for line in session.output(side, self._lines[side], session.output_length(side)):
            if line.startswith(_BANNERS):
                later = range(self._steps[side] + 1, len(steps))
                if not later and not session.status().at_rest:
                    return  # a banner comes before its step
                self._steps[side] = next(
                    (n for n in later if steps[n].name in line), self._steps[side]
                )
            self._lines[side] += 1
            step = self._steps[side]
            where = steps[step].where if step >= 0 and not line.startswith("PLAY") else ""
            yield {**said(line, "stdout"), **self._places.of(session, where)}

    def _finding(self, finding: Finding) -> Body:
        summary = self._session.summary
        step, hosts = summary.steps[finding.step], summary.names(finding.hosts)
        lines = [
            f"{finding.severity}: {finding.title} [{finding.rule}]",
            f"  In '{step.name}' on {', '.join(hosts[:_MOST_HOSTS])}"
            + (" and more" if len(hosts) > _MOST_HOSTS else ""),
            *(f"  {line}" for line in finding.evidence[:4]),
            f"  {'Likely cause' if finding.certainty == 'likely' else 'Cause'}: {finding.cause}",
            f"  Fix: {finding.fix}",
        ]
        category = "stderr" if finding.severity == "problem" else "console"
        return {**said("\n".join(lines), category), **self._places.of(self._session, step.where)}
