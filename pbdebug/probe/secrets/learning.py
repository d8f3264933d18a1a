"""Learns secrets from where Ansible gets them: the vault, prompts and password variables."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from .. import compat, expressions
from ..expressions import is_template
from ..patching import hook
from ..protocol import Clear
from ..transport import link, shielded
from .masking import LONG, is_password_name, masker

_BLOCK = re.compile(r"\{[{%].*?(?:[%}]\}|$)", re.DOTALL)
_SETTING = re.compile(r"""[\w.-]+["']?\s*[=:]\s*["']?([^\s"']+)""")
_PLACEHOLDER = re.compile(r"VALUE_SPECIFIED_IN_NO_LOG_PARAMETER|NOT_LOGGING_\w+|\*+|__omit_\w+")
_EVERYONES = {"hostvars", "vars", "groups", "group_names", "inventory_hostname", "omit", "item"}
_MOST_LEAVES = 100_000

#: Variables that a password is templated from, and those that a no_log task reads.
password_names: set[str] = set()
no_log_names: set[str] = set()
#: Sources and variables already sent, in case one of them turns out to hold a secret.
_sent: dict[bytes, None] = {}
_decrypted: set[int] = set()


def learn(secret: Any, password: bool = False) -> None:
    if isinstance(secret, bytes):
        secret = secret.decode("utf-8", "replace")
    if isinstance(secret, bool) or not isinstance(secret, (str, int, float)):
        return
    text = "".join((str(secret), "")).strip()  # a plain str, whatever Ansible had tagged it with
    if _PLACEHOLDER.fullmatch(text):
        return
    if link.queue is not None:
        masker.add_nearby(text)
    lines = [line for line in text.splitlines()[:10_000] if len(line.strip()) >= 8]
    for part in (text, *lines):
        if masker.add(part, password):
            link.tell("secret", part.strip(), password)


def _take_back(secret: str, password: bool) -> None:
    masker.add(secret, password)
    if len(secret) >= LONG:
        needle = json.dumps(secret)[1:-1].encode()
        if any(needle in data for data in tuple(_sent)):
            link.send({"t": "redact", "text": Clear(secret), "token": masker.token(secret)})


link.listeners["secret"] = _take_back


def remember_sent(data: bytes) -> None:
    _sent[data] = None


def leaves(value: Any) -> Iterator[tuple[str, Any]]:
    """Each scalar in a structure, with the key that it stands under."""
    pending, seen = [("", value)], set()
    for _ in range(_MOST_LEAVES):
        if not pending:
            return
        key, item = pending.pop()
        if not isinstance(item, (dict, list, tuple)):
            yield key, item
        elif id(item) not in seen:
            seen.add(id(item))
            if isinstance(item, dict):
                pending += [(str(name), each) for name, each in item.items()]
            else:
                pending += [(key, each) for each in item]


def names_in(value: Any) -> set[str]:
    """The variables that the Jinja in a value reads."""
    texts = [item for _, item in leaves(value) if isinstance(item, str) and is_template(item)]
    return {name for text in texts for name in expressions.free_names(str(text))}


def without_jinja(text: str) -> str:
    return _BLOCK.sub(" ", text)


def closure(names: set[str], variables: Mapping[str, Any]) -> set[str]:
    """The defined ones among `names`, and all that their values are templated from."""
    found: set[str] = set()
    pending = list(names)
    while pending:
        name = pending.pop()
        if name not in found and name not in _EVERYONES and name in variables:
            found.add(name)
            pending += names_in(variables[name])
    return found


def learn_passwords(value: Any) -> None:
    """Learn whatever stands under a key that is named like a password."""
    for key, item in leaves(value):
        if isinstance(item, (str, int)) and is_password_name(key):
            learn_argument(item)


def learn_argument(value: Any) -> None:
    """Learn a password that is written out, or the variable that it comes from."""
    if isinstance(value, str) and is_template(value):
        no_log_names.update(names_in(value))
        password_names.update(
            re.findall(r"^\{\{-?\s*\(?\s*([A-Za-z_]\w*)(?![\w.\[(])[^{]*\}\}$", value)
        )
    else:
        learn(value, password=True)


def learn_distinctive(value: Any, words_too: bool = False) -> None:
    """Learn what a no_log task handles, except paths and plain words, which are seldom secret."""
    for _, item in leaves(value):
        if not isinstance(item, str) or is_template(item) or item.startswith(("/", "~/")):
            continue
        if words_too or not re.fullmatch(r"[a-z]+", item):
            learn(item)


def learn_from_variables(variables: Mapping[str, Any], changed: Mapping[str, Any]) -> None:
    learn_passwords(changed)
    for name in closure(password_names, variables):
        if isinstance(variables[name], (str, int)):
            masker.names.add(name)
            learn_argument(variables[name])
    for name in closure(no_log_names, variables):
        if not name.startswith("ansible_") and name in changed:
            learn_distinctive(variables[name], words_too=True)


def _learn_plaintext(text: str) -> None:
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
            if not re.fullmatch(r"\{\{.*\}\}", str(item)):
                learn(item)
    elif isinstance(data, list):  # tasks: their names and keywords are Ansible's to print
        learn_distinctive([item for key, item in leaves(data) if key not in ("name", "hosts")])


@hook("ansible.parsing.vault:VaultLib.decrypt_and_get_vault_id", "masking")
def _decrypt(original: Any, vault: Any, *args: Any, **kwargs: Any) -> Any:
    decrypted = original(vault, *args, **kwargs)
    with shielded("masking a vault value"):
        learn(bytes(decrypted[2].bytes), password=True)
        text = bytes(decrypted[0]).decode("utf-8", "replace")
        # A vars file is decrypted again for every task; a short value must be noted in each worker.
        if len(text) < LONG or (len(text) <= 1_000_000 and hash(text) not in _decrypted):
            _decrypted.add(hash(text))
            _learn_plaintext(text)
    return decrypted


@hook("ansible.parsing.dataloader:DataLoader.load", "masking")
def _load(original: Any, loader: Any, *args: Any, **kwargs: Any) -> Any:
    data = original(loader, *args, **kwargs)
    with shielded("looking for passwords in a file"):
        origin = compat.position(data)
        if origin is None or origin not in _scanned:
            _scanned.add(origin)
            learn_passwords(data)
    return data


_scanned: set[tuple[str, int] | None] = set()
