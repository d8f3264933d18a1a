"""What a failed task said, in the one form that every front end and rule shows."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from pbdebug.model.steps import Cell, failed

_MOST_ITEMS = 10
_OLDER_PLACE = "The error appears to be in "  # up to 2.18
_TELLING = ("msg", "censored", "reason", "message", "stderr", "module_stderr")

#: Shown already, or the same for every failure, or different for each run of one.
_NO_DETAIL = (
    *_TELLING, "module_stdout", "rc", "failed", "changed", "unreachable", "exception", "invocation",
    "failed_when_result", "start", "end", "delta", "elapsed", "diff", "ansible_facts", "warnings",
    "deprecations", "stdout_lines", "stderr_lines", "item", "skipped",
)  # fmt: skip
_TEMPORARY = re.compile(r"ansible-tmp-[\d.-]+|ansible_(\w+_payload|mitogen_\w+)_\w+")
_GENERIC = re.compile(
    r"non-zero return code|The command exited with a non-zero return code\.|One or more items failed|exit status \d+"
    r"|Unknown error\.|Module result deserialization failed.*"
)
#: From 2.19, each step that an error has passed puts its own words before it.
_WRAPPING = re.compile(
    r"(?:(?:Task|Module|Action) failed|Finalization of task args for '[^']+' failed"
    r"|Error while resolving value for '[^']+'|Error rendering template): "
)
ORIGIN = "Origin: "


def of_result(result: Any) -> str:
    if not isinstance(result, Mapping):
        return "" if result is None else str(result)
    # On a terminal, as without pipelining, a module's errors come out on its stdout.
    keys = (*_TELLING, "module_stdout")
    lines = [str(result[key]).replace("\r\n", "\n").strip() for key in keys if result.get(key)]
    if result.get("rc"):
        if not any(result.get(key) for key in keys[4:]):  # it said why on stdout, if anywhere
            lines += filter(None, [str(result.get("stdout") or "").strip()])
        lines.insert(bool(result.get("msg")), f"exit status {result['rc']}")
    if isinstance(result.get("failed_when_result"), str | bool) and result["failed_when_result"]:
        lines.append(f"failed_when: {result['failed_when_result']}")
    return "\n".join(dict.fromkeys(lines))


def without_place(error: str) -> str:
    """An error that has ended the run, on one line. Ansible adds its place, and quotes the file."""
    return re.split(rf" Origin: | {_OLDER_PLACE}", " ".join(error.split()))[0]


def headline(result: Any) -> str:
    """On one line, without the words that every failure of its kind has."""
    said = of_result(result).partition(f"\n\n{_OLDER_PLACE}")[0]
    lines = [_WRAPPING.sub("", line) for line in said.splitlines() if line.strip()]
    return " ".join([line for line in lines if not _GENERIC.fullmatch(line)] or lines[-1:])


def beyond(message: str, summary: str) -> str:
    """The lines of a message that a cause has not quoted."""
    lines = message.split("\n")
    return "\n".join(line for line in lines if " ".join(line.split()).rstrip(".") not in summary)


def ending(text: str, lines: int, characters: int = 3000) -> str:
    """Its first lines say what failed, and its last say why. Leave out the middle."""
    every = text.split("\n")
    if len(every) > lines:
        kept = max(lines - 3, 1)
        every = [*every[:2], f"… {len(every) - 2 - kept:,} lines …", *every[-kept:]]
    room = max(characters // len(every), 300)
    return "\n".join(
        x if len(x) <= room else f"{x[: room // 2]} … {x[-room // 2 :]}" for x in every
    )


def of_cell(cell: Cell) -> str:
    items = [item for item in cell.items if item.label is not None and failed(item.status)]
    lines = [of_result(cell.result)]
    lines += [f"item {item.label}: {of_result(item.result)}" for item in items[:_MOST_ITEMS]]
    if len(items) > _MOST_ITEMS:
        lines.append(f"and {len(items) - _MOST_ITEMS} more items")
    return "\n".join(filter(None, lines))


def in_full(result: Any) -> str:
    """With the traceback, for a rule to look for evidence in."""
    traceback = result.get("exception") if isinstance(result, Mapping) else None
    return f"{of_result(result)}\n{traceback or ''}".strip() or "failed"


def raised(text: str) -> list[str]:
    """From a traceback in it: the error, and the line that has raised it."""
    frames = re.findall(r'File "(?:master:)?([^"]+)", line (\d+).*(?:\n {4}(\S.*))?', text)
    errors = re.findall(r"\b(?:\w+\.)*(\w*(?:Error|Exception)\b: .*)", text)
    if not (frames and errors):
        return []
    path, line, code = frames[-1]
    return [
        errors[-1].strip(),
        f"raised at {'/'.join(path.split('/')[-2:])}:{line}{f': {code}' if code else ''}",
    ]


def is_the_modules_own(result: Any) -> bool:
    """Whether a module ran to its end and reported this, as opposed to crashing or not starting."""
    if not isinstance(result, Mapping) or result.get("unreachable"):
        return False
    return "module_stderr" not in result and (
        "rc" in result or "invocation" in result or not result.get("exception")
    )


def errors_behind(result: Any) -> list[str]:
    """From 2.19 that is a chain of errors with their places. Before, Ansible prints its last line."""
    exception = str(result.get("exception") or "") if isinstance(result, Mapping) else ""
    said = of_result(result)
    lines = [line for line in exception.strip().splitlines() if line.strip()]
    if any(line.lstrip().startswith('File "') for line in lines):
        lines = lines[-1:]
    flat = " ".join([*said.split(), "Task failed"])
    # A line may be the message again, with a hint after it.
    lines = [line.removeprefix(said).strip() if len(said) > 20 else line for line in lines]
    return [
        line if line.startswith(ORIGIN) else f"Caused by: {line}"
        for line in dict.fromkeys(lines)
        if " ".join(line.split()).rstrip(".") not in flat
    ]


def details(result: Any) -> list[str]:
    """What Ansible prints of a failure besides the message: the errors behind it, and its other keys."""
    if not isinstance(result, Mapping):
        return []
    said = of_result(result)
    found = errors_behind(result)
    for key, value in result.items():
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        is_repeated = key == "stdout" and text.strip() in said
        if key not in _NO_DETAIL and value not in ("", None, [], {}) and not is_repeated:
            found.append(f"{key}: {text}")
    return found


def first_failed(cell: Cell) -> tuple[int, Any]:
    """The number and the result of the first loop item that failed; or else 0, and the task's."""
    items = ((n, item) for n, item in enumerate(cell.items) if item.label is not None)
    return next(((n, item.result) for n, item in items if failed(item.status)), (0, cell.result))


def without_host(text: str, names: Iterable[str]) -> str:
    """For telling whether two hosts have failed alike. `names` are the host's own, and its addresses."""
    for name in sorted(filter(None, names), key=len, reverse=True):
        text = re.sub(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", "", text)
    return _TEMPORARY.sub("", text)
