"""Reads Jinja with Jinja's own lexer and parser, and renders nothing."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator
from typing import NamedTuple

import jinja2
from jinja2 import meta, nodes

_GLOBALS = {"lookup", "query", "q", "range", "dict", "now", "undef", "namespace", "loop"}
_LOOKUPS = ("lookup", "query", "q")
_GUARDS = ("default", "d", "defined", "undefined")
_OPENING = ("variable_begin", "block_begin")
_CLOSING = ("variable_end", "block_end")
_JINJA = jinja2.Environment(
    extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"], keep_trailing_newline=True
)


class Token(NamedTuple):
    line: int
    kind: str
    text: str


class Tag(NamedTuple):
    """One {{ ... }} or {% ... %}, as written."""

    first_line: int
    last_line: int
    text: str


class Mistake(NamedTuple):
    line: int
    message: str


def is_template(text: str) -> bool:
    return "{{" in text or "{%" in text


def braced(expression: str) -> str:
    """A condition has no braces, though people write them."""
    return expression if is_template(expression) else "{{ " + expression + " }}"


def _tokens(text: str) -> list[Token]:
    """As far as the text can be read."""
    found: list[Token] = []
    with contextlib.suppress(jinja2.TemplateSyntaxError):
        for token in _JINJA.lex(text):
            found.append(Token(*token))
    return found


def _expression_tokens(expression: str) -> list[Token]:
    """Empty if it cannot be read to its end."""
    found = _tokens("{{ " + expression.strip() + " }}")
    whole = [token.kind for token in found].count("variable_end") == 1
    return found[2:-2] if whole and found[-1].kind == "variable_end" else []


def _joined(tokens: list[Token]) -> str:
    return "".join(token.text for token in tokens).strip()


@functools.lru_cache(2000)
def _parse(text: str) -> nodes.Template | None:
    try:
        return _JINJA.parse(text)
    except (jinja2.TemplateSyntaxError, RecursionError):
        return None


def _all(text: str, *kinds: type[nodes.Node]) -> list[nodes.Node]:
    tree = _parse(text)
    try:
        return list(tree.find_all(kinds)) if tree else []
    except RecursionError:
        return []


def _only_expression(text: str) -> nodes.Node | None:
    """The expression of a template that is one {{ ... }} and nothing else."""
    tree = _parse(text.strip())
    if tree and len(tree.body) == 1 and isinstance(output := tree.body[0], nodes.Output):
        only = output.nodes[0] if len(output.nodes) == 1 else None
        return None if isinstance(only, nodes.TemplateData) else only
    return None


def mistake(text: str) -> Mistake | None:
    try:
        _JINJA.parse(text)
    except jinja2.TemplateSyntaxError as error:
        return Mistake(error.lineno, str(error.message))
    return None


@functools.lru_cache(20_000)
def free_names(text: str) -> frozenset[str]:
    """The variables that a template may read, also in a template inside one of its strings."""
    read: set[str] = set()
    bound: set[str] = set()
    rebound: set[str] = set()
    for node in _all(text, nodes.Name, nodes.Const, nodes.Assign):
        if isinstance(node, nodes.Name):
            (read if node.ctx == "load" else bound).add(node.name)
        elif isinstance(node, nodes.Assign):
            # A name that the template binds may still be read from outside: `set x = x | lower`.
            used = (node.node, *node.node.find_all(nodes.Name))
            target = getattr(node.target, "name", None)
            rebound |= {n.name for n in used if isinstance(n, nodes.Name) and n.name == target}
        elif isinstance(value := getattr(node, "value", None), str) and is_template(value):
            read |= free_names(value)
    return frozenset(read - _GLOBALS - (bound - rebound))


@functools.lru_cache(20_000)
def free_paths(text: str) -> frozenset[tuple[str | int, ...]]:
    """Each of those variables, with the keys that are written out after it."""
    free, found, followed = free_names(text), set(), set()
    methods = {id(getattr(call, "node", None)) for call in _all(text, nodes.Call)}
    for node in _all(text, nodes.Getattr, nodes.Getitem, nodes.Name):  # the outermost first
        keys: list[str | int] = []
        if id(node) in followed or id(node) in methods:
            continue
        while isinstance(node, (nodes.Getattr, nodes.Getitem)):
            key = node.attr if isinstance(node, nodes.Getattr) else getattr(node.arg, "value", None)
            keys = [key, *keys] if isinstance(key, (str, int)) else []
            node = node.node
            followed.add(id(node))
        if isinstance(node, nodes.Name) and node.name in free:
            found.add((node.name, *keys))
    return frozenset(found | {(name,) for name in free - {path[0] for path in found}})


def is_one_expression(text: str) -> bool:
    return text.startswith("{{") and _only_expression(text) is not None


def lone_name(text: str) -> str | None:
    """The x of `{{ x }}`."""
    only = _only_expression(text)
    return only.name if isinstance(only, nodes.Name) else None


def subject_name(text: str) -> str | None:
    """The variable that a template gives whole, perhaps filtered: x in `{{ x | default(y) }}`."""
    node = _only_expression(text)
    while isinstance(node, (nodes.Filter, nodes.CondExpr)):
        node = node.expr1 if isinstance(node, nodes.CondExpr) else node.node
    return node.name if isinstance(node, nodes.Name) else None


def path_of(expression: str) -> list[str]:
    """For a.b['c'] alone: its name and its keys, with "" for one that is computed."""
    node, keys = _only_expression(braced(expression)), list[str]()
    while isinstance(node, (nodes.Getattr, nodes.Getitem)):
        key = node.attr if isinstance(node, nodes.Getattr) else getattr(node.arg, "value", "")
        node, keys = node.node, [str(key), *keys]
    return [node.name, *keys] if isinstance(node, nodes.Name) else []


def quotes_nothing(text: str) -> bool:
    """Whether it is one expression with no string in it."""
    return is_one_expression(text) and all(each.kind != "string" for each in _tokens(text))


def reads_from_outside(text: str) -> bool:
    """Whether it runs a lookup, or parses text into data."""
    return any(
        getattr(node, "name", "").rpartition(".")[2] in ("from_json", "from_yaml", "from_yaml_all")
        if isinstance(node, nodes.Filter)
        else getattr(getattr(node, "node", None), "name", "") in _LOOKUPS
        for node in _all(text, nodes.Filter, nodes.Call)
    )


def line_of_plugin(text: str, name: str) -> int | None:
    """Where it first uses this filter or test."""
    used = _all(text, nodes.Filter, nodes.Test)
    return next((node.lineno for node in used if getattr(node, "name", "") == name), None)


def is_guarded(text: str, name: str, line: int) -> bool:
    """Whether that line gives the variable a `default`, or tests if it is defined."""
    for node in _all(text, nodes.Filter, nodes.Test):
        subject: nodes.Node | None = getattr(node, "node", None)
        while isinstance(subject, (nodes.Getattr, nodes.Getitem)):
            subject = subject.node
        guards = getattr(node, "name", "").rpartition(".")[2] in _GUARDS
        if (
            guards
            and isinstance(subject, nodes.Name)
            and (subject.name, subject.lineno) == (name, line)
        ):
            return True
    return False


def line_of_key(text: str, key: str) -> int | None:
    """Where it first takes that key from anything, with no `default` or test."""
    guarded = set()
    for guard in _all(text, nodes.Filter, nodes.Test):
        if getattr(guard, "name", "").rpartition(".")[2] in _GUARDS:
            guarded.add(id(getattr(guard, "node", None)))
    for node in _all(text, nodes.Getattr, nodes.Getitem, nodes.Keyword):
        inner = getattr(node, "arg", None) or getattr(node, "value", None)
        if (
            key in (getattr(node, "attr", None), getattr(inner, "value", None))
            and id(node) not in guarded
        ):
            return node.lineno
    return None


def line_of_error(error: BaseException | None) -> int | None:
    """The line of the outermost template that was running when this was raised."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        trace = error.__traceback__
        while trace:
            names = trace.tb_frame.f_globals
            if "__jinja_exception__" in names:
                return trace.tb_lineno
            if template := names.get("__jinja_template__"):
                return int(template.get_corresponding_lineno(trace.tb_lineno))
            trace = trace.tb_next
        error = error.__cause__ or error.__context__
    return None


def reference(text: str) -> tuple[str | int, ...] | None:
    """For `{{ a.b[0] }}` and nothing else: its name and keys."""
    return _reference(_only_expression(text))


def _reference(node: nodes.Node | None) -> tuple[str | int, ...] | None:
    keys: list[str | int] = []
    while isinstance(node, (nodes.Getattr, nodes.Getitem)):
        key = node.attr if isinstance(node, nodes.Getattr) else getattr(node.arg, "value", None)
        if not isinstance(key, (str, int)):
            return None
        node, keys = node.node, [key, *keys]
    return (node.name, *keys) if isinstance(node, nodes.Name) else None


def pieces(text: str) -> list[str | tuple[str | int, ...]] | None:
    """Its plain text and its references, in order. None if it has anything else, such as a filter."""
    tree = _parse(text)
    if not (tree and len(tree.body) == 1 and isinstance(output := tree.body[0], nodes.Output)):
        return None
    found = [
        each.data if isinstance(each, nodes.TemplateData) else _reference(each)
        for each in output.nodes
    ]
    return [each for each in found if each is not None] if None not in found else None


def comparisons(expression: str) -> list[tuple[tuple[str | int, ...], object]]:
    """Each variable that it compares with a constant, and that constant."""
    found = []
    for node in _all(braced(expression), nodes.Compare):
        assert isinstance(node, nodes.Compare)
        sides = (node.expr, node.ops[0].expr)
        for one, other in (sides, sides[::-1]):
            constants = other.items if isinstance(other, (nodes.List, nodes.Tuple)) else [other]
            if (path := _reference(one)) and constants and isinstance(constants[0], nodes.Const):
                found.append((path, constants[0].value))
    return found


def calls(text: str) -> list[tuple[str, int, int]]:
    """Each filter and function that it uses, with its line and its number of arguments."""
    found = []
    for node in _all(text, nodes.Filter, nodes.Call):
        assert isinstance(node, (nodes.Filter, nodes.Call))
        name = node.name if isinstance(node, nodes.Filter) else getattr(node.node, "name", "")
        found.append((name.rpartition(".")[2], node.lineno, len(node.args) + len(node.kwargs)))
    return found


def included_files(text: str) -> list[str]:
    """Those that it names outright, in an include, an import or an extends."""
    tree = _parse(text)
    return list(filter(None, meta.find_referenced_templates(tree))) if tree else []


def plain_text(text: str) -> str:
    """What stands outside its braces."""
    return " ".join(token.text for token in _tokens(text) if token.kind == "data")


def without_braces(text: str) -> str:
    """The x > 1 of `{{ x > 1 }}`. Any other text stays as it is."""
    return _joined(_tokens(text)[1:-1]) if is_one_expression(text) else text


def tags(text: str) -> Iterator[Tag]:
    """One that is not closed is given as far as it can be read."""
    inside: list[Token] = []
    for token in _tokens(text):
        if inside or token.kind in _OPENING:
            inside.append(token)
        if token.kind in _CLOSING:
            yield Tag(inside[0].line, token.line, _joined(inside))
            inside = []
    if inside:
        yield Tag(inside[0].line, inside[-1].line, _joined(inside))


def split(expression: str) -> tuple[str, list[str]]:
    """The loosest of `and` and `or` at the top level, and its operands. With none, the text alone."""
    tokens, depth = _expression_tokens(expression), 0
    words: dict[int, str] = {}
    closes = None
    for at, token in enumerate(tokens):
        if token.kind == "operator" and token.text in "([{":
            depth += 1
        elif token.kind == "operator" and token.text in ")]}":
            depth -= 1
            closes = at if depth == 0 and closes is None else closes
        elif depth == 0 and token.kind == "name" and tokens[at - 1].text != ".":
            words.update({at: token.text} if token.text in ("and", "or", "if") else {})
    if tokens and tokens[0].text == "(" and closes == len(tokens) - 1:
        return split(_joined(tokens[1:-1]))
    if not words or "if" in words.values():
        return "", [expression]
    operator = "or" if "or" in words.values() else "and"
    cuts = [-1, *(at for at, word in words.items() if word == operator), len(tokens)]
    return operator, [_joined(tokens[start + 1 : end]) for start, end in zip(cuts, cuts[1:])]


def references(expression: str) -> list[str]:
    """Each variable in it, with the plain keys that follow: result.rc, users[0]['name']."""
    names, found = free_names(braced(expression)), []
    tokens = [token for token in _tokens(braced(expression)) if token.kind != "whitespace"]
    words = ["", *(token.text for token in tokens), "", "", ""]
    kinds = ["", *(token.kind for token in tokens), "", "", ""]
    for start, word in enumerate(words):
        if kinds[start] != "name" or word not in names or words[start - 1] in (".", "|"):
            continue
        end = start + 1
        while True:
            if (
                words[end] == "."
                and kinds[end + 1] in ("name", "integer")
                and words[end + 2] != "("
            ):
                end += 2
            elif words[end : end + 3 : 2] == ["[", "]"] and kinds[end + 1] in ("string", "integer"):
                end += 3
            else:
                break
        found.append("".join(words[start:end]))
    return list(dict.fromkeys(found))
