"""Whether a finished task has changed anything, and on which machine."""

from __future__ import annotations

import re
import shlex
from typing import Any, Literal

from pbdebug.model import Step
from pbdebug.session.resume.past import Entry, reaches_a_host

#: unsure: a command that says `changed_when: false`, as people also write to quieten one that writes.
Effect = Literal["none", "unsure", "some"]
#: As a target: what a run_once task does belongs to no one host.
THE_PLAY = ""
COMMANDS = ("command", "shell", "raw", "script", "win_command", "win_shell")
_GATHERING = re.compile(r"setup|\w+_facts|getent")
_READING = re.compile(
    r"(?:win_)?(?:stat|find|ping|wait_for)|slurp|fetch|wait_for_connection|async_status|pause"
    r"|read_csv|\w+_info"
)
_READING_PROGRAM = re.compile(
    r"(?:cat|cut|date(?= [+]|$)|df|diff|dmesg(?= -T$|$)|du|echo|false|free|getent|[ef]?grep|head|id|ls|lsblk|lsof"
    r"|md5sum|netstat|pgrep|printf|ps|pwd|readlink|sha\d+sum|sleep|stat|tail|test|\[|tr|true|uname|uptime|wc"
    r"|which|whoami|journalctl(?!.*--(?:vacuum|rotate|flush))|systemctl (?:status|show|is-\w+|list-\S+)"
    r"|service \S+ status|docker (?:logs|ps|inspect)|kubectl (?:get|describe|logs))(?: .*)?"
)


def gathers_facts(step: Step) -> bool:
    return bool(_GATHERING.fullmatch(step.module))


def _command_only_reads(sent: dict[str, Any]) -> bool:
    text = str(sent.get("cmd") or shlex.join(map(str, sent.get("argv") or ())))
    text = re.sub(r"2>&1|[12]?> ?/dev/null", "", text)
    parts = [part.split() for part in re.split(r"\|\|?|&&|;|\n", text) if part.strip()]
    programs = (" ".join([words[0].rpartition("/bin/")[2], *words[1:]]) for words in parts)
    return bool(parts and not re.search(r"[>&`]|[$<]\(", text.replace("&&", ""))) and all(
        map(_READING_PROGRAM.fullmatch, programs)
    )


def of(entry: Entry, host: int) -> Effect:
    bit, module = 1 << host, entry.step.module
    if not ((entry.called | entry.cut) & bit and reaches_a_host(entry.step)):
        return "none"
    if gathers_facts(entry.step) or _READING.fullmatch(module):
        return "none"
    sent = [item.sent for item in entry.recorded_items(host) if item.sent is not None]
    if module == "uri" and sent:  # it reports no change, whatever it has asked for
        asks = all(str(each.get("method", "GET")).upper() in ("GET", "HEAD") for each in sent)
        return "none" if asks and not entry.changed & bit else "some"
    if module in ("command", "shell", "raw") and sent and all(map(_command_only_reads, sent)):
        return "none"
    if (entry.changed | entry.failed | entry.rescued | entry.ignored | entry.cut) & bit:
        return "some"
    return "unsure" if module in COMMANDS else "none"


def targets(entry: Entry, host: int, name: str) -> set[str]:
    """The hosts that it has acted on, by name."""
    named = {
        str(item.sent.get("(delegate)", "")) for item in entry.recorded_items(host) if item.sent
    }
    if entry.fingerprint.once:
        return named | {THE_PLAY}
    return {each or name for each in named} or {name}


def is_about_its_host(entry: Entry, host: int) -> bool:
    """As when each host takes itself out of a load balancer."""
    flow = entry.flow(host)
    names = (read.name for read in flow.reads if not read.host) if flow else ()
    own = any(name.startswith(("inventory_hostname", "ansible_")) for name in names)
    return own and not entry.fingerprint.once
