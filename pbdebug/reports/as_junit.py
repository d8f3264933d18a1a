"""JUnit XML: a suite for the run as a whole, one for the findings and one for the tasks."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree import ElementTree

from pbdebug.model import printable
from pbdebug.reports import as_text, wording
from pbdebug.reports.content import Json, Report


class Case(NamedTuple):
    name: str
    #: failure, error, skipped, or "" for a pass.
    verdict: str = ""
    message: str = ""
    text: str = ""
    path: str = ""
    seconds: float = 0.0


def render(report: Report) -> Iterator[str]:
    suites = {
        "run": list(_run(report.document)),
        "findings": list(_findings(report.document)),
        "tasks": list(_tasks(report)),
    }
    yield '<?xml version="1.0" encoding="UTF-8"?>\n'
    yield f'<testsuites name="pbdebug" {_totals([c for s in suites.values() for c in s])}>\n'
    for suite, cases in suites.items():
        yield f'  <testsuite name="pbdebug.{suite}" {_totals(cases)}>\n'
        seen: Counter[str] = Counter()
        for case in cases:
            # CI systems merge cases of one name, which would let a pass hide a failure.
            seen[case.name] += 1
            name = case.name if seen[case.name] == 1 else f"{case.name} #{seen[case.name]}"
            yield f"    {_element(suite, case._replace(name=name))}\n"
        yield "  </testsuite>\n"
    yield "</testsuites>\n"


def _totals(cases: list[Case]) -> str:
    counts = Counter(case.verdict for case in cases)
    return (
        f'tests="{len(cases)}" failures="{counts["failure"]}" errors="{counts["error"]}" '
        f'skipped="{counts["skipped"]}" time="{sum(case.seconds for case in cases):.3f}"'
    )


def _element(suite: str, case: Case) -> str:
    attributes = {"classname": f"pbdebug.{suite}", "name": case.name, "time": f"{case.seconds:.3f}"}
    if case.path:
        attributes["file"], _, attributes["line"] = case.path.rpartition(":")
    element = ElementTree.Element(
        "testcase", {key: printable(value, one_line=True) for key, value in attributes.items()}
    )
    if case.verdict:
        message = printable(case.message, one_line=True)
        ElementTree.SubElement(element, case.verdict, message=message).text = printable(case.text)
    elif case.text:
        ElementTree.SubElement(element, "system-out").text = printable(case.text)
    return ElementTree.tostring(element, "unicode").encode("ascii", "xmlcharrefreplace").decode()


def _run(document: Json) -> Iterator[Case]:
    lines = [wording.mode(document), wording.verdict(document), wording.conclusion(document)]
    lines += [f"{run['label']}: {wording.side(run)}" for run in document["runs"]]
    lines += ["  ".join(row) for row in wording.recap(document)]
    for heading, entries in wording.lists(document).items():
        lines += [f"{heading}:", *(f"  {entry}" for entry in entries)]
    if document["timing"]:
        lines.append(wording.speed(document["timing"]))
    if document["recording"]:
        lines.append(f"Recording: {document['recording']}")
    if document["resume"]:
        lines.append(f"To go on from here: {document['resume']}")
    ending = wording.ending(document)
    lines.insert(
        0, as_text.render_causes([each for each in document["causes"] if not each["task"]])
    )
    verdict = "error" if ending else ""
    yield Case(
        "The run is complete", verdict, " ".join(ending), "\n".join(filter(None, ending + lines))
    )

    coverage = wording.coverage(document)
    lines = [f"{what} is unavailable: {why}" for what, why in document["unavailable"].items()]
    for reason, tasks in wording.gaps(document).items():
        lines += [reason, *(f"  {task}" for task in tasks)]
    verdict = "skipped" if lines or not document["coverage"]["compared"] else ""
    yield Case("Every task is compared", verdict, coverage, "\n".join([coverage, *lines]))


def _findings(document: Json) -> Iterator[Case]:
    for finding in document["findings"]:
        verdict = "failure" if finding["severity"] == "problem" else ""
        message = finding["title"] + (" (predicted)" if finding["predicted"] else "")
        name = f"{finding['rule']}: {finding['task']}"
        yield Case(name, verdict, message, as_text.details(finding), finding["path"])
    for finding in document["silenced"]["findings"]:
        name = f"{finding['rule']}: {finding['task']}"
        yield Case(name, "skipped", f"Silenced: {finding['title']}", path=finding["path"])


def _tasks(report: Report) -> Iterator[Case]:
    summary = report.summary
    failures, gaps = defaultdict(list), defaultdict(list)
    for failed, entry in zip(report.failures, report.document["failures"], strict=True):
        failures[failed.step].append(entry)
    for step, _, reason in summary.coverage().gaps:
        gaps[step].append(report.clean(reason))
    for step in range(len(summary.steps)):
        own = [
            data
            for cause, data in zip(report.causes, report.document["causes"], strict=True)
            if cause.step == step
        ]
        lines = [as_text.render_causes(own)] if own else []
        lines += [
            f"{wording.failure(each, report.document)}\n{wording.message(each)}"
            for each in failures[step]
        ]
        lines += [
            f"{wording.hosts(report.names(hosts))}: "
            + ", ".join(f"{label} {status}" for label, status in entry["status"].items() if status)
            + (" (replayed)" if entry["replayed"] else "")
            for hosts, entry in report.statuses(step)
        ]
        if all(summary.seconds[step]):
            times = report.by_label(summary.seconds[step]).items()
            lines.append(", ".join(f"{label} {seconds:.2f} s" for label, seconds in times))
        statuses = {status for group in summary.groups(step) for status in group.statuses}
        if unhandled := [each for each in failures[step] if not each["handled"]]:
            verdict, message = "failure", wording.failure(unhandled[0], report.document)
        elif "running" in statuses:
            verdict, message = "error", "Cut off: it may have taken effect"
        elif not statuses:
            verdict, message = "skipped", "Not run"
        elif gaps[step]:
            verdict, message = "skipped", "Not compared: " + "; ".join(gaps[step])
        elif statuses - {None, "predicted"} == {"skipped"}:
            verdict, message = "skipped", "Skipped on every host"
        else:
            verdict = message = ""
        task, seconds = report.task(step), sum(summary.seconds[step])
        yield Case(task["task"], verdict, message, "\n".join(lines), task["path"], seconds)
