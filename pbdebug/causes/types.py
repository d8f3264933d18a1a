"""A value whose type is not the one that it looks like, and what has given it that type."""

from __future__ import annotations

import re
from typing import Any

from pbdebug.causes.answers import LIKELY, Answer, at_the_use, blame, show
from pbdebug.causes.documents import split
from pbdebug.causes.values import ABSENT, EXTRA, Value
from pbdebug.model import Certainty
from pbdebug.model.causes import Link
from pbdebug.probe import jinja

_FALSE, _TRUE = ("false", "no", "off"), ("true", "yes", "on")
_FILTERS = {
    "boolean": "| bool",
    "number": "| int",
    "list": "| from_yaml or | split(',')",
    "mapping": "| from_json",
    "trimmed": "| trim",
}


def _looks_like(text: str) -> str:
    if text.lower() in (*_FALSE, *_TRUE):
        return "boolean"
    if re.fullmatch(r"-?\d+(?:\.\d+)?", text):
        return "number"
    return {"[]": "list", "{}": "mapping"}.get(text[:1] + text[-1:], "")


def as_text(value: Value, wanted: str, certainty: Certainty = LIKELY) -> Answer:
    """For a string where `wanted` is needed."""
    shown, cure = show(value.raw), _FILTERS[wanted]
    what = "has white space around it" if wanted == "trimmed" else f"is a string, not a {wanted}"
    truth = " Any string that is not empty counts as true." if wanted == "boolean" else ""
    fact = f"{value.label} = {shown} {what}"
    if value.is_from_the_host:
        use = Link(f"{value.label} is used as it is.", value.used_at)
        why = "A command's output is always text" if value.is_registered else "That fact is text"
        return blame(
            f"{fact}. {why}.{truth}",
            use,
            f"Add {cure} {at_the_use(value.used_at)}.",
            certainty,
            [value.link],
        )
    if value.layer == EXTRA and not value.where:
        why, fix = (
            "-e name=value always gives a string",
            f"Pass it as JSON, as in -e '{{\"{value.name}\": …}}', or add {cure} where it is read.",
        )
    elif wanted == "trimmed":
        why, fix = (
            "a block that starts with | or > keeps its last line break",
            f"Write |- or >- at {value.where}.",
        )
    elif not value.graph.document(split(value.where)[0]).is_yaml:
        why, fix = (
            "an INI inventory gives strings, unless the value is a Python literal such as False",
            f"Move it to a YAML file, or add {cure} where it is read.",
        )
    elif (
        value.written
        and value.written.is_quoted
        and not jinja.is_template(value.written.text or "")
    ):
        why, fix = (
            "YAML reads whatever stands in quotes as a string",
            f"Remove the quotes at {value.where}.",
        )
    elif value.written and jinja.is_template(value.written.text or ""):
        why, fix = "its template gives text", f"Add {cure} at {value.where}."
    else:
        why, fix = "it is written as one piece of text", f"Write it as a {wanted} at {value.where}."
    return blame(f"{fact}: {why}.{truth}", value.link, fix, certainty)


def not_text(value: Value, certainty: Certainty = LIKELY) -> Answer:
    """For what YAML has read as a number or a boolean, where text is needed."""
    written = value.written.text if value.written and value.written.text else str(value.raw)
    kind = (
        "the boolean"
        if isinstance(value.raw, bool)
        else "the float"
        if isinstance(value.raw, float)
        else "the number"
    )
    how = " in octal" if re.fullmatch(r"0\d+", written) else " in base 60" if ":" in written else ""
    reason = f"{value.label} is written as {written} without quotes, so YAML reads it{how} as {kind} {show(value.raw)}, and not as a string."
    return blame(
        reason, value.link, f'Quote it at {value.where or value.option}: "{written}".', certainty
    )


def converted(value: Value, wanted: str, certainty: Certainty) -> Answer:
    return not_text(value, certainty) if wanted == "string" else as_text(value, wanted, certainty)


def is_respelled(value: Value) -> bool:
    """Whether YAML has made of it something that prints differently."""
    text = value.written.text if value.written else None
    scalar = (
        isinstance(value.raw, bool | int | float)
        and text is not None
        and not jinja.is_template(text)
    )
    return scalar and str(text).lower() != str(value.raw).lower()


def empty(value: Value) -> Answer | None:
    if value.raw is None and value.written and value.written.text == "":
        reason = f"{value.where} has {value.label} with nothing after the colon, which YAML reads as null. That counts as defined, so no default applies."
        return blame(reason, value.link, f"Give it a value at {value.where}, or remove the line.")
    return None


def split_at_a_space(value: Value) -> Answer | None:
    if not (value.option and isinstance(value.raw, str)):
        return None
    cut = re.compile(rf"(?<!\w){re.escape(value.name)}={re.escape(value.raw)} [^\s=]+(?:\s|$)")
    if word := next(filter(cut.search, value.graph.run.arguments), None):
        reason = f"{value.option} splits {word!r} at each space, so {value.name} is only {show(value.raw)}."
        return blame(
            reason, value.link, "Quote the value once more inside the argument, or pass it as JSON."
        )
    return None


def in_a_condition(value: Value, text: str) -> Answer | None:
    """Without a try: where the condition compares it with a constant of another type, or takes text as true."""
    source, own = value.source, value.rendered
    constants = [
        each for path, each in jinja.comparisons(text) if path == (value.name, *value.path)
    ]
    for constant in constants if own is not ABSENT else ():
        if (
            isinstance(own, str)
            and not isinstance(constant, str | None)
            and (kind := _looks_like(own))
        ):
            return _through(source, as_text(source, kind))
        if (
            isinstance(constant, str)
            and isinstance(own, bool | int | float)
            and _spells(constant, source)
        ):
            return _through(source, not_text(source))
        if isinstance(own, str) and own != constant and own.strip() == constant:
            return _through(source, as_text(source, "trimmed"))
    is_bare = re.search(rf"(?<![\w.]){re.escape(value.label)}\s*(?:$|\)|and\b|or\b)", text)
    if not constants and is_bare and isinstance(own, str) and own.lower() in _FALSE:
        return _through(source, as_text(source, "boolean"))
    return None


def _spells(constant: str, value: Value) -> bool:
    spellings = (str(value.raw), value.written.text if value.written else "")
    return (
        constant.lower() in (str(each).lower() for each in spellings)
        or _looks_like(constant) == "boolean"
    )


def _through(source: Value, answer: Answer) -> Answer:
    return answer.via(*source.way_here)


def is_decimal_mode(mode: Any, written: str | None) -> bool:
    """As 644, which has been meant as 0644. YAML's own octal numbers start with 0."""
    return type(mode) is int and bool(re.fullmatch(r"[1-7][0-7]{2,3}", written or ""))


def decimal_mode(mode: int, origin: Link, subject: str) -> Answer:
    reason = f"{subject} is the decimal number {mode}, because it has no quotes and no leading 0. As a mode, that is octal {mode:#05o}.".replace(
        "0o", "0"
    )
    return blame(reason, origin, f'Write "0{mode}" in quotes at {origin.place}.')
