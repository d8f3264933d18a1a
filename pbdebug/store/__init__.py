"""The SQLite recording, and where recordings are kept."""

from pbdebug.store.files import FORMAT
from pbdebug.store.recording import Recording

__all__ = ["FORMAT", "Recording"]
