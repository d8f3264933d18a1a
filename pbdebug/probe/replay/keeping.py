"""Encrypts the results that hold secrets, so that a resume can have them.

Each run has a key for this alone, which pbdebug erases once the run needs no resume. The run's
vault passwords go into the encryption too, so a value from a vault still needs its password.
"""

from __future__ import annotations

import base64
import hashlib
import inspect
import json
import zlib
from typing import Any

from ansible.parsing import vault

from ..context import run
from ..rows import RecordedItem
from ..seal import RunKey, derive
from ..secrets import learning
from ..secrets.masking import masker
from ..secrets.walking import leaves
from ..terms import TOKEN

#: As many as Ansible's vault takes, so that a guess at its password costs no less here.
_ROUNDS = 10_000
#: The status of the item in which the main process keeps secrets that came to light late.
LATE = "late"


class Closed(Exception):
    """The text says why what was kept cannot be read."""


class _Key:
    def __init__(self, secret: bytes, passwords: list[bytes]) -> None:
        self._secret, self.name = secret, derive(secret, "name")[:4].hex()
        stretched = (hashlib.pbkdf2_hmac("sha256", each, secret, _ROUNDS) for each in passwords)
        self.passwords = {derive(each, "name")[:4].hex(): each for each in stretched}

    def bound_to(self, names: list[str]) -> RunKey:
        return RunKey(derive(self._secret + b"".join(self.passwords[n] for n in names), "kept"))


class _Keys:
    def __init__(self) -> None:
        self.own: _Key | None = None
        self.earlier: dict[str, _Key] = {}
        #: Token to text, for the secrets that were taken out of the earlier runs afterwards.
        self.late: dict[str, str] = {}
        self.why_no_late = ""


def start(loader: Any) -> None:
    """In the main process, as stretching a password takes a moment."""
    passwords = sorted({bytes(each.bytes) for _, each in loader._vault.secrets or () if each.bytes})
    keys, own = run[_Keys], run.settings["keeping_key"]
    keys.own = _Key(bytes.fromhex(own), passwords) if own else None
    for each in run.settings["earlier_keys"]:
        key = _Key(bytes.fromhex(each), passwords)
        keys.earlier[key.name] = key
    for item in (RecordedItem(*row) for row in run.settings["from_main"]):
        if item.status == LATE and item.sealed:
            try:
                keys.late.update(unseal(item.sealed))
            except Closed as error:
                keys.why_no_late = str(error)


def seal(parts: Any) -> str | None:
    """None if this run keeps no secrets."""
    if (key := run[_Keys].own) is None:
        return None
    texts = [str(leaf) for _, leaf in leaves(parts)]
    found = {text[start:end] for text in texts for start, end in masker.spans(text)}
    # Some secrets are known only from a module's answer, and must be masked in the next run too.
    secrets = {each: masker.label_of(each) for each in sorted(found & masker.known)}
    names = sorted(key.passwords)
    data = key.bound_to(names).seal(zlib.compress(json.dumps([parts, secrets]).encode(), 1))
    return " ".join([key.name, *names, base64.b64encode(data).decode()])


def _from_format_2(sealed: str) -> bytes:
    if not (password := run.settings["resume_key"]):
        raise Closed("give its --resume-key")
    opener = vault.VaultLib([("default", vault.VaultSecret(bytes.fromhex(password)))])
    # Past our own hook, which would take every word in it for a secret.
    decrypt = inspect.unwrap(vault.VaultLib.decrypt_and_get_vault_id)
    try:
        return bytes(decrypt(opener, sealed.encode())[0])
    except Exception:
        raise Closed("this --resume-key does not open it") from None


def _decrypted(sealed: str) -> bytes:
    name, *names, data = sealed.split()
    if (key := run[_Keys].earlier.get(name)) is None:
        raise Closed("the recording no longer keeps secrets, or needs its --resume-key for them")
    if not key.passwords.keys() >= {*names}:
        raise Closed("give the vault passwords that the recorded run was given")
    try:
        return zlib.decompress(key.bound_to(names).unseal(base64.b64decode(data)))
    except ValueError:
        raise Closed("what was kept of it is damaged") from None


def unseal(sealed: str) -> Any:
    """Raises Closed."""
    is_older = sealed.startswith("$ANSIBLE_VAULT")
    parts, secrets = json.loads(_from_format_2(sealed) if is_older else _decrypted(sealed))
    for secret in secrets:
        learning.learn(secret, password=True, name="" if is_older else secrets[secret])
    return parts


def with_late_secrets(value: Any) -> Any:
    """Put back the secrets that were erased from JSON after it had been recorded."""
    if not (late := run[_Keys].late):
        return value

    def text(token: str) -> str:
        return json.dumps(late[token])[1:-1] if token in late else token

    return json.loads(TOKEN.sub(lambda found: text(found[0]), json.dumps(value)))


def why_no_late_secrets() -> str:
    return run[_Keys].why_no_late
