"""Finds the host names, addresses, users and folders that --anonymize has to hide."""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from pbdebug.model import Trace
from pbdebug.reports.aliases import Aliases
from pbdebug.reports.cells import first_steps, gathered_facts, unprefixed
from pbdebug.session.api import Scope, Session

# Facts and variables, without their ansible_ prefix; then the environment's; then ssh's options.
_USERS = (
    *("user", "ssh_user", "become_user", "remote_user", "user_id"),
    *("USER", "LOGNAME", "SUDO_USER"),
)
_ADDRESSES = (
    *("host", "ssh_host", "hostname", "fqdn", "nodename", "domain"),
    "HOSTNAME",
    "hostkeyalias",
)
_HOMES = ("user_dir", "HOME")
_USER_OPTION = re.compile(
    r"""(?:^|\s)(?:-u\s*|--(?:become-)?user[= ]|(?:-o)?(?:ansible_\w*)?user[= ])["']?([^\s"']+)""",
    re.IGNORECASE,
)
_JUMP_OPTION = re.compile(r"""(?:-J\s*|proxyjump[= ])["']?([^\s"']+)""", re.IGNORECASE)
_DESTINATION = re.compile(r"(?<![\w.-])([\w.-]+)@(?!openssh\.com|libssh\.org)([\w.-]+)")
_DOT_FOLDER = re.compile(r"""(/[^\s"'=]+?)/\.(?:ansible|ssh)(?:_async)?\b""")
_DOTTED = re.compile(r"(?<!\S)[\w-]+(?:\.[\w-]+)+(?!\S)")
_PROXY_HOST = re.compile(
    r"""(?:-W\s*\S+(?:\s+-[a-zA-Z])*\s+([\w][\w.-]*)|([\w][\w.-]*)\s+(?:-W|nc)\s)"""
)


def aliases_for(session: Session) -> Aliases:
    aliases = Aliases()
    summary, run = session.summary, session.summary.run
    for name in itertools.chain(summary.hosts, *(side.recap or () for side in run.sides)):
        aliases.host(name)
    for step, host in _places(session):
        for cell in filter(None, session.cells(step, host)):
            for item in cell.items:
                if item.trace:
                    _learn_trace(aliases, item.trace)
    asked = {(finding.step, finding.host) for finding in summary.findings}
    for step, host in sorted(asked | {(step, host) for host, step in first_steps(session).items()}):
        variables = {each.name: each.rendered for each in session.variables(Scope(step, host))}
        _learn_variables(aliases, variables)
    for _, facts in gathered_facts(session):
        _learn_values(aliases, facts)
    _learn_options(aliases, run.arguments)
    for name, value, _ in run.settings:
        if name.upper().endswith("_USER"):
            aliases.user(value)
        _learn_options(aliases, [value])
    _learn_values(aliases, {name: os.environ.get(name) for name in ("USER", "LOGNAME", "HOME")})
    aliases.address(os.uname().nodename)
    aliases.folder(run.directory, "/project")
    return aliases


def _places(session: Session) -> Iterator[tuple[int, int]]:
    """Every step once for each way it went, every host once, and wherever a finding showed."""
    summary = session.summary
    for step in range(len(summary.steps)):
        yield from ((step, group.hosts.first) for group in summary.groups(step))
    yield from ((step, host) for host, step in first_steps(session).items())
    yield from ((finding.step, finding.host) for finding in summary.findings)


def _learn_trace(aliases: Aliases, trace: Trace) -> None:
    aliases.address(trace.delegate)
    if trace.become:
        aliases.user(trace.become.user)
    for job in (*trace.started, *trace.looked):
        aliases.user(job.account)
        _learn_options(aliases, [job.folder])
    if connection := trace.connection:
        aliases.user(connection.local_user)
        resolved = connection.resolved or {}
        _learn_values(aliases, resolved)
        _learn_options(aliases, connection.argv)
        _learn_options(aliases, [f"{k} {v}" for k, v in resolved.items() if k.startswith("proxy")])
        for option, word in itertools.pairwise(connection.argv):
            if option == "-l":
                aliases.user(word)
        for destination in (*connection.argv[-1:], *connection.via):
            _learn_destination(aliases, destination)


def _learn_destination(aliases: Aliases, destination: str) -> None:
    user, _, host = destination.rpartition("@")
    aliases.user(user)
    aliases.address(host.partition(":")[0] if host.count(":") == 1 else host)


def _learn_options(aliases: Aliases, words: Iterable[str]) -> None:
    text = " ".join(words)
    for user in _USER_OPTION.findall(text):
        aliases.user(user)
    for home in _DOT_FOLDER.findall(text):
        aliases.home(home)
    for hops in _JUMP_OPTION.findall(text):
        for hop in hops.split(","):
            _learn_destination(aliases, hop)
    if "proxycommand" in text.lower():
        proxy = text[text.lower().index("proxycommand") :]
        for user, host in _DESTINATION.findall(proxy):
            aliases.user(user)
            aliases.address(host)
        for host in itertools.chain(_DOTTED.findall(proxy), *_PROXY_HOST.findall(proxy)):
            if host != "ssh":
                aliases.address(host)


def _learn_variables(aliases: Aliases, variables: dict[str, Any]) -> None:
    """A connection variable is often `{{ another }}`, and then the other holds the name."""
    own = {name: value for name, value in variables.items() if name.startswith("ansible_")}
    for name, value in own.items():
        if isinstance(value, str) and (inner := re.fullmatch(r"{{\s*(\w+)\s*}}", value)):
            own[name] = variables.get(inner[1])
    _learn_values(aliases, unprefixed(own))
    _learn_values(aliases, unprefixed(variables.get("ansible_facts")))


def _learn_values(aliases: Aliases, values: Mapping[str, Any]) -> None:
    for names, learn in (
        (_USERS, aliases.user),
        (_ADDRESSES, aliases.address),
        (_HOMES, aliases.home),
    ):
        for name in names:
            learn(values.get(name))
    if isinstance(values.get("env"), Mapping):
        _learn_values(aliases, values["env"])
