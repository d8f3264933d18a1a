"""Walks back from a task that went differently in two runs, along what differs, to the edits behind it."""

from __future__ import annotations

import heapq
import itertools
import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pbdebug.causes import edits
from pbdebug.causes.answers import name, show
from pbdebug.causes.documents import split
from pbdebug.causes.edits import Edit
from pbdebug.causes.graph import Graph, play_of, role_of
from pbdebug.causes.values import ABSENT, EXTRA, FACTS, LOOP, Value
from pbdebug.model import Step, failed
from pbdebug.model.causes import Link
from pbdebug.model.text import without_tokens
from pbdebug.probe.rows import Read

#: A task's step in each run.
Pair = tuple[int | None, int | None]
#: What each kind of link adds to a route. From GUESS on, the recordings do not prove the route.
NEAR, ASIDE, FAR, GUESS = 1, 2, 4, 20
_MOST_TASKS = 60
#: Of a play, block or task: the keys that decide nothing about the tasks inside.
_NO_KEYWORD = re.compile("name|vars|block|rescue|always|handlers|roles|(pre_|post_)?tasks")
_CHOOSE_TASKS = ("--tags", "--skip-tags", "--limit", "--start-at-task", "--inventory")


class Route(NamedTuple):
    cost: int
    edit: Edit
    #: From the symptom back to the edit, without either.
    links: tuple[Link, ...]


class _Lead(NamedTuple):
    """To an edit, or to an earlier task on some host."""

    cost: int
    to: Edit | tuple[Pair, str]
    link: Link | None = None


def _is_same(old: Value, new: Value) -> bool:
    if old.raw is ABSENT and new.raw is ABSENT:
        return bool(old.places) == bool(new.places)
    if old.graph.run.tokens == new.graph.run.tokens != "":
        return bool(old.raw == new.raw and type(old.raw) is type(new.raw))
    return without_tokens(repr(old.raw)) == without_tokens(repr(new.raw))


class TwoRuns:
    def __init__(self, graphs: tuple[Graph, Graph], pairs: Sequence[Pair]) -> None:
        self.graphs, self.edits = graphs, edits.between(graphs)
        self._pairs = [{pair[side]: pair for pair in pairs} for side in (0, 1)]
        self._real = [each for each in self.edits if each.kind == "lines"]

    def pair_of(self, side: int, step: int) -> Pair:
        return self._pairs[side].get(step) or ((step, None), (None, step))[side]

    def _sides(self, pair: Pair, host: str) -> Iterator[tuple[int, Graph, int, int]]:
        """Each run in which the host came to the task, the second first."""
        for side in (1, 0):
            graph, step = self.graphs[side], pair[side]
            number = graph.summary.host_number(host)
            if step is not None and number is not None and graph.status(step, number):
                yield side, graph, step, number

    def _within(self, side: int, path: str, first: int, last: int) -> list[Edit]:
        return [each for each in self._real if each.touches(side, path, first, last)]

    def _option(self, *names: str) -> list[Edit]:
        return [e for e in self.edits if e.kind == "option" and edits.long_name(e.label) in names]

    def _written(self, pair: Pair, cost: int) -> Iterator[_Lead]:
        for side, step in enumerate(pair):
            if step is not None:
                task = self.graphs[side].steps[step]
                found = self._within(side, task.path, task.line, task.end)
                yield from (_Lead(cost, each) for each in found)

    def _around(self, side: int, task: Step) -> Iterator[Edit]:
        """Those in the keywords of its blocks, includes, role entries and play."""
        graph = self.graphs[side]
        for where in (task.where, *(frame.where for frame in task.stack if frame.where)):
            path, line = split(where)
            for fields in graph.document(path).around(line):
                for key, field in fields.items():
                    if not _NO_KEYWORD.fullmatch(str(key)):
                        last = max(field.line, field.node.end_mark.line)
                        yield from self._within(side, path, field.line, last)
            if graph.document(path).line(line).startswith("-"):
                yield from self._within(side, path, line, line)
        path, line = split(play_of(task))
        entries = graph.document(path).task(line).get("roles")
        for entry in entries.parts.values() if entries and role_of(task) else ():
            if any(text.endswith(role_of(task)) for _, text in entry.texts()):
                last = max(number for number, _ in entry.texts())
                yield from self._within(side, path, entry.line, last)

    def _definition(self, side: int, value: Value) -> Iterator[_Lead]:
        if value.layer == EXTRA:
            yield from (_Lead(0, each) for each in self._option("--extra-vars"))
        path, line = split(value.places[0].where) if value.places else ("", 0)
        whole = value.written_at(value.places[0]) if value.places else None
        for cost, field in enumerate((value.written, whole)):
            first = field.line if field else line
            last = max(first, field.node.end_mark.line if field and field.node.end_mark else 0)
            yield from (_Lead(cost, each) for each in self._within(side, path, first, last))
        if value.writer:
            pair = self.pair_of(side, value.writer[0])
            yield _Lead(NEAR, (pair, value.graph.hosts[value.writer[1]]))

    def _value(self, pair: Pair, host: str, read: Read) -> list[Value | None]:
        found: list[Value | None] = [None, None]
        for side, graph, step, number in self._sides(pair, host):
            found[side] = Value.of(graph, step, number, read, next(iter(read.items), -1))
        return found

    def _behind(self, old: Value, new: Value) -> Iterator[_Lead]:
        """Nothing, if the two are the same."""
        if _is_same(old, new):
            return
        shown = ["undefined" if each.raw is ABSENT else show(each.raw) for each in (old, new)]
        label = new.label + (f" of {new.whose}" if new.whose else "")
        said = (
            f"{label} was {shown[0]}, and is {shown[1]}."
            if shown[0] != shown[1]
            else f"{label} has changed."
        )
        link = Link(said, new.where or new.used_at)
        leads = [
            lead for side, each in enumerate((old, new)) for lead in self._definition(side, each)
        ]
        if old.layer == new.layer == FACTS and ABSENT not in (old.raw, new.raw):
            leads.append(_Lead(FAR, Edit("fact", Link(f"The fact {said}"), label)))
        elif not any(isinstance(each.to, Edit) or new.writer for each in leads):
            leads += self._unseen(old, new, said)
        for each in leads:
            says_it_already = isinstance(each.to, Edit) and each.to.kind in ("fact", "value")
            yield each if says_it_already else each._replace(link=link)

    def _unseen(self, old: Value, new: Value, said: str) -> Iterator[_Lead]:
        """For a value whose change is in no line that both recordings hold."""
        if new.name in ("groups", "group_names", "hostvars") or LOOP in (old.layer, new.layer):
            return
        path = split(old.where)[0]
        if path and path not in new.graph.paths:
            unloaded = (e for e in new.graph.absences("variables") if new.name in dict(e.names))
            if moved := next(unloaded, None):
                where = f"{moved.subject}:{dict(moved.names)[new.name]}"
                text = f"{path} is no longer loaded. {new.name} is now in {moved.subject}, which is not either."
                yield _Lead(NEAR, Edit("value", Link(text, where), where))
            else:
                yield _Lead(
                    FAR, Edit("value", Link(f"{path} is no longer loaded.", old.where), path)
                )
        elif new.where and split(new.where)[0] not in old.graph.paths:
            text = f"{split(new.where)[0]} is new. {said}"
            yield _Lead(NEAR, Edit("value", Link(text, new.where), new.where))
        elif (
            new.places
            and new.layer not in (FACTS, "set by Ansible", "its own result")
            and not old.writer
        ):
            yield _Lead(
                GUESS, Edit("value", new.place(f"{said} It is set by {new.layer}."), new.label)
            )

    def _reads(self, pair: Pair, host: str) -> Iterator[_Lead]:
        seen = set()
        inventory = [e for e in self._real if self._is_inventory(e.path)] + self._option(
            "--inventory"
        )
        for _, graph, step, number in self._sides(pair, host):
            flow = graph.flow(step, number)
            # At a failure, what the failing expression has read comes first.
            evidence = flow.evidence if self._has_failed(pair, host) else None
            failing = {(each.name, each.host) for each in (evidence or flow).reads}
            for read in flow.reads:
                if (key := (read.name, str(read.path), read.host)) in seen or read.name == "*":
                    continue
                seen.add(key)
                cost = 0 if (read.name, read.host) in failing else FAR
                old, new = self._value(pair, host, read)
                if read.name in ("groups", "group_names"):
                    yield from (_Lead(cost + FAR, each) for each in inventory)
                elif old and new:
                    yield from (
                        e._replace(cost=e.cost + cost + NEAR) for e in self._behind(old, new)
                    )
                if old and new and old.places and not new.places:
                    yield from (_Lead(GUESS, each) for each in inventory)

    def _is_inventory(self, path: str) -> bool:
        run = self.graphs[1].run
        whole = os.path.join(run.directory, path)
        sources = run.inventory.sources if run.inventory else []
        return "_vars/" not in path and any(whole.startswith(each) for each in sources)

    def _has_failed(self, pair: Pair, host: str) -> bool:
        return any(
            failed(g.status(step, n)) for side, g, step, n in self._sides(pair, host) if side
        )

    def _templates(self, pair: Pair, host: str) -> Iterator[_Lead]:
        for side, graph, step, number in self._sides(pair, host):
            task, why = graph.steps[step], graph.cell(step, number).explanation
            read = {split(each.where)[0] for each in graph.flow(step, number).reads}
            src = graph.arguments(task).get("src")
            for edit in self._real:
                is_named = src and src.text and ("/" + edit.path).endswith("/" + src.text)
                if why and edit.is_at(side, why.where):
                    yield _Lead(0, edit)
                elif is_named or (
                    edit.path in read
                    and not edit.path.endswith((".yml", ".yaml"))
                    and not self._is_inventory(edit.path)
                ):
                    yield _Lead(FAR if why else NEAR, edit)

    def _presence(self, pair: Pair, host: str) -> Iterator[_Lead]:
        """For a task that only one run has run on the host."""
        ran = [e for e in self._sides(pair, host) if e[1].status(e[2], e[3]) != "skipped"]
        if len(ran) != 1:
            return
        side, graph, step, number = ran[0]
        task, other = graph.steps[step], self.graphs[1 - side]
        twins = [t for t in other.tasks if (t.name, t.path) == (task.name, task.path)]
        for own, each in ((side, task), *((1 - side, twin) for twin in twins)):
            yield from (_Lead(NEAR, e) for e in self._within(own, each.path, each.line, each.end))
            yield from (_Lead(ASIDE, e) for e in self._around(own, each))
        if len(list(self._sides(pair, host))) == 2:
            return
        yield from (_Lead(ASIDE, each) for each in self._option(*_CHOOSE_TASKS))
        yield from (_Lead(GUESS, each) for each in self._real if self._is_inventory(each.path))
        sites = {frame.site for frame in task.stack}
        for earlier in graph.steps_of(number, step):
            before = graph.steps[earlier]
            if before.site in sites or any(map(task.answers, before.notifies or ())):
                yield _Lead(ASIDE, (self.pair_of(side, earlier), host))
        for twin in (t for t in other.tasks if t.handler and task.handler and t.name == task.name):
            yield from (
                _Lead(ASIDE, e) for e in self._within(1 - side, twin.path, twin.line, twin.end)
            )
        if (n := other.summary.host_number(host)) is not None:
            for at in other.summary.steps_with("failed", "unreachable"):
                if other.status(at, n) in ("failed", "unreachable") and at == other.steps_of(n)[-1]:
                    link = Link(
                        f"{host} had failed at {name(other.steps[at])}.", other.steps[at].where
                    )
                    yield _Lead(NEAR, (self.pair_of(1 - side, at), host), link)

    def _on_the_host(self, pair: Pair, host: str) -> Iterator[_Lead]:
        for side, graph, step, number in self._sides(pair, host):
            paths = [each.path.rstrip("/") + "/" for each in graph.flow(step, number).paths]
            for earlier in reversed(graph.steps_of(number)[-500:] if paths else ()):
                for each in graph.flow(earlier, number).paths if earlier != step else ():
                    if each.how == "write" and any(
                        p.startswith(each.path.rstrip("/") + "/") for p in paths
                    ):
                        task = graph.steps[earlier]
                        link = Link(f"{name(task)} writes {each.path}.", task.where)
                        yield _Lead(GUESS, (self.pair_of(side, earlier), host), link)

    def _leads(self, pair: Pair, host: str) -> Iterator[_Lead]:
        yield from self._written(pair, ASIDE)
        yield from self._templates(pair, host)
        yield from self._reads(pair, host)
        yield from self._presence(pair, host)
        for side, graph, step, _ in self._sides(pair, host):
            yield from (_Lead(GUESS, e) for e in self._around(side, graph.steps[step]))
        yield from self._on_the_host(pair, host)

    def routes(self, pair: Pair, host: str) -> list[Route]:
        """The best for each edit, and the best of those first."""
        order = itertools.count()
        pending: list[tuple[int, int, _Lead, tuple[Link, ...]]] = [
            (0, -1, _Lead(0, (pair, host)), ())
        ]
        found: dict[Edit, Route] = {}
        walked: set[tuple[Pair, str]] = set()
        while pending:
            cost, _, lead, links = heapq.heappop(pending)
            if isinstance(lead.to, Edit):
                found.setdefault(lead.to, Route(cost, lead.to, links))
            elif lead.to not in walked and len(walked) < _MOST_TASKS:
                walked.add(lead.to)
                for each in self._leads(*lead.to):
                    longer = (*links, each.link) if each.link else links
                    heapq.heappush(pending, (cost + each.cost, next(order), each, longer))
        return list(found.values())

    def named_in(self, links: Sequence[Link], origin: Link | None) -> list[Route]:
        """The edits at the places in the cause that the second run gives by itself."""
        found = []
        for link in links:
            cost = -1 if link == origin else 3
            for edit in self.edits:
                is_option = link.option and edits.long_name(link.option) == edits.long_name(
                    edit.label
                )
                if is_option or (edit.kind == "lines" and edit.is_at(1, link.where)):
                    found.append(Route(cost, edit, ()))
        return found

    def general(self) -> list[Route]:
        """What can change any task."""
        harmless = re.compile("--diff|--forks|-f|-D")
        return [
            Route(3 * GUESS, each, ())
            for each in self.edits
            if each.kind in ("version", "setting")
            or each.path.endswith("ansible.cfg")
            or (
                each.kind == "option"
                and not harmless.fullmatch(each.label)
                and edits.long_name(each.label) not in (*_CHOOSE_TASKS, "--extra-vars")
            )
            if each.kind != "wording"
        ]
