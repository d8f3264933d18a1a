"""Why a task failed, ran, did not run or changed, or why a variable has its value."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

from pbdebug.model.kinds import Certainty


class Link(NamedTuple):
    """One step on the way from a symptom to its origin."""

    text: str
    #: Its place, if it has one: file:line, or else an option of the command line.
    where: str = ""
    option: str = ""

    @property
    def place(self) -> str:
        return self.where or self.option


@dataclass(frozen=True, slots=True)
class Cause:
    #: What is explained, in a word or two: failed, not run, changed.
    heading: str
    #: Where the symptom shows. There is no task before the first, and no step for one that never came up.
    task: str | None
    step: int | None
    hosts: tuple[str, ...]
    summary: str
    certainty: Certainty
    #: The one place to change. None if the playbook is not at fault, or the place is not known.
    origin: Link | None
    chain: tuple[Link, ...]
    fix: str | None
    #: For a question about a variable: its value in a list, if that is known.
    value: list[Any] | None = None

    @property
    def where(self) -> str:
        return self.chain[0].place if self.chain else ""


def lines(cause: Cause) -> list[str]:
    """For a console."""
    found = [("Likely cause: " if cause.certainty is Certainty.LIKELY else "") + cause.summary]
    for link in cause.chain:
        found.append(
            f"  {'*' if link == cause.origin else '-'} {link.text}"
            + (f"  ({link.place})" if link.place else "")
        )
    return [*found, f"Fix: {cause.fix}"] if cause.fix else found
