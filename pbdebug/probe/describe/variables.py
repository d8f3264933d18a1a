"""Records each host's variables as the changes from one task to the next."""

from __future__ import annotations

import itertools
from typing import Any

from .. import compat
from ..context import run
from ..secrets import learning, values
from ..secrets.masking import masker
from ..secrets.walking import CONTAINERS, ByIdentity
from ..terms import INJECTED, ROSTER, Mark
from ..transport import link

#: These describe the whole inventory or repeat other variables. `print` still shows them.
LEFT_OUT = frozenset({*ROSTER, "ansible_delegated_vars", "environment", "hostvars", "omit", "vars"})
_ABSENT = object()
#: Characters from which a value is worth a message of its own.
_LARGE = 2000


class _Sent:
    def __init__(self) -> None:
        #: By host: its variables at its latest task, and how many secret names were known then.
        self.before: dict[str, dict[str, Any]] = {}
        self.secret_names: dict[str, int] = {}
        self.shared: ByIdentity[Any] = ByIdentity()
        self.numbers = itertools.count()


def _own_name(fact: Any, variables: Any) -> str:
    return next((name for name in (f"ansible_{fact}", str(fact)) if name in variables), "")


def _is_injected(fact: Any, value: Any, variables: Any) -> bool:
    own = variables.get(f"ansible_{fact}", variables.get(fact, _ABSENT))
    return own is value or (own is not _ABSENT and _equal(own, value))


def visible(variables: Any) -> dict[str, Any]:
    found = {name: value for name, value in variables.items() if name not in LEFT_OUT}
    facts = found.get("ansible_facts")
    if isinstance(facts, dict):  # without those that are also injected at the top level
        rest = {k: v for k, v in facts.items() if not _is_injected(k, v, found)}
        found["ansible_facts"] = rest
    return found


def same(old: Any, new: Any) -> bool:
    return type(old) is type(new) and _equal(old, new)


def _equal(old: Any, new: Any) -> bool:
    try:
        return bool(old == new)
    except Exception:  # too deep, or a vault value without its password
        return False


def changed_since_last_task(host: str, now: dict[str, Any]) -> dict[str, Any]:
    before = run[_Sent].before.get(host, {})
    return {
        name: value
        for name, value in now.items()
        if (old := before.get(name, _ABSENT)) is not value and not same(old, value)
    }


def has_run(host: str) -> bool:
    return host in run[_Sent].before


def learn_secrets(host: str, variables: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the host's variables, and those of them that changed."""
    now = visible(variables)
    changed = changed_since_last_task(host, now)
    wanted = len(run[learning.Watched].inputs) + len(run[learning.Watched].passwords)
    if changed or run[_Sent].secret_names.get(host) != wanted:
        learning.learn_from_variables(
            variables, changed if run[_Sent].secret_names.get(host) == wanted else now
        )
        run[_Sent].secret_names[host] = wanted
    return now, changed


def recorded(name: str, value: Any) -> Any:
    def first_time() -> Any:
        marks: list[Mark] = []
        shown = values.variable(name, value, marks)
        boxed = [shown, marks] if marks else [shown]
        if not isinstance(value, CONTAINERS) or len(str(shown)) < _LARGE:
            return boxed
        link.send_with_next(
            {"t": "value", "id": (number := next(run[_Sent].numbers)), "value": boxed}
        )
        return number

    if isinstance(value, CONTAINERS) and not value:  # Ansible makes many anew for each host
        return first_time()
    known = len(masker.known)
    found, then = run[_Sent].shared.get(
        value,
        lambda: (first_time(), len(masker.known)),
        name,
        name in masker.names,
        masker.carried.get(name),
    )
    # pbdebug erases what is learned late from a shared one. A small one is sent again, so masked again.
    return found if isinstance(found, int) or then >= known else first_time()


def injected(variables: Any, changed: dict[str, Any]) -> dict[str, Any]:
    """Names the facts that `visible` leaves out, if there may be new ones."""
    facts = compat.raw_variable(variables, "ansible_facts")
    if not (isinstance(facts, dict) and facts and any(_own_name(k, changed) for k in facts)):
        return {}
    return {INJECTED: [list(filter(None, (_own_name(key, variables) for key in facts)))]}


def changes(host: str, variables: Any) -> dict[str, Any]:
    now, changed = learn_secrets(host, variables)
    delta: dict[str, Any] = dict.fromkeys(run[_Sent].before.get(host, {}).keys() - now.keys())
    delta.update({values.name(k): recorded(str(k), v) for k, v in changed.items()})
    run[_Sent].before[host] = now
    return {**delta, **injected(variables, changed)} if changed else delta
