"""Learns secrets from where Ansible gets them: the vault, prompts and password variables."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Mapping
from functools import partial
from typing import Any

from .. import compat, jinja
from ..context import run
from ..jinja import is_template
from . import names, places, sharing
from .masking import LONG, masker
from .walking import ByIdentity, leaves, marked_leaves

_SETTING = re.compile(r"""[\w.-]+["']?\s*[=:]\s*["']?([^\s"']+)""")
_EVERYONES = {"hostvars", "vars", "groups", "group_names", "inventory_hostname", "omit", "item"}


class Watched:
    def __init__(self) -> None:
        #: Variables that a password is templated from, and those that a no_log task names.
        self.passwords: set[str] = set()
        self.no_log: set[str] = set()
        #: Each template that stands under a secret name, with the places where it does.
        self.templates: dict[str, set[tuple[str, int] | None]] = {}
        self.names_read: ByIdentity[frozenset[str]] = ByIdentity()
        self.searched: ByIdentity[None] = ByIdentity()


def learn(secret: Any, password: bool = False) -> None:
    if isinstance(secret, bytes):
        secret = secret.decode("utf-8", "replace")
    if isinstance(secret, bool) or not isinstance(secret, (str, int, float)):
        return
    text = "".join((str(secret), "")).strip()  # a plain str, whatever Ansible had tagged it with
    if names.PLACEHOLDER.fullmatch(text):
        return
    if run.in_worker:
        masker.add_nearby(text)
    lines = [line for line in text.splitlines() if len(line.strip()) >= 8]
    # Masking each line masks the whole, and spelling out a long whole is slow.
    whole = [text] if len(text) < 10_000 or len(lines) < 2 else []
    for part in (*whole, *lines):
        if masker.add(part, password):
            sharing.note(part.strip(), password)


def learn_from_its_place(secret: str) -> None:
    """A plain word, as in `token=invalid`, is masked there and nowhere else."""
    for form in places.forms(secret):
        if len(form) >= LONG and not (form.isalpha() and form.islower()):
            learn(form)


def names_in(value: Any) -> set[str]:
    """The variables that the Jinja in a value reads."""

    def read() -> frozenset[str]:
        texts = [item for _, item in leaves(value) if isinstance(item, str) and is_template(item)]
        return frozenset(name for text in texts for name in jinja.free_names(str(text)))

    return set(run[Watched].names_read.get(value, read))


def _sources(wanted: set[str], variables: Mapping[str, Any]) -> set[str]:
    """The defined ones among `wanted`, and all that their values may be templated from.

    What a task really reads is known too late for this: its variables are on screen before it runs.
    """
    found: set[str] = set()
    pending = list(wanted)
    while pending:
        name = pending.pop()
        if name not in found and name not in _EVERYONES and name in variables:
            found.add(name)
            pending += names_in(variables[name])
    return found


def learn_passwords(value: Any) -> None:
    """Learn whatever stands under a key that is named like a password."""
    for key, item, secret in marked_leaves(value):
        if secret and names.is_password(key, item):
            learn_argument(item)
        elif isinstance(item, str):
            for start, end in places.find(item):
                learn_from_its_place(item[start:end])


def learn_password(value: Any) -> None:
    """A header's value, such as `Bearer X`, is also used without its first word."""
    learn(value, password=True)
    if isinstance(value, str) and " " in value:
        learn_from_its_place(value)


def learn_argument(value: Any) -> None:
    """Learn a password that is written out, or the variable that it comes from."""
    if isinstance(value, str) and is_template(value):
        run[Watched].templates.setdefault(str(value), set()).add(compat.position(value))
        run[Watched].no_log.update(names_in(value) - {"item"})
        run[Watched].passwords.update(filter(None, [jinja.subject_name(str(value))]))
    else:
        learn_password(value)


def learn_distinctive(value: Any, words_too: bool = False) -> None:
    """Learn what a no_log task handles, except paths and plain words, which are seldom secret."""
    for _, item in leaves(value):
        if not isinstance(item, str) or is_template(item) or item.startswith(("/", "~/")):
            continue
        if words_too or not re.fullmatch(r"[a-z]+", item):
            learn(item)


def learn_from_variables(variables: Mapping[str, Any], changed: Mapping[str, Any]) -> None:
    for name, value in changed.items():
        run[Watched].searched.get(value, partial(learn_passwords, {name: value}), name)
    for name in _sources(run[Watched].passwords, variables):
        if isinstance(variables[name], (str, int)):
            masker.names.add(name)
            learn_argument(variables[name])
    for name in _sources(run[Watched].no_log, variables):
        if not name.startswith("ansible_") and name in changed:
            run[Watched].searched.get(
                variables[name], partial(learn_distinctive, variables[name], True)
            )


def learn_plaintext(text: str) -> None:
    import yaml

    data = None
    with contextlib.suppress(Exception):
        data = yaml.load(text, Loader=getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    if "\n" not in text.strip() or not isinstance(data, (dict, list)):
        learn(text)
        for value in _SETTING.findall(text) if "\n" in text else ():
            learn(value)
    if isinstance(data, dict):
        masker.names.update(data)
        for _, item in leaves(data):
            if not jinja.is_one_expression(str(item)):
                learn(item)
    elif isinstance(data, list):  # tasks: their names and keywords are Ansible's to print
        learn_distinctive([item for key, item in leaves(data) if key not in ("name", "hosts")])
