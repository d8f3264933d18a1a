"""The `when` that has skipped a task, or let it run: its text, its place, and what it stands on."""

from __future__ import annotations

from typing import NamedTuple

from pbdebug.causes.answers import brief
from pbdebug.causes.documents import split
from pbdebug.causes.graph import Graph
from pbdebug.causes.values import Value
from pbdebug.model import Step
from pbdebug.model.causes import Link
from pbdebug.probe import jinja
from pbdebug.probe.rows import Clause


class Condition(NamedTuple):
    text: str
    where: str
    #: The block, import or role that it is written on, or "" for the task itself.
    holder: str
    #: What it has read. The last is the one at which Jinja stopped.
    values: list[Value]

    @property
    def link(self) -> Link:
        whose = f"The condition of the {self.holder}" if self.holder else "Its condition"
        return Link(f"{whose}, {brief(self.text, 100)}, is false.", self.where)


def _written(graph: Graph, task: Step) -> list[tuple[str, str, str]]:
    """Text, place and holder of each condition that applies to the task, the outermost first."""
    found = []
    places = [f.where for f in task.stack if f.kind in ("import", "role") and f.where]
    for where in (*places, task.where):
        path, line = split(where)
        for fields in graph.document(path).around(line):
            action = next((k for k in map(str, fields) if k == "block" or "import_" in k), "")
            holder = "" if fields == graph.keywords(task) else action.rpartition(".")[2]
            if "when" in fields and (holder or where == task.where):
                found += [(text, f"{path}:{n}", holder) for n, text in fields["when"].texts()]
    return found


def _at(graph: Graph, where: str) -> tuple[str, str] | None:
    """The text of a condition at that line, and what it is written on."""
    path, line = split(where)
    for fields in reversed(graph.document(path).around(line)):
        texts = (
            [pair for pair in fields["when"].texts() if pair[0] <= line] if "when" in fields else []
        )
        if texts and line - texts[-1][0] <= len(texts[-1][1]) // 20:
            return texts[-1][1], "role" if "role" in fields else "import_playbook"
    return None


def _whens(graph: Graph, step: int, host: int) -> list[tuple[str, str, str]]:
    """As `_written`, with those of a role's entry, which only the task's reads lead to."""
    reads = [r for r in graph.flow(step, host).reads if r.in_condition]
    written = _written(graph, graph.steps[step])
    for where in dict.fromkeys(each.where for each in reads):
        is_near = any(
            split(w)[0] == split(where)[0] and 0 <= split(where)[1] - split(w)[1] <= len(t) // 20
            for t, w, _ in written
        )
        if not is_near and (found := _at(graph, where)):
            written.insert(0, (found[0], where, found[1]))
    return written


def every(graph: Graph, step: int, host: int) -> list[Clause]:
    """Of any keyword, and not evaluated."""
    task = graph.steps[step]
    found = [("when", *each) for each in _whens(graph, step, host)]
    fields = {**graph.keywords(task), **(graph.arguments(task) if task.module == "assert" else {})}
    for keyword in ("that", "until", "failed_when", "changed_when"):
        texts = fields[keyword].texts() if keyword in fields else ()
        found += [(keyword, text, f"{task.path}:{line}", "") for line, text in texts]
    words = {"yes": "true", "no": "false", "on": "true", "off": "false"}
    return [
        Clause(
            keyword,
            words.get(text.lower()) or jinja.without_braces(text.strip()),
            where,
            "",
            [],
            0,
            bool(holder),
        )
        for keyword, text, where, holder in found
    ]


def of(graph: Graph, step: int, host: int) -> list[Condition]:
    """Those that the task has tried, in order."""
    reads = [r for r in graph.flow(step, host).reads if r.in_condition]
    written, conditions = _whens(graph, step, host), []
    for text, where, holder in written:
        names = jinja.free_names(jinja.braced(text))
        own = [
            r
            for r in reads
            if (r.name in names or (r.host and "hostvars" in names))
            and split(r.where)[0] == split(where)[0]
        ]
        own = (
            [r for r in own if 0 <= split(r.where)[1] - split(where)[1] <= len(text) // 20]
            if len(written) > 1
            else own
        )
        values = [Value.of(graph, step, host, each, next(iter(each.items), -1)) for each in own]
        if values or not names:
            conditions.append(Condition(text, where, holder, values))
    return conditions


def that_skipped(graph: Graph, step: int, host: int) -> Condition | None:
    results, tried = graph.results(step, host), of(graph, step, host)
    if (
        not any("Conditional" in str(each.get("skip_reason")) for each in results)
        and graph.steps[step].module != "meta"
    ):
        return None
    # Up to 2.14 the result does not name it. Ansible stops at the first that is false.
    named = next(
        (str(each["false_condition"]) for each in results if "false_condition" in each), ""
    )
    same = [each for each in tried if each.text.strip().lower() == named.strip().lower()]
    never = [each for each in tried if each.text.lower() in ("false", "no")]
    unplaced = [Condition(named, graph.steps[step].where, "", [])] if named else []
    return next(iter(same or never or unplaced or tried[-1:]), None)
