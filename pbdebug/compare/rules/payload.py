"""Values that Mitogen cannot cast, encode or unpickle. One side's trace is enough to tell."""

from __future__ import annotations

import re
from collections.abc import Iterator

from pbdebug.compare.rules.base import FAILURE, SHOWN, Hit, hit
from pbdebug.model import Call, Node, Step, Trace


def _advice(node: Node) -> tuple[str, str]:
    """Where such a value comes from, and what to do about it."""
    name = node.cls.rpartition(".")[2]
    if node.cls.startswith("datetime."):
        return (
            "It may come from an unquoted date or time in YAML, or from a filter such as to_datetime.",
            "Quote the value, or use the string filter, so that it is text.",
        )
    if "Vault" in name or "Encrypted" in name:
        return (
            "An inline !vault value stays an encrypted-string object until it is templated.",
            'Put it in a variable and pass "{{ that_variable }}", or upgrade to ansible-core 2.19.',
        )
    if "Unsafe" in name and node.path.rpartition(".")[2] in ("cwd", "chdir"):
        return (
            "A working folder is marked unsafe when it is built from a lookup or a fact. A local task's is the playbook's folder.",
            "Write it literally (import the playbook by a relative path), or upgrade to ansible-core 2.19, which has no unsafe strings.",
        )
    if "Unsafe" in name:
        return (
            "Text from a lookup, a with_* loop, a fact or a result is marked unsafe, and so is what is built from it.",
            "Write the value literally (`loop` leaves literal items unmarked), or upgrade to ansible-core 2.19, which has no unsafe strings.",
        )
    return (
        f"Mitogen carries only plain types, and this is a {name}.",
        "Convert it, with `| string` or `| list`.",
    )


def check(step: Step, side: int, trace: Trace) -> Iterator[Hit]:
    for call in trace.calls:
        for node in call.nodes:
            if node.refused:
                yield _refused(step, side, call, node)


def _refused(step: Step, side: int, call: Call, node: Node) -> Hit:
    name = node.cls.rpartition(".")[2]
    origin, fix = _advice(node)
    values = [name if each == side else None for each in (0, 1)]
    keys = ((node.cls, re.sub(r"\[\d+\]", "", node.path)),)
    if call.error:
        return hit(
            "unsendable-value",
            f"Mitogen cannot encode the {name} in {node.path}",
            node.path,
            values,
            evidence=[f"{call.name} is given {node.cls} at {node.path}", call.error],
            cause=f"Mitogen fails on it on the controller, before anything is sent. {origin}",
            fix=fix,
            certainty=SHOWN,
            keys=keys,
            explains=FAILURE,
            defined_at=step.where or None,
        )
    return hit(
        "refused-type",
        f"Mitogen's target refuses the {name} in {node.path}",
        node.path,
        values,
        evidence=[f"{call.name} carries {node.cls} at {node.path}"],
        cause=f"Mitogen pickles it, and the target refuses the whole call; the task stays green if nothing waits for the reply. {origin}",
        fix=fix,
        certainty=SHOWN,
        keys=keys,
        explains=FAILURE,
    )
