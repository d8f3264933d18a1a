"""Records each host's variables as the changes from one task to the next."""

from __future__ import annotations

import itertools
from typing import Any

from ..context import run
from ..secrets import learning, values
from ..secrets.masking import masker
from ..secrets.walking import CONTAINERS, ByIdentity
from ..transport import link

#: These describe the whole inventory or repeat other variables. `print` still shows them.
LEFT_OUT = frozenset(
    {
        "ansible_current_hosts",
        "ansible_delegated_vars",
        "ansible_failed_hosts",
        "ansible_play_batch",
        "ansible_play_hosts",
        "ansible_play_hosts_all",
        "environment",
        "groups",
        "hostvars",
        "omit",
        "play_hosts",
        "vars",
    }
)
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


def visible(variables: Any) -> dict[str, Any]:
    found = {name: value for name, value in variables.items() if name not in LEFT_OUT}
    facts = found.get("ansible_facts")
    if isinstance(facts, dict):  # without those that are also injected at the top level
        rest = {k: v for k, v in facts.items() if f"ansible_{k}" not in found and k not in found}
        found["ansible_facts"] = rest
    return found


def same(old: Any, new: Any) -> bool:
    try:
        return type(old) is type(new) and bool(old == new)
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


def _recorded(name: str, value: Any) -> Any:
    def first_time() -> Any:
        shown = values.variable(name, value)
        if not isinstance(value, CONTAINERS) or len(str(shown)) < _LARGE:
            return [shown]
        link.send_with_next(
            {"t": "value", "id": (number := next(run[_Sent].numbers)), "value": shown}
        )
        return number

    if not isinstance(value, CONTAINERS) or not value:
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


def changes(host: str, variables: Any) -> dict[str, Any]:
    now, changed = learn_secrets(host, variables)
    delta: dict[str, Any] = dict.fromkeys(run[_Sent].before.get(host, {}).keys() - now.keys())
    delta.update({values.name(k): _recorded(str(k), v) for k, v in changed.items()})
    run[_Sent].before[host] = now
    return delta
