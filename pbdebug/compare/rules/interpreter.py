"""Which Python each side really starts."""

from __future__ import annotations

import re
from collections.abc import Iterator

from pbdebug.compare.rules.base import LIKELY, SHOWN, UNKNOWN, Hit, Pair, hit, is_jinja
from pbdebug.model import Interpreter

VARIABLE = "ansible_python_interpreter"
_SYSTEM = re.compile(r"(?:/usr)?/(?:bin|libexec)/(?:platform-)?python([\d.]+)?")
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
        named = own and (own.argv or ["python"])[0]
        said = fault.text.splitlines() if fault and pair.mitogen == side else []
        if own and named and any(named in line and _MISSING.search(line) for line in said):
            yield hit(
                "interpreter-needed",
                f"{pair.title(side)} needs Python for a task that runs no module",
                "interpreter",
                [text(own) or "discovery" if each == side else None for each in (0, 1)],
                evidence=pair.errors(),
                cause="Vanilla runs this command through ssh alone. Mitogen must first start Python on the target, and the error says that it cannot.",
                certainty=SHOWN if own.argv else LIKELY,
                fix="Install Python in a first play that has `strategy: linear`, or point ansible_python_interpreter at one that exists.",
                **pair.setting(VARIABLE),
            )


def _one_python(pair: Pair, first: Interpreter, second: Interpreter) -> bool:
    seen = [trace.target and trace.target.state.get("python") for trace in pair.traces]
    if not (len(first.argv) == len(second.argv) == 1):
        return False
    if all(seen):
        return seen[0] == seen[1]
    if first.real and second.real:
        return first.real == second.real
    found = [_SYSTEM.fullmatch(each.argv[0]) for each in (first, second)]
    versions = sorted(each[1] or "" for each in found if each)
    return len(versions) == 2 and f"{versions[1]}.".startswith(
        f"{versions[0]}." if versions[0] else ""
    )


def _kept_from_first_delegate(pair: Pair) -> bool:
    if pair.mitogen is None:
        return False
    now = pair.traces[pair.mitogen]
    return any(
        (trace := item[pair.mitogen])
        and trace.delegate != now.delegate
        and trace.interpreter == now.interpreter
        for item in pair.earlier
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
    if first.ansibles_own and second.ansibles_own:
        yield hit(
            "interpreter-differs",
            "Each side runs local modules on its own Python",
            "interpreter",
            values,
            evidence=evidence,
            cause="The host uses the Python that runs Ansible, and the two runs were made in different environments.",
            certainty=SHOWN,
            fix="Nothing to change.",
            note=True,
            **where,
        )
    elif _one_python(pair, first, second) and not pair.felt:
        yield hit(
            "interpreter-differs",
            "The sides name Python differently",
            "interpreter",
            values,
            evidence=evidence,
            cause="These look like two names of one Python, and no result differs.",
            certainty=LIKELY,
            fix=f"Nothing to change. To make sure, set {VARIABLE}.",
            note=True,
            **where,
        )
    elif discovered[0] != discovered[1]:
        side = discovered.index(True)
        yield hit(
            "interpreter-ignored",
            f"{pair.title(side)} ignores the interpreter that you chose",
            "interpreter",
            values,
            evidence=evidence,
            cause=f"{both[1 - side].source} names an interpreter, but {pair.name(side)} discovers its own.",
            certainty=SHOWN if pair.mitogen == side else LIKELY,
            fix="Set the variable ansible_python_interpreter."
            + (
                " Or upgrade Mitogen: it reads the configuration from 0.3.20."
                if pair.mitogen == side
                else ""
            ),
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
            certainty=SHOWN,
            fix="Name the interpreter alone, and move variables to `environment:` or arguments to a wrapper script.",
            **where,
        )
    else:
        cause, certainty = "The cause is not known.", UNKNOWN
        if is_jinja(values[0]) != is_jinja(values[1]):
            cause, certainty = (
                "The interpreter is a template, and one side uses its raw text.",
                SHOWN,
            )
        elif all(discovered) and _kept_from_first_delegate(pair):
            cause = (
                "Mitogen keeps the interpreter that it found for an earlier delegate of the loop."
            )
            certainty = LIKELY
        elif all(discovered):
            cause, certainty = "Each side discovered its own, and they chose differently.", SHOWN
        yield hit(
            "interpreter-differs",
            "The sides run a different Python",
            "interpreter",
            values,
            evidence=evidence,
            cause=cause,
            fix=f"Set {VARIABLE} to a literal path for {pair.traces[0].delegate or 'this host'}.",
            certainty=certainty,
            keys=(cause,),
            **where,
        )
