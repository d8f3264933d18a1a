"""The ways to break a project. Each picks its place among what a good run has done and read."""

from __future__ import annotations

import random
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import yaml

from faults.project import Files
from pbdebug.model import Step
from pbdebug.session.recorded import RecordedSession

T = TypeVar("T")
OVERRIDES = "group_vars/web.yml"


class NoPlace(Exception):
    """The project has nothing that can be broken in this way."""


@dataclass
class Use:
    name: str
    path: tuple[Any, ...]
    where: str
    #: Of each definition, the winner first.
    defined: tuple[str, ...]
    value: Any
    task: str
    in_condition: bool


class Good:
    """What a run of the unbroken project has done."""

    def __init__(self, session: RecordedSession, files: Files) -> None:
        summary = session.summary
        host = summary.host_number("web1") or 0
        self.tasks: list[Step] = []
        self.uses: list[Use] = []
        for number, step in enumerate(summary.steps):
            cell = next(
                (each for each in session.cells(number, host) if each and each.status), None
            )
            if cell is None or step.path not in files:
                continue
            self.tasks += [step] if cell.status != "skipped" else []
            variables = session.raw_variables(number, host)
            places = {d.subject: d.places for d in cell.flow.definitions} if cell.flow else {}
            for read in cell.flow.reads if cell.flow else ():
                if read.defined and not read.host and read.where.rpartition(":")[0] in files:
                    defined = tuple(each.where for each in places.get(read.name, ()))
                    value = variables.get(read.name)
                    use = Use(
                        read.name,
                        tuple(read.path),
                        read.where,
                        defined,
                        value,
                        step.where,
                        read.in_condition,
                    )
                    self.uses.append(use)


@dataclass
class Breaking:
    files: Files
    good: Good
    rng: random.Random
    #: Each place that is right as the origin.
    origins: set[str] = field(default_factory=set)
    arguments: list[str] = field(default_factory=list)
    #: Options of `pbdebug why`, for a run that does not fail.
    question: list[str] = field(default_factory=list)
    runs: int = 1

    def pick(self, choices: Iterable[T]) -> T:
        if not (listed := list(choices)):
            raise NoPlace
        return self.rng.choice(listed)

    def line(self, where: str) -> str:
        path, _, number = where.rpartition(":")
        return self.files[path].split("\n")[int(number) - 1]

    def lines(self, task: Step) -> list[str]:
        return [f"{task.path}:{number}" for number in range(task.line, task.end + 1)]

    def matching(self, pattern: str, places: Iterable[str]) -> list[str]:
        return [where for where in places if re.search(pattern, self.line(where))]

    def in_tasks(self, pattern: str) -> list[str]:
        return self.matching(pattern, (w for task in self.good.tasks for w in self.lines(task)))

    def everywhere(self, path: str) -> list[str]:
        return [f"{path}:{n}" for n in range(1, self.files.get(path, "").count("\n") + 1)]

    def replace(self, where: str, pattern: str, new: str) -> None:
        path, _, number = where.rpartition(":")
        lines = self.files[path].split("\n")
        lines[int(number) - 1], count = re.subn(pattern, new, lines[int(number) - 1], count=1)
        if not count:
            raise NoPlace
        self.files[path] = "\n".join(lines)
        self.origins |= {f"{path}:{int(number) + n}" for n in range(new.count("\n") + 1)}

    def append(self, path: str, text: str) -> None:
        before = self.files.get(path, "---\n").rstrip("\n") + "\n"
        self.files[path] = before + text
        self.origins |= set(self.everywhere(path)[before.count("\n") :])

    def add_keyword(self, task: Step, text: str) -> None:
        keyword = text.partition(":")[0]
        if self.matching(rf"^\s*{keyword}:", self.lines(task)):
            raise NoPlace
        indent = " " * (self.line(task.where).index("-") + 2)
        self.replace(f"{task.path}:{task.end}", "$", f"\n{indent}{text}")
        self.origins |= set(self.lines(task))

    def slip(self, word: str) -> str:
        at = self.pick(
            n
            for n in range(1, len(word) - 1)
            if word[n : n + 2].isalpha() and word[n] != word[n + 1]
        )
        return self.rng.choice(
            [word[:at] + word[at + 1] + word[at] + word[at + 2 :], word[:at] + word[at + 1 :]]
        )

    def defaults(self) -> list[Use]:
        return [use for use in self.good.uses if use.defined and "/defaults/" in use.defined[0]]

    def ask_value(self, use: Use) -> None:
        self.question = ["--value", use.name, "--at", use.task]


KINDS: dict[str, Callable[[Breaking], None]] = {}


def kind(function: Callable[[Breaking], None]) -> Callable[[Breaking], None]:
    KINDS[function.__name__.replace("_", " ")] = function
    return function


@kind
def misspelt_use(b: Breaking) -> None:
    use = b.pick(each for each in b.good.uses if each.defined and len(each.name) > 5)
    b.replace(use.where, rf"\b{use.name}\b(?!:)", b.slip(use.name))


@kind
def misspelt_definition(b: Breaking) -> None:
    use = b.pick(each for each in b.defaults() if len(each.defined) == 1)
    b.replace(use.defined[0], use.name, b.slip(use.name))


@kind
def replaced_dictionary(b: Breaking) -> None:
    use = b.pick(each for each in b.defaults() if each.path and isinstance(each.value, dict))
    rest = {key: value for key, value in use.value.items() if key != use.path[0]}
    b.append(OVERRIDES, yaml.safe_dump({use.name: rest}))


@kind
def empty_override(b: Breaking) -> None:
    b.append(OVERRIDES, f"{(use := b.pick(b.defaults())).name}:\n")
    b.ask_value(use)


@kind
def role_vars_beat_the_inventory(b: Breaking) -> None:
    use = b.pick(each for each in b.defaults() if type(each.value) is int)
    b.files[OVERRIDES] += f"{use.name}: {use.value + 1}\n"
    b.append(re.sub(r"defaults/.*", "vars/main.yml", use.defined[0]), f"{use.name}: {use.value}\n")
    b.ask_value(use)


@kind
def file_that_nothing_loads(b: Breaking) -> None:
    use = b.pick(each for each in b.good.uses if each.defined and OVERRIDES in each.defined[0])
    path = f"group_vars/{b.rng.choice(['webs.yml', 'webservers.yml', 'web.txt'])}"
    b.files[path] = b.files.pop(OVERRIDES)
    b.origins |= set(b.everywhere(path))
    b.ask_value(use)


@kind
def skipped_task_registers(b: Breaking) -> None:
    read = {use.name for use in b.good.uses if use.path}
    b.add_keyword(b.pick(t for t in b.good.tasks if t.register in read), "when: 1 > 2")


@kind
def hidden_failure(b: Breaking) -> None:
    task = b.pick(t for t in b.good.tasks if t.register and t.module == "command")
    b.replace(b.pick(b.matching("command:", b.lines(task))), r"command: \w+", "command: cat")
    b.add_keyword(task, b.rng.choice(["ignore_errors: true", "failed_when: false"]))


@kind
def decimal_mode(b: Breaking) -> None:
    task = b.pick(t for t in b.good.tasks if t.module == "copy")
    b.replace(b.pick(b.matching("mode:", b.lines(task))), r"""["']?0(7\d\d)["']?""", "644")


@kind
def string_from_the_command_line(b: Breaking) -> None:
    use = b.pick(each for each in b.defaults() if each.value is False and each.in_condition)
    b.arguments, b.origins = ["-e", f"{use.name}=false"], {"-e"}


@kind
def unquoted_version(b: Breaking) -> None:
    use = b.pick(each for each in b.defaults() if re.fullmatch(r"\d+\.\d*0", str(each.value)))
    b.replace(use.defined[0], r'"(.*)"', r"\1")


@kind
def tags_leave_out_a_setter(b: Breaking) -> None:
    task = b.pick(t for t in b.good.tasks if t.register or t.module == "set_fact")
    b.add_keyword(task, "tags: slow")
    b.arguments = ["--skip-tags", "slow"]
    b.origins.add("--skip-tags")


@kind
def limit_leaves_out_facts(b: Breaking) -> None:
    b.pick(path for path, text in b.files.items() if "hostvars[groups" in text)
    b.arguments, b.origins = ["--limit", "web"], {"--limit"}


@kind
def host_pattern(b: Breaking) -> None:
    b.replace(b.pick(b.matching("hosts: web", b.everywhere("site.yml"))), "web", "webs")
    b.question = ["--ran", b.pick(b.good.tasks).where, "--host", "web1"]


@kind
def inherited_condition(b: Breaking) -> None:
    where = b.pick(b.matching("- role:", b.everywhere("site.yml")))
    role = b.line(where).split()[-1]
    b.replace(where, "$", "\n      when: inventory_hostname == 'web2'")
    b.question = ["--ran", b.pick(t for t in b.good.tasks if f"/{role}/tasks/main" in t.path).where]


@kind
def facts_not_gathered(b: Breaking) -> None:
    b.replace(b.pick(b.matching("gather_facts", b.everywhere("site.yml"))), "true", "false")


@kind
def shadowed_handler(b: Breaking) -> None:
    handler = b.pick(t for t in b.good.tasks if t.handler)
    b.append("site.yml", f"  handlers:\n    - name: {handler.name}\n      debug: {{msg: other}}\n")
    b.origins |= set(b.lines(handler))
    b.question = ["--ran", handler.where]


@kind
def misspelt_notify(b: Breaking) -> None:
    where = b.pick(b.in_tasks(r"notify: \w"))
    word = b.line(where).split()[1]
    b.replace(where, word, b.slip(word))


@kind
def setting_in_the_wrong_section(b: Breaking) -> None:
    b.files["ansible.cfg"] = b.files["ansible.cfg"].replace("roles_path = shared\n", "")
    b.append("ansible.cfg", "[ssh_connection]\nroles_path = shared\n")


@kind
def folder_not_made(b: Breaking) -> None:
    b.add_keyword(b.pick(t for t in b.good.tasks if t.module == "file"), "when: 1 > 2")


def _template(b: Breaking) -> tuple[Step, str]:
    task = b.pick(t for t in b.good.tasks if t.module == "template" and not t.loop_var)
    return task, b.pick(u.where for u in b.good.uses if u.task == task.where and ".j2:" in u.where)


@kind
def two_tasks_fight(b: Breaking) -> None:
    task, _ = _template(b)
    dest = b.line(b.pick(b.matching(r"^\s*dest:", b.lines(task)))).partition("dest:")[2]
    b.append(task.path, f"\n- name: Tune it\n  lineinfile:\n    path:{dest}\n    line: '# tuned'\n")
    b.runs, b.question = 2, ["--changed", task.where]


@kind
def value_moves(b: Breaking) -> None:
    task, where = _template(b)
    b.append(
        where.rpartition(":")[0], f"# {{{{ {b.rng.choice(['now()', '999999 | random'])} }}}}\n"
    )
    b.runs, b.question = 2, ["--changed", task.where]


@kind
def jinja_syntax(b: Breaking) -> None:
    b.replace(_template(b)[1], r" ?\}\}", " | }}")


@kind
def misspelt_argument(b: Breaking) -> None:
    where = b.pick(b.in_tasks(r"^\s+(state|mode|owner):"))
    word = b.line(where).split(":")[0].strip()
    b.replace(where, word, b.slip(word))


@kind
def misspelt_template(b: Breaking) -> None:
    where = b.pick(b.in_tasks(r"src: [\w./]+\.j2"))
    word = re.findall(r"src: (?:\S*/)?(\w+)", b.line(where))[0]
    b.replace(where, word, b.slip(word))
