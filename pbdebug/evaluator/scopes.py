"""A recording's variables as Jinja sees them. Each is rendered when it is first used."""

from __future__ import annotations

import ast
import datetime
import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from jinja2 import UndefinedError

from pbdebug.evaluator.questions import Boxed, Dialect, Need
from pbdebug.evaluator.sandbox import Sandbox
from pbdebug.evaluator.stand_ins import Broken, StandIn, Undefined, Unknown, forced
from pbdebug.probe.jinja import is_template
from pbdebug.probe.terms import INJECTED, ROSTER, TOKEN

#: Raises Unknown for what the recording lacks.
Fetch = Callable[[Need, str], Any]
OMIT = "(omitted)"
_NOT_RECORDED = ("ansible_delegated_vars", "environment")
_OF_A_TEMPLATE = ("host", "uid", "path", "fullpath", "destpath", "run_date", "mtime")
_Path = tuple[int, ...]


def _lacks(text: Any) -> str:
    if not isinstance(text, str):
        return ""
    if TOKEN.search(text) or text in ("<no_log>", "<vault>"):
        return "masked"
    return "cut short in the recording" if "[cut: " in text else ""


class _Variable:
    """Its templates wait until all of it stands, as from 2.19 one key may use another."""

    def __init__(self, name: str, boxed: Boxed, scope: Scope) -> None:
        self._name, self._scope = name, scope
        self._marks: dict[_Path, set[str]] = {}
        for kind, path in boxed[1] if len(boxed) > 1 else ():
            self._marks.setdefault(tuple(path), set()).add(kind)
        self._waiting: list[tuple[Any, Any]] = []
        self.holder: list[Any] = [None]
        self._put(self.holder, 0, boxed[0], ())

    def _unknown(self, why: str, shown: Any = None) -> StandIn:
        return StandIn(Unknown(f"it uses {self._name}, which is {why}"), shown)

    def _put(self, holder: Any, key: Any, data: Any, path: _Path) -> None:
        holder[key] = value = self._built(data, path)
        if type(value) is StandIn and value._later:
            self._waiting.append((holder, key))

    def _built(self, data: Any, path: _Path) -> Any:
        marks = self._marks.get(path, set()) - {"key"}
        if isinstance(data, dict):
            if why := next(filter(None, map(_lacks, (*data, data.get("…")))), ""):
                return self._unknown(why, data)
            found: dict[Any, Any] = {}
            for at, (key, each) in enumerate(data.items()):
                try:
                    is_text = "key" not in self._marks.get((*path, at), ())
                    real = key if is_text else ast.literal_eval(key)
                except (ValueError, SyntaxError):
                    return self._unknown("a mapping whose keys the recording does not keep", data)
                self._put(found, real, each, (*path, at))
            return found
        if isinstance(data, list):
            if data and str(data[-1]).startswith("[cut: "):
                return self._unknown(_lacks(data[-1]), data)
            items = [None] * len(data)
            for at, each in enumerate(data):
                self._put(items, at, each, (*path, at))
            return items
        if "secret" in marks:
            return self._unknown("masked", "<secret>")
        if why := _lacks(data):
            return self._unknown(why, data)
        if "template" in marks:
            return self._template(data)
        if "other" in marks:
            return self._unknown("of a type that the recording keeps only as text", data)
        if marks:
            return (datetime.date if "date" in marks else datetime.datetime).fromisoformat(data)
        if isinstance(data, str) and not self._scope._dialect.has_marks and is_template(data):
            return self._unknown(
                "Jinja or text from a host: this older recording does not tell", data
            )
        return data

    def _template(self, text: str) -> StandIn:
        loop = Broken(f"recursive loop detected in {self._name}")
        answer: list[Any] = []

        def render() -> Any:
            if not answer:
                answer.append(StandIn(loop))
                answer[0] = self._scope._rendered(text)
            return answer[0]

        unfinished = self._unknown("used while it is being rendered")._error
        return StandIn(loop if self._scope._dialect.is_old else unfinished, later=render)

    def finish(self) -> None:
        for holder, key in self._waiting:
            value = holder[key] = forced(holder[key])
            if self._scope._dialect.is_old and type(value) is Undefined:
                self.holder[0] = value  # up to 2.18, a variable is rendered as a whole
                return


class Scope(Mapping[str, Any]):
    """A template can reach any attribute whose name has no underscore in front, so all here have one."""

    def __init__(
        self,
        boxes: dict[str, Boxed],
        sandbox: Sandbox,
        dialect: Dialect,
        fetch: Fetch,
        is_own: bool,
    ) -> None:
        self._boxes, self._sandbox, self._dialect, self._fetch = boxes, sandbox, dialect, fetch
        self._is_own = is_own
        self._variables: dict[str, _Variable] = {}
        self._others = ("omit", "groups")
        if is_own:
            self._others += (*ROSTER, *_NOT_RECORDED, "hostvars", "vars")  # type: ignore[assignment]

    def _rendered(self, text: str) -> Any:
        try:
            value = self._sandbox.template(text, self)
            if self._dialect.is_old and type(value) is Undefined:
                str(value)
            return value
        except UndefinedError as error:
            if self._dialect.is_old and not self._is_own:
                return StandIn(Unknown(f"in `hostvars`, {error}, which versions treat differently"))
            return Undefined(str(error))
        except (Unknown, Broken) as error:
            return StandIn(error)
        except MemoryError:
            raise
        except Exception as error:
            return StandIn(Broken(str(error)))

    def _other(self, name: str) -> Any:
        if name in _NOT_RECORDED:
            raise Unknown(f"it uses {name}, which is not recorded")
        if name in ROSTER:
            return self._fetch("roster", name)
        return {"omit": OMIT, "vars": self, "hostvars": self._hostvars}[name]

    @functools.cached_property
    def _hostvars(self) -> _Hostvars:
        return _Hostvars(self)

    def __getitem__(self, name: str) -> Any:
        if name not in self._boxes:
            if name not in self._others:
                raise KeyError(name)
            try:
                return self._other(name)
            except Unknown as error:
                return StandIn(error)
        if name not in self._variables:
            self._variables[name] = _Variable(name, self._boxes[name], self)
            self._variables[name].finish()
        value = forced(self._variables[name].holder[0])
        return self._with_injected(value) if name == "ansible_facts" else value

    def _with_injected(self, facts: Any) -> Any:
        """A fact that is a variable too is recorded only as that."""
        return {**{name: self[own] for name, own in self._injected()}, **facts}

    def _injected(self) -> Iterator[tuple[str, str]]:
        for own in self._boxes.get(INJECTED, [()])[0]:
            if own in self._boxes:
                yield (own if own == "ansible_local" else own.removeprefix("ansible_")), own

    def __contains__(self, name: object) -> bool:
        return name in self._boxes or name in self._others

    def __iter__(self) -> Iterator[str]:
        return (name for name in (*self._boxes, "groups") if not name.startswith("("))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return repr(dict(self))


class _Hostvars(Mapping[str, Any]):
    def __init__(self, own: Scope) -> None:
        self._own = own
        self._scopes: dict[str, Scope] = {}

    def __getitem__(self, host: str) -> Any:
        own = self._own
        if not isinstance(host, str) or host not in self:
            return Undefined(f"hostvars[{host!r}] is undefined")
        if host not in self._scopes:
            boxes = own._fetch("hostvars", host)
            self._scopes[host] = Scope(boxes, own._sandbox, own._dialect, own._fetch, False)
        return self._scopes[host]

    def __contains__(self, host: object) -> bool:
        return host in ("localhost", "127.0.0.1") or host in self._hosts

    @functools.cached_property
    def _hosts(self) -> dict[str, None]:
        return dict.fromkeys(self._own._fetch("roster", "groups").get("all", ()))

    def __iter__(self) -> Iterator[str]:
        return iter(self._hosts)

    def __len__(self) -> int:
        return len(self._hosts)

    def __repr__(self) -> str:
        return repr(dict(self))


def of_a_template(dialect: Dialect) -> dict[str, Boxed]:
    """The variables that the template module adds."""
    found = {f"template_{name}": [f"[cut: template_{name}]"] for name in _OF_A_TEMPLATE}
    return {**found, "ansible_managed": [dialect.managed or "[cut: ansible_managed]"]}
