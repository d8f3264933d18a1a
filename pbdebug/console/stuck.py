"""The commands for a task that does not end."""

from __future__ import annotations

from pbdebug.console.state import Console
from pbdebug.console.table import command


def running_host(console: Console, name: str) -> int:
    """The named one; or else the selected one if it is running, or the first that is."""
    if name:
        return console.host_named(name)
    summary, chosen = console.summary, console.cursor.host
    groups = (g for step in summary.steps_with("running") for g in summary.groups(step))
    hosts = [host for group in groups if "running" in group.statuses for host in group.hosts]
    return chosen if chosen in hosts or not hosts else hosts[0]


@command(
    "Inspect",
    "look [HOST]",
    "See, on the host, what the running task is waiting for; only reads",
    "L",
)
def _look(console: Console, name: str) -> str:
    console.debugger.look(host := running_host(console, name))
    console.select(next(iter(console.summary.steps_with("running")), None), host)
    return f"Looking at {console.summary.hosts[host]}, on a second connection."


@command(
    "Mend",
    "give-up [HOST]",
    "End the running task as failed on one host, and let the others go on",
    "F",
)
def _give_up(console: Console, name: str) -> str:
    console.debugger.give_up(host := running_host(console, name))
    return f"Giving up on {console.summary.hosts[host]}. Its result will say what became of its process."
