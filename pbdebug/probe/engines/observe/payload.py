"""The types in what an engine sends, and which of them Mitogen's target would refuse."""

from __future__ import annotations

import pickle
import pickletools
from typing import Any

from ...context import run
from ...rows import Fault, Node
from .tracing import Trace

#: Pickle writes these without naming a class, so there is nothing for a target to refuse.
_NAMELESS = (str, int, float, bool, type(None), dict, list, tuple)
_MOST_NODES = 2000
_MOST_VISITS = 200_000
_DEEPEST = 100
_FOLDED_OVER = 6


class _Refused(dict[type, bool]):
    """Whether Mitogen refuses each class that has been met."""


def _class_name(value: Any) -> str:
    cls = type(value)
    return cls.__name__ if cls.__module__ == "builtins" else f"{cls.__module__}.{cls.__name__}"


def _is_refused(value: Any) -> bool:
    """Put each class that the value's pickle names to Mitogen's own check. Nothing is unpickled."""
    import mitogen.core

    cls = type(value)
    if cls not in run[_Refused]:
        try:
            operations = pickletools.genops(pickle.dumps(value, protocol=2))
            names = [str(name).split() for opcode, name, _ in operations if opcode.name == "GLOBAL"]
            # A container answers for its own class; its contents are walked in turn.
            for module, name in names[:1] if isinstance(value, (dict, list, tuple)) else names:
                mitogen.core.Message()._find_global(module, name)
            run[_Refused][cls] = False
        except (mitogen.core.StreamError, pickle.PicklingError, TypeError):
            run[_Refused][cls] = True
    return run[_Refused][cls]


def _children(path: str, value: Any) -> list[tuple[str, Any]]:
    if isinstance(value, dict):
        return [(f"{path}.{key}" if path else str(key), item) for key, item in dict.items(value)]
    if isinstance(value, (list, tuple)):
        return [(f"{path}[{index}]", item) for index, item in enumerate(value)]
    return []


def nodes(roots: list[tuple[str, Any]], check: bool = False, culprit: Any = None) -> list[Node]:
    """Each value, parents first. A refused one is never left out."""
    found: list[Node] = []
    pending = [(path, value, 0) for path, value in reversed(roots)]
    for _ in range(_MOST_VISITS):
        if not pending:
            break
        path, value, depth = pending.pop()
        cls = type(value)
        refused = (check and cls not in _NAMELESS and _is_refused(value)) or (
            culprit is not None and culprit(value)
        )
        sized = isinstance(value, (str, bytes, dict, list, tuple)) and cls.__name__ != "Secret"
        if refused or len(found) < _MOST_NODES:
            found.append(Node(path, _class_name(value), len(value) if sized else None, refused))
        elif len(found) == _MOST_NODES:
            found.append(Node("…", "more values not shown", None, False))
        if check and isinstance(value, dict):
            odd = [key for key in value if type(key) not in _NAMELESS and _is_refused(key)]
            found += [Node(f"{path}.{key} (the key)", _class_name(key), None, True) for key in odd]
        if (
            isinstance(value, (list, tuple))
            and len(value) > _FOLDED_OVER
            and {*map(type, value)} == {str}
        ):
            found.append(Node(f"{path}[*]", "str", None, False))
        elif depth < _DEEPEST:
            pending += [
                (where, item, depth + 1) for where, item in reversed(_children(path, value))
            ]
    return found


def _own_arguments(module_args: Any) -> list[tuple[str, Any]]:
    return [pair for pair in _children("", module_args) if not pair[0].startswith("_ansible_")]


def note_arguments(trace: Trace, module: Any, module_args: Any) -> None:
    trace.add(
        trace.arguments,
        {"name": str(module), "size": None, "nodes": nodes(_own_arguments(module_args))},
    )


def note_call(trace: Trace, is_function: bool, objects: Any, size: int) -> None:
    *head, keywords = objects
    if is_function:
        name, roots = head[-2], _children("args", head[-1])
        if name in ("run_module", "exec_command") and not trace.discovering:
            trace.phase("polling" if trace.looked else "executing")
    else:
        name, roots = f"{head[0].rpartition('.')[2]}.{head[1]}", []
    tree = nodes([*roots, *_children("", keywords)], check=True)
    trace.add(trace.calls, {"name": str(name), "size": size, "nodes": tree})


def note_unsendable(
    trace: Trace, error: Exception, frames: list[Any], given: dict[str, Any]
) -> bool:
    """Some values fail in Mitogen's `cast`, in JSON or in pickle, before any message exists."""
    modules = [str(frame.f_globals.get("__name__")) for frame in frames]
    last = frames[-1]
    encoding = last.f_code.co_name in ("cast", "pickled") or modules[-1].startswith("json.enc")
    if not encoding or not any(name.startswith("ansible_mitogen") for name in modules):
        return False
    value = last.f_locals.get("obj", last.f_locals.get("o"))

    def is_it(other: Any) -> bool:  # cast may have copied it on the way
        return other is value or (
            value is not None and isinstance(other, type(value)) and other == value
        )

    environment = {
        k: v
        for each in given.get("environment") or ()
        if isinstance(each, dict)
        for k, v in each.items()
    }
    others = {
        k: v for k, v in given.items() if k not in ("module_args", "task_vars", "environment")
    }
    roots = [
        *_own_arguments(given.get("module_args")),
        *_children("env", environment),
        *_children("", others),
    ]
    stacks = [
        frame.f_locals["stack"]
        for frame in frames
        if frame.f_code.co_name.endswith(("_stack", "_from_spec")) and "stack" in frame.f_locals
    ]
    roots += _children("stack", stacks[-1]) if stacks else []  # a connection setting
    cls = _class_name(value)
    guilty = [node._replace(cls=cls) for node in nodes(roots, culprit=is_it) if node.refused]
    guilty = guilty or [Node("?", cls, None, True)]
    name = str(given.get("module_name") or "command")
    # The text of a failed cast spells out the value, which may be a decrypted one.
    text = f"{type(error).__name__}: {str(error).partition(': ')[0]}"
    trace.calls.append({"name": name, "size": None, "nodes": guilty, "error": text})
    trace.fault = Fault("payload", text, True)
    return True
