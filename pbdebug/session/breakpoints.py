"""Parses breakpoints and matches them against steps. The probe evaluates their conditions."""

from __future__ import annotations

import fnmatch
import operator
import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from pbdebug.model import Step, UsageError

_FILE_LINE = re.compile(r"(.*(?:\.\w+|/[^\s/]+)):(\d+)")
_LOGGED = re.compile(r"\{\{?([^{}]+)\}\}?")
_HITS = re.compile(r"\s*(==?|[<>]=?|%)?\s*([1-9]\d{0,8})\s*")
_TESTS: dict[str, Callable[[int, int], bool]] = {
    "=": operator.eq,
    "==": operator.eq,
    ">": operator.gt,
    ">=": operator.ge,
    "<": operator.lt,
    "<=": operator.le,
    "%": lambda hits, every: hits % every == 0,
}


def check_expression(expression: str) -> None:
    import jinja2

    try:
        jinja2.Environment().parse("{{ " + expression + " }}")
    except jinja2.TemplateSyntaxError as error:
        raise UsageError(f"Not a Jinja expression: {error.message}.") from None


def _like(text: str, pattern: str) -> bool:
    return text == pattern or fnmatch.fnmatchcase(text.lower(), pattern.lower())


@dataclass
class Breakpoint:
    number: int
    spec: str
    condition: str | None = None
    enabled: bool = True
    #: Whether its spec has matched a task that ran, whatever the condition said.
    reached: bool = False
    hits: int = 0
    #: Whether it goes at the next pause.
    once: bool = False
    #: On which hits it acts: "3", ">= 3" or "% 3". None for every one.
    when_hit: str | None = None
    #: A message to log in place of pausing. Each {EXPR} in it is evaluated.
    log: str | None = None

    def __str__(self) -> str:
        return f"{self.spec} if {self.condition}" if self.condition else self.spec

    def reads_item(self, step: Step) -> bool:
        """Whether its condition reads the loop variable, and so is tried on each item."""
        word = step.loop_var and rf"(?<![\w.]){re.escape(step.loop_var)}\b"
        return bool(word and re.search(word, " ".join([self.condition or "", *self.logged])))

    @property
    def logged(self) -> list[str]:
        return [found[1].strip() for found in _LOGGED.finditer(self.log or "")]

    def message(self, values: Mapping[str, str]) -> str:
        return _LOGGED.sub(lambda found: values[found[1].strip()], self.log or "")

    @property
    def is_due(self) -> bool:
        """After a hit has been counted."""
        found = _HITS.fullmatch(self.when_hit or "")
        return found is None or bool(_TESTS[found[1] or "=="](self.hits, int(found[2])))

    def matches(self, step: Step) -> bool:
        kind, _, name = self.spec.partition(":")
        if kind == "role":
            roles = [frame.name for frame in step.stack if frame.kind == "role"]
            return any(_like(role, name) or _like(role.rpartition(".")[2], name) for role in roles)
        if kind == "tag":
            return any(_like(tag, name) for tag in step.tags)
        if kind == "module":
            short = name.removeprefix("ansible.builtin.").removeprefix("ansible.legacy.")
            return _like(step.action, name) or _like(step.module, short)
        if found := _FILE_LINE.fullmatch(self.spec):
            wanted, path = os.path.normpath(found[1]), os.path.abspath(step.path)
            if step.line <= int(found[2]) <= step.end and (
                path.endswith(os.sep + wanted) or os.path.realpath(path) == os.path.realpath(wanted)
            ):
                return True
        return _like(step.name, self.spec)


class Breakpoints:
    def __init__(self) -> None:
        self._all: list[Breakpoint] = []
        self._numbered = 0
        self.on_change: Callable[[], None] = lambda: None

    def __iter__(self) -> Iterator[Breakpoint]:
        return iter(list(self._all))

    def add(self, text: str) -> Breakpoint:
        """Parse `SPEC [if EXPR]`. Quote a task name that has the word "if" in it."""
        text = text.strip()
        quoted = re.fullmatch(r"""(["'])(.*?)\1(?:\s+(if)\b\s*(.*))?""", text)
        spec, has_condition, condition = (
            quoted.groups("")[1:] if quoted else (text + " ").partition(" if ")
        )
        spec, condition = spec.strip(), condition.strip()
        if not spec or spec in ("role:", "tag:", "module:") or (has_condition and not condition):
            raise UsageError("Usage: break FILE:LINE|NAME|role:NAME|tag:NAME|module:NAME [if EXPR]")
        if condition:
            check_expression(condition)
        for existing in self._all:
            if (existing.spec, existing.condition) == (spec, condition or None):
                self.enable(existing, True)
                return existing
        self._numbered += 1
        self._all.append(Breakpoint(self._numbered, spec, condition or None))
        self.on_change()
        return self._all[-1]

    def add_at(
        self, path: str, line: int, condition: str | None, when_hit: str | None, log: str | None
    ) -> Breakpoint:
        """As an editor sets one."""
        added = Breakpoint(
            self._numbered + 1, f"{path}:{line}", condition, when_hit=when_hit, log=log
        )
        if when_hit and not _HITS.fullmatch(when_hit):
            raise UsageError("Write a hit count as 3, >= 3 or % 3.")
        for expression in filter(None, [condition, *added.logged]):
            check_expression(expression)
        self._numbered += 1
        self._all.append(added)
        return added

    def find(self, number: str) -> list[Breakpoint]:
        found = [each for each in self._all if number in ("all", str(each.number))]
        if not found and number != "all":
            raise UsageError(
                f"There is no breakpoint {number!r}. `breakpoints` lists them by number."
            )
        return found

    def remove(self, breakpoint: Breakpoint) -> None:
        self._all.remove(breakpoint)
        self.on_change()

    def enable(self, breakpoint: Breakpoint, enabled: bool) -> None:
        breakpoint.enabled = enabled
        self.on_change()

    def add_once(self, spec: str) -> None:
        self._all.append(Breakpoint(0, spec, once=True))

    @property
    def once(self) -> Breakpoint | None:
        return next((each for each in self._all if each.once), None)

    def drop_once(self) -> None:
        self._all = [each for each in self._all if not each.once]

    def on(self, step: Step) -> list[Breakpoint]:
        return [each for each in self if each.matches(step)]

    def saved(self) -> list[tuple[str, bool]]:
        return [
            (f'"{each.spec}"' + (f" if {each.condition}" if each.condition else ""), each.enabled)
            for each in self._all
            if not each.once
        ]
