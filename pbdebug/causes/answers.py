"""A part of a cause, as one family of cause gives it, and the words that all of them use."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Iterable, Sequence
from typing import Any

from pbdebug.model import Certainty, Step
from pbdebug.model.causes import Link

SHOWN, LIKELY, UNKNOWN = Certainty.SHOWN, Certainty.LIKELY, Certainty.UNKNOWN


@dataclasses.dataclass(frozen=True)
class Answer:
    #: A sentence or two that can stand alone.
    reason: str
    links: tuple[Link, ...] = ()
    origin: Link | None = None
    fix: str | None = None
    certainty: Certainty = UNKNOWN

    def via(self, *links: Link) -> Answer:
        """With the links that lead to it."""
        return dataclasses.replace(self, links=(*links, *self.links))

    def after(self, sentence: str) -> Answer:
        return dataclasses.replace(self, reason=f"{sentence} {self.reason}")

    def as_sure_as(self, certainty: Certainty) -> Answer:
        """An answer with no origin stays as it is."""
        return dataclasses.replace(self, certainty=certainty) if self.origin else self

    @property
    def guessed(self) -> Answer:
        """For what rests on a link that is not proved."""
        return self.as_sure_as(LIKELY)


def blame(
    reason: str, origin: Link, fix: str, certainty: Certainty = LIKELY, more: Sequence[Link] = ()
) -> Answer:
    """`more` follows the origin in the chain, as what a definition has beaten does."""
    return Answer(
        reason,
        (origin, *more),
        origin if origin.place else None,
        fix,
        certainty if origin.place else UNKNOWN,
    )


def first(answers: Iterable[Answer | None]) -> Answer | None:
    return next(filter(None, answers), None)


def brief(text: str, most: int = 160) -> str:
    line = " ".join(text.split())
    return line if len(line) <= most else f"{line[: most // 2]} … {line[-most // 2 :]}"


def show(value: Any) -> str:
    return brief(json.dumps(value, ensure_ascii=False), 70)


def name(task: Step) -> str:
    return f"'{brief(task.name, 80)}'"


def label(variable: str, path: Sequence[Any] = ()) -> str:
    return variable + "".join(f".{k}" if str(k).isidentifier() else f"[{k!r}]" for k in path)


def at_the_use(place: str) -> str:
    """Jinja that stands in no file, as on the command line, has no place."""
    return f"at {place}" if place else "where it is read"


def listed(names: Sequence[str]) -> str:
    return ", ".join(names[:4]) + (f" and {len(names) - 4:,} more" if len(names) > 4 else "")
