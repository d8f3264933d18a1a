"""Hooks on rendering, and on Jinja's compiler so that a template reports what it reads."""

from __future__ import annotations

import functools
import operator
import sys
import threading
from typing import Any, Callable

import jinja2
from jinja2 import nodes

from .. import compat
from ..dispatch import Culprit, blame, tell
from ..events import EVERYTHING, NO_ANSWER, Rendering
from . import reading
from .patching import MAIN_THREAD, ROOM, hook, stand_in

_GENERATOR = "jinja2.compiler:CodeGenerator"
_HOST_VARIABLES = "ansible.vars.hostvars:HostVarsVars"
_READS = "Have a template report the variables that it reads, and what its filters make"
_OTHER_HOSTS = "See what is read through `hostvars`"
#: As the compiled code names the `reading.Reader`.
_READER = "environment._pbdebug"
_CULPRIT = Culprit("its hook on templates", False, True)
_SCALARS = (type(None), bool, int, float)


def _begin(templar: Any, text: str, bare: bool, kwargs: dict[str, Any]) -> Rendering | None:
    try:
        asking = "STOP_ON_TEMPLATE" in str(kwargs.get("mode"))
        rendering = reading.begin(text, templar.available_variables, bare, asking)
    except Exception as error:
        blame(_CULPRIT, error)
        return None
    if rendering:
        tell.rendering_began(rendering)
    return rendering


def _end(rendering: Rendering) -> None:
    try:
        reading.end(rendering)
    except Exception as error:
        blame(_CULPRIT, error)
    if rendering.answer is not NO_ANSWER:
        tell.rendered(rendering)


def _renderer(function: Callable[..., Any]) -> Callable[..., Any]:
    """Ansible renders a chain of variables by recursion, so this takes one frame, and gives it back."""
    parameter, bare = function.__code__.co_varnames[1], function.__name__ == "evaluate_expression"
    always = function.__name__ != "template"

    def render(templar: Any, *args: Any, **kwargs: Any) -> Any:
        _skip_stackwalk = True
        text = args[0] if args else kwargs.get(parameter)
        if isinstance(text, _SCALARS) or (
            isinstance(text, str) and not (always or compat.may_be_template(text, kwargs))
        ):
            return function(templar, *args, **kwargs)
        limit = sys.getrecursionlimit()
        set_limit = sys.setrecursionlimit if threading.get_ident() == MAIN_THREAD else abs
        rendering = None
        try:
            if isinstance(text, str):
                set_limit(limit + ROOM)
                rendering = _begin(templar, text, bare or "{" not in text, kwargs)
                if rendering and rendering.answer is not NO_ANSWER:
                    return rendering.answer
            set_limit(limit + 1)
            answer = function(templar, *args, **kwargs)
            if rendering:
                rendering.answer = answer
            return answer
        except Exception as error:
            if rendering:
                rendering.error = error
            raise
        finally:
            if rendering:
                set_limit(limit + ROOM)
                _end(rendering)
            set_limit(limit)

    return render


for _targets, _tagged in ((compat.NEW_RENDERERS, True), (compat.OLD_RENDERERS, False)):
    for _target in _targets:
        _why = f"Follow each rendering, {'from 2.19' if _tagged else 'up to 2.18'}"
        _wanted = functools.partial(operator.eq, _tagged, compat.TAGGED)
        hook(_target, "masking", _why, kind="bare", wanted=_wanted)(_renderer)


@stand_in("jinja2:Environment._pbdebug", _READS)
def offer_reader() -> None:
    jinja2.Environment._pbdebug = reading.Reader()  # type: ignore[attr-defined]


def _is_ansibles(generator: Any) -> bool:
    return type(generator.environment).__module__.startswith("ansible.")


@hook(_GENERATOR + ".enter_frame", "masking", _READS)
def _enter_frame(original: Any, generator: Any, frame: Any) -> None:
    """This writes the code that looks up names. Put each name in front of its own look-up."""
    loads = frame.symbols.loads
    if not (_is_ansibles(generator) and any(how == "resolve" for how, _ in loads.values())):
        original(generator, frame)
        return
    try:
        for target, (how, name) in loads.items():
            frame.symbols.loads = {target: (how, name)}
            if how == "resolve":
                generator.writeline(f"{_READER}.resolving({name!r})")
            original(generator, frame)
        generator.writeline(f"{_READER}.resolving(None)")
    finally:
        frame.symbols.loads = loads


def _is_step(node: Any) -> bool:
    return isinstance(node, nodes.Getattr) or (
        isinstance(node, nodes.Getitem) and not isinstance(node.arg, nodes.Slice)
    )


def _is_variable(node: Any, frame: Any) -> bool:
    """As opposed to a name that the template itself has set, such as a loop's."""
    if not (isinstance(node, nodes.Name) and node.ctx == "load"):
        return False
    symbols = frame.symbols
    load = symbols.find_load(symbols.ref(node.name))
    while load and load[0] == "alias":  # an inner scope sets it too, and starts from the outer one
        load = symbols.find_load(load[1])
    return bool(load and load[0] == "resolve")


def _mark_path(node: Any, frame: Any) -> bool:
    """For the outermost of a.b[c]: leave its keys on the name, and its place on each computed key."""
    steps = []
    while _is_step(node):
        steps.append(node)
        node = node.node
    if not _is_variable(node, frame):
        return False
    keys: list[Any] = []
    for at, step in enumerate(reversed(steps)):
        step._pbdebug_followed = True
        if isinstance(step, nodes.Getattr):
            keys.append("".join(step.attr))
        elif isinstance(step.arg, nodes.Const) and isinstance(key := step.arg.value, (str, int)):
            keys.append("".join(key) if isinstance(key, str) else int(key))
        else:
            keys.append(None)
            step.arg._pbdebug_call = f"key({at}, "
    node._pbdebug_keys = tuple(keys)
    return True


def _inputs_of(node: Any) -> list[Any]:
    """What a filter, a method, a lookup or a slice is given. Empty for any other node."""
    if isinstance(node, nodes.Getitem):
        return [] if _is_step(node) else [node.node]
    if isinstance(node, nodes.Filter) and node.node:
        first = [node.node]
    elif isinstance(node, nodes.Call) and isinstance(node.node, nodes.Getattr):
        first = [node.node.node]
    elif isinstance(node, nodes.Call) and getattr(node.node, "name", "") in (
        "lookup",
        "query",
        "q",
    ):
        first = []
    else:
        return []
    return [*first, *node.args, *(each.value for each in node.kwargs)]


def _calls_around(generator: Any, node: Any, frame: Any) -> list[str]:
    """The start of each call of the reader that this node's code goes into, outermost first."""
    marks = vars(node)
    calls = [marks.pop("_pbdebug_call")] if "_pbdebug_call" in marks else []
    if inputs := _inputs_of(node):
        calls.append(f"computed({_READER}.computing(), ")
        for each in inputs:
            each._pbdebug_call = "input("
    if isinstance(node, nodes.Call) and isinstance(node.node, nodes.Getattr):
        vars(node.node)["_pbdebug_followed"] = True  # a method, as in d.items(), is no key
    elif _is_step(node):
        if not marks.pop("_pbdebug_followed", False) and _mark_path(node, frame):
            del marks["_pbdebug_followed"]
            calls.append("path(")
    elif _is_variable(node, frame):
        file = "".join(generator.filename or "") if generator.name else ""
        site = ("".join(node.name), marks.pop("_pbdebug_keys", ()), node.lineno or 1, file)
        calls.append(f"name({site!r}, ")
    return calls


@hook(_GENERATOR + ".get_visitor", "masking", _READS)
def _get_visitor(original: Any, generator: Any, node: Any) -> Any:
    visit = original(generator, node)
    kinds = (nodes.Name, nodes.Getattr, nodes.Getitem, nodes.Call, nodes.Filter)
    if not ((isinstance(node, kinds) or "_pbdebug_call" in vars(node)) and _is_ansibles(generator)):
        return visit

    def visit_and_report(node: Any, frame: Any, *args: Any, **kwargs: Any) -> None:
        try:
            calls = _calls_around(generator, node, frame)
        except RecursionError:
            raise
        except Exception as error:
            blame(_CULPRIT, error)
            calls = []
        for call in calls:
            generator.write(f"{_READER}.{call}")
        visit(node, frame, *args, **kwargs)
        if calls:
            generator.write(")" * len(calls))

    return visit_and_report


@hook(_HOST_VARIABLES + ".__getitem__", "masking", _OTHER_HOSTS)
@hook(_HOST_VARIABLES + ".__contains__", "masking", _OTHER_HOSTS)
def _host_variable(original: Any, variables: Any, name: Any) -> Any:
    reading.note_host_variable(variables._vars, name)
    return original(variables, name)


@hook(_HOST_VARIABLES + ".__iter__", "masking", _OTHER_HOSTS)
@hook(_HOST_VARIABLES + ".__repr__", "masking", _OTHER_HOSTS)
def _all_host_variables(original: Any, variables: Any) -> Any:
    reading.note_host_variable(variables._vars, EVERYTHING)
    return original(variables)
