"""Takes a task's conditions apart, and says what each clause comes to. It runs no lookup."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from .. import clauses, compat, jinja
from ..context import looking, no_side_effects
from ..rows import Clause, Explanation
from ..secrets import flowing, values
from ..secrets.masking import masker
from . import sources, steps

_LONGEST = 200


class _Reader:
    def __init__(self, loader: Any, variables: Any) -> None:
        self._loader, self._variables = loader, variables

    def _evaluate(self, expression: str) -> Any:
        with no_side_effects():
            return compat.evaluate(self._loader, self._variables, expression)

    def outcome(self, text: str) -> str:
        try:
            return "true" if self._evaluate(f"true if ({text}) else false") else "false"
        except Exception as error:
            said = " ".join(str(error).split())
            brief = re.search(r"'[^']+' is undefined|has no attribute '\w+'", said)
            if looking.lookup:
                return f"not evaluated: it runs lookup('{looking.lookup}')"
            return "error: " + values.text(brief[0] if brief else said[:_LONGEST])

    def values(self, text: str) -> Iterator[str]:
        for reference in jinja.references(text):
            path = jinja.path_of(reference) or [reference]
            with flowing.apart():
                try:
                    value = self._evaluate(reference)
                except Exception:
                    shown = ""
                else:
                    shown = (
                        masker.token(str(value).strip(), path[-1])
                        if masker.hides(path[0]) or masker.hides(path[-1])
                        else json.dumps(values.plain(value), ensure_ascii=False)
                    )
            if shown:
                yield f"{reference} = {shown[:_LONGEST]}{'…' if len(shown) > _LONGEST else ''}"
            else:
                yield f"{reference} is {'not evaluated' if looking.lookup else 'undefined'}"

    def shown(self, text: str) -> str:
        return masker.mask_source(text)


def _written(task: Any) -> dict[str, Any]:
    that = task.args.get("that") if task.action.endswith("assert") else None
    return {
        "when": task.when,
        "that": that,
        "until": task.until,
        "failed_when": task.failed_when,
        "changed_when": task.changed_when,
    }


def _holder(task: Any, keyword: str, condition: Any) -> Any:
    """The task, block or import on which it is written."""
    node = task
    while keyword == "when" and node is not None:
        own = (
            (getattr(node, "_ds", None) or {}).get("when")
            if isinstance(getattr(node, "_ds", None), dict)
            else None
        )
        if condition == own or (isinstance(own, list) and condition in own):
            return node
        node = node._parent
    return None if keyword == "when" else task


def of(task: Any, loader: Any, variables: Any, keywords: tuple[str, ...] = ()) -> list[Clause]:
    reader, found = _Reader(loader, variables), []
    for keyword, written in _written(task).items():
        reached = not keywords or keyword in keywords
        listed = written if isinstance(written, list) else [] if written is None else [written]
        for condition in list.__iter__(listed) if reached else ():
            holder = _holder(task, keyword, condition)
            place = compat.position(condition) or compat.position(getattr(holder, "_ds", None))
            text = jinja.without_braces(str(condition).strip())
            base = Clause(keyword, "", sources.where(place), "", [], 0, holder is not task)
            parts = clauses.of(
                reader, base, text.lower() if isinstance(condition, bool) else text, reached
            )
            reached = reached and parts[0].outcome == "true"
            found += parts
    return [c._replace(text="<no_log>", values=[]) for c in found] if task.no_log else found


def _deciding(clauses: list[Clause], outcome: str) -> list[Clause]:
    leaves = [
        c for c, after in zip(clauses, [*clauses[1:], None]) if not after or after.depth <= c.depth
    ]
    last = max(
        (n for n, c in enumerate(clauses) if c.depth == 0 and c.outcome == outcome), default=0
    )
    return [
        c for c in leaves if c.outcome == outcome and (outcome == "true" or c in clauses[last:])
    ]


class Decided(NamedTuple):
    explanation: Explanation
    #: The clauses that have made the task fail, what they came to, and the variables that they saw.
    clauses: list[str]
    outcome: bool
    variables: Any


def explain(
    task: Any, loader: Any, variables: Any, result: dict[str, Any], has_acted: bool
) -> Decided | None:
    """For a failure that a condition decided."""
    if "assertion" in result and not task.failed_when:
        keyword, outcome, problem = "that", "false", "the assertion is false"
    elif result.get("failed_when_result") is True:
        keyword, outcome, problem = "failed_when", "true", "failed_when is true"
    elif task.action.rpartition(".")[2] == "fail" and task.when and has_acted:
        keyword, outcome, problem = "when", "true", "its `when` is true"
    elif task.until and "attempts" in result:
        keyword, outcome, problem = (
            "until",
            "false",
            f"until was still false after {result['attempts']} retries",
        )
    else:
        return None
    scope = {**variables, **dict.fromkeys(compat.registered(task), result)}
    every = of(task, loader, scope, (keyword,))
    unread = [
        each for each in every if each.depth == 0 and each.outcome.startswith("not evaluated")
    ]
    decided = _deciding(every, outcome) or unread
    if not decided:
        return None
    text = (" and " if outcome == "true" else " or ").join(each.text for each in decided)
    read = list(dict.fromkeys(value for each in decided for value in each.values))
    where = decided[0].where or sources.where(steps.position(task))
    texts = [each.text for each in decided]
    return Decided(Explanation(problem, where, text, [], read), texts, outcome == "true", scope)
