"""Learns secrets from where Ansible gets them: the vault, prompts and password variables."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any

from .. import compat, jinja
from ..context import run
from ..jinja import is_template
from . import names, ordinary, places, sharing
from .masking import LONG, masker
from .walking import ByIdentity, follow, leaves, marked_leaves

_SETTING = re.compile(r"""[\w.-]+["']?\s*[=:]\s*["']?([^\s"']+)""")
_EVERYONES = {"hostvars", "vars", "groups", "group_names", "inventory_hostname", "omit", "item"}
#: Keys of a result under which Ansible writes its own words, or the playbook's.
_SAID_BY_ANSIBLE = ("skip_reason", "skipped_reason", "false_condition", "ansible_loop_var")
_OF_A_LOOP = ("All items completed", "All items skipped", "One or more items failed")
#: Of a longer text, a line is not searched for in base64. What a filter makes of it is masked all the same.
_MOST_ENCODED_LINES = 500
#: A variable's name, and the keys that follow it.
Path = tuple[Any, ...]


class Watched:
    """What a task will read is on screen before it runs, so its text is searched for these."""

    def __init__(self) -> None:
        #: The variables that a password is a copy of.
        self.passwords: set[str] = set()
        #: What a no_log task names, and what a password is made from.
        self.inputs: set[Path] = set()
        #: By each template that stands under a secret name: where it does, and under which name.
        self.templates: dict[str, dict[tuple[str, int] | None, str]] = {}
        self.paths_named: ByIdentity[frozenset[Path]] = ByIdentity()
        self.searched: ByIdentity[None] = ByIdentity()


def is_watched(name: str) -> bool:
    return masker.hides(name) or (name,) in run[Watched].inputs


def _is_ordinary(text: str, password: bool) -> bool:
    if not password and (ordinary.is_word(text) or ordinary.is_path(text)):
        return True
    return ordinary.is_public(text, masker.names | run[Watched].passwords)


def learn(secret: Any, password: bool = False, name: str = "", here: bool = True) -> None:
    """`here` says that it has flowed into the task that is running, if one is."""
    if isinstance(secret, bytes):
        secret = secret.decode("utf-8", "replace")
    if isinstance(secret, bool) or not isinstance(secret, (str, int, float)):
        return
    text = "".join((str(secret), "")).strip()  # a plain str, whatever Ansible had tagged it with
    if text in masker.known or names.PLACEHOLDER.fullmatch(text):
        masker.label(text, name)
        return
    lines = [line.strip() for line in text.splitlines() if len(line.strip()) >= 8]
    # Masking each line masks the whole, and spelling out a long whole is slow.
    whole = [text] if len(text) < 10_000 or len(lines) < 2 else []
    encoded = len(lines) <= _MOST_ENCODED_LINES
    for part in dict.fromkeys((*whole, *lines)):
        is_ordinary = len(part) < 100 and _is_ordinary(part, password)
        if not is_ordinary and masker.add(part, password, encoded):
            masker.label(part, name)
            sharing.note(part, password, encoded)
        elif part not in masker.known:
            masker.local.add(part)
            if run.in_worker and here:
                masker.add_nearby(part, name)


def learn_from_its_place(secret: str) -> None:
    """A plain word, as in `token=invalid`, is masked there and nowhere else."""
    for form in places.forms(secret):
        if len(form) >= LONG and not (form.isalpha() and form.islower()):
            learn(form)


def paths_in(value: Any) -> frozenset[Path]:
    """The variables that the Jinja in a value names."""

    def read() -> frozenset[Path]:
        texts = [item for _, item in leaves(value) if isinstance(item, str) and is_template(item)]
        return frozenset(path for text in texts for path in jinja.free_paths(str(text)))

    return run[Watched].paths_named.get(value, read)


def names_in(value: Any) -> set[str]:
    return {path[0] for path in paths_in(value)}


def _reached(paths: Iterable[Path], variables: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """The name and the value at each path, and at all that those values are made from."""
    pending, seen = list(paths), set()
    while pending:
        path = pending.pop()
        if path not in seen and path[0] not in _EVERYONES and path[0] in variables:
            seen.add(path)
            value = follow(path[0], variables[path[0]], path[1:])[1]
            yield path[0], value
            pending += paths_in(value)


def learn_passwords(value: Any) -> None:
    """Learn whatever stands under a key that is named like a password."""
    for key, item, secret in marked_leaves(value):
        if secret and names.is_password(key, item):
            learn_argument(item, key)
        elif isinstance(item, str):
            for start, end in places.find(item):
                learn_from_its_place(item[start:end])


def learn_password(value: Any, name: str = "") -> None:
    """A header's value, such as `Bearer X`, is also used without its first word."""
    learn(value, password=True, name=name)
    if isinstance(value, str) and " " in value:
        learn_from_its_place(value)


def learn_argument(value: Any, name: str = "") -> None:
    """Learn a password that is written out, or the variables that it comes from."""
    if isinstance(value, str) and is_template(value):
        watched = run[Watched]
        watched.templates.setdefault(str(value), {})[compat.position(value)] = name
        watched.inputs.update(paths_in(value))
        watched.passwords.update(filter(None, [jinja.subject_name(str(value))]))
    else:
        learn_password(value, name)


def learn_inputs(value: Any, name: str = "") -> None:
    """Learn what a no_log task is given. Most of that is names and settings, which are no secret."""
    for key, item in leaves(value):
        if key in _SAID_BY_ANSIBLE or (
            key == "msg" and isinstance(item, str) and item in _OF_A_LOOP
        ):
            continue
        if isinstance(item, str) and len(item) >= LONG and not is_template(item):
            is_plain = item.startswith(("/", "~/")) or (
                len(item) < 100 and ordinary.is_setting(item)
            )
            learn(None if is_plain else item, name=name)


def learn_from_variables(variables: Mapping[str, Any], changed: Mapping[str, Any]) -> None:
    watched = run[Watched]
    for name, value in changed.items():
        watched.searched.get(value, partial(learn_passwords, {name: value}), name)
    done: set[str] = set()
    while names_left := watched.passwords - done:  # one may be a copy of another
        done |= names_left
        for name in names_left - _EVERYONES:
            if isinstance(value := variables.get(name), (str, int)) and not isinstance(value, bool):
                masker.names.add(name)
                learn_argument(value, name)
    for name, value in _reached(watched.inputs, variables):
        if not name.startswith("ansible_") and name in changed:
            watched.searched.get(value, partial(learn_inputs, value, name))


def learn_plaintext(text: str) -> None:
    """What the vault has given: one value, or a whole file."""
    import yaml

    data = None
    with contextlib.suppress(Exception):
        data = yaml.load(text, Loader=getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    if not (isinstance(data, (dict, list)) and "\n" in text.strip()):
        learn(text, here=not (isinstance(data, dict) and "\n" in text))
        for value in _SETTING.findall(text) if "\n" in text and not isinstance(data, dict) else ():
            learn(value)
    if isinstance(data, dict):
        masker.names.update(data)
        for name, value in data.items():
            for _, item, is_password in marked_leaves({name: value}):
                if not jinja.is_one_expression(str(item)):
                    learn(item, is_password, str(name), here=False)
    elif isinstance(data, list):  # tasks: their names and keywords are Ansible's to print
        learn_inputs([item for key, item in leaves(data) if key not in ("name", "hosts")])
