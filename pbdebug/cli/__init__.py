"""The command line: wiring only. Whatever is slow to import is imported where it is used."""

from pbdebug.cli.entry import main

__all__ = ["main"]
