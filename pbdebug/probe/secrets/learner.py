"""Hears of each place where Ansible gets a secret, and has it learned."""

from __future__ import annotations

import os
import sys
from typing import Any

from .. import compat, jinja
from ..context import ItemContext, TaskContext, looking, run
from ..events import PluginCall, Rendering
from ..feature import Feature, Proceed
from . import learning, names, no_log, ordinary, sharing, stores
from .masking import LONG, masker
from .walking import CONTAINERS, marked_leaves


class Learner(Feature):
    masks = True

    def __init__(self) -> None:
        self._decrypted: set[int] = set()
        self._scanned: set[tuple[str, int] | None] = set()

    def started(self) -> None:
        masker.on_found = learning.learn_from_its_place
        sharing.start()
        names.configure(run.settings["secret_names"], run.settings["exempt_names"])
        learning.learn_passwords(dict(os.environ))
        registry = sys.modules.get("ansible.module_utils._internal._secrets")
        self.secrets_registered(getattr(getattr(registry, "_secret_masker", None), "_secrets", []))

    def around_run(self, executor: Any, proceed: Proceed) -> Any:
        for password in (executor.passwords or {}).values():
            learning.learn(password, password=True)
        inventory = executor._inventory
        ordinary.note_data(
            [each.vars for each in (*inventory.groups.values(), *inventory.hosts.values())]
        )
        learning.learn_passwords(executor._variable_manager.extra_vars)
        for holder in (*inventory.groups.values(), *inventory.hosts.values()):
            learning.learn_passwords(holder.vars)
        return proceed()

    def secrets_registered(self, secrets: list[str]) -> None:
        for secret in list(secrets):
            learning.learn(secret, password=True)

    def private_answer_given(self, name: str, answer: Any) -> None:
        learning.learn(answer, password=True, name=name)
        run[learning.Watched].passwords.add(name)

    def decrypted(self, plaintext: bytes, password: bytes) -> None:
        learning.learn(password, password=True, here=False)
        text = plaintext.decode("utf-8", "replace")
        # A vars file is decrypted again for every task; a short value must be noted in each worker.
        if len(text) < LONG or (len(text) <= 1_000_000 and hash(text) not in self._decrypted):
            self._decrypted.add(hash(text))
            learning.learn_plaintext(text)

    def data_parsed(self, data: Any) -> None:
        origin = compat.position(data)
        if origin is None or origin not in self._scanned:
            self._scanned.add(origin)
            ordinary.note_data(data)
            learning.learn_passwords(data)

    def rendered(self, rendering: Rendering) -> None:
        """Learn what a secret's template gives as Ansible renders it, and run nothing for it."""
        text, answer, templates = rendering.text, rendering.answer, run[learning.Watched].templates
        if rendering.bare or answer is text:
            return
        if text in templates and compat.position(text) in templates[text]:
            _learn_all(answer, templates[text][compat.position(text)], password=True)
        elif isinstance(answer, CONTAINERS) and jinja.reads_from_outside(str(text)):
            learning.learn_passwords(answer)

    def loop_listed(self, task: TaskContext) -> None:
        learning.learn_passwords(task.items)

    def around_connection_options(
        self, executor: Any, variables: Any, templar: Any, proceed: Proceed
    ) -> Any:
        try:
            return proceed()
        finally:
            if run.item:
                _learn_from_connection(executor, variables)

    def item_ended(self, item: ItemContext) -> None:
        task, result = item.executor._task, item.result
        if result.get("_ansible_no_log") or task.no_log is True:
            return
        no_log.learn_from_invocation(task, result)
        name = "".join(compat.registered(task)[:1])
        for key in stores.secret_keys(str(task.action)):
            _learn_all(result.get(key), name)
        if names.is_password_name(name) and item.status in ("ok", "changed"):
            _learn_all([result.get(key) for key in stores.FETCHED], name)

    def around_lookup(self, call: PluginCall, proceed: Proceed) -> Any:
        _skip_stackwalk = True
        found = proceed()
        if stores.is_lookup(call.name):
            _learn_all(found, "")
        return found


def _learn_all(value: Any, name: str, password: bool = False) -> None:
    for key, leaf, marked in marked_leaves(value):
        describes = names.DESCRIPTIVE.fullmatch(key) or stores.is_bookkeeping(key)
        if password and not describes and names.is_password(name, leaf):
            learning.learn_password(leaf, name)
        elif not (password or describes):
            learning.learn(leaf, marked, name)


def _learn_from_connection(executor: Any, variables: Any) -> None:
    connection, context = executor._connection, executor._play_context
    found = [context.password, context.become_pass]
    for plugin in filter(None, (connection, connection.become)):
        options = plugin._options.items()
        found += [v for name, v in options if name.endswith(("pass", "password", "passphrase"))]
    for password in filter(None, found):
        text = str(password) if compat.ciphertext(password) else password
        learning.learn(text, password=True, here=False)
    # A plugin takes these without Jinja.
    for name in [each for each in masker.names if str(each).startswith("ansible_")]:
        if isinstance(setting := compat.raw_variable(variables, name), (str, int)):
            masker.add_nearby(str(setting), name)
    if not looking.active:  # they are rendered by now
        learning.learn_passwords([executor._task.args, executor._task.environment])
