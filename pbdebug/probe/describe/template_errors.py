"""Finds the expression behind an undefined variable or a bad template."""

from __future__ import annotations

import difflib
import os
import re
from collections.abc import Iterator
from typing import Any

import jinja2

from .. import compat
from ..jinja import JINJA, is_template
from ..protocol import Explanation
from ..secrets import learning, values
from ..secrets.walking import leaves
from . import sources, steps

_UNDEFINED = re.compile(r"'(\w+)' is undefined")
_ATTRIBUTE = re.compile(r"has no attribute '(\w+)'")
#: The same words from a module or plugin. Jinja's are "'dict object' has" or "of type 'dict' has".
_PYTHONS = re.compile(r"(?:' object|(?:module|type object) '[\w.]+') has no attribute '\w+'")
_PLUGIN = re.compile(r"(?i)no (filter|test) named '([\w.]+)'|could not load \"([\w.]+)\"")
_INCLUDED = re.compile(
    r"""(?:\{%[-+]?\s*(?:include|import|from|extends)\s+|template["']\s*,\s*)["']([^"']+)"""
)
_LOOKED_UP = re.compile(r"""template["']\s*,\s*["']([^"']+)""")
_TEMPLATING = re.compile(
    r"(?i)templat|conditional|expression|error while resolving|finalization of task args"
)


def _template_files(task: Any, variables: Any) -> list[str]:
    """Its template, and those that it includes."""
    pending = [str(task.args.get("src"))] if task.action.endswith("template") else []
    pending += _LOOKED_UP.findall(
        " ".join(leaf for _, leaf in leaves(task.args) if isinstance(leaf, str))
    )
    searched = variables.get("ansible_search_path") or ()
    folders = [os.path.join(folder, part) for folder in searched for part in ("templates", "")]
    found: list[str] = []
    while pending:
        name = pending.pop(0)
        paths = (os.path.join(folder, name) for folder in (*folders, *map(os.path.dirname, found)))
        if (path := next(filter(os.path.isfile, paths), None)) and path not in found:
            found.append(path)
            pending += _INCLUDED.findall("\n".join(sources.lines(path)))
    return found


def _suspects(task: Any, variables: Any) -> Iterator[tuple[str, int]]:
    """The lines that the task's Jinja can come from, the nearest first."""
    path, first = steps.position(task)
    own = [
        (path, n) for n in range(first, sources.last_line(path, first) + 1) if sources.lines(path)
    ]
    for template in _template_files(task, variables):
        own += [(template, n + 1) for n in range(len(sources.lines(template)))]
    yield from own
    text = " ".join(sources.lines(file)[n - 1] for file, n in own)
    for name in sorted(learning.closure(set(re.findall(r"[A-Za-z_]\w*", text)), variables)):
        for _, leaf in leaves(variables[name]):
            position = (
                compat.position(leaf) if isinstance(leaf, str) and is_template(leaf) else None
            )
            if position:
                last = min(position[1] + leaf.count("\n") + 1, len(sources.lines(position[0])))
                yield from ((position[0], n) for n in range(position[1], last + 1))


def _expression(line: str) -> str | None:
    """The Jinja on a line; a condition has no braces."""
    if bare := re.match(r"\s*(?:- +)?(?:when|until|that|var|(?:failed|changed)_when): +(.+)", line):
        return bare[1].strip()
    if found := re.search(r"\{[{%].*[%}]\}|\{[{%].*", line):
        return found[0].strip()
    return None


def _syntax_error(expression: str) -> str | None:
    try:
        JINJA.parse(expression if is_template(expression) else "{{ " + expression + " }}")
    except jinja2.TemplateSyntaxError as error:
        # One line of a longer template may open or close a block.
        return None if "{%" in expression and "tag" in str(error.message) else str(error.message)
    return None


def _near(name: str, candidates: Any) -> list[str]:
    return difflib.get_close_matches(name, sorted(set(map(str, candidates))), 3, 0.6)


def explain(task: Any, variables: Any, message: str) -> Explanation | None:
    """None unless the failure is a template's."""
    said = _PYTHONS.sub("", message)
    found = _UNDEFINED.search(said) or _ATTRIBUTE.search(said) or _PLUGIN.search(said)
    if not found and not _TEMPLATING.search(message):
        return None
    name = found[found.lastindex or 0] if found else None
    lines = [(at, sources.lines(at[0])[at[1] - 1]) for at in _suspects(task, variables)]
    suspects = [
        (
            at,
            _expression(line)
            or (line.strip("- ") if line.lstrip().startswith("- ") and ": " not in line else ""),
        )
        for at, line in lines
    ]
    suspects = [(at, text) for at, text in suspects if text]
    problem, near = found[0] if found else "", []
    if name:
        culprits = [pair for pair in suspects if re.search(rf"\b{re.escape(name)}\b", pair[1])]
    else:
        culprits = [pair for pair in suspects if _syntax_error(pair[1])]
        problem = f"syntax error: {_syntax_error(culprits[0][1])}" if culprits else ""
    if not problem:
        # Some other error in an expression: name the line only if there is no doubt.
        if len(suspects) != 1:
            return None
        culprits, problem = suspects, message.strip().splitlines()[0][-200:]
    at, expression = culprits[0] if culprits else (steps.position(task), "")
    if name and found and found.re is _UNDEFINED:
        near = _near(name, variables)
    elif name and found and found.re is _ATTRIBUTE:
        holders = [
            variables[each] for each in re.findall(r"[A-Za-z_]\w*", expression) if each in variables
        ]
        near = _near(name, _keys(holders))
        if owner := re.search(rf"([\w.]+)\.{name}\b", expression):
            problem = f"{owner[1]} {problem}"
    shown = "<no_log>" if task.no_log else _expression(sources.masked_line(*at)) if culprits else ""
    return Explanation(
        values.text(problem),
        sources.where(at),
        values.text(shown or expression),
        list(map(values.text, near)),
        (),
        "" if at[0] == steps.position(task)[0] or task.no_log else sources.send(at[0]),
    )


def _keys(holders: list[Any], depth: int = 4) -> Iterator[Any]:
    for holder in holders:
        if isinstance(holder, dict) and depth:
            yield from holder
            yield from _keys(list(holder.values()), depth - 1)
