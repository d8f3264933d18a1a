"""Real things for tests to run against: Ansible stacks, an sshd on loopback, and projects."""

from lab.basics import INDEX, KEY, PBDEBUG, ROOT, lacking, rest, until
from lab.projects import Done, Project, contents, leaks, opened
from lab.server import BOB, CAROL, CAROLS_PASSWORD, free_ports, has_accounts, sshd
from lab.stacks import DEFAULT, NEWEST, OLDEST, stack

__all__ = [
    "BOB",
    "CAROL",
    "CAROLS_PASSWORD",
    "DEFAULT",
    "INDEX",
    "KEY",
    "NEWEST",
    "OLDEST",
    "PBDEBUG",
    "ROOT",
    "Done",
    "Project",
    "contents",
    "free_ports",
    "has_accounts",
    "lacking",
    "leaks",
    "opened",
    "rest",
    "sshd",
    "stack",
    "until",
]
