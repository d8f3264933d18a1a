"""Works out, before a task runs, what its `no_log` and its module's `no_log` parameters cover.

The source and the variables are on screen before the task runs, so its result comes too late.
"""

from __future__ import annotations

import ast
import functools
import re
from typing import Any

from .. import compat, jinja
from ..context import run
from . import learning, stores
from .masking import masker
from .walking import leaves

_KEYWORDS = {"name", "no_log", "register", "when", "tags", "notify", "become", "delegate_to"}
_LINE = re.compile(r"(\s*(?:- +)?)(?:([\w.]+)(:(?:\s+|$)))?(.*)")
_HARMLESS = re.compile(r"[|>][+-]?|!vault *\|?|")
_STABLE = ("stdout", "stderr", "content", "checksum", "user_input")
_NOT_SECRET = (
    "invocation",
    "start",
    "end",
    "delta",
    "cmd",
    "exception",
    "stat",
    "diff",
    "stdout_lines",
)
HIDDEN = "<no_log>"


def _declares_no_log(spec: ast.AST) -> bool:
    return any(
        name == "no_log" and isinstance(value, ast.Constant) and value.value is True
        for name, value in _entries(spec)
    )


def _entries(node: ast.AST) -> list[tuple[Any, ast.AST]]:
    if isinstance(node, ast.Call):
        return [(keyword.arg, keyword.value) for keyword in node.keywords]
    if isinstance(node, ast.Dict):
        return [(getattr(key, "value", None), value) for key, value in zip(node.keys, node.values)]
    return []


@functools.cache
def secret_parameters(action: str) -> frozenset[str]:
    """The parameters that a module's source marks `no_log=True`, with their aliases."""
    from ansible.plugins.loader import module_loader

    try:
        with open(module_loader.find_plugin(action), "rb") as file:
            source = file.read()
        if not re.search(rb"""no_log["']?\s*[=:]\s*True""", source):
            return frozenset()
        tree = ast.parse(source)
    except Exception:  # not found, or not Python
        return frozenset()
    names = set()
    for name, spec in (entry for node in ast.walk(tree) for entry in _entries(node)):
        if isinstance(name, str) and _declares_no_log(spec):
            aliases = getattr(dict(_entries(spec)).get("aliases"), "elts", ())
            names |= {name, *(str(getattr(alias, "value", name)) for alias in aliases)}
    return frozenset(names - _only_unlogged(action))


def _only_unlogged(action: str) -> set[str]:
    """copy marks its content only to keep it out of logs: --diff prints it, and it is seldom secret."""
    return {"content"} if action.rpartition(".")[2] == "copy" else set()


def study(task: Any) -> bool:
    """Learn a task's secrets. Return whether the whole task is no_log."""
    learning.learn_passwords([task.args, task.environment, task.vars])
    parameters = secret_parameters(str(task.resolved_action or task.action))
    for key, value in leaves(task.args) if parameters else ():
        if key in parameters:
            learning.learn_argument(value, key)
    if not task.no_log:
        return False
    inputs = [task.args, task.loop, task.vars, task.environment]
    run[learning.Watched].inputs.update(learning.paths_in(inputs))
    learning.learn_inputs(inputs)
    for _, text in leaves(task.args):  # a command line's words come back one by one
        words = (
            re.findall(r"""(?<![^\s="'])[^\s="'-][^\s="']*""", jinja.plain_text(text))
            if isinstance(text, str)
            else []
        )
        learning.learn_inputs(words[:200])
    masker.names.update(compat.registered(task))
    if str(task.action).endswith("set_fact"):
        masker.names.update(map(str, task.args))
    return True


def hide_line(line: str) -> str:
    """A line of a no_log task, with its keys and plain variable references only."""
    found = _LINE.fullmatch(line)
    assert found
    indent, key, colon, value = found.groups("")
    if _HARMLESS.fullmatch(value.strip()) or jinja.quotes_nothing(value.strip().strip("\"'")):
        return line
    is_keyword = key in _KEYWORDS and (key != "name" or "-" in indent)
    return line if is_keyword else indent + key + colon + HIDDEN


def censor(result: dict[str, Any], kept: bool, name: str = "") -> dict[str, Any]:
    """What may be shown of a no_log result. If it is `kept` in a variable, learn what it holds."""
    if kept or "ansible_facts" in result:
        for key, value in ((k, v) for k, v in result.items() if k not in _NOT_SECRET):
            for fact, part in value.items() if key == "ansible_facts" else [(name, value)]:
                if key in stores.FETCHED:
                    learning.learn(part, name=fact, here=False)
                else:
                    learning.learn_inputs({key: part}, fact)
    shown: dict[str, Any] = {"censored": "no_log is set for this task"}
    shown.update({k: masker.nameless_token(str(result[k])) for k in _STABLE if result.get(k)})
    shown.update({k: int(result[k]) for k in ("rc",) if isinstance(result.get(k), int)})
    return shown


def learn_from_invocation(task: Any, result: dict[str, Any]) -> None:
    """A module names its no_log parameters by blanking them in the arguments it echoes."""
    invocation = result.get("invocation")
    echoed = invocation.get("module_args") if isinstance(invocation, dict) else None
    for key, value in leaves(echoed):
        if value == "VALUE_SPECIFIED_IN_NO_LOG_PARAMETER" and key not in _only_unlogged(
            task.action
        ):
            for name, secret in leaves(task.args):
                if name == key:
                    learning.learn(secret, password=True, name=key)
