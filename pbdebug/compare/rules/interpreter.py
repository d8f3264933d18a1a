"""Which Python each side really starts."""

from __future__ import annotations

import re
from collections.abc import Iterator

from pbdebug.compare.rules.base import Hit, Pair, hit, is_jinja
from pbdebug.model import Interpreter

VARIABLE = "ansible_python_interpreter"
_MISSING = re.compile(r"(?i)not found|no such file|permission denied")


def text(interpreter: Interpreter) -> str:
    return " ".join(f"'{word}'" if " " in word else word for word in interpreter.argv)


def check(pair: Pair) -> Iterator[Hit]:
    first, second = (trace.interpreter for trace in pair.traces)
    if first and second:
        if first.argv != second.argv:
            yield from _compare(pair, first, second)
    elif (side := pair.lone_fault("connection")) is not None:
        own, fault = pair.traces[side].interpreter, pair.traces[side].fault
        if (
            own
            and fault
            and _MISSING.search(fault.text)
            and ("python" in fault.text or text(own) in fault.text)
        ):
            yield hit(
                "interpreter-needed",
                f"{pair.title(side)} needs Python for a task that runs no module",
                "interpreter",
                [text(own) or "discovery" if each == side else None for each in (0, 1)],
                evidence=pair.errors(),
                cause="Vanilla runs this command through ssh alone. Mitogen must first start Python on the target, and it is not there.",
                fix="Install Python in a first play that has `strategy: linear`, or point ansible_python_interpreter at one that exists.",
                **pair.setting(VARIABLE),
            )


def _compare(pair: Pair, first: Interpreter, second: Interpreter) -> Iterator[Hit]:
    both = (first, second)
    values = [text(each) or "unknown until discovery" for each in both]
    evidence = [
        f"{label}: {value} (from {each.source})"
        for label, value, each in zip(pair.labels, values, both, strict=True)
    ]
    discovered = [each.source == "discovery" for each in both]
    where = pair.setting(VARIABLE)
    if discovered[0] != discovered[1]:
        side = discovered.index(True)
        yield hit(
            "interpreter-ignored",
            f"{pair.title(side)} ignores the interpreter that you chose",
            "interpreter",
            values,
            evidence=evidence,
            cause=f"{both[1 - side].source} names an interpreter, but {pair.name(side)} discovers its own.",
            fix="Set the variable ansible_python_interpreter instead, or upgrade Mitogen: it reads the configuration from 0.3.20.",
            note=not both[side].argv,  # discovery may yet find the same one
            **where,
        )
    elif not (first.argv and second.argv):
        return
    elif " ".join(first.argv).split() == " ".join(second.argv).split():
        whole = int(len(second.argv) < len(first.argv))
        yield hit(
            "interpreter-split",
            f"{pair.title(whole)} takes the interpreter and its arguments as one path",
            "interpreter",
            values,
            evidence=evidence,
            cause=f"The interpreter has spaces in it. {pair.title(1 - whole)} splits it into words; {pair.name(whole)} looks for one file with that whole name.",
            fix="Name the interpreter alone, and move variables to `environment:` or arguments to a wrapper script.",
            **where,
        )
    else:
        cause = "The sides read the interpreter from different places."
        if any(map(is_jinja, values)):
            cause = "The interpreter is a template, and one side uses its raw text."
        elif all(discovered):
            cause = "Each side discovered its own. Mitogen keeps what it found for the first delegate of a loop, and uses it for the rest."
            cause = (
                cause
                if pair.traces[0].delegate
                else "Each side discovered its own, and they chose differently."
            )
        yield hit(
            "interpreter-differs",
            "The sides run a different Python",
            "interpreter",
            values,
            evidence=evidence,
            cause=cause,
            fix=f"Set {VARIABLE} to a literal path for {pair.traces[0].delegate or 'this host'}.",
            keys=(cause,),
            **where,
        )
