"""A registered result that is not what its reader expects: of a task that was skipped, or that failed in silence."""

from __future__ import annotations

import re
from typing import Any

from pbdebug.causes import conditions
from pbdebug.causes.answers import LIKELY, Answer, blame, brief, name
from pbdebug.causes.graph import Graph
from pbdebug.causes.values import Value
from pbdebug.model import Certainty, failures
from pbdebug.model.causes import Link

_COMPLAINT = re.compile(
    r"(?i)no such file|not found|permission denied|cannot |can't |could not|couldn't|unable to|\berror\b|fatal|invalid|refused|failed"
)
#: Reading these of a task that may fail is how a playbook asks whether it did.
_OUTCOME = ("rc", "failed", "changed", "skipped", "stderr", "stderr_lines", "msg")


def _how_hidden(graph: Graph, step: int, host: int, result: dict[str, Any]) -> tuple[str, str]:
    """What has hidden a failure, and the fix; or two empty strings."""
    status, task = graph.status(step, host), graph.steps[step]
    if status.endswith(":ignored"):
        return "ignore_errors hid that", "Mend that task, or test its result before it is used."
    if status.endswith(":rescued"):
        return "a rescue let the play go on", "Mend that task."
    if result.get("failed_when_result") is False and (
        result.get("rc") or _COMPLAINT.search(str(result.get("msg", "")))
    ):
        return "failed_when hid that", "Mend that task, or narrow its failed_when."
    command = str(result.get("cmd", ""))
    if (
        task.module in ("shell", "raw", "script")
        and result.get("rc") == 0
        and _COMPLAINT.search(str(result.get("stderr", "")))
    ):
        if re.search(r"(?<!\|)\|(?!\|)", command):
            return (
                "a pipe has the exit status of its last command, so the task counted as ok",
                "Mend the command, and start it with set -o pipefail.",
            )
        return (
            "a shell has the exit status of its last command, so the task counted as ok",
            "Mend the command, and start it with set -e.",
        )
    return "", ""


def hidden_failure(graph: Graph, step: int, host: int) -> Answer | None:
    task = graph.steps[step]
    for result in reversed(graph.results(step, host)):
        how, fix = _how_hidden(graph, step, host, result)
        said = str(result.get("stderr") or "") or failures.of_result(result)
        if (
            how
            and said
            and (result.get("failed") or not graph.status(step, host).startswith("failed"))
        ):
            origin = Link(f"{name(task)} said: {brief(said)}", graph.call_at(task))
            return blame(
                f"{name(task)} went wrong, and {how}. It said: {brief(said, 120)}", origin, fix
            )
    return None


def of_a_hidden_failure(value: Value) -> Answer | None:
    if value.is_registered and value.writer and value.path[:1] and value.path[0] not in _OUTCOME:
        answer = hidden_failure(value.graph, *value.writer)
        return answer and answer.via(value.link)
    return None


def of_a_skipped_task(value: Value, certainty: Certainty = LIKELY) -> Answer | None:
    graph, writer = value.graph, value.writer
    if not (value.is_registered and writer):
        return None
    whole = value.whole if isinstance(value.whole, dict) else {}
    item = value.cut_to(value.path[:2]).raw if value.path[:1] == ("results",) else None
    if not (
        graph.status(*writer) == "skipped"
        or whole.get("skipped")
        or (isinstance(item, dict) and item.get("skipped"))
    ):
        return None
    task, condition = graph.steps[writer[0]], conditions.that_skipped(graph, *writer)
    registers = Link(
        f"{name(task)} was skipped, and still registers {value.name}.",
        graph.keyword_at(task, "register"),
    )
    if condition is None:
        why = Link("It does not run in check mode.", task.where) if graph.run.check else None
        fix = (
            "Give that task check_mode: false, if it only reads."
            if why
            else f"Test that {value.name} is not skipped before it is used."
        )
        reason = f"{name(task)} was skipped{' under --check' if why else ''}, and a skipped task registers a result with no output."
        return blame(reason, why or registers, fix, certainty).via(*([registers] if why else []))
    because = f"{name(task)} was skipped, because {brief(condition.text, 80)} is false."
    earlier = [
        n
        for n in graph.steps_of(writer[1], writer[0])
        if graph.steps[n].register == value.name and graph.status(n, writer[1]) != "skipped"
    ]
    if earlier:
        lost = graph.steps[earlier[-1]]
        reason = f"{because} A skipped task still registers, so it replaced the {value.name} of {name(lost)}."
        more = [
            condition.link,
            Link(f"{name(lost)} had registered the result that is wanted.", lost.where),
        ]
        return blame(
            reason, registers, "Register the two results under different names.", certainty, more
        )
    reason = f"{because} A skipped task still registers {value.name}, with no output in it."
    return blame(
        reason,
        condition.link,
        f"Give the task that reads {value.name} the same condition, or use default().",
    ).via(registers)
