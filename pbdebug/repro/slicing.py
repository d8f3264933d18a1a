"""Takes from a recording the tasks, variables and templates that one task depends on."""

from __future__ import annotations

import os
import re
from typing import Any

from pbdebug.causes import conditions
from pbdebug.causes.documents import split
from pbdebug.causes.graph import Graph
from pbdebug.causes.values import LOOP, SET, Value
from pbdebug.model.failures import first_failed
from pbdebug.model.steps import as_registered
from pbdebug.probe import jinja
from pbdebug.probe.rows import Read
from pbdebug.probe.terms import INJECTED, ROSTER
from pbdebug.repro.drafts import Draft, as_text, unboxed
from pbdebug.session.snapshots import Boxes, Snapshots

#: The modules that only compute.
PURE = ("assert", "debug", "fail", "set_fact")
_PURE_LOOPS = (
    "loop",
    "with_items",
    "with_list",
    "with_dict",
    "with_nested",
    "with_together",
    "with_subelements",
)
_GIVEN = re.compile(
    r"playbook_dir|inventory_(dir|file|hostname\w*)|group_names|omit|hostvars|vars|item|template_\w+|ansible_(loop\w*|managed|version|check_mode|playbook_python|search_path)"
)
_OF_THE_INVENTORY = re.compile(r"inventory_\w+|group_names|groups|hostvars")
_LEFT_OUT = (
    "name",
    "notify",
    "listen",
    "tags",
    "debugger",
    "run_once",
    "no_log",
    "ignore_errors",
    "vars",
)
_INHERITED = (
    "become",
    "become_user",
    "become_method",
    "become_flags",
    "environment",
    "collections",
    "module_defaults",
)
_SETTINGS = re.compile(
    r"defaults\.(jinja2_native|hash_behaviour|error_on_undefined_vars|allow_broken_conditionals)"
)
_OF_A_CONNECTION = re.compile(
    r"\w+\.(pipelining|timeout|retries|remote_tmp|interpreter_python|become\w*)"
)
_MOST_HOSTS = 200


def _last(name: Any) -> str:
    return str(name).rpartition(".")[2]


def _pruned(value: Any, paths: list[list[Any]]) -> Any:
    """Of a result or the facts, only the keys that were read."""
    if not isinstance(value, dict) or [] in paths:
        return value
    kept = {path[0] for path in paths}
    if kept - value.keys():
        kept |= {"changed", "skipped", "skip_reason", "failed"}
    return {
        k: _pruned(v, [p[1:] for p in paths if p[0] == k] or [[]])
        for k, v in value.items()
        if k in kept
    }


class Slicer:
    def __init__(self, graph: Graph, snapshots: Snapshots, host: int, keeps_setters: bool) -> None:
        """Without `keeps_setters`, what a set_fact has given becomes a plain variable too."""
        self._graph, self._snapshots, self._host = graph, snapshots, host
        self._keeps_setters = keeps_setters
        self._tasks: dict[int, dict[str, Any]] = {}
        self.draft = Draft()
        #: The files that its tasks name and the recording does not hold.
        self.lacking: list[str] = []

    def _settings(self, pattern: re.Pattern[str]) -> None:
        for name, value, _ in self._graph.run.settings:
            name = "defaults." + name[8:].lower() if name.startswith("ANSIBLE_") else name
            if pattern.fullmatch(name) and value.isprintable():
                section, _, key = name.partition(".")
                self.draft.settings.setdefault(section, []).append(f"{key} = {value}")

    def _is_pure(self, step: int) -> bool:
        task, keywords = self._graph.steps[step], self._graph.keywords(self._graph.steps[step])
        loops = [key for key in map(str, keywords) if key.startswith("with_")]
        texts = [text for field in keywords.values() for _, text in field.texts()]
        return (
            task.module == "set_fact"
            and all(each in _PURE_LOOPS for each in loops)
            and not any(map(jinja.reads_from_outside, texts))
            and not any(
                each.nondeterminism for each in self._graph.history.recorded_items(step, self._host)
            )
            and not any("<no_log>" in each for each in texts)
        )

    def _place_hosts(self, step: int, read: Read) -> None:
        own, groups = self._graph.hosts[self._host], self._snapshots.roster(step, "groups")
        self.draft.host = self.draft.host and own
        for name, hosts in groups.items() if isinstance(groups, dict) else ():
            is_read = read.name == "groups" and read.path[:1] in ([], [name])
            if is_read or (read.name == "group_names" and own in hosts):
                self.draft.groups[name] = (
                    hosts[:_MOST_HOSTS] if is_read else self.draft.groups.get(name, [own])
                )

    def _boxes(self, step: int, whose: str) -> Boxes:
        found = (
            self._snapshots.hostvars(step, whose)
            if whose
            else self._snapshots.own(step, self._host)
        )
        if isinstance(found, str):
            return {}
        facts = {
            k.removeprefix("ansible_"): found[k][0]
            for k in found.get(INJECTED, [()])[0]
            if k in found
        }
        return {**found, "ansible_facts": [{**facts, **found.get("ansible_facts", [{}])[0]}]}

    def _setter_to_keep(self, value: Value) -> int | None:
        if value.whose or not value.writer or value.writer[1] != self._host:
            return None
        step = value.writer[0]
        if value.is_registered:
            return step if step in self._tasks else None
        return step if self._keeps_setters and value.layer == SET and self._is_pure(step) else None

    def _variables(self, step: int, task: dict[str, Any], with_conditions: bool) -> None:
        graph, draft = self._graph, self.draft
        reads = [
            r for r in graph.flow(step, self._host).reads if with_conditions or not r.in_condition
        ]
        for name, whose in dict.fromkeys((each.name, each.host) for each in reads):
            own = [each for each in reads if (each.name, each.host) == (name, whose)]
            if whose or _OF_THE_INVENTORY.fullmatch(name):
                for each in own:
                    self._place_hosts(step, each)
                draft.hostvars.update({whose: draft.hostvars.get(whose, {})} if whose else {})
            value, boxes = Value.of(graph, step, self._host, own[0]), self._boxes(step, whose)
            if name == "groups" or _GIVEN.fullmatch(name) or value.layer == LOOP:
                continue
            if value.layer == "its own result" and "register" in task:
                continue
            if value.layer == "its own result":
                data = as_text(as_registered(first_failed(graph.cell(step, self._host))[1], "ok"))
            elif name in ROSTER:
                data = self._snapshots.roster(step, name)
            elif name in boxes:
                data = unboxed(boxes[name])
            else:
                continue
            if (setter := self._setter_to_keep(value)) is not None:
                self.add(setter)
                continue
            if value.is_from_the_host or name == "ansible_facts":
                data = _pruned(data, [each.path for each in own])
            shared = draft.hostvars[whose] if whose else draft.variables
            if not whose and shared.setdefault(name, data) != data:
                task.setdefault("vars", {})[name] = data
            shared.setdefault(name, data)

    def _template(self, step: int, name: str) -> str:
        """Put the file into the draft, with what it includes. Returns its name there."""
        found = self._snapshots.template(step, self._host, name)
        text = self._graph.history.source(found) if found else None
        own = os.path.basename(name) if name.startswith("/") or ".." in name else name
        if text is None:
            self.lacking.append(name)
        elif f"templates/{own}" not in self.draft.others:
            self.draft.others[f"templates/{own}"] = text
            for each in jinja.included_files(text):
                self._template(step, each)
        return own

    def _files(self, step: int, task: dict[str, Any]) -> None:
        graph, module = self._graph, self._graph.steps[step].module
        read = [split(each.where)[0] for each in graph.flow(step, self._host).reads]
        why = graph.cell(step, self._host).explanation
        call = next((key for key in task if _last(key) == module), None)
        written = graph.arguments(graph.steps[step]).get("src")
        src = (written and written.text) or ""
        if jinja.is_template(src):
            rendered = [each["src"] for each in graph.sent(step, self._host) if "src" in each]
            seen = [
                path for path in (split(why.where)[0] if why else "", *read) if path.endswith(".j2")
            ]
            src = next(iter(rendered or seen), "")
        if module == "template" and src and call:
            arguments = {
                name: each.data() for name, each in graph.arguments(graph.steps[step]).items()
            }
            task[call] = {**arguments, "src": self._template(step, str(src))}
        elif (
            module in ("copy", "unarchive") and src and not src.startswith("/") and ".." not in src
        ):
            self.lacking.append(src)
            self.draft.others[f"files/{src}"] = "The recording does not hold this file.\n"
        for name in re.findall(
            r"""template['"],\s*['"]([^'"]+)""", str([task, self.draft.variables])
        ):
            self._template(step, name)

    def _written(self, step: int) -> dict[str, Any]:
        task = self._graph.steps[step]
        keywords = {
            str(k): v.data() for k, v in self._graph.keywords(task).items() if k not in _LEFT_OUT
        }
        return {"name": as_text(task.name), **(keywords or {task.action: None})}

    def add(self, step: int) -> None:
        """A task that has run, and what it needs. Its conditions were true, so they are left out."""
        if step not in self._tasks:
            task = self._tasks[step] = self._written(step)
            cell = self._graph.cell(step, self._host)
            has_skipped = any(each.status == "skipped" for each in cell.items)
            if not has_skipped:
                task.pop("when", None)
            if self._graph.steps[step].module in PURE:
                kept = ("name", "when", "loop_control", "register", "args", *_PURE_LOOPS)
                module = self._graph.steps[step].module
                call = next((task[key] for key in task if _last(key) == module), None)
                rest = {key: task[key] for key in task if key in kept}
                # By its short name, as a collection's module of that name could do anything.
                task = self._tasks[step] = {"name": rest.pop("name"), module: call, **rest}
            else:
                self._inherit(step, task)
            self._variables(
                step, task, has_skipped or any(k.endswith(("_when", "until")) for k in task)
            )
            self._files(step, task)

    def _inherit(self, step: int, task: dict[str, Any]) -> None:
        written = self._graph.steps[step]
        for where in (written.where, *(f.where for f in reversed(written.stack) if f.where)):
            for fields in reversed(self._graph.document(split(where)[0]).around(split(where)[1])):
                task.update(
                    {k: fields[k].data() for k in _INHERITED if k in fields and k not in task}
                )

    def _condition_at(self, step: int, where: str) -> str:
        every = conditions.every(self._graph, step, self._host)
        return next((each.text for each in every if each.inherited and each.where == where), "")

    def _finished(self) -> Draft:
        self._settings(_SETTINGS)
        self.draft.tasks = [self._tasks[step] for step in sorted(self._tasks)]
        return self.draft

    def on_the_controller(self, step: int) -> Draft:
        """For a failure in Jinja or in a condition. The task only renders what it would have sent."""
        graph, whole = self._graph, self._written(step)
        module, why = graph.steps[step].module, graph.cell(step, self._host).explanation
        self._files(step, whole)
        call = next((key for key in whole if _last(key) == module), module)
        kept = ("name", "when", "failed_when", "changed_when", "loop_control", *_PURE_LOOPS)
        task = self._tasks[step] = {k: v for k, v in whole.items() if k in kept}
        if any(key.startswith("with_") and key not in kept for key in whole):
            items = [each for each in graph.cell(step, self._host).items if each.label is not None]
            task["loop"] = [as_text(i.label if i.value is None else i.value) for i in items]
        if (
            why
            and why.where != graph.steps[step].where
            and (inherited := self._condition_at(step, why.where))
        ):
            task["when"] = inherited
        if module in PURE:
            task[module] = whole.get(call)
        elif module == "template" and why and not split(why.where)[0].endswith((".yml", ".yaml")):
            task["debug"] = {"msg": f"{{{{ lookup('template', {whole[call]['src']!r}) }}}}"}
        else:
            rest = {k: v for k, v in whole.items() if k not in kept and not k.startswith("with_")}
            shown = rest.pop(call, None)
            parts = {**(shown if isinstance(shown, dict) else {module: shown}), **rest}
            task["debug"] = {
                "msg": {k: v for k, v in parts.items() if jinja.is_template(str(v))}
                or "Nothing is sent."
            }
            if module == "template" and isinstance(shown, dict):
                task["debug"]["msg"] = [
                    task["debug"]["msg"],
                    f"{{{{ lookup('template', {shown['src']!r}) }}}}",
                ]
        self._tasks[step] = task = {
            "name": task.pop("name"),
            **{k: task.pop(k) for k in PURE if k in task},
            **task,
        }
        self._variables(step, task, True)
        return self._finished()

    def _is_made(self, name: str, steps: set[int]) -> bool:
        paths = (each for step in steps for each in self._graph.flow(step, self._host).paths)
        return any(each.how == "write" and each.path.endswith("/" + name) for each in paths)

    def on_a_host(self, step: int, also: list[int], connection: bool) -> Draft:
        """The task as it is, after those that have made the paths which it names."""
        graph, wanted = self._graph, {step, *also}
        for each in reversed(graph.steps_of(self._host, step + 1)):
            named = [p.path + "/" for n in wanted for p in graph.flow(n, self._host).paths]
            made = (
                p.path.rstrip("/") + "/"
                for p in graph.flow(each, self._host).paths
                if p.how == "write"
            )
            if graph.status(each, self._host) != "skipped" and any(
                p.startswith(m) for m in made for p in named
            ):
                wanted.add(each)
        boxes = self._boxes(step, "")
        is_local = boxes.get("ansible_connection") == ["local"] and not connection
        self.draft.host = "localhost" if is_local else ""
        for each in sorted(wanted):
            self.add(each)
            named = [p.path for p in graph.flow(each, self._host).paths if p.how != "write"]
            self.lacking += [
                n
                for n in graph.history.project_files()
                if os.path.join(graph.run.directory, n) in named and not self._is_made(n, wanted)
            ]
        if connection:
            self._settings(_OF_A_CONNECTION)
            names = re.compile(
                r"mitogen_\w+|ansible_(python_interpreter|become\w*|pipelining|shell_\w+|async_dir|remote_tmp|ssh_\w*args|ssh_retries|\w*timeout)"
            )
            for name in filter(names.fullmatch, boxes):
                self.draft.variables.setdefault(name, unboxed(boxes[name]))
        return self._finished()
