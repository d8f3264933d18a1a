"""Collects the variables that each rendering really reads. Compiled templates call in here.

Jinja looks up every name of a template before it runs any of it, and Ansible renders a variable as
it is looked up. So the reads that such a variable makes are held back until the template uses it.
"""

from __future__ import annotations

import threading
from typing import Any

from jinja2 import Undefined
from jinja2.environment import TemplateModule

from .. import compat, jinja
from ..dispatch import Culprit, blame, tell
from ..events import EVERYTHING, NO_ANSWER, Read, Rendering

#: A name, the keys that follow it with None for each computed one, its line, and its file.
Site = tuple[str, tuple[Any, ...], int, str]
#: From one place in a template, after which the variable counts as read whole.
_MOST_PATHS = 200
_TEMPLATE = ("template", "ansible.builtin.template")
_CULPRIT = Culprit("its hook on compiled templates", False, True)


class _Collector:
    def __init__(self, rendering: Rendering) -> None:
        self.rendering = rendering
        self.reads: list[Read] = []
        self.seen: set[Any] = set()
        self.paths: dict[Site, int] = {}
        #: The name that Jinja is looking up, and the reads that each such name has led to.
        self.resolving: str | None = None
        self.held: dict[str, list[Read]] = {}
        #: Uses such as a.b[c] that have begun: the site, the keys so far, and whether it is a variable.
        self.open: list[tuple[Site, list[Any], bool]] = []
        #: The inputs so far of each filter or call that has begun.
        self.inputs: list[list[Any]] = []

    def add(self, site: Site, keys: list[Any], defined: bool) -> None:
        name, _, line, file = site
        path = tuple(keys[: keys.index(None)] if None in keys else keys)
        if (site, path, defined) in self.seen:
            return
        self.paths[site] = self.paths.get(site, 0) + 1
        if self.paths[site] > _MOST_PATHS and name not in ("hostvars", "vars"):
            path = ()
            if (site, path, defined) in self.seen:
                return
        self.seen.add((site, path, defined))
        host, scope = "", self.rendering.variables
        if name == "hostvars" and path:
            if len(path) == 1:  # the hooks on that host's variables see what is taken from them
                return
            host, name, path = str(path[0]), str(path[1]), path[2:]
            scope = _state.scopes.get(host)
        elif name == "vars":
            name, path = (str(path[0]), path[1:]) if path else (EVERYTHING, ())
        self.reads.append(Read(name, path, self.rendering, scope, host, defined, line, file))
        tell.variable_read(self.reads[-1])


class _State(threading.local):
    def __init__(self) -> None:
        self.stack: list[_Collector] = []
        #: The variables that `hostvars` has given for each host, during the outermost rendering.
        self.scopes: dict[str, Any] = {}


_state = _State()


def begin(text: str, variables: Any, bare: bool, asking: bool) -> Rendering | None:
    """None where one of Ansible's methods has only passed its text on to another."""
    parent = _state.stack[-1] if _state.stack else None
    if parent and parent.rendering.text is text and not (parent.resolving or parent.seen):
        return None
    rendering = Rendering(
        text, variables, bare, asking, parent=parent.rendering if parent else None
    )
    # Only the first rendering that sees this variable is the file's. The others are its variables'.
    path = compat.template_file(variables)
    if path and not (parent and path == compat.template_file(parent.rendering.variables)):
        rendering.file = path
    _state.stack.append(_Collector(rendering))
    return rendering


def end(rendering: Rendering) -> None:
    own = _state.stack.pop()
    if own.resolving:  # rendering that variable has raised an error
        _release(own, own.resolving)
        own.add((own.resolving, (), 1, ""), [], False)
    for site, keys, is_variable in own.open:
        if is_variable:
            own.add(site, keys, False)
    if not (own.reads or compat.TAGGED or rendering.answer is NO_ANSWER):
        _note_shortcut(own)
    if not _state.stack:
        _state.scopes = {}
        tell.variables_read(rendering, own.reads)
    elif name := _state.stack[-1].resolving:
        _state.stack[-1].held.setdefault(name, []).extend(own.reads)
    else:
        _state.stack[-1].reads += own.reads


def _note_shortcut(own: _Collector) -> None:
    """Up to 2.18, `{{ port }}` gives a number, a boolean or null without going through Jinja."""
    text = own.rendering.text
    name = jinja.lone_name(jinja.braced(text))
    if name and name in own.rendering.variables:
        own.add((name, (), 1, ""), [], True)


def _release(own: _Collector, name: str) -> None:
    for each in (*_state.stack, own):
        for held in list(each.held) if name == "vars" else [name] if name in each.held else ():
            own.reads += each.held.pop(held)


def note_computed_names(names: Any, variables: Any) -> None:
    """For the `vars` lookup. As `with_vars`, it runs outside any rendering."""
    outside = None if _state.stack else begin("", variables, False, False)
    own = _state.stack[-1]
    for name in names:
        if isinstance(name, str):
            _release(own, name)
            own.add(("".join(name), (), 1, ""), [], name in own.rendering.variables)
    if outside:
        end(outside)


def note_host_variable(variables: Any, name: Any) -> None:
    """`variables` are one host's, as `hostvars` gives them."""
    if not _state.stack or not isinstance(name, str):
        return
    own, host = _state.stack[-1], str(variables.get("inventory_hostname"))
    _state.scopes[host] = variables
    spelled_out = own.open and own.open[-1][0][0] == "hostvars" and own.open[-1][1][1:2] == [name]
    if not spelled_out:
        defined = name == EVERYTHING or name in variables
        own.add(("hostvars", (), 1, ""), [host, "".join(name)], defined)


class Reader:
    """What the compiled code calls. Each method gives back the value that passes through it."""

    def resolving(self, name: str | None) -> None:
        if _state.stack:
            _state.stack[-1].resolving = name

    def name(self, site: Site, value: Any) -> Any:
        try:
            if _state.stack:
                own, name = _state.stack[-1], site[0]
                # Otherwise it is one of Jinja's functions, or comes from the including template.
                is_variable = isinstance(value, Undefined) or name in own.rendering.variables
                if is_variable:
                    _release(own, name)
                if site[1]:
                    own.open.append((site, list(site[1]), is_variable))
                elif is_variable:
                    own.add(site, [], not isinstance(value, Undefined))
        except Exception as error:
            blame(_CULPRIT, error)
        return value

    def key(self, at: int, value: Any) -> Any:
        if _state.stack and _state.stack[-1].open and isinstance(value, (str, int)):
            keys = _state.stack[-1].open[-1][1]
            if at < len(keys):
                keys[at] = "".join(value) if isinstance(value, str) else int(value)
        return value

    def path(self, value: Any) -> Any:
        try:
            if _state.stack and (own := _state.stack[-1]).open:
                site, keys, is_variable = own.open.pop()
                if is_variable:
                    own.add(site, keys, not isinstance(value, Undefined))
        except Exception as error:
            blame(_CULPRIT, error)
        return value

    def computing(self) -> None:
        if _state.stack:
            _state.stack[-1].inputs.append([])

    def input(self, value: Any) -> Any:
        if _state.stack and _state.stack[-1].inputs:
            _state.stack[-1].inputs[-1].append(value)
        return value

    def computed(self, _: None, value: Any) -> Any:
        inputs = _state.stack[-1].inputs.pop() if _state.stack and _state.stack[-1].inputs else []
        first = inputs[0] if inputs else None
        # A macro and a template report on their own expressions.
        reports = isinstance(first, TemplateModule) or (
            isinstance(first, str) and first in _TEMPLATE
        )
        if inputs and not (reports or value is first or isinstance(value, (bool, Undefined))):
            tell.value_computed(inputs, value)
        return value
