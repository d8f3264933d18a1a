"""The requests that look at the play without changing it."""

from __future__ import annotations

import contextlib
import re
from typing import Any, Callable

from .. import compat, jinja
from ..context import looking, no_side_effects, run
from ..describe import conditions, steps
from ..describe.variables import changed_since_last_task, has_run, learn_secrets, visible
from ..jinja import is_template
from ..rows import Arguments, Checked, Clause, Match, Reading, Variable
from ..secrets import flowing, learning, no_log, values
from ..secrets.masking import masker
from ..secrets.walking import leaves
from . import edits, overrides
from .pause import Pause, Refusal

_ITEMS_SHOWN = 20


def variables_at(host: str) -> Any:
    variables = run[Pause].variables_of(host)
    name = run[Pause].host(host).name
    learn_secrets(name, variables)
    failure = run[Pause].failures.get(name)
    if failure is None:
        return variables
    result = compat.as_dict(failure.data)
    if run[Pause].task.no_log:
        result = no_log.censor(result, kept=False)
    register = run[Pause].step["register"]
    return {
        **variables,
        "ansible_failed_result": result,
        **({register: result} if register else {}),
    }


def _shown(compute: Callable[[], Any]) -> Any:
    """A value, masked, with even the short secrets that computing it has read."""
    with flowing.apart() as secrets:
        value = compute()
        for name, secret in secrets if value is not None else ():
            if value == secret:
                return masker.token(str(value).strip(), name)
        return values.plain(value)


def evaluate(
    host: str, expression: str, key: str | None = None, lookups: bool = True, reveal: bool = False
) -> Any:
    with run[Pause].at(key):
        variables, loader = variables_at(host), run.strategy._loader

    def compute() -> Any:
        try:
            with contextlib.nullcontext() if lookups else no_side_effects():
                return compat.evaluate(loader, variables, expression)
        except Exception:
            if looking.lookup and not lookups:
                raise Refusal(f"not evaluated: it runs lookup('{looking.lookup}')") from None
            raise

    if reveal:
        return values.plain(compute(), reveal=True)
    path = jinja.path_of(expression)
    if any(map(masker.hides, path[:1] + path[-1:])):
        return masker.token(str(compute()).strip(), path[-1] or path[0])
    return _shown(compute)


def explain(host: str, key: str) -> list[tuple[str | None, list[Clause]]]:
    """Each loop item's label with its clauses; with no loop, None with the task's."""
    with run[Pause].at(key):
        task, everything = edits.latest(run[Pause].task), variables_at(host)
    loader, name = run.strategy._loader, steps.loop_var(task)
    has_run = key != run[Pause].step["key"] or run[Pause].host(host).name in run[Pause].failures
    keywords = () if has_run else ("when", "that")
    found = []
    for item in loop_items(task, everything):
        scope = {**everything, name: item}
        for register in compat.registered(task):  # inside a loop, it is that item's own result
            results = (everything.get(register) or {}).get("results") or ()
            for each in results:
                scope.update({register: each} if each.get(name) == item else {})
        found.append((steps.label(item), conditions.of(task, loader, scope, keywords)))
    return [*found] or [(None, conditions.of(task, loader, everything, keywords))]


def find_host(name: str) -> str:
    return steps.host_name(run[Pause].host(name).name)


def check(hosts: list[str], conditions: list[str], watches: list[tuple[str, str]]) -> Checked:
    """Breakpoints' conditions on these hosts, and each watch on its own host."""
    return Checked([_match(hosts, each) for each in conditions], [_read(*each) for each in watches])


def _match(hosts: list[str], condition: str) -> Match:
    problem = None
    for host in hosts:
        try:
            if compat.evaluate(run.strategy._loader, variables_at(host), condition):
                return Match(host, problem)
        except Exception as error:
            problem = problem or _brief(error)
    return Match(None, problem)


def _read(expression: str, host: str) -> Reading:
    try:
        return Reading("value", evaluate(host, expression, lookups=False))
    except Exception as error:
        if compat.is_undefined(error):
            return Reading("undefined", None)
        return Reading("error", values.text(" ".join(str(error).split())))


def _brief(error: Exception) -> str:
    text = values.text(" ".join(str(error).split()))
    found = re.search(r"'[^']+' is undefined|(?i:recursive loop detected)", text)
    return found[0] if found else text[:200]


def _row(name: str, raw: Any, variables: Any) -> Variable:
    shown = values.variable(name, raw)
    if not any(isinstance(leaf, str) and is_template(leaf) for _, leaf in leaves(raw)):
        return Variable(name, shown, shown)

    def render() -> Any:
        with no_side_effects():
            return compat.render(run.strategy._loader, variables, raw)

    try:
        rendered = render() if masker.hides(name) else _shown(render)
    except Exception as error:
        note = f"runs lookup('{looking.lookup}')" if looking.lookup else _brief(error)
        return Variable(name, shown, shown, note)
    if masker.hides(name):
        learning.learn(rendered, password=True, name=name)
        rendered = masker.token(str(rendered).strip(), name)
    return Variable(name, shown, rendered)


def variables(host: str) -> list[Variable]:
    everything, name = variables_at(host), run[Pause].host(host).name
    now = visible(everything)
    changed = changed_since_last_task(name, now) if has_run(name) else {}
    return [
        _row(str(key), now[key], everything)._replace(changed=key in changed)
        for key in sorted(now, key=str)
    ]


def loop_items(task: Any, everything: Any) -> list[Any]:
    if task.loop is None or run.in_worker or task.loop_with not in (None, "items", "list"):
        return []
    with no_side_effects():
        try:
            items = compat.render(run.strategy._loader, everything, task.loop)
        except Exception:
            return []
    if not isinstance(items, list):
        return []
    if task.loop_with == "items":
        items = [each for item in items for each in (item if isinstance(item, list) else [item])]
    return items[:_ITEMS_SHOWN]


def arguments(host: str) -> list[Arguments]:
    everything = variables_at(host)
    task = run[Pause].task
    if not run.in_worker:
        task = overrides.task_for(run[Pause].step["key"], run[Pause].host(host).name, task)
    secret = no_log.secret_parameters(str(task.resolved_action or task.action))

    def rows(scope: Any) -> list[Variable]:
        return [
            Variable(str(name), no_log.HIDDEN, no_log.HIDDEN)
            if task.no_log or name in secret
            else _row(str(name), raw, scope)
            for name, raw in task.args.items()
        ]

    items = [] if task.no_log else loop_items(task, everything)
    by_item = [
        Arguments(steps.label(item), rows({**everything, run[Pause].step["loop_var"]: item}))
        for item in items
    ]
    return by_item or [Arguments(None, rows(everything))]


def mask(text: str) -> str:
    """A typed command, fit to be echoed."""
    found = re.match(r"(\s*(set|arg)\s+(?:--\w+\s+)*(\w+)\s*=)", text)
    if found:
        task, name = run[Pause].task, found[3]
        secret = learning.is_watched(name)
        if found[2] == "arg" and task is not None:
            parameters = no_log.secret_parameters(str(task.resolved_action or task.action))
            secret = secret or bool(task.no_log) or name in parameters
        if secret:
            return found[1] + masker.token(text[found.end() :].strip(), name)
    learning.learn_passwords(text)
    return masker.mask_source(text)
