"""The report for a terminal or a pipe. The verdict comes last, where the eye lands."""

from __future__ import annotations

import shutil
import textwrap
from collections.abc import Iterable, Iterator

from pbdebug.model import printable
from pbdebug.reports import causes, wording
from pbdebug.reports.content import Json, Report

BOLD, DIM, RED, GREEN, YELLOW = "1", "2", "1;31", "1;32", "33"
_LABEL_WIDTH = 14

#: Pieces of text, each with its style. A new line in the last piece keeps its indentation.
Line = list[tuple[str, str]]


def _width(colour: bool) -> int:
    """Only a terminal gets wrapped prose, so that a sentence in a pipe can be found with grep."""
    return min(shutil.get_terminal_size().columns, 110) if colour else 0


def _written(lines: Iterable[Line], colour: bool) -> Iterator[str]:
    for line in lines:
        written, column = "", 0
        for raw, style in line:
            text = printable(raw).replace("\n", "\n" + " " * column)
            written += f"\x1b[{style}m{text}\x1b[0m" if colour and style else text
            column += len(text)
        yield written.rstrip(" ") + "\n"


def render(report: Report, colour: bool) -> Iterator[str]:
    return _written(_lines(report.document, _width(colour)), colour)


def render_causes(found: list[Json], colour: bool = False) -> str:
    return "\n".join("".join(_written(_cause(each, _width(colour)), colour)) for each in found)


def _cause(cause: Json, width: int) -> Iterator[Line]:
    hosts = f"({wording.hosts(cause['hosts'])})" if cause["hosts"] else ""
    about = "  ".join(filter(None, (hosts, causes.symptom_at(cause))))
    is_bad = cause["kind"] in ("failed", "unreachable", "ended early")
    yield [
        (cause["kind"].upper() + "  ", RED if is_bad else YELLOW),
        (_inline(cause["task"]) + "  " if cause["task"] else "", BOLD),
        (_inline(about), DIM),
    ]
    yield _item(_wrap(causes.summary(cause), width - 2))
    links = list(causes.links(cause))
    column = min(max((len(place) for place, _, _ in links), default=0), 44)
    for place, text, is_origin in links:
        lead = _inline(f"  {'>' if is_origin else ' '} {place:{column}}  ")
        yield [(lead, YELLOW if is_origin else DIM), (_wrap(text, width - len(lead)), "")]
    if cause["fix"]:
        yield [("  Fix: ", GREEN), (_wrap(cause["fix"], width - 7), "")]


def details(finding: Json) -> str:
    """One finding in plain text, for a format that embeds it."""
    return "\n".join(
        "".join(printable(text).replace("\n", "\n" + " " * (_LABEL_WIDTH + 2)) for text, _ in line)
        for line in _finding(finding, 0)
    )


def _inline(text: str) -> str:
    return printable(text, one_line=True)


def _heading(title: str) -> Iterator[Line]:
    yield []
    yield [(title, BOLD)]


def _item(text: str, depth: int = 1, style: str = "") -> Line:
    return [("  " * depth, ""), (text, style)]


def _field(name: str, text: str) -> Line:
    return [(f"  {name}".ljust(_LABEL_WIDTH + 2), DIM), (text, "")]


def _pair(values: dict[str, str]) -> Iterator[Line]:
    width = max(map(len, values), default=0)
    for label, text in values.items():
        yield [(" " * (_LABEL_WIDTH + 4), ""), (f"{label:{width}}  ", DIM), (text, "")]


def _finding(finding: Json, width: int) -> Iterator[Line]:
    problem = finding["severity"] == "problem"
    yield [
        ("! PROBLEM " if problem else "- note ", RED if problem else YELLOW),
        (_inline(finding["title"]), BOLD),
        (f"  [{wording.label(finding)}]", DIM),
    ]
    yield _field("Task", _inline(wording.tasks(finding)))
    yield _field("Hosts", _inline(wording.hosts(finding["hosts"])))
    rows, rest = wording.compared(finding)
    for number, (field, values) in enumerate(rows):
        name = "" if number else "Field" if len(rows) == 1 else "Fields"
        brief = ", ".join(f"{label} {text}" for label, text in values.items())
        if len(rows) > 1 and len(field) + len(brief) < 80:
            yield _field(name, _inline(f"{field}: {brief}"))
        else:
            yield _field(name, _inline(field))
            yield from _pair(values)
    if rest:
        yield _field("", rest)
    for number, evidence in enumerate(wording.first(finding["evidence"])):
        yield _field("" if number else "Evidence", wording.shorten(evidence))
    if origin := wording.origin(finding):
        yield _field("Defined at" if not finding["setting"] else "Setting", _inline(origin))
    sentence, lines = wording.fix(finding)
    for name, prose in ((wording.cause_heading(finding), finding["cause"]), ("Fix", sentence)):
        if prose:
            yield _field(name, _wrap(prose, width - _LABEL_WIDTH - 2))
    if lines:
        yield [(" " * (_LABEL_WIDTH + 4), ""), (lines, GREEN)]
    following = [wording.consequence(each) for each in finding["consequences"]]
    for number, text in enumerate(wording.first(following)):
        yield _field("" if number else "Leads to", _inline(text))


def _wrap(prose: str, width: int) -> str:
    if width < 30:
        return prose
    wrapper = textwrap.TextWrapper(width, break_long_words=False, break_on_hyphens=False)
    return "\n".join(map(wrapper.fill, printable(prose).split("\n")))


def _lines(document: Json, width: int) -> Iterator[Line]:
    title = " ".join(["pbdebug", *dict.fromkeys(document["playbooks"])])
    yield [(_inline(title), BOLD), (f"  ({wording.mode(document)})", DIM)]
    label_width = max((len(run["label"]) for run in document["runs"]), default=0)
    for run in document["runs"]:
        yield _item(f"{run['label']:{label_width}}  {wording.side(run)}")
    for cause in document["causes"]:
        yield []
        yield from _cause(cause, width)
    for finding in document["findings"]:
        yield []
        yield from _finding(finding, width)
    yield from _failures(document["failures"])
    if gaps := wording.gaps(document):
        yield from _heading("Not compared")
        for reason, tasks in gaps.items():
            yield _item(reason, style=YELLOW)
            yield from (_item(_inline(task), 2) for task in tasks)
    for heading, lines in wording.lists(document).items():
        yield from _heading(heading)
        yield from map(_item, lines)
    if recap := wording.recap(document):
        yield from _heading("Recap")
        hosts_width = max(len(hosts) for _, hosts, _ in recap)
        for label, hosts, counts in recap:
            yield _item(_inline(f"{label:{label_width}}  {hosts:{hosts_width}}  {counts}"))
    if document["timing"]:
        yield from _timing(document["timing"])
    yield []
    yield from _verdict(document)


def _failures(failures: list[Json]) -> Iterator[Line]:
    if failures:
        yield from _heading("Failed tasks")
    for failure in sorted(failures, key=lambda each: bool(each["handled"]))[: wording.SHOWN]:
        yield [
            (f"  {_inline(wording.task(failure))}: ", ""),
            (_inline(wording.failure(failure)), YELLOW if failure["handled"] else RED),
        ]
        if message := wording.message(failure):
            yield _item(message, 2)
    if len(failures) > wording.SHOWN:
        yield _item(wording.rest(len(failures)))


def _timing(timing: Json) -> Iterator[Line]:
    yield from _heading("Time")
    widths = {label: max(len(label), 9) for label in timing["seconds"]}
    yield _item("  ".join(label.rjust(width) for label, width in widths.items()), style=DIM)
    tasks, note = wording.slowest(timing)
    for task in tasks:
        times = [f"{task['seconds'][label]:.2f} s".rjust(width) for label, width in widths.items()]
        yield _item("  ".join([*times, _inline(task["task"])]))
    if note:
        yield _item(note, style=DIM)
    yield _item(wording.speed(timing))


def _verdict(document: Json) -> Iterator[Line]:
    for caution in wording.cautions(document):
        yield [(caution, YELLOW)]
    verdict = document["verdict"]
    style = RED if wording.problems(document) else GREEN if verdict["clean"] else BOLD
    yield [(verdict["headline"], style), (" " + verdict["checked"], "")]
    if verdict["unseen"]:
        yield [(verdict["unseen"], YELLOW)]
    if document["recording"]:
        yield [("Recording: ", DIM), (_inline(document["recording"]), "")]
