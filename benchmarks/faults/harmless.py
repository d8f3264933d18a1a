"""Edits that change nothing of what a project does. None moves a line, so a fault stays where it is."""

from __future__ import annotations

import re

from faults.kinds import OVERRIDES, Breaking, NoPlace


def _lines(b: Breaking, pattern: str) -> list[str]:
    paths = [each for each in b.files if each.endswith(".yml") and "/handlers/" not in each]
    places = (where for path in paths for where in b.everywhere(path) if where not in b.origins)
    return b.matching(pattern, places)


def _comment(b: Breaking) -> None:
    b.replace(b.pick(_lines(b, r"^\s*\w+: [\w\"]")), "$", "  # checked")


def _rename(b: Breaking) -> None:
    tasks = {task.where for task in b.good.tasks if not task.handler}
    named = [each for each in _lines(b, r"^\s*- name: [\w .]+$") if each in tasks]
    b.replace(b.pick(named), "$", " now")


def _unused_variable(b: Breaking) -> None:
    paths = [each for each in b.files if "/defaults/" in each or each == OVERRIDES]
    b.append(b.pick(paths), f"spare_{b.rng.randrange(1000)}: 1\n")


def _requote(b: Breaking) -> None:
    where = b.pick(_lines(b, r"""^[^#']*: "[^"'\\]*"$"""))
    b.replace(where, r'"(.*)"', r"'\1'")


def _tag(b: Breaking) -> None:
    last = {task.path: task for task in b.good.tasks if not task.handler}
    at_the_end = [t for t in last.values() if t.end == b.files[t.path].rstrip().count("\n") + 1]
    free = [t for t in at_the_end if not b.origins & set(b.lines(t))]
    task = b.pick(t for t in free if re.match(r"\s*- name:", b.line(t.where)))
    b.add_keyword(task, "tags: checked")


def add(b: Breaking, count: int) -> None:
    origins = set(b.origins)
    while count:
        try:
            b.rng.choice([_comment, _rename, _unused_variable, _requote, _tag])(b)
        except NoPlace:
            continue
        finally:
            b.origins = set(origins)
        count -= 1
