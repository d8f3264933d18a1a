"""A project in the making: its parts, the files that they become, and the ways to make it smaller."""

from __future__ import annotations

import ast
import contextlib
import copy
import datetime
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml

from pbdebug.evaluator.questions import Boxed
from pbdebug.probe import jinja
from pbdebug.probe.terms import TOKEN

Files = dict[str, str]
#: What stands where a secret was.
REDACTED = "redacted"


class Unsafe(str):
    """Text from a host that looks like Jinja."""


class _Dumper(yaml.SafeDumper):  # type: ignore[misc]
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def ignore_aliases(self, data: Any) -> bool:
        return True


def _text(dumper: Any, text: str) -> Any:
    tag = "!unsafe" if isinstance(text, Unsafe) else "tag:yaml.org,2002:str"
    style = '"' if "{" in text or "\n" in text or "'" in text[:1] else None
    return dumper.represent_scalar(tag, str(text), style=style)


_Dumper.add_representer(str, _text)
_Dumper.add_representer(Unsafe, _text)


def _yaml(data: Any) -> str:
    return str(yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1000))


def as_text(data: Any) -> Any:
    """For a value that was rendered already."""
    return unboxed([data])


def unboxed(boxed: Boxed) -> Any:
    marks = {(kind, *path) for kind, path in (boxed[1] if len(boxed) > 1 else ())}

    def key(text: str, path: tuple[int, ...]) -> Any:
        with contextlib.suppress(ValueError, SyntaxError):
            return ast.literal_eval(text) if ("key", *path) in marks else text
        return text

    def built(data: Any, path: tuple[int, ...]) -> Any:
        if isinstance(data, dict):
            return {
                key(k, (*path, n)): built(v, (*path, n)) for n, (k, v) in enumerate(data.items())
            }
        if isinstance(data, list):
            return [built(each, (*path, n)) for n, each in enumerate(data)]
        if ("secret", *path) in marks:
            return REDACTED
        if ("date", *path) in marks:
            return datetime.date.fromisoformat(data)
        is_odd = isinstance(data, str) and jinja.is_template(data)
        return Unsafe(data) if is_odd and ("template", *path) not in marks else data

    return built(boxed[0], ())


def redacted(text: str) -> str:
    return TOKEN.sub(REDACTED, text).replace("<no_log>", REDACTED).replace("<vault>", REDACTED)


@dataclass
class Draft:
    #: The one that runs the play, or "" for any.
    host: str = "localhost"
    keywords: dict[str, Any] = field(default_factory=dict)
    variables: dict[str, Any] = field(default_factory=dict)
    tasks: list[dict[str, Any]] = field(default_factory=list)
    groups: dict[str, list[str]] = field(default_factory=dict)
    #: By host, for `hostvars`.
    hostvars: dict[str, dict[str, Any]] = field(default_factory=dict)
    #: Lines of ansible.cfg, by section.
    settings: dict[str, list[str]] = field(default_factory=dict)
    others: Files = field(default_factory=dict)

    def _inventory(self) -> Any:
        hosts = [self.host, *(h for hosts in self.groups.values() for h in hosts)]
        own = {
            h: {k: v for k, v in self.hostvars.get(h, {}).items() if k != "ansible_facts"}
            for h in (*hosts, *self.hostvars)
        }
        children = {
            name: {"hosts": dict.fromkeys(hosts)}
            for name, hosts in self.groups.items()
            if name != "all"
        }
        every = {
            "hosts": {h: v or None for h, v in own.items()},
            "vars": {"ansible_connection": "local"},
        }
        return {"all": every | ({"children": children} if children else {})}

    def files(self) -> Files:
        has_inventory = bool(self.host) and (
            self.host != "localhost" or self.groups or self.hostvars
        )
        # Ansible replaces an `ansible_facts` that an inventory gives.
        facts = [
            {
                "name": f"Stand in for the facts of {host}",
                "set_fact": {"ansible_facts": own["ansible_facts"]},
                "delegate_to": host,
                "delegate_facts": True,
            }
            for host, own in self.hostvars.items()
            if "ansible_facts" in own
        ]
        play = {"hosts": self.host or "all", "gather_facts": False, **self.keywords}
        play |= {"vars": self.variables} if self.variables else {}
        files = {"site.yml": _yaml([play | {"tasks": [*facts, *self.tasks]}]), **self.others}
        settings = copy.deepcopy(self.settings)
        if has_inventory:
            files["inventory.yml"] = _yaml(self._inventory())
            settings.setdefault("defaults", []).append("inventory = inventory.yml")
        if any(settings.values()):
            files["ansible.cfg"] = "".join(
                f"[{name}]\n" + "".join(f"{line}\n" for line in lines)
                for name, lines in settings.items()
                if lines
            )
        return {name: redacted(text) for name, text in files.items()}

    def _holders(self) -> Iterator[tuple[Any, int]]:
        """Each list or mapping that can lose entries, with how many at its end must stay."""
        yield self.tasks, 1
        pending: list[Any] = [self.variables, self.hostvars, self.groups, self.settings]
        last = self.tasks[-1]
        pending += [
            last.get("vars"),
            (last.get("debug") or {}).get("msg") if isinstance(last.get("debug"), dict) else None,
        ]
        while pending:
            if isinstance(holder := pending.pop(0), dict | list):
                yield holder, 0
                pending += holder.values() if isinstance(holder, dict) else holder

    def smaller(self, start: int) -> Iterator[Draft]:
        """Copies that lack something, the boldest first; from the `start`th on."""
        count = 0
        for name, text in self.others.items():
            for cut in _cuts(len(lines := text.splitlines(keepends=True))):
                if (count := count + 1) > start:
                    less = copy.deepcopy(self)
                    less.others[name] = "".join(lines[: cut.start] + lines[cut.stop :])
                    yield less
        for number, (holder, kept) in enumerate(self._holders()):
            for cut in _cuts(len(holder) - kept):
                if (count := count + 1) > start:
                    less = copy.deepcopy(self)
                    own = [each for each, _ in less._holders()][number]
                    for key in list(own if isinstance(own, dict) else range(len(own)))[cut][::-1]:
                        del own[key]
                    yield less


def _cuts(length: int) -> Iterator[slice]:
    size = length
    while size > 0:
        yield from (slice(at, min(at + size, length)) for at in range(0, length, size))
        size = 0 if size == 1 else (size + 1) // 2
