"""The sentences that the formats for people share. They are raw text, for each format to escape."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from pbdebug.model import failures
from pbdebug.model.text import count
from pbdebug.reports.content import COUNTS, Json

#: How many of anything a person is shown. The JSON report has them all.
SHOWN = 20
_NAMED_HOSTS = 5
_MODES = {
    "shadow": "one engine ran and the other was predicted",
    "rehearse": "one engine ran, and the other connected only to look",
    "twin": "both engines ran, so each task was applied twice",
    "off": "one engine ran",
    "diff": "two recordings compared",
}


def hosts(names: Sequence[str]) -> str:
    if len(names) <= _NAMED_HOSTS + 1:
        return ", ".join(names)
    return f"{', '.join(names[:_NAMED_HOSTS])} and {len(names) - _NAMED_HOSTS:,} more hosts"


def first(lines: Sequence[str]) -> list[str]:
    return [*lines[:SHOWN], *([rest(len(lines))] if len(lines) > SHOWN else [])]


def rest(total: int) -> str:
    return f"and {total - SHOWN:,} more, listed by --format json"


def shorten(text: str, lines: int = 30, characters: int = 3000) -> str:
    kept = "\n".join(text[:characters].split("\n")[:lines])
    return text if kept == text else f"{kept}... [{len(text) - len(kept):,} more characters]"


def value(shown: Any, quoted: bool = False) -> str:
    """`quoted` is for results, where the text "1" and the number 1 must not look alike."""
    if not quoted and shown is None:
        return "(none)"
    plain = not quoted and isinstance(shown, str) and shown and shown == shown.strip()
    return shorten(shown if plain else json.dumps(shown, ensure_ascii=False), characters=600)


def values(pair: Json, quoted: bool = False) -> dict[str, str]:
    texts = {label: value(each, quoted) for label, each in pair.items()}
    if not quoted and len(set(texts.values())) < len(set(map(repr, pair.values()))):
        return values(pair, quoted=True)
    return texts


def compared(finding: Json) -> tuple[list[tuple[str, dict[str, str]]], str]:
    """Each field with its values by label, and a word on any left out."""
    pair = finding["values"]
    if finding["differences"]:
        rows = [(d["path"], values(d["values"], quoted=True)) for d in finding["differences"]]
    elif pair and all(isinstance(each, dict) and each for each in pair.values()):
        keys = dict.fromkeys(key for each in pair.values() for key in each)
        rows = [(key, values({side: each.get(key) for side, each in pair.items()})) for key in keys]
    else:
        rows = [(finding["field"], values(pair))]
    return rows[:SHOWN], rest(len(rows)) if len(rows) > SHOWN else ""


def task(entry: Json) -> str:
    return f"{entry['task']} ({entry['path']})" if entry["path"] else str(entry["task"])


def tasks(finding: Json) -> str:
    more = len(finding["tasks"]) - 1
    return task(finding) + (f" and {count(more, 'other task')}" if more > 0 else "")


def label(finding: Json) -> str:
    return f"{finding['kind']}, {finding['rule']}" + (", predicted" if finding["predicted"] else "")


def origin(finding: Json) -> str:
    return " at ".join(filter(None, (finding["setting"], finding["defined_at"])))


def consequence(finding: Json) -> str:
    predicted = " (predicted)" if finding["predicted"] else ""
    return f"{finding['title']}{predicted}: {tasks(finding)} on {hosts(finding['hosts'])}"


def mode(document: Json) -> str:
    return f"{document['compare']}: {_MODES.get(document['compare'], '')}"


def role(run: Json) -> str:
    words = ("live", "rehearsed" if run["rehearsed"] else "predicted")
    return " and ".join(word for word in words if run[word])


def side(run: Json) -> str:
    parts = [role(run)]
    if run["ansible_core"]:
        parts.append(f"ansible-core {run['ansible_core']}")
    if run["mitogen"]:
        parts.append(f"Mitogen {run['mitogen']}" + (" (pbdebug's copy)" if run["lent"] else ""))
    if run["rc"] is not None:
        parts.append(f"exit status {run['rc']}")
    return ", ".join(parts)


def problems(document: Json) -> int:
    return sum(finding["severity"] == "problem" for finding in document["findings"])


def verdict(document: Json) -> str:
    return str(document["verdict"]["headline"])


def coverage(document: Json) -> str:
    return f"{document['verdict']['checked']} {document['verdict']['unseen']}".strip()


def cause_heading(finding: Json) -> str:
    return "Likely cause" if finding["certainty"] == "likely" else "Cause"


def fix(finding: Json) -> tuple[str, str]:
    """Its sentence, and the lines to paste, if any."""
    sentence, _, lines = finding["fix"].partition("\n\n")
    return sentence, lines


def gaps(document: Json) -> dict[str, list[str]]:
    """The tasks that could not be compared, by reason."""
    found = defaultdict(list)
    for gap in document["coverage"]["gaps"]:
        found[gap["reason"]].append(f"{task(gap)} on {hosts(gap['hosts'])}")
    return {reason: first(lines) for reason, lines in found.items()}


def ending(document: Json) -> list[str]:
    """Why the run is not whole, if it is not."""
    lines = {
        "stopped": ["The run was stopped before its end. Later tasks were not run or compared."],
        "running": ["The run was cut short, or is still going. This is what it recorded so far."],
    }.get(document["state"], [])
    lines += first(
        [
            f"Cut off, and may have taken effect: {task(each)} on {hosts(each['hosts'])}"
            for each in document["cut_off"]
        ]
    )
    if document["error"]:
        lines.append(f"The run ended early: {shorten(document['error'])}")
    return lines


def cautions(document: Json) -> list[str]:
    missing = document["unavailable"].items()
    lines = ending(document) + [
        f"Unavailable on this stack: {what}: {why}" for what, why in missing
    ]
    return lines + ([f"To go on from here: {document['resume']}"] if document["resume"] else [])


def failure(entry: Json) -> str:
    handled = f" ({entry['handled']})" if entry["handled"] else ""
    sampled = f"; the message is from {entry['hosts'][0]}" if entry["sampled"] else ""
    return f"{entry['status']}{handled} under {entry['run']} on {hosts(entry['hosts'])}{sampled}"


def message(entry: Json) -> str:
    lines = [failures.ending(entry["message"], 30)]
    if why := entry["explanation"]:
        lines.append(f"Why: {why['problem']}")
        if why["expression"] or why["where"]:
            lines.append("In: " + " at ".join(filter(None, (why["expression"], why["where"]))))
        lines += [f"With: {value}" for value in why["values"]]
    return "\n".join(filter(None, lines))


def lists(document: Json) -> dict[str, list[str]]:
    """The sections that are plain lists, by heading. Empty ones are left out."""
    several = sum(run["live"] for run in document["runs"]) > 1

    def event(entry: Json) -> str:
        where = [entry["task"] and task(entry), entry["run"] if several else None]
        place = ", ".join(filter(None, where))
        unwrapped = " ".join(filter(None, map(str.strip, entry["text"].split("\n"))))
        return shorten(unwrapped, characters=600) + (f" [{place}]" if place else "")

    sections = {
        "Handlers lost to a failure": [
            f"{each['handler']} on {hosts(each['hosts'])}, notified by {task(each)}"
            for each in document["lost_handlers"]
        ],
        "Replayed from a recording": [
            f"{task(each)} on {hosts(each['hosts'])}" for each in document["replayed"]
        ],
        "Interventions": list(map(event, document["interventions"])),
        "Notices": list(map(event, document["notices"])),
        "Ansible's warnings": list(map(event, document["warnings"])),
        "Silenced": [f"{f['title']} [{f['rule']}]" for f in document["silenced"]["findings"]],
    }
    return {title: first(list(dict.fromkeys(lines))) for title, lines in sections.items() if lines}


def recap(document: Json) -> list[tuple[str, str, str]]:
    """Label, hosts and counts. Hosts that ended alike share a row, and failures come first."""
    rows = []
    for run in document["runs"]:
        alike = defaultdict(list)
        for host, counts in (run["recap"] or {}).items():
            alike[" ".join(f"{name}={counts[name]}" for name in COUNTS)].append(host)
        ordered = sorted(alike.items(), key=lambda row: "unreachable=0 failed=0" in row[0])
        rows += [(run["label"], hosts(names), counts) for counts, names in ordered[:SHOWN]]
        if len(ordered) > SHOWN:
            rows.append((run["label"], rest(len(ordered)), ""))
    return rows


def speed(timing: Json) -> str:
    (before, slow), (after, quick) = timing["seconds"].items()
    times = f"{before} {slow:.2f} s, {after} {quick:.2f} s"
    return f"{times}: a speed-up of {timing['speed_up']:.2f}x, pauses excluded."


def slowest(timing: Json) -> tuple[list[Json], str]:
    """The tasks whose times are shown, in the order they ran, and a word on any left out."""
    timed = timing["tasks"]
    if len(timed) <= 5 * SHOWN:
        return timed, ""
    ranked = sorted(range(len(timed)), key=lambda n: -max(timed[n]["seconds"].values()))
    note = f"The {SHOWN} slowest of {len(timed):,} tasks. --format html or json has them all."
    return [timed[n] for n in sorted(ranked[:SHOWN])], note
