"""Learns secrets from where Ansible gets them: the vault, prompts and password variables."""

from __future__ import annotations

import contextlib
import os
import re
import sys
from collections.abc import Mapping
from functools import partial
from typing import Any

from .. import compat, jinja
from ..jinja import is_template
from ..patching import hook
from ..transport import link, shielded
from . import names, places, sharing
from .masking import LONG, masker
from .walking import CONTAINERS, ByIdentity, leaves, marked_leaves

_BLOCK = re.compile(r"\{[{%].*?(?:[%}]\}|$)", re.DOTALL)
_SETTING = re.compile(r"""[\w.-]+["']?\s*[=:]\s*["']?([^\s"']+)""")
_FROM_OUTSIDE = re.compile(r"\b(?:lookup|query|q)\s*\(|\bfrom_(?:json|yaml)")
_EVERYONES = {"hostvars", "vars", "groups", "group_names", "inventory_hostname", "omit", "item"}

#: Variables that a password is templated from, and those that a no_log task reads.
password_names: set[str] = set()
no_log_names: set[str] = set()
#: Each template that stands under a secret name, with the places where it does.
_templates: dict[str, set[tuple[str, int] | None]] = {}
_names_read: ByIdentity[frozenset[str]] = ByIdentity()
_searched: ByIdentity[None] = ByIdentity()
_decrypted: set[int] = set()


def learn(secret: Any, password: bool = False) -> None:
    if isinstance(secret, bytes):
        secret = secret.decode("utf-8", "replace")
    if isinstance(secret, bool) or not isinstance(secret, (str, int, float)):
        return
    text = "".join((str(secret), "")).strip()  # a plain str, whatever Ansible had tagged it with
    if names.PLACEHOLDER.fullmatch(text):
        return
    if link.queue is not None:
        masker.add_nearby(text)
    lines = [line for line in text.splitlines() if len(line.strip()) >= 8]
    # Masking each line masks the whole, and spelling out a long whole is slow.
    whole = [text] if len(text) < 10_000 or len(lines) < 2 else []
    for part in (*whole, *lines):
        if masker.add(part, password):
            sharing.note(part.strip(), password)


def _learn_from_its_place(secret: str) -> None:
    """A plain word, as in `token=invalid`, is masked there and nowhere else."""
    for form in places.forms(secret):
        if len(form) >= LONG and not (form.isalpha() and form.islower()):
            learn(form)


masker.on_found = _learn_from_its_place


def names_in(value: Any) -> set[str]:
    """The variables that the Jinja in a value reads."""

    def read() -> frozenset[str]:
        texts = [item for _, item in leaves(value) if isinstance(item, str) and is_template(item)]
        return frozenset(name for text in texts for name in jinja.free_names(str(text)))

    return set(_names_read.get(value, read))


def without_jinja(text: str) -> str:
    return _BLOCK.sub(" ", text)


def closure(wanted: set[str], variables: Mapping[str, Any]) -> set[str]:
    """The defined ones among `wanted`, and all that their values are templated from."""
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
                _learn_from_its_place(item[start:end])


def learn_password(value: Any) -> None:
    """A header's value, such as `Bearer X`, is also used without its first word."""
    learn(value, password=True)
    if isinstance(value, str) and " " in value:
        _learn_from_its_place(value)


def learn_environment() -> None:
    learn_passwords(dict(os.environ))


def learn_argument(value: Any) -> None:
    """Learn a password that is written out, or the variable that it comes from."""
    if isinstance(value, str) and is_template(value):
        _templates.setdefault(str(value), set()).add(compat.position(value))
        no_log_names.update(names_in(value) - {"item"})
        password_names.update(
            re.findall(r"^\{\{-?\s*\(?\s*([A-Za-z_]\w*)(?![\w.\[(])[^{]*\}\}$", value)
        )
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
        _searched.get(value, partial(learn_passwords, {name: value}), name)
    for name in closure(password_names, variables):
        if isinstance(variables[name], (str, int)):
            masker.names.add(name)
            learn_argument(variables[name])
    for name in closure(no_log_names, variables):
        if not name.startswith("ansible_") and name in changed:
            _searched.get(variables[name], partial(learn_distinctive, variables[name], True))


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


@hook(compat.template_method(), "masking")
def _render(original: Any, templar: Any, *args: Any, **kwargs: Any) -> Any:
    """Learn what a secret's template gives as Ansible renders it, and run nothing for it."""
    _skip_stackwalk = True
    result = original(templar, *args, **kwargs)
    text = args[0] if args else kwargs.get("variable")
    if isinstance(text, str) and "{" in text and result is not text:
        if text in _templates and compat.position(text) in _templates[text]:
            learn_passwords({"passwords": result})
        elif isinstance(result, CONTAINERS) and _FROM_OUTSIDE.search(text):
            learn_passwords(result)
    return result


_REGISTRY = "ansible.module_utils._internal._secrets"


@hook(_REGISTRY + ":SecretMasker.register_secret_texts", "masking", optional=True)
def _register(original: Any, registry: Any, secrets: Any) -> Any:
    """From 2.22, Ansible and its modules keep a list of their own."""
    answer = original(registry, secrets := list(secrets))
    for secret in secrets:
        learn(secret, password=True)
    return answer


def learn_registered() -> None:
    registry = getattr(sys.modules.get(_REGISTRY), "_secret_masker", None)
    for secret in list(getattr(registry, "_secrets", ())):
        learn(secret, password=True)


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
