"""The user's own key, which opens their recordings and makes their masking tokens."""

from __future__ import annotations

import codecs
import contextlib
import functools
import os
import subprocess
import threading
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import platformdirs
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from pbdebug.model.errors import UsageError
from pbdebug.probe import seal
from pbdebug.probe.seal import Grant, RunKey

VARIABLE = "PBDEBUG_KEY"


class Keyring:
    def __init__(self, path: Path) -> None:
        self.path = path
        #: Is given one line when the key has just been made, or cannot be used.
        self.tell: Callable[[str], None] = lambda line: None
        #: Why the key cannot be used, or "". Sealing then uses one that ends with this process.
        self.problem = ""
        self._private: X25519PrivateKey | None = None
        #: That of --resume-key, or nothing.
        self.password = b""
        self._lock = threading.Lock()

    def _read(self) -> X25519PrivateKey:
        """Raises OSError or ValueError."""
        try:
            text = self.path.read_text("utf-8-sig")
            found = serialization.load_pem_private_key(text.encode(), None)
        except (ValueError, TypeError, UnsupportedAlgorithm):
            found = None
        if not isinstance(found, X25519PrivateKey):
            raise ValueError("it is damaged, or is no key of pbdebug's")
        return found

    def _make(self) -> bool:
        """False if another process was first. The file appears whole or not at all."""
        text = X25519PrivateKey.generate().private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
        self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
        draft = self.path.with_name(f".{self.path.name}.{os.urandom(6).hex()}")
        try:
            with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.write(text)
                file.flush()
                os.fsync(file.fileno())
            os.link(draft, self.path)
        except FileExistsError:
            return False
        finally:
            draft.unlink(missing_ok=True)
        return True

    def _own(self) -> X25519PrivateKey:
        with self._lock:
            if self._private is None:
                try:
                    made = not os.path.lexists(self.path) and self._make()
                    self._private = self._read()
                except (OSError, ValueError) as error:
                    self._private, self.problem = X25519PrivateKey.generate(), _reason(error)
                    self.tell(
                        f"Cannot use your key {self.path}: {self.problem}. This run is sealed, and only a key given with --seal-to will open it."
                    )
                else:
                    if made:
                        self.tell(
                            f"Made your key, {self.path}. Recordings are sealed to it; where it will not last, as in CI, add --seal-to KEY."
                        )
            return self._private

    @property
    def public(self) -> str:
        return seal.public_of(self._own())

    def lasting_public(self) -> str:
        """For what outlives this process. Raises UsageError if the key cannot be used."""
        tell, self.tell = self.tell, lambda line: None if self.problem else tell(line)
        public, self.tell = self.public, tell
        if self.problem:
            raise UsageError(f"Cannot use your key {self.path}: {self.problem}.")
        return public

    @property
    def for_tokens(self) -> bytes:
        raw = self._own().private_bytes(
            serialization.Encoding.Raw,
            serialization.PrivateFormat.Raw,
            serialization.NoEncryption(),
        )
        return seal.derive(raw, "tokens")

    def use_password(self, path: Path) -> None:
        """That of --resume-key. As for a vault password file, it may be a script."""
        try:
            if os.access(path, os.X_OK):
                data = subprocess.run([path.absolute()], stdout=subprocess.PIPE, check=True).stdout
            else:
                data = path.read_bytes()
        except (OSError, subprocess.CalledProcessError) as error:
            raise UsageError(f"--resume-key: cannot read {path}: {_reason(error)}.") from None
        if not (password := data.removeprefix(codecs.BOM_UTF8).strip()):
            raise UsageError(f"--resume-key: {path} gives an empty password.")
        self.password = password

    def grants(self, key: RunKey, readers: Iterable[str]) -> list[Grant]:
        """For the user, for these readers, and for --resume-key if that is given."""
        found = [key.grant(reader) for reader in dict.fromkeys([self.public, *readers])]
        return [*found, key.grant_to_password(self.password)] if self.password else found

    def open(self, grants: Sequence[Grant]) -> RunKey | None:
        """It makes no key. Raises `seal.Tampered`."""
        private = self._private
        with contextlib.suppress(OSError, ValueError):
            private = private or self._read()
        for grant in grants:
            if private and grant.reader == seal.public_of(private):
                return RunKey.from_grant(grant, private)
        by_password = next((each for each in grants if each.reader == seal.PASSWORD), None)
        if by_password and self.password:
            return RunKey.from_password(by_password, self.password)
        return None

    def why_closed(self) -> str:
        """Why `open` has found no key, and what to do."""
        try:
            self._read()
        except FileNotFoundError:
            own = f"you have no key in {self.path}"
        except (OSError, ValueError) as error:
            own = f"your key {self.path} cannot be used ({_reason(error)})"
        else:
            own = "it is not sealed to your key"
        return f"{own}. Set {VARIABLE} to a key that opens it, or send its owner the output of `pbdebug key`"


def _reason(error: Exception) -> str:
    return str(getattr(error, "strerror", None) or error).rstrip(".")


@functools.cache
def _keyring_at(path: Path) -> Keyring:
    return Keyring(path)


def keyring() -> Keyring:
    chosen = os.environ.get(VARIABLE)
    default = platformdirs.user_config_path("pbdebug") / "key"
    return _keyring_at(Path(chosen).expanduser().absolute() if chosen else default)


def checked(readers: Iterable[str], origin: str) -> list[str]:
    """Public keys as the user has given them."""
    found = [reader.strip() for reader in readers]
    for reader in found:
        try:
            seal.read_public(reader)
        except ValueError:
            # It is not quoted, as it may be a private key.
            raise UsageError(
                f"{origin}: that is no public key, or it has a typing mistake. Give the line that `pbdebug key` prints."
            ) from None
    return found
