"""Links a module's failure to an earlier task, through a path on the host. Such a link is a guess."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from pbdebug.causes import absent, misspelling, results, types
from pbdebug.causes.answers import Answer, blame, first, name
from pbdebug.causes.graph import Graph, play_of
from pbdebug.causes.values import ABSENT, Value, read_by
from pbdebug.model import Step
from pbdebug.model.causes import Link
from pbdebug.probe import jinja
from pbdebug.store import handlers

_MISSING = re.compile(
    r"(?i)no such file|does not exist|doesn't exist|not found|is absent|cannot (?:stat|open|access|find)|can't open|unable to change directory|missing|must be an existing"
)
_FORBIDDEN = re.compile(
    r"(?i)permission|not executable|\bmode\b|writ(?:e)?able|readable|not permitted|too open|exit status 126"
)
_PATH = re.compile(r"""(?<![\w:/])/[^\s'":,;()]+""")
_MAKES = ("dest", "path", "creates")


def paths_of(graph: Graph, step: int, host: int, message: str) -> list[str]:
    """Those that the message names, whole or by their last part, with the folders that they need."""
    named = [each.path for each in graph.flow(step, host).paths]
    said = [path.rstrip(".") for path in _PATH.findall(message)]
    said += [
        path
        for path in named
        if re.search(rf"(?<![\w.-]){re.escape(os.path.basename(path))}(?![\w-])", message)
    ]
    return list(dict.fromkeys(map(os.path.normpath, said or named)))


def writers(graph: Graph, step: int, host: int, path: str) -> list[int]:
    """The host's earlier steps that name the path, the latest first. Only those that may are read."""
    last = os.path.basename(path)
    return [
        number
        for number in reversed(graph.steps_of(host, step))
        if graph.status(number, host) != "skipped"
        and graph.steps[number].module not in ("debug", "set_fact", "assert")
        and any(
            each.how != "read" and last in each.path and os.path.normpath(each.path) == path
            for each in graph.flow(number, host).paths
        )
    ]


def _would_make(graph: Graph, task: Step, scope: Value, path: str) -> bool:
    """From its text, as a task that has not run has rendered nothing."""
    arguments, call = graph.arguments(task), graph.call(task)
    if task.module in ("stat", "slurp", "wait_for", "lineinfile", "replace", "find") or (
        arguments.get("state") and arguments["state"].text == "absent"
    ):
        return False
    for text in filter(None, (arguments[key].text for key in _MAKES if key in arguments)):
        made = scope.render(text) if jinja.is_template(text) else text
        if made is ABSENT and text.endswith("/" + os.path.basename(path)):
            return True
        if made is not ABSENT and os.path.normpath(str(made)) == path:
            return True
    writes = rf"(?:>|touch|mkdir|cp|mv|tee|-o)\s.*/{re.escape(os.path.basename(path))}(?![\w.-])"
    return task.module in ("shell", "command") and bool(
        call and any(re.search(writes, text) for _, text in call.texts())
    )


def _not_made(graph: Graph, step: int, host: int, path: str) -> Iterator[Answer | None]:
    own, where = graph.steps[step], graph.hosts[host]
    for number in writers(graph, step, host, path)[:1]:
        task, sent = graph.steps[number], graph.sent(number, host)
        yield results.hidden_failure(graph, number, host)
        if any(
            each.get("state") == "absent" or str(each.get("cmd", "")).startswith(("rm ", "mv "))
            for each in sent
        ):
            origin = Link(f"{name(task)} removes it.", task.where)
            yield blame(
                f"{name(task)} had removed {path}.",
                origin,
                "Move that task after this one, or narrow it.",
            )
        if delegate := next(
            (each["(delegate)"] for each in sent if each.get("(delegate)", where) != where), None
        ):
            origin = Link(
                f"{name(task)} made it on {delegate}.", graph.keyword_at(task, "delegate_to")
            )
            yield blame(
                f"{name(task)} made {path} on {delegate}, and not on {where}.",
                origin,
                "Make it on the host that needs it.",
            )
        return
    scope = Value(graph, step, host, "", "", ())
    for task in (
        each
        for each in graph.tasks
        if each.where != own.where and _would_make(graph, each, scope, path)
    ):
        makes = Link(f"{name(task)} would make {path}.", task.where)
        why = None if task.handler else absent.not_run(graph, task, where)
        if task.handler or (why and why.origin and why.origin.where == own.where):
            when = (
                "is a handler, and handlers run only at the end of the play"
                if task.handler
                else "comes later"
            )
            fix = (
                "Add meta: flush_handlers before this task."
                if task.handler
                else "Move it before this task."
            )
            yield blame(f"{name(task)} makes {path}, but it {when}.", makes, fix)
        yield why and why.via(makes).after(f"{name(task)} would have made {path}, and did not run.")


def _made_beside(graph: Graph, step: int, host: int, path: str) -> Answer | None:
    """An earlier task has written nearly that path."""
    for number in reversed(graph.steps_of(host, step)):
        for made in (each.path for each in graph.flow(number, host).paths if each.how == "write"):
            parts = [
                p
                for p in zip(os.path.normpath(made).split("/"), path.split("/"), strict=False)
                if p[0] != p[1]
            ]
            is_alike = len(parts) == 1 and made.count("/") == path.count("/")
            if is_alike and (
                misspelling.nearest(parts[0][0], parts[0][1:])
                or len({os.path.splitext(p)[0] for p in parts[0]}) == 1
            ):
                task, own = graph.steps[number], graph.steps[step]
                wrote = Link(f"{name(task)} wrote {made}.", _line_with(graph, task, parts[0][0]))
                reads = Link(f"This looks for {path}.", _line_with(graph, own, parts[0][1]))
                pair = (
                    (wrote, reads)
                    if misspelling.reads_better(graph, parts[0][1], parts[0][0])
                    else (reads, wrote)
                )
                return blame(
                    f"{name(task)} wrote {made}, which differs from the path that this task wants.",
                    pair[0],
                    "Use one path in both.",
                    more=[pair[1]],
                )
    return None


def _line_with(graph: Graph, task: Step, word: str) -> str:
    mentions = graph.mentions(word)
    own = [
        each
        for each in mentions
        if each.startswith(task.path + ":")
        and task.line <= int(each.rpartition(":")[2]) <= task.end
    ]
    return next(iter(own or (mentions if len(mentions) == 1 else [])), task.where)


def wrong_mode(graph: Graph, step: int, host: int) -> Answer | None:
    """Whether the step has given its module a mode in decimal."""
    task = graph.steps[step]
    mode, field = (
        next((each["mode"] for each in graph.sent(step, host) if "mode" in each), None),
        graph.arguments(task).get("mode"),
    )
    if field is None or type(mode) is not int:
        return None
    given = Link(
        f"{name(task)} is given the mode {mode}, which is {mode:04o} in octal.",
        f"{task.path}:{field.line}",
    )
    if types.is_decimal_mode(mode, field.text):
        return types.decimal_mode(mode, given, f"The mode of {name(task)}")
    for value in (each.source for each in read_by(graph, step, host) if each.source.raw == mode):
        if value.written and types.is_decimal_mode(mode, value.written.text):
            return types.decimal_mode(mode, value.link, value.label).via(given, *value.way_here)
    return None


def _set_its_mode(graph: Graph, step: int, host: int, path: str, message: str) -> Answer | None:
    for each in (path, os.path.dirname(path)):
        for number in writers(graph, step, host, each):
            task, sent = graph.steps[number], next(iter(graph.sent(number, host)), {})
            if answer := wrong_mode(graph, number, host):
                return answer
            mode = next(
                (r["mode"] for r in reversed(graph.results(number, host)) if "mode" in r),
                sent.get("mode"),
            )
            if (
                each == path
                and path in message
                and mode
                and task.module in ("copy", "template", "file", "get_url")
            ):
                values = [
                    v.source
                    for v in read_by(graph, number, host)
                    if "mode" in sent and v.rendered == sent["mode"]
                ]
                gave = Link(
                    f"{name(task)} left {path} with the mode {mode}.",
                    graph.keyword_at(task, "mode"),
                )
                origin = values[0].link if values and values[0].where else gave
                answer = blame(
                    gave.text, origin, f"Give it the mode that it needs at {origin.place}."
                )
                return answer if origin is gave else answer.via(gave)
    return None


def explain(graph: Graph, step: int, host: int, message: str) -> Answer | None:
    paths = paths_of(graph, step, host, message)[:5]
    found = None
    if _FORBIDDEN.search(message):
        found = wrong_mode(graph, step, host) or first(
            _set_its_mode(graph, step, host, p, message) for p in paths
        )
    if _MISSING.search(message) and not found:
        found = first(each for path in paths for each in _not_made(graph, step, host, path))
        found = found or first(_made_beside(graph, step, host, path) for path in paths)
    # A file that is there may still be empty or half written.
    found = found or first(
        results.hidden_failure(graph, n, host)
        for path in paths
        for n in writers(graph, step, host, path)[:1]
        if path in message
    )
    return found and found.guessed


def waiting_handler(graph: Graph, step: int, host: int, message: str) -> Answer | None:
    """A handler that has been notified and has yet to run, and that works on what the failure names."""
    words = {os.path.basename(path) for path in paths_of(graph, step, host, message)}
    for each in handlers.notifications(graph.summary):
        if each.by < step and host in each.hosts and (each.ran is None or each.ran > step):
            for task in (
                t
                for t in graph.tasks
                if t.answers(each.name) and play_of(t) == play_of(graph.steps[step])
            ):
                call = graph.call(task)
                named = (
                    {
                        os.path.basename(word)
                        for _, text in call.texts()
                        for word in text.split()
                        if "/" in word
                    }
                    if call
                    else set()
                )
                service = graph.arguments(task).get("name")
                if words & named or (
                    service
                    and service.text
                    and re.search(rf"\b{re.escape(service.text)}\b", message)
                ):
                    notifier = graph.steps[each.by]
                    origin = Link(
                        f"{name(notifier)} has notified {name(task)}, which has not run yet.",
                        graph.keyword_at(notifier, "notify"),
                    )
                    return blame(
                        f"The handler {name(task)} has not run yet: handlers run at the end of the play.",
                        origin,
                        "Add meta: flush_handlers before the task that failed.",
                    )
    return None
