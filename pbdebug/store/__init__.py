"""The SQLite recording, and where recordings are kept."""

from pbdebug.store.recording import Recording

__all__ = ["Recording"]
