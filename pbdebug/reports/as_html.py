"""One page that needs no network and runs no script."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from pbdebug.model import Finding, HostSet, Severity, outcome, printable
from pbdebug.panes import Pane, panes
from pbdebug.reports import causes, context, wording
from pbdebug.reports.content import Report

_COLUMNS = 40
_PANE_ROWS = 200
_SYMBOLS = {
    "ok": "ok",
    "changed": "chg",
    "skipped": "skip",
    "failed": "FAIL",
    "unreachable": "UNR",
    "running": "...",
    "predicted": "~",
}


class Square(NamedTuple):
    #: Class and symbol, for each side.
    halves: list[tuple[str, str]]
    #: problem, note, gap, or "".
    mark: str
    #: The root finding that explains the mark.
    finding: int | None
    hint: str


def render(report: Report) -> Iterator[str]:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        # A macro's output is a subclass of str, and has been through this already.
        finalize=lambda value: printable(value) if type(value) is str else value,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    columns, omitted = _columns(report)
    pieces = environment.get_template("page.html.j2").generate(
        report=report,
        document=report.document,
        causes=causes,
        wording=wording,
        context=context,
        findings=list(zip(report.summary.roots(), report.document["findings"], strict=True)),
        panes=lambda finding: _panes(report, finding),
        columns=[report.names(hosts) for hosts in columns],
        omitted=omitted,
        rows=_rows(report, columns),
        longest=max((max(pair) for pair in report.summary.seconds), default=0) or 1,
    )
    for piece in pieces:
        yield piece.encode("ascii", "xmlcharrefreplace").decode()


def _columns(report: Report) -> tuple[list[HostSet], int]:
    """The kinds of host that the map shows, those in trouble first, and how many hosts it omits."""
    troubled = 0
    for finding in report.summary.roots(Severity.PROBLEM):
        troubled |= finding.hosts
    for failed in report.failures:
        troubled |= failed.hosts
    kinds = sorted(report.summary.alike(), key=lambda hosts: not hosts & troubled)
    if len(kinds) <= _COLUMNS:
        return kinds, 0
    shown = [*kinds[: _COLUMNS - 1], max(kinds[_COLUMNS - 1 :], key=len)]
    return shown, len(report.hosts) - sum(map(len, shown))


def _rows(report: Report, columns: list[HostSet]) -> Iterator[dict[str, Any]]:
    summary = report.summary
    play = None
    for number, step in enumerate(summary.steps):
        before, play = play, step.stack[0] if step.stack else None
        yield {
            **report.task(number),
            "play": report.clean(play.name) if play and play != before else None,
            "squares": [_square(report, number, hosts.first) for hosts in columns],
            "seconds": [
                (side, summary.seconds[number][side])
                for side in report.labels
                if report.run.sides[side].live
            ],
        }


def _square(report: Report, step: int, host: int) -> Square:
    summary = report.summary
    statuses, numbers, coverage, depth = summary.behaviour(step, host)
    halves, hints = [], []
    for side, label in report.labels.items():
        status = statuses[side] or ""
        name = outcome(status) or ""
        halves.append(("handled" if ":" in status else name, _SYMBOLS.get(name, "")))
        hints.append(f"{label}: {context.status(statuses[side])}")
    hints += ["replayed from a recording"] if depth == "replayed" else []
    mark = summary.severity(numbers) or ""
    shown = [summary.findings[n] for n in numbers if summary.severity([n]) == mark]
    hints += [report.clean(finding.title) for finding in shown]
    if coverage not in ("", "compared"):
        mark = mark or "gap"
        hints.append(f"not compared: {report.clean(coverage)}")
    return Square(halves, mark, summary.root(shown[0]).id if shown else None, "\n".join(hints))


def _panes(report: Report, finding: Finding) -> Iterator[Pane]:
    def shown(text: str) -> str:
        return wording.shorten(report.clean(text))

    for pane in panes(report.session, finding.step, finding.host, finding.item):
        rows = [
            row._replace(
                label=report.clean(row.label),
                values=(shown(row.values[0]), shown(row.values[1])),
            )
            for row in pane.rows[:_PANE_ROWS]
        ]
        more = len(pane.rows) - len(rows)
        note = f"{pane.note} {more:,} more rows are in pbdebug open." if more else pane.note
        yield pane._replace(rows=rows, note=report.clean(note))
