"""The process that evaluates. It reads questions as JSON lines, and asks for the variables that it needs."""

from __future__ import annotations

import contextlib
import datetime
import json
import resource
import sys
from collections.abc import Mapping
from typing import Any

from jinja2 import TemplateSyntaxError, UndefinedError

from pbdebug.evaluator import scopes
from pbdebug.evaluator.questions import Answer, Dialect, Need, Question
from pbdebug.evaluator.sandbox import Sandbox
from pbdebug.evaluator.stand_ins import Broken, Unknown, forced, is_masked
from pbdebug.probe.jinja import is_template

_MEMORY, _CPU_SECONDS, _CHARACTERS = 1 << 30, 600, 20_000_000


def _plain(value: Any) -> Any:
    if is_masked(value := forced(value)):
        return value._shown
    if isinstance(value, Mapping):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple | set | frozenset | range):
        return [_plain(each) for each in value]
    if value is None or isinstance(value, int | float):
        return value
    return value.isoformat() if isinstance(value, datetime.date) else str(value)


class _Server:
    def __init__(self, dialect: Dialect) -> None:
        self._dialect, self._out = dialect, sys.stdout
        sys.stdout = sys.stderr  # for whatever Ansible may print
        self._sandbox = Sandbox(dialect, lambda name: self._fetch("source", name)[0])
        self._moment = ""
        self._supplied: dict[tuple[Need, str], str] = {}

    def _send(self, line: str) -> None:
        print(line, file=self._out, flush=True)

    def _fetch(self, need: Need, subject: str) -> Any:
        """Parsed anew each time, as a template may change what it is given."""
        if (need, subject) not in self._supplied:
            self._send(json.dumps([need, subject]))
            self._supplied[need, subject] = sys.stdin.readline()
        if isinstance(found := json.loads(self._supplied[need, subject]), str):
            raise Unknown(found)
        return found

    def _rendered(self, data: Any, scope: scopes.Scope) -> Any:
        if isinstance(data, dict):
            return {key: self._rendered(each, scope) for key, each in data.items()}
        if isinstance(data, list):
            return [self._rendered(each, scope) for each in data]
        is_jinja = isinstance(data, str) and is_template(data)
        return self._sandbox.template(data, scope) if is_jinja else data

    def _value(self, question: Question) -> Any:
        kind, subject, extra = question
        added = scopes.of_a_template(self._dialect) if kind == "file" else {}
        boxes = {**added, **self._fetch("own", ""), **extra}
        scope = scopes.Scope(boxes, self._sandbox, self._dialect, self._fetch, True)
        if kind == "file":
            return self._sandbox.file(subject, scope)
        if kind == "value":
            return self._rendered(subject, scope)
        value = self._sandbox.expression(subject, scope, kind == "condition")
        return bool(value) if kind == "condition" else value

    def _answer(self, question: Question) -> str:
        try:
            text = json.dumps(Answer("value", _plain(self._value(question))))
            if len(text) <= _CHARACTERS:
                return text
            answer = Answer("unknown", "its value is too large to show")
        except Unknown as error:
            answer = Answer("unknown", str(error))
        except MemoryError:
            answer = Answer("unknown", "it takes too much memory")
        except UndefinedError as error:
            answer = Answer("undefined", str(error))
        except TemplateSyntaxError as error:
            answer = Answer("error", f"syntax error: {error.message}")
        except (Broken, Exception) as error:
            answer = Answer("error", str(error) or type(error).__name__)
        return json.dumps(answer._replace(value=answer.value[:2000]))

    def serve(self) -> None:
        while line := sys.stdin.readline():
            moment, question = json.loads(line)
            if moment != self._moment:
                self._moment, self._supplied = moment, {}
            self._send(self._answer(Question(*question)))


if __name__ == "__main__":
    # The limit on CPU ends it even if pbdebug has been killed and cannot.
    for limit, most in ((resource.RLIMIT_AS, _MEMORY), (resource.RLIMIT_CPU, _CPU_SECONDS)):
        with contextlib.suppress(ValueError, OSError):  # macOS has no limit on memory
            resource.setrlimit(limit, (most, most))
    _Server(Dialect(*json.loads(sys.argv[1]))).serve()
