"""Reads Jinja with Jinja's own parser, and renders nothing."""

from __future__ import annotations

import functools

import jinja2
import jinja2.nodes

_GLOBALS = {"lookup", "query", "q", "range", "dict", "now", "undef", "namespace", "loop"}
JINJA = jinja2.Environment(extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"])


def is_template(text: str) -> bool:
    return "{{" in text or "{%" in text


@functools.lru_cache(20_000)
def free_names(text: str) -> frozenset[str]:
    """The variables that a template reads, also in a template inside one of its strings."""
    try:
        tree = JINJA.parse(text)
        found = list(tree.find_all((jinja2.nodes.Name, jinja2.nodes.Const)))
    except (jinja2.TemplateSyntaxError, RecursionError):
        return frozenset()
    read: set[str] = set()
    bound: set[str] = set()
    for node in found:
        if isinstance(node, jinja2.nodes.Name):
            (read if node.ctx == "load" else bound).add(node.name)
        elif isinstance(value := getattr(node, "value", None), str) and is_template(value):
            read |= free_names(value)
    # A name that the template binds may still be read from outside, as in `set x = x | lower`.
    rebound = {
        name.name
        for node in tree.find_all(jinja2.nodes.Assign)
        for name in (node.node, *node.node.find_all(jinja2.nodes.Name))
        if isinstance(name, jinja2.nodes.Name) and name.name == getattr(node.target, "name", None)
    }
    return frozenset(read - _GLOBALS - (bound - rebound))


def names_in_condition(text: str) -> frozenset[str]:
    """A condition has no braces, though people write them."""
    return free_names(text if is_template(text) else "{{ " + text + " }}")
