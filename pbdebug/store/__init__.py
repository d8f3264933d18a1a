"""The SQLite recording, and where recordings are kept."""

from pbdebug.store.recording import FORMAT, Recording

__all__ = ["FORMAT", "Recording"]
