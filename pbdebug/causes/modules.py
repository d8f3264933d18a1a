"""A module that has failed, or a host that cannot be reached. Most often the playbook is not at fault."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from pbdebug.causes import elsewhere, misspelling, on_the_host, settings, suspects, types
from pbdebug.causes.answers import LIKELY, SHOWN, Answer, blame, first, name
from pbdebug.causes.graph import Graph
from pbdebug.causes.values import ABSENT, Value, read_by, upstream
from pbdebug.model.causes import Link
from pbdebug.probe.terms import ON_THE_CONTROLLER

_UNKNOWN_ARGUMENT = re.compile(
    r"Unsupported parameters for \(\S+\) module: (\w+)|Invalid options for \S+: (\w+)"
)
_BAD_ARGUMENT = re.compile(
    r"value of (\w+) must be|argument '?(\w+)'? is of type|(mode) must be in octal"
)
_NO_ARGUMENT = re.compile(
    r"missing required arguments: .*|parameters are mutually exclusive: .*|\w+(?: \(or \w+\))? is required"
)
_NO_FILE = re.compile(r"Could not find or access '([^']+)'")
_NO_FILE_FOR_A_LOOKUP = re.compile(
    r"Unable to access the file '([^']+)'|could not locate file in lookup: (\S+?)\.?(?:\s|$)"
    r"|the template file (\S+) could not be found for the lookup"
)
_NO_PYTHON = re.compile(
    r"module interpreter '([^']+)' was not found|(\S*python[\d.]*): (?:not found|No such file)"
)
_CONNECTION = (
    "ansible_host",
    "ansible_port",
    "ansible_user",
    "ansible_connection",
    "ansible_ssh_private_key_file",
)


def _is_quoted(value: Value, message: str) -> bool:
    shown = value.rendered
    if shown is ABSENT or isinstance(shown, dict | list):
        return False
    text = str(shown).strip()
    return len(text) > 1 and bool(
        re.search(rf"(?<![A-Za-z0-9]){re.escape(text)}(?![A-Za-z0-9])", message)
    )


def _in_argument(graph: Graph, step: int, host: int, item: int, argument: str) -> list[Value]:
    task = graph.steps[step]
    field = graph.arguments(task).get(argument) or graph.call(task)
    texts = " ".join(text for _, text in field.texts()) if field else ""
    return [
        each for each in read_by(graph, step, host, item) if re.search(rf"\b{each.name}\b", texts)
    ]


def _missing_file(graph: Graph, step: int, host: int, item: int, wanted: str) -> Answer:
    task, files = graph.steps[step], graph.history.project_files()
    argument = next((key for key in ("src", "file") if key in graph.arguments(task)), "")
    origin = Link(
        f"It looks for {wanted} on the controller.",
        graph.keyword_at(task, argument) if argument else graph.call_at(task),
    )
    values, last = _in_argument(graph, step, host, item, argument), os.path.basename(wanted)
    if answer := suspects.broken_result(values) or suspects.surprising(values):
        return answer.via(origin)
    if on_the_host.writers(graph, step, host, os.path.normpath(wanted)):
        return blame(
            f"An earlier task made {wanted} on the host, and {task.module} looks on the controller.",
            origin,
            "Add remote_src: true.",
        )
    near = misspelling.nearest(last, map(os.path.basename, files))
    found = [path for path in files if os.path.basename(path) in (last, near, last + ".j2")]
    wanted = wanted.removeprefix(graph.run.directory.rstrip("/") + "/")
    origin = origin._replace(text=f"It looks for {wanted} on the controller.")
    lead = f"There is no {wanted} where {task.module} looks." + (
        f" The project has {found[0]}." if found else ""
    )
    if not any(os.path.basename(path) == last for path in found) and (
        answer := suspects.written_out(values)
    ):
        return answer.via(origin).after(lead)
    return blame(lead, origin, f"Correct the name at {origin.where}, or move the file.")


def on_the_controller(graph: Graph, step: int, host: int, item: int, message: str) -> Answer | None:
    """A file that a lookup has not found."""
    found = _NO_FILE_FOR_A_LOOKUP.search(message)
    return found and _missing_file(graph, step, host, item, found[found.lastindex or 0])


def _refused_argument(graph: Graph, step: int, host: int, item: int, message: str) -> Answer | None:
    task = graph.steps[step]
    if found := _UNKNOWN_ARGUMENT.search(message):
        argument = found[found.lastindex or 0]
        near = misspelling.nearest(argument, re.findall(r"\w+", message.partition("include:")[2]))
        is_keyword = argument in (
            "when",
            "register",
            "notify",
            "become",
            "loop",
            "tags",
            "with_items",
            "delegate_to",
            "changed_when",
        )
        fix = (
            "It is a keyword of the task, so indent it like the task's name."
            if is_keyword
            else f"Write {near}."
            if near
            else "Remove it."
        )
        origin = Link(f"{argument} is given here.", graph.keyword_at(task, argument))
        return blame(
            f"{task.module} has no argument {argument}.",
            origin,
            fix,
            SHOWN if argument in graph.arguments(task) else LIKELY,
        )
    if found := _BAD_ARGUMENT.search(message):
        argument = found[found.lastindex or 0]
        origin, values = (
            Link(f"{task.module} refuses this {argument}.", graph.keyword_at(task, argument)),
            _in_argument(graph, step, host, item, argument),
        )
        respelled = first(
            types.not_text(each).via(*each.way_here)
            for each in upstream(values)
            if types.is_respelled(each)
        )
        answer = (
            on_the_host.wrong_mode(graph, step, host)
            or respelled
            or suspects.surprising(values)
            or suspects.written_out(values)
        )
        return (
            answer.via(origin)
            if answer
            else blame(origin.text, origin, f"Correct {argument} at {origin.where}.")
        )
    if found := _NO_FILE.search(message):
        return _missing_file(graph, step, host, item, found[1])
    if (found := _NO_ARGUMENT.match(message)) and not read_by(graph, step, host, item):
        return blame(
            f"{task.module} says: {found[0]}.",
            Link("Its arguments are here.", graph.call_at(task)),
            "Correct the task's arguments.",
        )
    return None


def _by_a_value(values: list[Value], message: str) -> Answer | None:
    """A value that the message quotes, and that has something wrong with it."""
    for value in filter(types.is_respelled, upstream(values)):
        # As in python3.1, a number may follow a word.
        if _is_quoted(value, message) or re.search(
            rf"[a-z]{re.escape(str(value.raw))}(?![\w.])", message
        ):
            return types.not_text(value).via(*value.way_here)
    is_none = re.search(r"\bNone\b|''|\"\"|//|empty|required|missing", message)
    return suspects.surprising(
        values, lambda each: _is_quoted(each, message) or bool(each.raw is None and is_none)
    )


def _through_a_file(graph: Graph, step: int, host: int, message: str) -> Iterator[Answer | None]:
    named = [os.path.normpath(each.path) for each in graph.flow(step, host).paths]
    for path in dict.fromkeys([*on_the_host.paths_of(graph, step, host, message), *named][:5]):
        for number in on_the_host.writers(graph, step, host, path)[:1]:
            values, writer = read_by(graph, number, host), graph.steps[number]
            answer = suspects.broken_result(values) or _by_a_value(values, message)
            yield answer and answer.guessed.via(Link(f"{name(writer)} wrote {path}.", writer.where))


def failed(graph: Graph, step: int, host: int, item: int, message: str) -> Answer:
    values = read_by(graph, step, host, item)
    answer = _refused_argument(graph, step, host, item, message)
    if (
        answer is None
        and _NO_PYTHON.search(message)
        and "module_stderr" in str(graph.results(step, host))
    ):
        chosen = Value(graph, step, host, "", "ansible_python_interpreter", ())
        if chosen.where or chosen.option:
            fix = "Name a Python that the host has, or remove the setting."
            answer = blame("The host has no Python at the path that was set.", chosen.link, fix)
    if answer is None:
        found = (
            suspects.broken_result(values)
            or _by_a_value(values, message)
            or on_the_host.explain(graph, step, host, message)
            or first(_through_a_file(graph, step, host, message))
            or on_the_host.waiting_handler(graph, step, host, message)
            or (
                settings.ignored(graph, "become")
                if re.search(r"(?i)permission denied|not permitted|be root", message)
                else None
            )
        )
        answer = found and found.guessed
    if answer:
        return answer
    quoted = [
        each
        for each in upstream(values)
        if _is_quoted(each, message) and each.where and not each.inputs
    ]
    quoted.sort(key=lambda each: -len(str(each.rendered)))  # a short one may be there by chance
    task = graph.steps[step]
    is_local = task.module in ON_THE_CONTROLLER or task.module.startswith("include")
    return Answer(
        ""
        if is_local
        else "The host gave that answer, and pbdebug has found no mistake in the playbook behind it.",
        tuple(each.link for each in quoted[:2]),
    )


def unreachable(graph: Graph, step: int, host: int, message: str) -> Answer:
    variables = graph.variables(step, host)
    for wanted in (each for each in _CONNECTION if each not in variables):
        near = misspelling.nearest(wanted, variables)
        for site in elsewhere.unread(graph, near)[:1] if near else ():
            return misspelling.in_the_definition(wanted, site.name, site.where)
    names = (
        ("host_key_checking",)
        if "Host key" in message
        else ("remote_user", "private_key_file")
        if "denied" in message
        else ("remote_port",)
    )
    return settings.ignored(graph, *names) or Answer(
        "pbdebug has found no mistake in the playbook behind that."
    )
