"""For a trial: runs one script on each host in place of each play's tasks, with the play's own login."""

from __future__ import annotations

from typing import Any

from ansible.playbook.helpers import load_list_of_blocks

from .. import compat
from ..context import run
from ..feature import Feature

_TASK = {
    "raw": "{{ pbdebug_scripts[inventory_hostname] }}",
    "register": "pbdebug_survey",
    "check_mode": False,
    "ignore_errors": True,
    "ignore_unreachable": True,
    "timeout": 120,
    "tags": ["always"],
}
_IS_WANTED = "inventory_hostname in pbdebug_scripts and pbdebug_survey.rc | default(1) != 0"


class Survey(Feature):
    vital = True

    def play_began(self, play: Any) -> None:
        scripts = {"vars": {"pbdebug_scripts": compat.untrusted(run.settings["survey"])}}
        # As root where that is allowed, as tasks may have written what only root can read.
        ways = ({"become": True, "become_user": "root"}, {"become": False})
        tasks = [{**compat.trust({**_TASK, "when": _IS_WANTED}), **way, **scripts} for way in ways]
        play.roles, play.pre_tasks, play.post_tasks, play.handlers = [], [], [], []
        play.gather_facts = False
        play.tasks = load_list_of_blocks(
            tasks, play, variable_manager=play._variable_manager, loader=play._loader
        )
