"""Encrypts what holds a secret, with Ansible's vault code and the password of --resume-key."""

from __future__ import annotations

import codecs
import inspect
import json
from typing import Any

from ansible.parsing import vault

from ..context import run
from ..secrets import learning
from ..secrets.masking import masker


class _Key:
    vault: Any = None


def load_key(path: str, loader: Any) -> None:
    """As for --vault-password-file, it may be a script."""
    source = vault.get_file_vault_secret(filename=path, loader=loader)
    source.load()
    password = bytes(source.bytes).removeprefix(codecs.BOM_UTF8)
    learning.learn(password, password=True)
    run[_Key].vault = vault.VaultLib([("default", vault.VaultSecret(password))])


def has_key() -> bool:
    return run[_Key].vault is not None


def seal(parts: list[Any], secrets: list[str]) -> str:
    # Some secrets are known only from a module's answer, and must be masked in the next run too.
    return str(run[_Key].vault.encrypt(json.dumps([parts, secrets]).encode()).decode())


def secrets_in(texts: list[str]) -> list[str]:
    found = {text[start:end] for text in texts for start, end in masker.spans(text)}
    return sorted(found & masker.known)


def unseal(sealed: str) -> list[Any] | None:
    """None if the key does not open it."""
    # Past our own hook, which would take every word in it for a secret.
    decrypt = inspect.unwrap(vault.VaultLib.decrypt_and_get_vault_id)
    try:
        parts, secrets = json.loads(bytes(decrypt(run[_Key].vault, sealed.encode())[0]))
    except Exception:
        return None
    for secret in secrets:
        learning.learn(secret, password=True)
    return list(parts)
