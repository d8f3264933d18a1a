"""A recording's variables as they were at one step, in the form that the evaluator asks for."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from pbdebug.evaluator.questions import Boxed, Dialect, Need
from pbdebug.model import Run
from pbdebug.probe.terms import IN_HOSTVARS, NOT_IN_HOSTVARS, SET_EARLIER
from pbdebug.store import Recording
from pbdebug.store.summary import Summary

Boxes = dict[str, Boxed]
#: Those of Ansible's own variables that belong to a play or a role.
_OF_THE_PLAY = re.compile(
    r"role_(name|names|path|uuid)|ansible_(play_\w+|(dependent_|parent_)?role_\w+|collection_name|search_path)"
)
_OLDER = "this recording was made before pbdebug kept {}"


def dialect(run: Run, recording_format: int) -> Dialect:
    version = next((side.ansible_core for side in run.sides if side.ansible_core), "2.19")
    is_old = [int(each) for each in re.findall(r"\d+", version)[:2]] < [2, 19]
    settings = {name.lower().rpartition(".")[2]: value for name, value, _ in run.settings[::-1]}
    native = settings.get("ansible_jinja2_native", settings.get("jinja2_native", ""))
    managed = settings.get("ansible_managed", "Ansible managed")
    return Dialect(
        is_old,
        native.lower() in ("y", "yes", "on", "1", "true", "t"),
        recording_format >= 3,
        None if re.search("[{%]", managed) else managed,
    )


class Snapshots:
    """The caller holds the session's lock."""

    def __init__(self, summary: Summary, recording: Recording) -> None:
        self._summary, self._recording = summary, recording
        self._lists: dict[tuple[str, int, bool], Any] = {}

    def changes(self, step: int, host: int) -> list[tuple[int, Mapping[str, Any]]]:
        read = self._recording.variable_changes
        return read(0, host, step) or read(1, host, step)

    def own(self, step: int, host: int) -> Boxes:
        """As the host's latest task up to that step started."""
        merged = {k: v for _, delta in self.changes(step, host) for k, v in delta.items()}
        return {name: boxed for name, boxed in merged.items() if boxed}

    def _by_step(self, kind: Any) -> list[tuple[int, list[Any]]]:
        summary = self._summary
        if (key := (kind, len(summary.steps), summary.run.ended is None)) not in self._lists:
            numbers = {step.key: number for number, step in enumerate(summary.steps)}
            entries = self._recording.project.get(kind)
            self._lists = {k: v for k, v in self._lists.items() if k[0] != kind}
            self._lists[key] = [(numbers.get(at, -1), rest) for at, *rest in entries]
        found: list[tuple[int, list[Any]]] = self._lists[key]
        return found

    def roster(self, step: int, name: str) -> Any:
        for number, (variables,) in reversed(self._by_step("rosters")):
            if number <= step and name in variables:
                return variables[name]
        return _OLDER.format(name) if self._recording.format < 3 else f"{name} is not recorded"

    def hostvars(self, step: int, name: str) -> Boxes | str:
        if self._recording.format < 3:
            return _OLDER.format("hostvars")
        host = self._summary.host_number(name)
        ran = self.changes(len(self._summary.steps), host) if host is not None else []
        layers = [(number, 1, delta) for number, delta in ran if number <= step]
        layers += [
            (number, 0, self._recording.variables_in(blob))
            for number, (whose, blob) in self._by_step("hostvars")
            if whose == name and number <= step
        ]
        is_set = any(whose == name for _, (whose, _) in self._by_step("hostvars"))
        if not layers and ran and not (is_set or SET_EARLIER in ran[0][1]):
            layers = [(0, 1, ran[0][1])]
        if not layers:
            return f"the variables of {name} at that task are not recorded, as it had run none"
        of_tasks: dict[str, Any] = {}
        seen_since: dict[str, Any] = {}
        for _, is_of_a_task, delta in sorted(layers, key=lambda each: each[:2]):
            (of_tasks if is_of_a_task else seen_since).update(delta)
            if is_of_a_task:
                seen_since = {}
        hidden = set((of_tasks.get(NOT_IN_HOSTVARS) or [()])[0])
        found = {
            k: v for k, v in of_tasks.items() if not (k in hidden or _OF_THE_PLAY.fullmatch(k))
        }
        found.update(
            {k.removeprefix(IN_HOSTVARS): v for k, v in found.items() if v and IN_HOSTVARS in k}
        )
        return {k: v for k, v in {**found, **seen_since}.items() if v}

    def template(self, step: int, host: int, name: str) -> str | None:
        """The recorded file that Ansible would find under that name."""
        task, every = self._summary.steps[step], self._recording.source_names()
        cell = self._recording.cell(step, host, 0) or self._recording.cell(step, host, 1)
        read = [r.where.rpartition(":")[0] for r in cell.flow.reads] if cell and cell.flow else []
        name = name.removeprefix(self._summary.run.directory + "/")
        end = re.sub(r"^(\.\.?/)+", "", name)
        found = [each for each in every if each == name or each.endswith("/" + end)]
        role = re.split(r"(?:^|/)(?:tasks|handlers)/", task.path)[0]
        own = [each for each in found if each in read or each.startswith(f"{role}/templates/")]
        return next(
            iter(own or [n for n in found if n in (end, f"templates/{end}")] or found), None
        )

    def supply(self, step: int, host: int, need: Need, subject: str) -> Any:
        if need == "own":
            is_there = self._summary.behaviour(step, host).statuses != (None, None)
            if is_there and (own := self.own(step, host)):
                return own
            return f"{self._summary.hosts[host]} did not come to this task, so it had no variables there"
        if need == "roster":
            return self.roster(step, subject)
        if need == "hostvars":
            return self.hostvars(step, subject)
        name = self.template(step, host, subject)
        text = self._recording.source(name) if name else None
        if text is None or text.startswith("# This file is encrypted"):
            return f"the recording does not hold {subject}. It keeps the templates that were rendered, unless they are encrypted"
        return [text]
