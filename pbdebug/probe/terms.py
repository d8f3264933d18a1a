"""The names, marks and lists that mean the same in the probe and in pbdebug."""

from __future__ import annotations

import re
from typing import Any, Literal, NewType

Json = Any
EngineName = Literal["vanilla", "mitogen"]
Way = Literal["retry", "fresh", "fork", "vanilla"]
#: A secret in clear. It may be held in memory, and written nowhere.
Clear = NewType("Clear", str)

#: What stands for a secret: the name of its variable where that is known, and a keyed digest.
TOKEN = re.compile(r"<secret:(?:[A-Za-z0-9_]+_)?[0-9a-f]{6}>")
#: The keys of a failed result that say what went wrong. Ansible prints them.
PRINTED_OF_A_FAILURE = (
    "msg",
    "censored",
    "reason",
    "message",
    "rc",
    "stdout",
    "stderr",
    "module_stdout",
    "module_stderr",
)

#: Module to the arguments that end up in a file. Those in brackets are the probe's.
WRITTEN = {
    "template": ("(content)",),
    "copy": ("(content)", "(source file)"),
    "lineinfile": ("line", "value"),
    "blockinfile": ("block", "content"),
    "replace": ("replace",),
    "ini_file": ("value", "values"),
}
#: Among a task's recorded arguments, if it ran with --diff. A report may then show what it writes.
WITH_DIFF = "(diff)"
#: The actions that touch no host. They are never answered from a recording.
ON_THE_CONTROLLER = (
    "add_host",
    "assert",
    "debug",
    "fail",
    "group_by",
    "include_vars",
    "set_fact",
    "set_stats",
    "validate_argument_spec",
)


#: Variables that describe the whole inventory or play. They are recorded once, and not for each host.
ROSTER = (
    "groups",
    "ansible_current_hosts",
    "ansible_failed_hosts",
    "ansible_play_batch",
    "ansible_play_hosts",
    "ansible_play_hosts_all",
    "play_hosts",
)
#: Among a host's recorded variables: the names that `hostvars` lacks; before a name, the other value
#: that `hostvars` has for it; and whether a task had set one of them before the host's first.
NOT_IN_HOSTVARS, IN_HOSTVARS, SET_EARLIER = "(not in hostvars)", "(in hostvars) ", "(set earlier)"
#: Also there: the variables that are facts too, and are left out of the recorded `ansible_facts`.
INJECTED = "(injected)"
#: What JSON cannot tell of a part of a variable, and the positions that lead to that part. template:
#: Ansible would render it. secret: to a secret. key: its key is no text. other: it is some other object.
Mark = tuple[Literal["template", "secret", "date", "datetime", "key", "other"], list[int]]
#: In a predicted ssh command line, for the file in which Ansible would name a key that its agent holds.
IN_THE_AGENT = "<ssh-agent>"
