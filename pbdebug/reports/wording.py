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
TASK = "task"
ENGINES = "The engines are plain Ansible (vanilla) and Mitogen, an add-on that speeds it up."
_MODES = {
    "shadow": "the play ran once, and what the other engine would send was predicted",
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


def failure(entry: Json, document: Json) -> str:
    """The side is named only where more than one has run."""
    handled = f" ({entry['handled']})" if entry["handled"] else ""
    side = f" under {entry['run']}" if sum(run["live"] for run in document["runs"]) > 1 else ""
    return f"{entry['status']}{handled}{side} on {hosts(entry['hosts'])}"


def troubles(document: Json) -> tuple[list[tuple[Json, list[Json]]], list[Json]]:
    """Each cause with the failures that it explains; and the other failures, the worst first."""
    rest, found = sorted(document["failures"], key=lambda each: bool(each["handled"])), []
    for cause in document["causes"]:
        own = [
            each
            for each in rest
            if each["task"] == cause["task"] and not each["handled"]
            if each["hosts"][0] in cause["hosts"]
        ]
        found.append((cause, own))
        rest = [each for each in rest if each not in own]
    return found, rest


def is_mitogen_aside(document: Json) -> bool:
    """Whether the project does not use Mitogen, nobody has asked about it, and nothing diverges."""
    is_used = any(run["live"] and run["engine"] == "mitogen" for run in document["runs"])
    return document["compare"] in ("shadow", "off") and not is_used and not problems(document)


def outcome(document: Json) -> str:
    """The verdict on the play alone."""
    broken = {(each["path"], each["task"]) for each in document["failures"] if not each["handled"]}
    if document["state"] != "finished":
        return "The run is incomplete."
    if broken or document["error"] or any(run["rc"] for run in document["runs"]):
        return f"The play failed{f'; {count(len(broken), TASK)} failed' if broken else ''}."
    if not document["coverage"]["tasks"]:
        return "No task ran."
    return f"The play succeeded; {count(len(document['changed']), TASK)} changed something."


def aside(document: Json) -> str:
    """The whole comparison, on one line."""
    coverage, notes = document["coverage"], len(document["findings"])
    if document["compare"] == "off" or not (coverage["compared"] or coverage["not_compared"]):
        return ""
    parts = [f"{count(coverage['compared'], TASK)} would get the same settings"]
    parts += [f"{coverage['not_compared']:,} not compared"] if coverage["not_compared"] else []
    parts += [count(notes, "note") + " (see --details)"] if notes else []
    return f"Under Mitogen, an add-on that speeds Ansible up: {', '.join(parts)}. --compare rehearse compares results too."


def message(entry: Json, summary: str = "") -> str:
    """Without what the summary of its cause has said."""
    said = failures.beyond(entry["message"], summary) if summary else entry["message"]
    lines = [
        failures.ending(said, 30),
        *(failures.ending(each, 10) for each in entry["details"]),
    ]
    if why := entry["explanation"]:
        if not summary and why["problem"] not in entry["message"]:
            lines.append(f"Why: {why['problem']}")
        if why["expression"] or why["where"]:
            lines.append("In: " + " at ".join(filter(None, (why["expression"], why["where"]))))
        lines += [f"With: {each}" for each in why["values"]]
        lines += [f"Did you mean: {', '.join(why['near'])}"] if why["near"] and not summary else []
    if given := [f"{name}={value(each)}" for name, each in entry["arguments"].items()]:
        lines.append(f"Arguments: {'  '.join(given)}")
    return "\n".join(filter(None, lines))


def _of_a_trial(trial: Json) -> dict[str, list[str]]:
    return {
        "Runs, which `pbdebug diff --tui A B` compares": [
            f"{number}. {run['what']}: {run['recording']}"
            for number, run in enumerate(trial["runs"], 1)
        ],
        "Not compared by what the runs left behind, as no script could be run there": trial[
            "unsurveyed"
        ],
        "Remedies": [
            f"{task(each)}: "
            + (
                f"cured by {each['cure']}"
                if each["cure"]
                else f"not cured; tried {'; '.join(each['tried']) or 'nothing'}"
            )
            for each in trial["remedies"]
        ],
    }


def conclusion(document: Json) -> str:
    return str(document["trial"]["conclusion"]) if "trial" in document else ""


def lists(document: Json) -> dict[str, list[str]]:
    """The sections that are plain lists, by heading. Empty ones are left out."""
    several = sum(run["live"] for run in document["runs"]) > 1

    def event(entry: Json) -> str:
        where = [entry["task"] and task(entry), entry["run"] if several else None]
        place = ", ".join(filter(None, where))
        unwrapped = " ".join(filter(None, map(str.strip, entry["text"].split("\n"))))
        return shorten(unwrapped, characters=600) + (f" [{place}]" if place else "")

    is_green = all(each["handled"] for each in document["failures"]) and not document["error"]
    is_a_run = document["compare"] != "diff"
    idle = document["idle_changes"]
    sections = {
        "Other changes, with no effect in these runs": [
            ", ".join(idle[:8]) + (f" and {len(idle) - 8:,} more" if len(idle) > 8 else "")
        ][: len(idle)],
        "Handlers lost to a failure": [
            f"{each['handler']} on {hosts(each['hosts'])}, notified by {task(each)}"
            for each in document["lost_handlers"]
        ],
        "Replayed from a recording": [
            f"{task(each)} on {hosts(each['hosts'])}" for each in document["replayed"]
        ],
        "Changed": [
            f"{task(each)} on {hosts(each['hosts'])}"
            for each in document["changed"]
            if is_green and is_a_run
        ],
        "Slowest": [
            f"{each['seconds']:.1f} s  {task(each)}, longest on {each['host']} ({each['host_seconds']:.1f} s)"
            for each in document["slowest"]
            if is_green
        ],
        "Interventions": list(map(event, document["interventions"])),
        "Notices": list(map(event, document["notices"])),
        "Ansible's warnings": list(map(event, document["warnings"])),
        **(_of_a_trial(document["trial"]) if "trial" in document else {}),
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
    ratio = timing["speed_up"] or 0.001
    said = (
        f"a speed-up of {ratio:.2f}x"
        if ratio >= 1
        else f"{after} took {1 / ratio:.2f} times as long"
    )
    return f"{times}: {said}, pauses excluded."


def slowest(timing: Json) -> tuple[list[Json], str]:
    """The tasks whose times are shown, in the order they ran, and a word on any left out."""
    timed = timing["tasks"]
    if len(timed) <= 5 * SHOWN:
        return timed, ""
    ranked = sorted(range(len(timed)), key=lambda n: -max(timed[n]["seconds"].values()))
    note = f"The {SHOWN} slowest of {len(timed):,} tasks. --format html or json has them all."
    return [timed[n] for n in sorted(ranked[:SHOWN])], note
