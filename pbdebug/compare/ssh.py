"""Reads an ssh command line as ssh does: for most options, the first value wins."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator, Mapping, Sequence

from pbdebug.model import Connection, Trace

_TAKE_A_VALUE = "bceilmopBDEFIJLOPQRSwW"
_FIRST_WINS = {"l": "user", "p": "port", "i": "identityfile", "J": "proxyjump", "b": "bindaddress"}
_LAST_WINS = {"S": "controlpath", "F": "configfile", "c": "ciphers", "m": "macs"}
_SWITCHES = {
    "C": ("compression", "yes"),
    "A": ("forwardagent", "yes"),
    "a": ("forwardagent", "no"),
    "4": ("addressfamily", "inet"),
    "6": ("addressfamily", "inet6"),
    "X": ("forwardx11", "yes"),
}
_ADDS_UP = ("identityfile", "certificatefile", "sendenv")
_SYNONYMS = {"true": "yes", "false": "no", "off": "no"}
#: Ansible's own ssh agent keeps its socket and public keys in this folder.
_OF_ONE_RUN = re.compile(r"ansible-local-\w+")
_OPTION = re.compile(r"\s*([^\s=]+)\s*=?\s*(.*?)\s*", re.DOTALL)

#: ssh's own spelling of the options that the engines set, or users often do.
_SPELLED = """AddressFamily BatchMode CheckHostIP Compression ConnectionAttempts ConnectTimeout
ControlMaster ControlPath ControlPersist ForwardAgent GlobalKnownHostsFile HostName IdentitiesOnly
IdentityFile KbdInteractiveAuthentication LogLevel NumberOfPasswordPrompts PasswordAuthentication Port
PreferredAuthentications ProxyCommand ProxyJump PubkeyAuthentication ServerAliveCountMax
ServerAliveInterval StrictHostKeyChecking UpdateHostKeys User UserKnownHostsFile"""
_NAMES = {name.lower(): name for name in _SPELLED.split()}


def spelled(option: str) -> str:
    return _NAMES.get(option, option)


def _flags(words: Sequence[str]) -> Iterator[tuple[str, str]]:
    remaining = iter(words)
    for word in remaining:
        for at, letter in enumerate(word[1:] if word.startswith("-") else "", 2):
            if letter in _TAKE_A_VALUE:
                yield letter, word[at:] or next(remaining, "")
                break
            yield letter, ""


@functools.lru_cache(4096)
def parse_options(words: tuple[str, ...]) -> Mapping[str, str]:
    found: dict[str, str] = {}
    for letter, value in _flags(words):
        name = _FIRST_WINS.get(letter)
        if letter == "o" and (option := _OPTION.fullmatch(value)):
            name, value = option[1].lower(), option[2]
            value = value[1:-1] if len(value) > 1 and value[0] == value[-1] == '"' else value
        if name in _ADDS_UP and name in found:
            found[name] += "" if value in found[name].split() else f" {value}"
        elif name:
            found.setdefault(name, value)
        elif letter in _LAST_WINS:
            found[_LAST_WINS[letter]] = value
        elif letter in _SWITCHES:
            found.update([_SWITCHES[letter]])
    return found


def parse(argv: tuple[str, ...]) -> dict[str, str]:
    """The options of `ssh OPTIONS... HOST`."""
    found = dict(parse_options(argv[1:-1]))
    user, _, host = argv[-1].rpartition("@")
    found.setdefault("hostname", host)
    if user:
        found.setdefault("user", user)
    return found


def effective(*connections: Connection) -> list[dict[str, str]]:
    """Comparable options: as ssh resolved them if it could for all, else as the command lines say."""
    if all(each.resolved for each in connections):
        found = [dict(each.resolved or {}) for each in connections]
    else:
        found = [parse(each.argv) for each in connections]
    return [
        {
            name: _SYNONYMS.get(value.lower()) or _OF_ONE_RUN.sub("ansible-local-*", value)
            for name, value in each.items()
        }
        for each in found
    ]


def machine(trace: Trace) -> str | None:
    """Equal for two traces only if they reach one machine."""
    connection = trace.connection
    if connection is None or not connection.argv:
        return "local" if connection and connection.transport == "local" else trace.delegate
    options = effective(connection)[0]
    return f"{options.get('hostname')}:{options.get('port', '22')}"
