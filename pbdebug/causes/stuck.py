"""The cause of a task that did not end, from a look at its host."""

from __future__ import annotations

from pbdebug.causes.answers import LIKELY, SHOWN, UNKNOWN, Answer, name
from pbdebug.causes.graph import Graph
from pbdebug.model.causes import Link
from pbdebug.probe.rows import Look

_MOST_PROCESSES = 4
#: By kind: why that is bad, what to do, and whether the task is the place to do it.
_ADVICE = {
    "input": (
        "That is a prompt, and under Ansible nobody can see or answer it.",
        "Give the command an option such as --yes, or its answer in `stdin`. --live-output shows the prompt.",
        True,
    ),
    "output": (
        "Ansible reads a command's output until every process has closed it.",
        "Add `>/dev/null 2>&1` to what goes into the background, or start it as a service.",
        True,
    ),
    "lock": ("", "Let that process finish, or end it.", False),
    "socket": (
        "",
        "Check the service at that address. `timeout` on the task limits the wait.",
        False,
    ),
    "connection": ("", "Check the host, its ssh server and the network on the way.", False),
}


def look_at(graph: Graph, step: int, host: int) -> Look | None:
    """The latest that has found something, or else the latest."""
    own = [each for each in graph.looks if each[:2] == (graph.steps[step].key, graph.hosts[host])]
    return next(
        (each for each in reversed(own) if each.kind != "unknown"), own[-1] if own else None
    )


def explain(graph: Graph, step: int, look: Look) -> Answer:
    task = graph.steps[step]
    why, fix, is_the_tasks = _ADVICE.get(look.kind, ("", None, False))
    if "listens on" in look.text:
        fix, is_the_tasks = "Start it as a service, or with `async` and `poll: 0`.", True
    here = Link(f"{name(task)} was still running after {look.seconds} s.", graph.call_at(task))
    tree = [
        Link(f"Process {each.pid}, {each.command}{', ' if each.waiting else ''}{each.waiting}.")
        for each in look.processes[-_MOST_PROCESSES:]
    ]
    # Which process is the task's is told by its command line and its age.
    certainty = UNKNOWN if not fix else SHOWN if look.kind == "connection" else LIKELY
    return Answer(
        f"{look.text} {why}", (here, *tree), here if is_the_tasks else None, fix, certainty
    )
