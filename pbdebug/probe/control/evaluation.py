"""The requests that look at the play without changing it."""

from __future__ import annotations

import re
from typing import Any

from .. import compat, jinja
from ..describe import conditions, steps
from ..describe.variables import changed_since_last_task, has_run, learn_secrets, visible
from ..jinja import is_template
from ..protocol import Arguments, Checked, Clause, Match, Reading, Variable
from ..secrets import learning, no_log, values
from ..secrets.masking import masker
from ..secrets.walking import leaves
from ..transport import link, looking, no_side_effects
from . import overrides
from .state import Refusal, here, request

_ITEMS_SHOWN = 20


def variables_at(host: str) -> Any:
    variables = here.variables_of(host)
    name = here.host(host).name
    learn_secrets(name, variables)
    failure = here.failures.get(name)
    if failure is None:
        return variables
    result = compat.as_dict(failure.data)
    if here.task.no_log:
        result = no_log.censor(result, kept=False)
    register = here.step["register"]
    return {
        **variables,
        "ansible_failed_result": result,
        **({register: result} if register else {}),
    }


def _secret_names(names: set[str], variables: Any) -> set[str]:
    """The secret ones among `names` and all that they are templated from."""
    found = set()
    for name in learning.closure(names, variables):
        if masker.hides(name) or compat.ciphertext(variables[name]):
            found.add(name)
    return found


def _shown(value: Any, names: set[str], variables: Any) -> Any:
    """`value`, worked out from `names`, with even the short secrets among them masked."""
    secret = _secret_names(names, variables)
    try:
        for name in secret:
            for _, leaf in leaves(variables[name]):
                if leaf == value and not isinstance(leaf, type(None)):
                    return masker.token(str(leaf).strip())
                masker.add_nearby(str(leaf))
        return values.plain(value)
    finally:
        masker.nearby = ()


@request
def evaluate(
    host: str, expression: str, key: str | None = None, lookups: bool = True, reveal: bool = False
) -> Any:
    with here.at(key):
        variables, loader = variables_at(host), here.strategy._loader
    if lookups:
        value = compat.evaluate(loader, variables, expression)
    else:
        with no_side_effects():
            try:
                value = compat.evaluate(loader, variables, expression)
            except Exception:
                if looking.lookup:
                    raise Refusal(f"not evaluated: it runs lookup('{looking.lookup}')") from None
                raise
    if reveal:
        return values.plain(value, reveal=True)
    path = re.fullmatch(
        r"""(\w+)(?:\.\w+|\[[^\]]*\])*?(?:\.(\w+)|\[["'](\w+)["']\])?""", expression
    )
    if path and any(masker.hides(name) for name in path.groups() if name):
        return masker.token(str(value).strip())
    return _shown(value, set(jinja.names_in_condition(expression)), variables)


@request
def explain(host: str, key: str) -> list[tuple[str | None, list[Clause]]]:
    """Each loop item's label with its clauses; with no loop, None with the task's."""
    with here.at(key):
        task, everything = here.latest(here.task), variables_at(host)
    loader, name = here.strategy._loader, steps.loop_var(task)
    has_run = key != here.step["key"] or here.host(host).name in here.failures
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


@request
def find_host(name: str) -> str:
    return steps.host_name(here.host(name).name)


@request
def check(hosts: list[str], conditions: list[str], watches: list[tuple[str, str]]) -> Checked:
    """Breakpoints' conditions on these hosts, and each watch on its own host."""
    return Checked([_match(hosts, each) for each in conditions], [_read(*each) for each in watches])


def _match(hosts: list[str], condition: str) -> Match:
    problem = None
    for host in hosts:
        try:
            if compat.evaluate(here.strategy._loader, variables_at(host), condition):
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
    with no_side_effects():
        try:
            rendered = compat.render(here.strategy._loader, variables, raw)
        except Exception as error:
            note = f"runs lookup('{looking.lookup}')" if looking.lookup else _brief(error)
            return Variable(name, shown, shown, note)
    if masker.hides(name):
        learning.learn(rendered, password=True)
        return Variable(name, shown, masker.token(str(rendered).strip()))
    return Variable(name, shown, _shown(rendered, learning.names_in(raw), variables))


@request
def variables(host: str) -> list[Variable]:
    everything, name = variables_at(host), here.host(host).name
    now = visible(everything)
    changed = changed_since_last_task(name, now) if has_run(name) else {}
    return [
        _row(str(key), now[key], everything)._replace(changed=key in changed)
        for key in sorted(now, key=str)
    ]


def loop_items(task: Any, everything: Any) -> list[Any]:
    if task.loop is None or link.queue is not None or task.loop_with not in (None, "items", "list"):
        return []
    with no_side_effects():
        try:
            items = compat.render(here.strategy._loader, everything, task.loop)
        except Exception:
            return []
    if not isinstance(items, list):
        return []
    if task.loop_with == "items":
        items = [each for item in items for each in (item if isinstance(item, list) else [item])]
    return items[:_ITEMS_SHOWN]


@request
def arguments(host: str) -> list[Arguments]:
    everything = variables_at(host)
    task = here.task
    if link.queue is None:
        task = overrides.task_for(here.step["key"], here.host(host).name, task)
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
        Arguments(steps.label(item), rows({**everything, here.step["loop_var"]: item}))
        for item in items
    ]
    return by_item or [Arguments(None, rows(everything))]


@request
def mask(text: str) -> str:
    """A typed command, fit to be echoed."""
    found = re.match(r"(\s*(set|arg)\s+(?:--\w+\s+)*(\w+)\s*=)", text)
    if found:
        task, name = here.task, found[3]
        secret = masker.hides(name) or name in learning.no_log_names
        if found[2] == "arg" and task is not None:
            parameters = no_log.secret_parameters(str(task.resolved_action or task.action))
            secret = secret or bool(task.no_log) or name in parameters
        if secret:
            return found[1] + masker.token(text[found.end() :].strip())
    learning.learn_passwords(text)
    return masker.mask_source(text)
