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
    return _written(_lines(report.document, _width(colour), report.in_full), colour)


def render_causes(found: list[Json], colour: bool = False) -> str:
    return "\n".join("".join(_written(_cause(each, _width(colour)), colour)) for each in found)


def _cause(cause: Json, width: int) -> Iterator[Line]:
    hosts = f"({wording.hosts(cause['hosts'])})" if cause["hosts"] else ""
    about = "  ".join(filter(None, (hosts, causes.symptom_at(cause))))
    is_bad = cause["kind"] in ("failed", "unreachable", "ended early", "stuck")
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


def _lines(document: Json, width: int, in_full: bool) -> Iterator[Line]:
    is_aside = wording.is_mitogen_aside(document) and not in_full
    yield from _head(document, is_aside)
    yield from _troubles(document, width)
    yield from () if is_aside else _comparison(document, width, in_full)
    for heading, lines in wording.lists(document).items():
        yield from _heading(heading)
        yield from map(_item, lines)
    if recap := wording.recap(document):
        yield from _heading("Recap")
        widths = [max(len(row[column]) for row in recap) for column in (0, 1)]
        for label, hosts, counts in recap:
            side = "" if is_aside else f"{label:{widths[0]}}  "
            yield _item(_inline(f"{side}{hosts:{widths[1]}}  {counts}"))
    if document["timing"] and "trial" not in document:  # its own figure is that with the patch
        yield from _timing(document["timing"])
    yield []
    yield from _verdict(document, is_aside)


def _head(document: Json, is_aside: bool) -> Iterator[Line]:
    title = (_inline(" ".join(["pbdebug", *dict.fromkeys(document["playbooks"])])), BOLD)
    if is_aside:
        live = [wording.side(run).removeprefix("live, ") for run in document["runs"] if run["live"]]
        yield [title, ("".join(f"  ({each})" for each in live), DIM)]
        return
    yield [title, (f"  ({wording.mode(document)})", DIM)]
    label_width = max((len(run["label"]) for run in document["runs"]), default=0)
    for run in document["runs"]:
        yield _item(f"{run['label']:{label_width}}  {wording.side(run)}")
    if document["compare"] not in ("diff", "off"):
        yield _item(wording.ENGINES, style=DIM)


def _troubles(document: Json, width: int) -> Iterator[Line]:
    explained, others = wording.troubles(document)
    for cause, failures in explained:
        yield []
        yield from _cause(cause, width)
        for failure in failures:
            side = (
                f" under {failure['run']}"
                if " under " in wording.failure(failure, document)
                else ""
            )
            message = wording.message(failure, cause["summary"])
            if message or side or failure["path"] != causes.symptom_at(cause):
                about = f"The task at {failure['path']}" if failure["path"] else "The task"
                yield _item(
                    _inline(f"{about}, on {failure['hosts'][0]}{side}{':' if message else '.'}"),
                    style=DIM,
                )
                yield from [_item(message, 2)] if message else ()
    if others:
        yield from _heading("Other failed tasks" if explained else "Failed tasks")
    for failure in others[: wording.SHOWN]:
        yield [
            (f"  {_inline(wording.task(failure))}: ", ""),
            (_inline(wording.failure(failure, document)), YELLOW if failure["handled"] else RED),
        ]
        if message := wording.message(failure):
            yield _item(message, 2)
    if len(others) > wording.SHOWN:
        yield _item(wording.rest(len(others)))


def _comparison(document: Json, width: int, in_full: bool) -> Iterator[Line]:
    notes = [] if in_full else [each for each in document["findings"] if each["severity"] == "note"]
    for finding in (each for each in document["findings"] if each not in notes):
        yield []
        yield from _finding(finding, width)
    if notes:
        yield []
        yield [("Notes", BOLD), ("  (harmless; --details shows each in full)", DIM)]
        yield from (_item(_inline(f"{each['title']}  [{each['rule']}]")) for each in notes)
    if gaps := wording.gaps(document):
        yield from _heading("Not compared")
        for reason, tasks in gaps.items():
            yield _item(reason, style=YELLOW)
            yield from (_item(_inline(task), 2) for task in tasks)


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


def _verdict(document: Json, is_aside: bool) -> Iterator[Line]:
    for caution in wording.cautions(document):
        yield [(caution, YELLOW)]
    verdict = document["verdict"]
    style = RED if wording.problems(document) else GREEN if verdict["clean"] else BOLD
    if is_aside:
        yield from [[(line, DIM)] for line in [wording.aside(document)] if line]
        said = wording.outcome(document)
        yield [(said, GREEN if "succeeded" in said else RED)]
    else:
        yield [(verdict["headline"], style), (" " + verdict["checked"], "")]
        yield from [[(verdict["unseen"], YELLOW)]] if verdict["unseen"] else ()
    if document["recording"]:
        yield [("Recording: ", DIM), (_inline(document["recording"]), "")]
    if said := wording.conclusion(document):
        yield []
        yield [(said, GREEN if document["trial"]["verdict"] in ("safe", "patch") else RED)]
