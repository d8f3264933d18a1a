"""Records each host's variables as the changes from one task to the next."""

from __future__ import annotations

import json
from typing import Any

from ..secrets import learning
from ..secrets.masking import masker
from . import values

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
_before: dict[str, dict[str, Any]] = {}
_secret_names: dict[str, int] = {}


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
    before = _before.get(host, {})
    return {
        name: value
        for name, value in now.items()
        if (old := before.get(name, _ABSENT)) is not value and not same(old, value)
    }


def has_run(host: str) -> bool:
    return host in _before


def learn_secrets(host: str, variables: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the host's variables, and those of them that changed."""
    now = visible(variables)
    changed = changed_since_last_task(host, now)
    wanted = len(learning.no_log_names) + len(learning.password_names)
    if changed or _secret_names.get(host) != wanted:
        learning.learn_from_variables(
            variables, changed if _secret_names.get(host) == wanted else now
        )
        _secret_names[host] = wanted
    return now, changed


def changes(host: str, variables: Any) -> dict[str, Any]:
    now, changed = learn_secrets(host, variables)
    delta: dict[str, Any] = dict.fromkeys(_before.get(host, {}).keys() - now.keys())
    delta.update({masker.mask(str(k)): [values.variable(str(k), v)] for k, v in changed.items()})
    _before[host] = now
    if delta:
        learning.remember_sent(json.dumps(delta).encode())
    return delta
