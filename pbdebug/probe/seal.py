"""Encrypts what a run leaves behind. Each run has one random key, which is wrapped for each reader.

The wrapping is age's: X25519 with a fresh key, then HKDF-SHA256. The cipher is AES-256-GCM.
"""

from __future__ import annotations

import base64
import hashlib
import os
from typing import NamedTuple

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

#: In a grant, in place of a public key.
PASSWORD = "--resume-key"
_PREFIX = "pbdebug1"
_NONCE, _KEY, _SALT, _CHECK = 12, 32, 16, 3  # bytes


class Tampered(ValueError):
    """What was sealed has been changed since."""


class Grant(NamedTuple):
    """A run's key, as one reader can get it."""

    reader: str
    wrapped: str


def derive(secret: bytes, purpose: str, salt: bytes | None = None) -> bytes:
    return HKDF(hashes.SHA256(), _KEY, salt, f"pbdebug {purpose}".encode()).derive(secret)


def _raw(public: X25519PublicKey) -> bytes:
    return public.public_bytes(serialization.Encoding.Raw, serialization.PublicFormat.Raw)


def _spelled(raw: bytes) -> str:
    """With a few bytes of its hash, so that a typing mistake is noticed."""
    checked = raw + hashlib.sha256(raw).digest()[:_CHECK]
    return _PREFIX + base64.b32encode(checked).decode().lower()


def public_of(private: X25519PrivateKey) -> str:
    return _spelled(_raw(private.public_key()))


def read_public(text: str) -> X25519PublicKey:
    """Raises ValueError."""
    raw = base64.b32decode(text[len(_PREFIX) :], casefold=True)[:_KEY]
    if _spelled(raw) != text:
        raise ValueError("it is no public key")
    X25519PrivateKey.generate().exchange(public := X25519PublicKey.from_public_bytes(raw))
    return public


def _encrypt(cipher: AESGCM, data: bytes, bound: bytes = b"") -> bytes:
    nonce = os.urandom(_NONCE)  # never counted, as processes fork
    return nonce + cipher.encrypt(nonce, data, bound)


def _decrypt(cipher: AESGCM, sealed: bytes, bound: bytes = b"") -> bytes:
    try:
        return cipher.decrypt(sealed[:_NONCE], sealed[_NONCE:], bound)
    except (InvalidTag, ValueError):
        raise Tampered("its sealed content has been changed since it was written") from None


def _from_password(password: bytes, salt: bytes) -> AESGCM:
    return AESGCM(Scrypt(salt, _KEY, 2**15, 8, 1).derive(password))


class RunKey:
    def __init__(self, secret: bytes = b"") -> None:
        """A new one, unless it is given."""
        self.secret = secret or os.urandom(_KEY)
        self._cipher = AESGCM(derive(self.secret, "content"))
        self._for_digests = derive(self.secret, "digests")
        self.for_checksum = derive(self.secret, "checksum")

    def seal(self, data: bytes, bound: bytes = b"") -> bytes:
        """`bound` stays in clear, and cannot be changed unnoticed."""
        return _encrypt(self._cipher, data, bound)

    def unseal(self, sealed: bytes, bound: bytes = b"") -> bytes:
        return _decrypt(self._cipher, sealed, bound)

    def digest(self, data: bytes) -> bytes:
        """Keyed, so that nobody else can test a guess against it."""
        return hashlib.blake2b(data, digest_size=16, key=self._for_digests).digest()

    def grant(self, reader: str) -> Grant:
        theirs, fresh = read_public(reader), X25519PrivateKey.generate()
        share = _raw(fresh.public_key())
        cipher = AESGCM(derive(fresh.exchange(theirs), "grant", share + _raw(theirs)))
        return Grant(reader, (share + _encrypt(cipher, self.secret)).hex())

    def grant_to_password(self, password: bytes) -> Grant:
        salt = os.urandom(_SALT)
        return Grant(PASSWORD, (salt + _encrypt(_from_password(password, salt), self.secret)).hex())

    @classmethod
    def from_grant(cls, grant: Grant, private: X25519PrivateKey) -> RunKey:
        try:
            wrapped = bytes.fromhex(grant.wrapped)
            shared = private.exchange(X25519PublicKey.from_public_bytes(wrapped[:_KEY]))
            cipher = AESGCM(derive(shared, "grant", wrapped[:_KEY] + _raw(private.public_key())))
            return cls(_decrypt(cipher, wrapped[_KEY:]))
        except ValueError:
            raise Tampered("the key that it holds for you has been changed") from None

    @classmethod
    def from_password(cls, grant: Grant, password: bytes) -> RunKey | None:
        """None for a wrong password."""
        try:
            wrapped = bytes.fromhex(grant.wrapped)
            return cls(_decrypt(_from_password(password, wrapped[:_SALT]), wrapped[_SALT:]))
        except ValueError:
            return None
