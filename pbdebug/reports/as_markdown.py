"""A bug report to paste into an issue tracker, with what Mitogen's maintainers ask for."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from pbdebug.model import Finding, printable
from pbdebug.reports import causes, context, wording
from pbdebug.reports.content import Json, Report

# An underscore inside a word means nothing to Markdown, and variable names are full of them.
_SPECIAL = re.compile(r"[\\`*\[\]<>|&~#$]|(?<![^\W_])_|_(?![^\W_])|^[-+]")


def _prose(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", printable(text.replace("\n", " ")))


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _code(text: str) -> str:
    text = printable(text, one_line=True)
    ticks = _ticks(text, 1)
    padding = " " if text[:1] in "` " or text[-1:] in "` " else ""
    return f"{ticks}{padding}{text}{padding}{ticks}" if text else ""


def _advice(text: str) -> str:
    """Causes and fixes quote settings in backticks."""
    parts = re.split(r"(?<![^\s(])`([^`\n]+)`(?!`)", text.strip())
    return "".join(_code(part) if n % 2 else _prose(part) for n, part in enumerate(parts))


def _block(text: str, language: str = "text") -> str:
    fence = _ticks(text, 3)
    return f"{fence}{language}\n{printable(text)}\n{fence}"


def _table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Iterable[str]) -> str:
        return "| " + " | ".join(cells) + " |"

    body = [line(_code(cell).replace("|", "\\|") for cell in row) for row in rows]
    return "\n".join([line(map(_prose, head)), line(["---"] * len(head)), *body])


def _bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)


def render(report: Report) -> Iterator[str]:
    for paragraph in _paragraphs(report):
        yield paragraph + "\n\n"


def _paragraphs(report: Report) -> Iterator[str]:
    document = report.document
    yield " ".join(["# pbdebug report", *map(_code, dict.fromkeys(document["playbooks"]))])
    if wording.is_mitogen_aside(document):
        yield f"**{wording.outcome(document)}**"
    else:
        yield f"**{wording.verdict(document)}** {_advice(wording.coverage(document))}"
        yield f"Mode {_prose(wording.mode(document))}. {wording.ENGINES}"
    for caution in wording.cautions(document):
        yield _block(caution) if "\n" in caution else f"> {_prose(caution)}"
    yield from of_causes(document["causes"])
    yield from _failures(report)
    for finding, entry in zip(report.summary.roots(), document["findings"], strict=True):
        yield from _finding(report, finding, entry)
    if wording.is_mitogen_aside(document) and document["compare"] != "off":
        yield f"{wording.ENGINES} {wording.verdict(document)} {_advice(wording.coverage(document))}"
    yield from _environment(report)
    if gaps := wording.gaps(document):
        yield "## Not compared"
        for reason, tasks in gaps.items():
            yield f"Reason: {_prose(reason)}"
            yield _bullets(map(_code, tasks))
    for heading, lines in wording.lists(document).items():
        yield f"## {heading}"
        yield _bullets(map(_code, lines))
    if recap := wording.recap(document):
        yield "## Recap"
        yield _table(["Run", "Hosts", "Tasks"], recap)
    if timing := document["timing"]:
        yield "## Time"
        tasks_shown, note = wording.slowest(timing)
        yield _prose(f"{wording.speed(timing)} {note}")
        rows = ([t["task"], *(f"{s:.2f} s" for s in t["seconds"].values())] for t in tasks_shown)
        yield _table(["Task", *timing["seconds"]], rows)
    if document["recording"]:
        yield f"Recording: {_code(document['recording'])}"
    if said := wording.conclusion(document):
        yield f"**{_prose(said)}**"
    if report.anonymous:
        yield "Host names, addresses, users and home paths are replaced by aliases."


def of_causes(found: list[Json]) -> Iterator[str]:
    for cause in found:
        yield f"## {cause['kind'].capitalize()}" + (
            f": {_code(cause['task'])}" if cause["task"] else ""
        )
        if about := [
            each for each in (wording.hosts(cause["hosts"]), causes.symptom_at(cause)) if each
        ]:
            yield " at ".join(map(_code, about))
        yield _prose(causes.summary(cause))
        if links := list(causes.links(cause)):
            yield _bullets(
                f"{_code(place)} {_prose(text)}{' **(origin)**' if is_origin else ''}".strip()
                for place, text, is_origin in links
            )
        if cause["fix"]:
            yield f"**Fix:** {_prose(cause['fix'])}"


def _finding(report: Report, finding: Finding, entry: Json) -> Iterator[str]:
    labels = list(report.labels.values())
    yield f"## {entry['severity'].title()}: {_prose(entry['title'])}"
    facts = {
        "Rule": wording.label(entry),
        "Task": wording.tasks(entry),
        "Hosts": wording.hosts(entry["hosts"]),
        "Setting" if entry["setting"] else "Defined at": wording.origin(entry),
    }
    yield _bullets(f"{name}: {_code(text)}" for name, text in facts.items() if text)
    if source := context.source(report, finding.step):
        yield _block(source, "yaml")
    rows, rest = wording.compared(entry)
    yield _table(["Field", *labels], ([field, *values.values()] for field, values in rows))
    if rest:
        yield rest
    yield _table(["Outcome on", *labels], context.outcomes(report, finding.step, finding.hosts))
    if entry["evidence"]:
        yield "**Evidence**"
        yield _block("\n".join(map(wording.shorten, wording.first(entry["evidence"]))))
    sentence, lines = wording.fix(entry)
    for name, prose in ((wording.cause_heading(entry), entry["cause"]), ("Fix", sentence)):
        if prose:
            yield f"**{name}:** {_advice(prose)}"
    if lines:
        yield _block(lines, "yaml")
    if following := [wording.consequence(each) for each in entry["consequences"]]:
        yield "**Leads to**"
        yield _bullets(map(_prose, wording.first(following)))


def _failures(report: Report) -> Iterator[str]:
    pairs = list(zip(report.failures, report.document["failures"], strict=True))
    if pairs:
        yield "## Failed tasks"
    shown = set()
    for failed, entry in sorted(pairs, key=lambda pair: bool(pair[1]["handled"]))[: wording.SHOWN]:
        yield f"{_code(wording.task(entry))}: {_prose(wording.failure(entry, report.document))}"
        if failed.step not in shown:
            shown.add(failed.step)
            if source := context.source(report, failed.step):
                yield _block(source, "yaml")
            rows = context.outcomes(report, failed.step, failed.hosts)
            yield _table(["Outcome on", *report.labels.values()], rows)
        if message := wording.message(entry):
            yield _block(message)
    if len(pairs) > wording.SHOWN:
        yield wording.rest(len(pairs))


def _environment(report: Report) -> Iterator[str]:
    runs = report.document["runs"]
    yield "## Environment"
    rows = [["Ran", *map(wording.role, runs)]]
    for name, key in (
        ("ansible-core", "ansible_core"),
        ("Mitogen", "mitogen"),
        ("Controller OS", "system"),
        ("Controller Python", "python"),
        ("Exit status", "rc"),
    ):
        rows.append([name, *("" if run[key] is None else str(run[key]) for run in runs)])
    yield _table(["", *report.labels.values()], rows)
    if any(run["lent"] for run in runs):
        yield "Mitogen is pbdebug's own copy, because that environment has none."
    if targets := context.targets(report):
        yield _table(["Hosts", "Target OS", "Target Python"], targets[: wording.SHOWN])
        if len(targets) > wording.SHOWN:
            yield f"and {len(targets) - wording.SHOWN:,} more kinds of target"
    yield _block(context.command(report), "sh")
    yield "### Changed settings"
    settings = report.clean(report.run.settings)
    yield _table(["Setting", "Value", "From"], settings) if settings else "None."
    if report.run.pbdebug:
        yield f"Recorded by pbdebug {_prose(report.run.pbdebug)}."
