"""What panels ask of the main screen."""

from __future__ import annotations

from dataclasses import dataclass

from textual.message import Message


@dataclass
class Run(Message):
    """Run a console command."""

    line: str


@dataclass
class Say(Message):
    """Put a sentence in the status line."""

    text: str
