"""The commands that answer why a task did what it did, and what it would do."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from pbdebug.console import wording
from pbdebug.console.state import Console
from pbdebug.console.table import command
from pbdebug.model import HostSet, UsageError, outcome
from pbdebug.session.api import Clause
from pbdebug.store import handlers

_SLOWEST = 10


def _clauses(clauses: list[Clause]) -> Iterator[str]:
    for each in clauses:
        indent = "  " * each.depth
        place = ", ".join(filter(None, (each.where, ("inherited" if each.inherited else ""))))
        lead = f"{each.keyword}: " if each.depth == 0 else ""
        yield f"{indent}{lead}{each.text}  -> {each.outcome}" + (
            f"  ({place})" if place and not each.depth else ""
        )
        yield from (f"{indent}    {value}" for value in each.values)


@command(
    "Inspect",
    "explain",
    "Show each clause of the task's conditions, with its values; runs no lookup",
    "x",
)
def _explain(console: Console, _: str) -> str:
    at, pause = console.cursor, console.session.status().pause
    statuses = console.summary.behaviour(at.step, at.host).statuses
    is_over = pause is None or at.step < pause.step or pause.kind == "end"
    if is_over and not any(statuses):
        return wording.cause(console.session.why_at(at, "ran"))
    # The values may have changed since, so first say what happened.
    lines = [console.session.why_at(at, "ran").summary] if is_over and "skipped" in statuses else []
    for label, clauses in console.session.explain(console.cursor):
        lines += [f"item {label}:"] if label is not None and clauses else []
        lines += [("  " if label is not None else "") + line for line in _clauses(clauses)]
    if lines and pause and console.cursor.step < pause.step:
        lines.append("These are the values as they are now. `rerun` runs the task with them.")
    return "\n".join(lines) or "This task has no conditions."


@command(
    "Inspect", "preview [--lookups]", "Run the task in check and diff mode, leaving no mark", "v"
)
def _preview(console: Console, flag: str) -> str:
    if flag not in ("", "--lookups"):
        raise UsageError("Usage: preview [--lookups]")
    done = console.debugger.preview(console.cursor, bool(flag))
    return f"On {console.summary.hosts[console.cursor.host]} it would be {wording.outcome(done)}"


@command("Inspect", "render [FILE]", "Show the task's template, or FILE, as it would be written")
def _render(console: Console, file: str) -> str:
    return (
        console.session.render(console.cursor, file).removesuffix("\n") or "It renders to nothing."
    )


@command(
    "Inspect",
    "adhoc MODULE [ARGS]",
    "Run a module with this task's connection, become and variables",
)
def _adhoc(console: Console, line: str) -> str:
    module, _, arguments = line.partition(" ")
    return wording.outcome(console.debugger.adhoc(console.cursor, module, arguments.strip()))


@command(
    "Inspect", "handlers", "List the handlers that are pending or have run, and who notified them"
)
def _handlers(console: Console, _: str) -> str:
    summary = console.summary

    def names(hosts: HostSet) -> str:
        return ", ".join(summary.names(hosts)[:5]) + (
            f" and {len(hosts) - 5:,} more" if len(hosts) > 5 else ""
        )

    shadowed = {each.where: each for each in console.session.absences() if each.kind == "handler"}

    def states(each: handlers.Notified) -> Iterator[tuple[str, HostSet, str]]:
        if each.ran is None:
            yield "pending", each.hosts, ""
            return
        ran, own = summary.steps[each.ran], summary.steps[each.by].path.rpartition("/tasks/")[0]
        for where, lost in shadowed.items():
            if lost.by == ran.where and own and where.startswith(own + "/"):
                yield (
                    "shadowed",
                    each.hosts,
                    f"; {ran.where} has the same name, and ran in place of {where}",
                )
                return
        for group in summary.groups(each.ran):
            status = outcome(group.status) or ""
            if hosts := HostSet(group.hosts & each.hosts):
                yield ("ran" if status in ("ok", "changed") else status), hosts, ""

    lines = [
        f"{state:7} {each.name} on {names(hosts)}, "
        f"notified by '{summary.steps[each.by].name}' ({summary.steps[each.by].where}){more}"
        for each in handlers.notifications(summary)
        for state, hosts, more in states(each)
    ]
    return "\n".join(lines) or "No handler has been notified."


@command("Inspect", "time", "Show where the time went, by task, role and host", "T")
def _time(console: Console, _: str) -> str:
    summary = console.summary
    tasks, roles, hosts = Counter[str](), Counter[str](), Counter[str]()
    for step, seconds in zip(summary.steps, summary.seconds, strict=False):
        role = next(
            (frame.name for frame in reversed(step.stack) if frame.kind == "role"), "(no role)"
        )
        tasks[f"{step.name} ({step.where})"] += round(sum(seconds) * 1000)
        roles[role] += round(sum(seconds) * 1000)
    for host, own in console.session.host_seconds().items():
        hosts[summary.hosts[host]] = round(own * 1000)
    lines = []
    for title, counts in (("task", tasks), ("role", roles), ("host", hosts)):
        slowest = [each for each in counts.most_common(_SLOWEST) if each[1]]
        lines += (
            [
                f"By {title}"
                + (f", the {_SLOWEST} slowest of {len(counts):,}" if len(counts) > _SLOWEST else "")
            ]
            if slowest
            else []
        )
        lines += [
            f"{ms / 1000:8.2f} s {'█' * round(12 * ms / slowest[0][1]):12} {name}"
            for name, ms in slowest
        ]
    return "\n".join(lines) or "No task has run yet."
