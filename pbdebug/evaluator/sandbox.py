"""Jinja's sandbox, made to render as the recorded version of Ansible did."""

from __future__ import annotations

import ast
import contextlib
import functools
import re
from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from jinja2 import FunctionLoader, Template, nodes
from jinja2.nativetypes import NativeCodeGenerator
from jinja2.sandbox import SandboxedEnvironment

from pbdebug.evaluator import plugins
from pbdebug.evaluator.plugins import Text
from pbdebug.evaluator.questions import Dialect
from pbdebug.evaluator.stand_ins import StandIn, Undefined, Unknown, forced
from pbdebug.probe.terms import TOKEN

Variables = Mapping[str, Any]
_ONE_NAME = re.compile(r"\{\{\s*(\w+)\s*\}\}\n?")
_JSON = {"true": True, "false": False, "null": None}
_OPTION = re.compile(r"(?:block|variable|comment)_(?:start|end)_string|trim_blocks|lstrip_blocks")


class _Generator(NativeCodeGenerator):
    def _output_child_to_const(self, node: nodes.Expr, frame: Any, finalize: Any) -> Any:
        """A constant keeps its type only if it is not joined with the text around it."""
        if not isinstance(node, nodes.TemplateData):
            raise nodes.Impossible
        return node.data


class _JsonWords(ast.NodeTransformer):
    def visit_Name(self, node: ast.Name) -> ast.AST:
        return ast.Constant(_JSON[node.id]) if node.id in _JSON else node


def _parsed(text: str) -> Any:
    with contextlib.suppress(TypeError, ValueError, SyntaxError):
        return ast.literal_eval(_JsonWords().visit(ast.parse(text, mode="eval")))
    return text


def _refusing(why: str) -> Callable[..., Any]:
    def refuse(*args: Any, **_: Any) -> Any:
        raise Unknown(why.format(*args[:1], ""))

    return refuse


def _joined(parts: Iterable[Any]) -> str:
    return "".join(str(each) for each in parts if each is not None)


class Sandbox(SandboxedEnvironment):
    code_generator_class = _Generator
    concat = staticmethod(_joined)

    def __init__(self, dialect: Dialect, source: Callable[[str], str]) -> None:
        super().__init__(
            undefined=Undefined,
            trim_blocks=True,
            optimized=False,
            finalize=plugins.unrolled,
            loader=FunctionLoader(lambda name: _unmasked(source(name))),
            cache_size=0,
        )
        self._dialect, self._source = dialect, source
        self.filters: Any = plugins.filters(dialect.is_old)
        self.tests: Any = plugins.tests(dialect.is_old)
        lookup = _refusing("it runs lookup('{}'), and a recording runs none")
        del self.globals["lipsum"]
        self.globals.update(lookup=lookup, query=lookup, q=lookup)
        self.globals["now"] = _refusing("`now()` gives another value each time")
        self.globals["undef"] = lambda hint=None: Undefined(
            hint or "Mandatory variable not defined"
        )
        self._compiled = functools.lru_cache(2000)(self._compile_text)

    def getattr(self, obj: Any, attribute: str) -> Any:
        return forced(super().getattr(obj, attribute))

    def getitem(self, obj: Any, argument: Any) -> Any:
        return forced(super().getitem(obj, argument))

    def _compile_text(self, text: str, doubles_backslashes: bool) -> Template:
        environment = self
        if text.startswith("#jinja2:"):
            header, _, text = text.removeprefix("#jinja2:").partition("\n")
            pairs = (each.partition(":") for each in header.split(",") if each.strip())
            options = {name.strip(): ast.literal_eval(value.strip()) for name, _, value in pairs}
            if not all(map(_OPTION.fullmatch, options)):
                raise Unknown("its #jinja2 line has an option that a recording does not apply")
            environment = self.overlay(**options)
        if doubles_backslashes and "\\" in text:
            inside, parts = False, []
            for _, kind, token in environment.lex(text):
                inside = kind == "variable_begin" or (inside and kind != "variable_end")
                parts.append(token.replace("\\", "\\\\") if inside and kind == "string" else token)
            text = "".join(parts)
        return environment.from_string(_unmasked(text))

    def _parts(self, text: str, variables: Variables, doubles_backslashes: bool) -> list[Any]:
        template = self._compiled(text, doubles_backslashes)
        scope: Any = ChainMap(variables, self.globals)  # type: ignore[arg-type]
        return list(template.root_render_func(template.new_context(scope, shared=True)))

    def expression(self, text: str, variables: Variables, is_condition: bool = False) -> Any:
        as_typed = is_condition or not self._dialect.is_old
        return self._parts("{{ (" + text + ") }}", variables, not as_typed)[0]

    def file(self, name: str, variables: Variables) -> str:
        text = self._source(name)
        return _with_newlines(_joined(self._parts(text, variables, False)), text)

    def template(self, text: str, variables: Variables) -> Any:
        """A variable's value, or an argument."""
        parts, is_old = self._parts(text, variables, True), self._dialect.is_old
        if len(parts) == 1 and type(parts[0]) is StandIn:
            return parts[0]
        if not is_old:
            parts = [each for each in parts if each is not None]
            value = None if not parts else parts[0] if len(parts) == 1 else _joined(parts)
        elif len(parts) == 1 and (isinstance(parts[0], Text) or self._keeps_type(text, parts[0])):
            value = parts[0]
        else:
            value = _joined(parts)
            if self._dialect.is_native:
                value = value if isinstance(parsed := _parsed(value), str) else parsed
            elif value.startswith(("{", "[")) or value in ("True", "False"):
                value = _parsed(value)
        return _with_newlines(str(value), text) if isinstance(value, str) else value

    def _keeps_type(self, text: str, value: Any) -> bool:
        if self._dialect.is_native or isinstance(value, list | Mapping):
            return not isinstance(value, str)
        return bool(_ONE_NAME.fullmatch(text)) and (value is None or isinstance(value, int | float))


def _unmasked(text: str) -> str:
    if TOKEN.search(text) and any(
        TOKEN.search(each) for each in re.findall(r"\{[{%].*?[}%]\}", text, re.S)
    ):
        raise Unknown("a part of its Jinja is masked")
    return text


def _with_newlines(rendered: str, text: str) -> str:
    """Jinja drops the last one, and Ansible puts it back."""
    had, has = (len(each) - len(each.rstrip("\n")) for each in (text, rendered))
    return rendered + "\n" * (had - has)
