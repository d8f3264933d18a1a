"""The filters and tests that a recording may use: Jinja's, and those of ansible-core that only compute."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, MappingView
from typing import Any

import jinja2.defaults
from ansible.plugins.filter import core, mathstuff, urls, urlsplit
from ansible.plugins.test import core as core_tests
from ansible.plugins.test import mathstuff as math_tests
from ansible.plugins.test import uri
from jinja2 import UndefinedError

from pbdebug.evaluator.stand_ins import StandIn, Undefined, Unknown, is_masked

Plugin = Callable[..., Any]
# Listed, so that one which a later Ansible adds is not run before someone has read it.
_FILTERS = """b64decode b64encode basename bool checksum combinations combine comment commonpath dict2items
difference dirname extract flatten from_json from_yaml from_yaml_all hash human_readable human_to_bytes
intersect items2dict log md5 normpath path_join permutations pow product quote random regex_escape
regex_findall regex_replace regex_search rekey_on_member root sha1 shuffle split splitext subelements
symmetric_difference ternary to_datetime to_json to_nice_json to_nice_yaml to_uuid to_yaml type_debug union
unique urldecode urlsplit win_basename win_dirname win_splitdrive zip zip_longest"""
_TESTS = """all any change changed contains failed failure falsy finished isnan issubset issuperset match nan
reachable regex search skip skipped started subset succeeded success successful superset timedout truthy
unreachable uri url urn version version_compare"""
_TAKE_UNDEFINED = ("d", "default", "defined", "undefined", "mandatory", "ternary")
_GIVE_TEXT = ("string", "to_json", "to_nice_json", "to_yaml", "to_nice_yaml")


class Text(str):
    """Up to 2.18, it is not parsed again even if it looks like a list."""


def unrolled(value: Any) -> Any:
    is_lazy = type(value) is not StandIn and isinstance(value, Iterator | MappingView | range)
    return list(value) if is_lazy else value


def _default(value: Any, other: Any = "", boolean: bool = False) -> Any:
    if is_masked(value) and not boolean:
        return value
    return other if isinstance(value, Undefined) or (boolean and not value) else value


def _is_defined(value: Any) -> bool:
    return is_masked(value) or not isinstance(value, Undefined)


def _mandatory(value: Any, msg: str | None = None) -> Any:
    if not _is_defined(value):
        raise ValueError(msg or f"Mandatory variable {value._undefined_name!r} not defined.")
    return value


def _old_bool(value: Any) -> Any:
    if value is None:
        return None
    return (value.lower() if isinstance(value, str) else value) in ("yes", "on", "1", "true", 1)


def _guarded(name: str, plugin: Plugin, is_old: bool) -> Plugin:
    @functools.wraps(plugin)
    def call(*args: Any, **kwargs: Any) -> Any:
        if name in ("random", "shuffle") and kwargs.get("seed") is None:
            raise Unknown(f"`{name}` gives another value each time")
        if name == "type_debug" and is_old and isinstance(args[0], str | list | dict):
            raise Unknown("the recording does not tell which of Ansible's own types the value had")
        for each in () if name in _TAKE_UNDEFINED else (*args, *kwargs.values()):
            if isinstance(each, Undefined) and not is_old:
                return each
        try:
            value = unrolled(plugin(*args, **kwargs))
        except UndefinedError as error:
            if is_old:
                raise
            return Undefined(str(error))
        return Text(value) if is_old and name in _GIVE_TEXT and isinstance(value, str) else value

    return call


class Plugins(dict[str, Plugin]):
    """Any other name compiles, and makes the answer unknown only if it is really used."""

    def __init__(self, kind: str, plugins: dict[str, Plugin], is_old: bool) -> None:
        super().__init__({name: _guarded(name, each, is_old) for name, each in plugins.items()})
        self._kind = kind

    def __missing__(self, name: str) -> Plugin:
        short = name.removeprefix("ansible.builtin.").removeprefix("ansible.legacy.")
        if short in self:
            return self[short]

        def refuse(*_: Any, **__: Any) -> None:
            raise Unknown(
                f"the {self._kind} `{name}` is not available here. A recording has only those of ansible-core that need no file, clock or secret"
            )

        return refuse

    def get(self, name: str, default: Any = None) -> Plugin:
        return self[name]


def _chosen(names: str, tables: list[dict[str, Plugin]]) -> dict[str, Plugin]:
    return {k: v for table in tables for k, v in table.items() if k in names.split()}


def filters(is_old: bool) -> Plugins:
    tables = [each.FilterModule().filters() for each in (core, mathstuff, urls, urlsplit)]
    own: dict[str, Plugin] = {"d": _default, "default": _default, "mandatory": _mandatory}
    own.update({"bool": _old_bool} if is_old else {})
    every = {**jinja2.defaults.DEFAULT_FILTERS, **_chosen(_FILTERS, tables), **own}  # type: ignore[attr-defined]
    return Plugins("filter", every, is_old)


def tests(is_old: bool) -> Plugins:
    tables = [each.TestModule().tests() for each in (core_tests, math_tests, uri)]
    own = {"defined": _is_defined, "undefined": lambda value: not _is_defined(value)}
    every: dict[str, Any] = {**jinja2.defaults.DEFAULT_TESTS, **_chosen(_TESTS, tables), **own}  # type: ignore[attr-defined]
    return Plugins("test", every, is_old)
