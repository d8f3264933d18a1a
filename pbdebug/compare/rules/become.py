"""How each side becomes another user."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator
from typing import Any

from pbdebug.compare import ssh
from pbdebug.compare.rules.base import (
    LIKELY,
    SHOWN,
    UNKNOWN,
    Hit,
    Pair,
    hit,
    is_jinja,
    short_name,
    vanilla_for_this_play,
)
from pbdebug.model import Become, Trace

_LONG = {
    "--login": "-i",
    "--set-home": "-H",
    "--preserve-env": "-E",
    "--stdin": "-S",
    "--non-interactive": "-n",
    "--user": "-u",
    "--prompt": "-p",
    "--role": "-r",
    "--type": "-t",
}
_WITH_VALUE = "ghpCDRrtTuU"
#: How an engine feeds in the password and names the user; no choice of the user's.
_PLUMBING = ("-S", "-n", "-p", "-u")
VARIABLES = {
    "method": "ansible_become_method",
    "user": "ansible_become_user",
    "executable": "ansible_become_exe",
    "flags": "ansible_become_flags",
    "password": "ansible_become_password",
}
_SUDOERS = re.compile(r"not allowed to (?:execute|run)|sudoers|password is required")
_TEMPLATED_SINCE = "0.3.16"


def flags(become: Become) -> list[str]:
    """The flags that change what the task sees, in one spelling and order."""
    words = iter(become.argv[1:])
    if short_name(become.method) not in ("sudo", "doas"):
        return [word for word in words if word != become.user]
    found = set()
    for word in words:
        name, _, value = word.partition("=")
        if name in _LONG and not (value and name == "--preserve-env"):
            word = _LONG[name] + value
        if word.startswith("--") or not word.startswith("-"):
            found.add(word)
            continue
        for at, letter in enumerate(word[1:], 2):
            value = (word[at:] or next(words, "")) if letter in _WITH_VALUE else ""
            if f"-{letter}" not in _PLUMBING:
                found.add(f"-{letter} {value}".strip())
            if letter in _WITH_VALUE:
                break
    return sorted(found)


def login_user(trace: Trace) -> str | None:
    connection = trace.connection
    if connection is None:
        return None
    if connection.argv:
        return ssh.effective(connection)[0].get("user")
    return connection.local_user if connection.transport == "local" else None


def check(pair: Pair) -> Iterator[Hit]:
    first, second = (trace.become for trace in pair.traces)
    evidence = [
        *pair.quote([each.argv if each else () for each in (first, second)]),
        *pair.errors("become"),
    ]
    side = pair.lone_fault("become")
    fault = None if side is None else pair.traces[side].fault
    if side is not None and fault and fault.early:
        other = (first, second)[1 - side]
        values = [fault.text if each == side else other and other.method for each in (0, 1)]
        yield hit(
            "become-crashed",
            f"{pair.title(side)} crashes on the become settings",
            "become",
            values,
            evidence=evidence,
            **_crash(pair, side),
            **pair.setting(VARIABLES["method"], VARIABLES["flags"]),
        )
    elif first and second and bool(first.method) != bool(second.method):
        yield _skipped(pair, first, second, evidence)
    elif first and second and first.method and first.argv and second.argv:
        yield from _settings(pair, first, second, evidence)


def _crash(pair: Pair, side: int) -> dict[str, Any]:
    said = f"{pair.title(side)} fails on these become settings before it runs anything."
    if pair.mitogen != side:
        fix = "Mend the become settings as the error in the evidence says."
        return {"cause": f"{said} The cause is not known.", "fix": fix, "certainty": UNKNOWN}
    return {
        "cause": f"{said} It knows only sudo, su and doas, and only some of sudo's flags.",
        "fix": "Use the short name `sudo`, `su` or `doas` (Mitogen takes qualified names from 0.3.18), with flags among -H, -E, -i, -r and -t. "
        + vanilla_for_this_play(),
        "certainty": LIKELY,
    }


def _skipped(pair: Pair, first: Become, second: Become, evidence: list[str]) -> Hit:
    side = int(bool(first.method))
    used = (first, second)[1 - side]
    harmless = used.user == login_user(pair.traces[side])
    return hit(
        "become-skipped",
        f"{pair.title(side)} runs the task without become",
        "become",
        [f"{each.method} to {each.user}" if each.method else None for each in (first, second)],
        evidence=[*evidence, f"{pair.labels[side]}: no become command"],
        cause=(
            f"The login user is {used.user} already, so one side leaves out {used.method}. Only the environment can differ."
            if harmless
            else f"{pair.title(1 - side)} becomes {used.user}, while {pair.name(side)} stays the login user. Why is not known."
        ),
        certainty=SHOWN if harmless else UNKNOWN,
        fix="Nothing to change."
        if harmless
        else "Set `become` as a plain true or false on the task, with no ansible_become variable against it.",
        note=harmless,
        **pair.setting("ansible_become", VARIABLES["user"]),
    )


def _settings(pair: Pair, first: Become, second: Become, evidence: list[str]) -> Iterator[Hit]:
    programs = [first.argv[0], second.argv[0]]
    split = [
        side
        for side in (0, 1)
        if " " in programs[side] and programs[side].split()[0] == programs[1 - side]
    ]
    if split:
        yield hit(
            "become-split",
            f"{pair.title(split[0])} takes become_exe as one word",
            "executable",
            programs,
            evidence=evidence,
            cause=f"become_exe holds arguments. {pair.title(1 - split[0])} lets a shell split it; {pair.name(split[0])} looks for one program with that whole name.",
            certainty=SHOWN,
            fix="Put the command in a script on the target, and name that script as become_exe.",
            **pair.setting(VARIABLES["executable"]),
        )
        return
    settings: dict[str, list[str | None]] = {
        "method": [short_name(first.method), short_name(second.method)],
        "user": [None if each.user is None else str(each.user) for each in (first, second)],
        "executable": [*programs],
        "password": [first.password, second.password],
    }
    differing = {field: values for field, values in settings.items() if values[0] != values[1]}
    for field, values in differing.items():
        raw = any(map(is_jinja, values))
        yield hit(
            "become-differs",
            f"The sides use a different become {field}",
            field,
            values,
            evidence=evidence,
            cause="It is a template, and one side uses its raw text."
            if raw
            else "The cause is not known.",
            certainty=SHOWN if raw else UNKNOWN,
            fix=f"Set {VARIABLES[field]} to a literal value."
            + (
                f" Or upgrade Mitogen: it renders the become user and executable from {_TEMPLATED_SINCE}."
                if raw and pair.mitogen is not None
                else ""
            ),
            **pair.setting(VARIABLES[field]),
        )
    used = [flags(first), flags(second)]
    if used[0] != used[1] and not differing.keys() & {"method", "executable"}:
        side = int(len(used[1]) <= len(used[0]))
        blamed = pair.mitogen == side
        dropped = (
            " ".join(flag for flag in used[1 - side] if flag not in used[side]) or "their order"
        )
        yield hit(
            "become-flags",
            f"{pair.title(side)} drops the become flags {dropped}",
            "flags",
            [shlex.join(each) for each in used],
            evidence=evidence,
            cause="Mitogen builds its own become command. It gives su and doas no flags, and sudo only -H, -E, -i, -r and -t."
            if blamed
            else "The become commands differ in their flags. Why is not known.",
            certainty=SHOWN if blamed else UNKNOWN,
            fix="Use sudo with those flags (`-i` gives a login shell). " + vanilla_for_this_play()
            if blamed
            else "Set become_flags to the same value for both.",
            **pair.setting(VARIABLES["flags"]),
        )


def unexplained_failure(pair: Pair) -> Iterator[Hit]:
    side = pair.lone_fault("become")
    fault = None if side is None else pair.traces[side].fault
    if side is not None and fault:
        ours = pair.mitogen == side
        cause, fix = (
            "The cause is not known; the error is in the evidence.",
            "Try the command in the evidence by hand.",
        )
        if by_rule := ours and _SUDOERS.search(fault.text):
            cause = "Vanilla has sudo run a shell, and Mitogen has it run Python itself. sudo's answer suggests a sudoers rule that allows only the shell."
            fix = "Allow the target's Python in sudoers."
        yield hit(
            "become-failed",
            f"Become fails under {pair.name(side)} only",
            "become",
            [fault.text if each == side else "succeeded" for each in (0, 1)],
            evidence=[
                *pair.errors("become"),
                *pair.quote([t.become.argv if t.become else () for t in pair.traces]),
            ],
            cause=cause,
            certainty=LIKELY if by_rule else UNKNOWN,
            fix=fix + (f" {vanilla_for_this_play()}" if ours else ""),
        )
