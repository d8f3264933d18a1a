"""Reports the run as the main process sees it: its settings, plays, steps and variables."""

from __future__ import annotations

import configparser
import contextlib
import os
import re
import sys
from typing import Any

from ansible import constants, context
from ansible.errors import AnsibleError

from .. import compat
from ..context import QueuedTask, run
from ..faults import shielded
from ..feature import Feature, Proceed
from ..rows import Inventory, Play, Setting
from ..secrets import learning, names, values
from ..secrets.masking import masker
from ..transport import link
from . import positions, sources, steps, surroundings, variables

_NAMED_HOSTS, _NAMED_GROUPS = 200, 1000


def _configured() -> list[Setting]:
    """What ansible.cfg and the environment set, plugins' options included."""
    found = [
        [name, value, "environment"]
        for name, value in sorted(os.environ.items())
        if name.startswith(("ANSIBLE_", "MITOGEN_"))
    ]
    if constants.CONFIG_FILE:
        parser = configparser.RawConfigParser(inline_comment_prefixes=(";",), strict=False)
        with contextlib.suppress(configparser.Error, UnicodeError):
            parser.read(constants.CONFIG_FILE, encoding="utf-8")
        name = os.path.basename(constants.CONFIG_FILE)
        found += [
            [f"{part}.{key}", value, name]
            for part in parser.sections()
            for key, value in parser.items(part)
        ]
    for setting in found:
        if names.is_password_name(setting[0]):
            learning.learn(setting[1], password=True, name=setting[0])
            setting[1] = masker.token(setting[1])
    return [Setting(*(values.text(masker.mask_source(part)) for part in row)) for row in found]


def _files_beside() -> list[str]:
    return [*positions.inventory_files(), *filter(None, [constants.CONFIG_FILE])]


def _send_files_behind(error: Exception) -> None:
    said = " ".join([str(error), *(place for _, place in compat.error_chain(error))])
    named = [*context.CLIARGS["args"], *re.findall(r"/[^\s':]+\.ya?ml\b", said)]
    for path in (*map(os.path.abspath, named), *_files_beside()):
        if sources.lines(path) and sources.is_small(path):
            sources.send(path)


class RunReport(Feature):
    def __init__(self) -> None:
        self._has_sent_arguments = False

    def around_run(self, executor: Any, proceed: Proceed) -> Any:
        inventory = executor._inventory
        hosts = list(map(values.text, sorted(inventory.hosts)[:_NAMED_HOSTS]))
        groups = tuple(map(values.name, sorted(inventory.groups)[:_NAMED_GROUPS]))
        link.send(
            {
                "t": "run",
                "playbooks": [values.text(path) for path in context.CLIARGS["args"]],
                "settings": _configured(),
                "inventory": Inventory(list(map(values.text, inventory._sources)), hosts, groups),
                "check": bool(context.CLIARGS.get("check")),
            }
        )
        try:
            return proceed()
        except AnsibleError as error:
            with shielded("recording the files of a run that ended early"):
                _send_files_behind(error)
            raise

    def file_loaded(self, path: str, data: Any, loader: Any) -> None:
        sources.note_loaded(path, data)

    def task_loaded(self, task: Any) -> None:
        if not run.in_worker:
            steps.note_task(task)

    def playbook_loaded(self, playbook: Any) -> None:
        steps.study_new_tasks()
        for play in playbook.get_plays():  # a later play's variables stand in the same source
            learning.learn_from_variables(play.vars, play.vars)
        plays = [
            Play(
                sources.where(steps.position(play)),
                values.text(play.get_name()),
                steps.of_play(play) if run.settings["interactive"] and number else [],
            )
            for number, play in enumerate(playbook.get_plays())
        ]
        link.send({"t": "plays", "plays": plays})

    def play_began(self, play: Any) -> None:
        link.send({"t": "play", "where": sources.where(steps.position(play))})

    def batch_began(self, iterator: Any) -> None:
        run[steps.Batch].begin(iterator)

    def blocks_included(self, blocks: list[Any]) -> None:
        run[steps.Batch].add(blocks)

    def step_reached(self, queued: QueuedTask) -> None:
        steps.study_new_tasks()
        with shielded("looking for secrets in variables"):
            variables.learn_secrets(queued.host.name, queued.variables or {})
        with shielded("recording the files of variables"):
            sources.send_loaded(_files_beside())
        if not self._has_sent_arguments:  # only now is it known which of them are secret
            self._has_sent_arguments = True
            words = [values.text(masker.mask_source(word)) for word in sys.argv[1:]]
            link.send({"t": "arguments", "words": words})
        host = None if run.lockstep else queued.host.name
        queued.step = run[steps.Batch].next(queued.original, queued.variables, queued.name, host)
        if run.settings["interactive"] and (ahead := run[steps.Batch].plan()):
            link.send({"t": "plan", "steps": ahead})

    def task_queued(self, queued: QueuedTask) -> None:
        changed = {}
        with shielded("recording variables"):
            changed = variables.changes(queued.host.name, queued.variables)
            changed.update(surroundings.unlike_hostvars(queued.host.name, queued.variables))
        key, host = queued.step["key"], steps.host_name(queued.host.name)
        link.send({"t": "start", "key": key, "host": host, "variables": changed})

    def around_callback(self, name: str, result: compat.Result, proceed: Proceed) -> Any:
        if name == "v2_runner_retry" and result.identity in run.steps:
            data = compat.as_dict(result.data)
            attempt = data["attempts"] if isinstance(result.data, dict) else data["attempts"] - 1
            link.send(
                {
                    "t": "phase",
                    "key": run.steps[result.identity]["key"],
                    "host": steps.host_name(result.host.name),
                    "phase": "waiting",
                    "item": "",
                    "retry": f"retry {attempt} of {data['retries'] - 1}",
                }
            )
        return proceed()

    def stats_ready(self, stats: Any) -> None:
        steps.study_new_tasks()  # of an include whose tasks were all left out
        recap = {steps.host_name(host): stats.summarize(host) for host in sorted(stats.processed)}
        link.send({"t": "recap", "recap": recap})
