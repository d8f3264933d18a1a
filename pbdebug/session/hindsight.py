"""Answers from a recording what a live play is asked: values, conditions, arguments and templates."""

from __future__ import annotations

import functools
import json
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any

from pbdebug.causes import conditions
from pbdebug.causes.graph import Graph, History
from pbdebug.evaluator.client import Evaluator
from pbdebug.evaluator.questions import Answer, Need, Question
from pbdebug.model import Item, Step, UsageError, failed
from pbdebug.model.steps import as_registered
from pbdebug.probe import clauses, jinja
from pbdebug.probe.rows import Arguments, Clause, Reading, Variable
from pbdebug.session import snapshots
from pbdebug.session.api import Scope, Turn
from pbdebug.session.snapshots import Boxes, Snapshots
from pbdebug.store import Recording
from pbdebug.store.recording import readable

_ITEMS_SHOWN, _LONGEST = 20, 200


def _value_of(answer: Answer) -> Any:
    if answer.state == "value":
        return answer.value
    raise UsageError(f"Unknown: {answer.value}." if answer.state == "unknown" else answer.value)


class _Reader:
    def __init__(self, hindsight: Hindsight, at: Scope, extra: Boxes) -> None:
        self._ask = functools.partial(hindsight.ask, at, extra=extra)

    def outcome(self, text: str) -> str:
        state, value = self._ask("condition", text)
        return (
            str(value).lower()
            if state == "value"
            else f"{state.replace('undefined', 'error')}: {value}"
        )

    def values(self, text: str) -> Iterator[str]:
        for reference in jinja.references(text):
            state, value = self._ask("expression", reference)
            shown = json.dumps(value, ensure_ascii=False)
            if state == "value":
                yield f"{reference} = {shown[:_LONGEST]}{'…' if len(shown) > _LONGEST else ''}"
            else:
                yield f"{reference} is {'unknown' if state == 'unknown' else 'undefined'}"

    def shown(self, text: str) -> str:
        return text


class Hindsight:
    def __init__(
        self, history: History, recording: Recording, lock: AbstractContextManager[Any]
    ) -> None:
        self._history, self._summary = history, history.summary
        self._recording, self._lock = recording, lock
        self._snapshots = Snapshots(self._summary, recording)
        run = self._summary.run
        self._evaluator = Evaluator(snapshots.dialect(run, recording.format), run.hash_seed)
        #: What the questions since it was last cleared have needed.
        self._needs: set[Need] = set()

    def close(self) -> None:
        self._evaluator.close()

    def ask(self, at: Scope, kind: Any, subject: Any, extra: Boxes | None = None) -> Answer:
        def supply(need: Need, what: str) -> Any:
            self._needs.add(need)
            with self._lock, readable(self._recording.path):
                return self._snapshots.supply(at.step, at.host, need, what)

        moment = f"{at.step} {at.host} {len(self._summary.steps)} {self._summary.run.ended}"
        return self._evaluator.ask(Question(kind, subject, extra or {}), moment, supply)

    def _items(self, at: Scope) -> list[Item]:
        cell = Graph(self._history).cell(at.step, at.host)
        return [each for each in cell.items if each.label is not None]

    def _of_the_item(self, at: Scope) -> Boxes:
        name, items = self._summary.steps[at.step].loop_var, self._items(at)
        if not (name and at.item < len(items)):
            return {}
        item = items[at.item]
        found: Boxes = {
            name: [item.label if item.value is None else item.value],
            "ansible_loop_var": [name],
        }
        control = Graph(self._history).keywords(self._summary.steps[at.step]).get("loop_control")
        options = control.data() if control else {}
        if isinstance(options, dict):
            found.update({options["index_var"]: [at.item]} if "index_var" in options else {})
            found.update({"ansible_loop": ["[cut: ansible_loop]"]} if "extended" in options else {})
        return found

    def _of_the_result(self, at: Scope, of_the_item: bool) -> Boxes:
        cell, items = Graph(self._history).cell(at.step, at.host), self._items(at)
        name = self._summary.steps[at.step].register
        if of_the_item and at.item < len(items):
            result = as_registered(items[at.item].result, items[at.item].status)
        else:
            result = as_registered(cell.result, cell.status)
            if items and isinstance(result, dict):
                results = [
                    {
                        **as_registered(each.result or {}, each.status),
                        self._summary.steps[at.step].loop_var: each.label
                        if each.value is None
                        else each.value,
                    }
                    for each in items
                ]
                result = {**result, "results": results}
        found = {"ansible_failed_result": [result]} if failed(cell.status) else {}
        return {**found, name: [result]} if name and result is not None else found

    def started_with(self, at: Scope, expression: str) -> Answer:
        return self.ask(at, "expression", expression, self._of_the_item(at))

    def evaluate(self, at: Scope, expression: str) -> Any:
        """As at a live pause, a task that has failed can see its own result."""
        has_failed = any(map(failed, self._summary.behaviour(at.step, at.host).statuses))
        extra = {**self._of_the_item(at), **(self._of_the_result(at, False) if has_failed else {})}
        return _value_of(self.ask(at, "expression", expression, extra))

    def _each_item(self, at: Scope) -> Iterator[tuple[str | None, Scope]]:
        labels = [each.label for each in self._items(at)][:_ITEMS_SHOWN]
        return ((label, at._replace(item=n)) for n, label in enumerate(labels or [None]))

    def explain(self, at: Scope) -> list[tuple[str | None, list[Clause]]]:
        graph = Graph(self._history)
        written = conditions.every(graph, at.step, at.host)
        found = []
        for label, item in self._each_item(at):
            before = self._of_the_item(item)
            after = {**before, **self._of_the_result(item, True)}
            listed: list[Clause] = []
            stopped: set[str] = set()
            for base in written:
                reader = _Reader(self, item, before if base.keyword in ("when", "that") else after)
                reached = not stopped & {"when", base.keyword}
                parts = clauses.of(reader, base, base.text, reached)
                stopped.update([base.keyword] if parts[0].outcome != "true" else [])
                listed += parts
            found.append((label, listed))
        return found

    def _written(self, task: Step) -> dict[str, Any]:
        graph = Graph(self._history)
        found = {name: each.data() for name, each in graph.arguments(task).items()}
        call = graph.call(task)
        is_command = task.module in ("command", "shell", "raw", "script")
        if call and call.text and (is_command or not found):
            more = graph.keywords(task).get("args")
            return {"_raw_params": call.text, **(more.data() if more and more.parts else {})}
        return found

    def arguments(self, at: Scope) -> list[Arguments]:
        written, found = self._written(self._summary.steps[at.step]), []
        for label, item in self._each_item(at):
            rows, extra = [], self._of_the_item(item)
            for name, raw in written.items():
                state, value = self.ask(item, "value", raw, extra)
                note = (
                    "" if state == "value" else f"unknown: {value}" if state == "unknown" else value
                )
                rows.append(Variable(name, raw, raw if note else value, note))
            found.append(Arguments(label, rows))
        return found

    def render(self, at: Scope, file: str) -> str:
        task, extra = self._summary.steps[at.step], self._of_the_item(at)
        written = self._written(task) if task.module == "template" else {}
        if not (file or written.get("src")):
            raise UsageError("This task has no template. Name one: `render FILE`.")
        if not file and (odd := [k for k in written if k.endswith(("_blocks", "_string"))]):
            raise UsageError(f"Unknown: a recording does not apply the task's {odd[0]}.")
        name = file or _value_of(self.ask(at, "value", written["src"], extra))
        return str(_value_of(self.ask(at, "file", str(name), extra)))

    def _after(self, at: Scope) -> Boxes:
        """What the task has set."""
        graph, found = Graph(self._history), self._of_the_result(at, False)
        if graph.steps[at.step].module in ("set_fact", "include_vars"):
            for result in graph.results(at.step, at.host):
                found.update({k: [v] for k, v in (result.get("ansible_facts") or {}).items()})
        return found

    def history(self, host: int, expression: str) -> list[Turn]:
        graph = Graph(self._history)
        steps = [n for n in graph.steps_of(host) if graph.steps[n].module != "meta"]
        with self._lock, readable(self._recording.path):
            changed = {number for number, _ in self._snapshots.changes(len(graph.steps), host)}
        turns: list[Turn] = []
        last = Reading("undefined", None)
        self._needs.clear()
        for before, step in zip([None, *steps], [*steps, None], strict=True):
            if step is None and before is not None:
                answer = self.ask(
                    Scope(before, host), "expression", expression, self._after(Scope(before, host))
                )
            elif step is not None and (step in changed or self._needs - {"own"}):
                answer = self.ask(Scope(step, host), "expression", expression)
            else:
                continue
            now = Reading(
                "error" if answer.state == "unknown" else answer.state,
                None
                if answer.state == "undefined"
                else f"unknown: {answer.value}"
                if answer.state == "unknown"
                else answer.value,
            )
            if now != last:
                was_set = before is not None and (
                    step is None or self._has_set(graph, before, step, host)
                )
                turns.append(Turn(before if was_set else step, was_set, now))  # type: ignore[arg-type]
            last = now
        return turns

    def _has_set(self, graph: Graph, before: int, step: int, host: int) -> bool:
        """Whether the change is that task's doing, and not that of a role or block that begins or ends."""
        names = set(self._after(Scope(before, host)))
        for result in graph.results(before, host):
            names.update(n for k in result.get("ansible_facts") or () for n in (k, f"ansible_{k}"))
        with self._lock:
            deltas = dict(self._snapshots.changes(step, host))
        return bool(names & deltas.get(step, {}).keys())
