"""Follows secrets through templates.

What a filter makes from a secret is a secret too. And a secret that is short, or an ordinary word,
cannot be masked wherever its letters stand: it is masked in the task whose template has given it,
and in the variables that this task sets.
"""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from typing import Any

from ansible.errors import AnsibleError

from .. import compat, jinja
from ..context import Identity, ItemContext, TaskContext, looking, run
from ..events import EVERYTHING, NO_ANSWER, Read, Rendering
from ..feature import Feature, Proceed
from ..transport import link
from . import learning, names, stores
from .masking import masker
from .walking import CONTAINERS, follow, keys_in, leaves, marked_leaves

_WORDS = re.compile(r"[^\W_]+")
#: What a filter such as to_yaml writes of its own.
_OF_A_FORMAT = {"true", "false", "null", "True", "False", "None"}
#: A shorter piece of a secret tells nothing, and is in every text.
_SHORTEST_PIECE = 3


class _Flow:
    def __init__(self) -> None:
        #: The secrets that the outermost rendering has read or made so far, with their labels.
        self.met: dict[str, str] = {}
        self.pieces: set[str] = set()
        #: For each `apart` block that is open.
        self.apart: list[list[tuple[str, Any]]] = []
        #: In the main process, which prints the results: what has flowed into each task.
        self.by_task: dict[Identity, tuple[str, ...]] = {}
        #: In a worker: how much of that the main process knows.
        self.shared: tuple[str, ...] = ()


@link.listener
def _note_task(identity: Identity, secrets: dict[str, str]) -> None:
    run[_Flow].by_task[identity] = tuple(secrets)
    for secret, name in secrets.items():
        masker.label(secret, name)


@link.listener
def _note_carried(carried: dict[str, tuple[str, ...]]) -> None:
    for name, secrets in carried.items():
        masker.carried[name] = tuple({*masker.carried.get(name, ()), *secrets})


@contextlib.contextmanager
def apart() -> Iterator[list[tuple[str, Any]]]:
    """What is read in this block is masked until its end. The list gains each name and value."""
    before = masker.nearby
    run[_Flow].apart.append([])
    try:
        yield run[_Flow].apart[-1]
    finally:
        run[_Flow].apart.pop()
        masker.nearby = before


def _secrets_in(name: str, value: Any, path: tuple[Any, ...]) -> Iterator[tuple[str, Any]]:
    """Reading `account.state` reads nothing of `account.password`."""
    last, part, marks = follow(name, value, path)
    is_result = isinstance(part, dict) and "changed" in part
    for key, leaf, marked in marked_leaves(part, last, marks):
        if compat.ciphertext(leaf):
            with contextlib.suppress(AnsibleError):  # there is no password for it
                learning.learn(str(leaf), marked, key, here=False)
                yield key, str(leaf)
        elif isinstance(leaf, str) and jinja.is_template(leaf):
            continue  # its own reads will tell
        elif marked and names.is_password(key, leaf):
            yield key, leaf
        elif name in masker.names and (not is_result or key in stores.FETCHED):
            yield name, leaf


def _texts(value: Any) -> list[str]:
    scalars = (leaf for _, leaf in leaves(value) if isinstance(leaf, (str, bytes, int, float)))
    return [
        each.decode("utf-8", "replace") if isinstance(each, bytes) else "".join(str(each))
        for each in scalars
        if not isinstance(each, bool)
    ]


def _take_apart(texts: list[str], flow: _Flow) -> tuple[dict[str, str], list[str]]:
    """The secrets in these texts with their labels, and the rest of the texts."""
    secrets, rest = {}, []
    words = [*masker.nearby, *flow.met.keys() - flow.pieces]
    for text in texts:
        spans = [(0, len(text))] if text in flow.pieces else masker.known_spans(text, words)
        done = 0
        for start, end in sorted(spans):
            secret = text[start:end]
            secrets[secret] = flow.met.get(secret) or masker.label_of(secret)
            rest.append(text[done:start])
            done = max(done, end)
        rest.append(text[done:])
    return secrets, rest


def _made_from_secrets(inputs: list[Any], value: Any, flow: _Flow) -> Iterator[tuple[str, str]]:
    """Each line of the value that has a word which the inputs do not have outside their secrets."""
    made, first = set(_texts(value)), inputs[0] if inputs else None
    if not made or (type(value) is int and isinstance(first, CONTAINERS) and len(first) == value):
        return  # a truth, or the length of a list
    given = _texts(inputs)
    made.difference_update(given)
    secrets, public = _take_apart(given if made else [], flow)
    if secrets.keys() <= _take_apart(_texts(value), flow)[0].keys():
        return  # each has come through as it is, and is masked as that
    words = {*_OF_A_FORMAT, *_WORDS.findall(" ".join([*public, *keys_in(inputs)]))}
    name = next(filter(None, secrets.values()), "")
    for line in (line.strip() for text in made for line in text.splitlines()):
        is_count = line.isdigit() and len(line) < 4 and not isinstance(value, str)
        rest = " ".join(_take_apart([line], flow)[1])
        if not (is_count or words.issuperset(_WORDS.findall(rest))):
            yield line, name


class Flowing(Feature):
    masks = True

    def variable_read(self, read: Read) -> None:
        flow = run[_Flow]
        if read.scope is None or not (masker.local or masker.names or masker.carried or flow.apart):
            return
        for name in list(read.scope) if read.name == EVERYTHING else [read.name]:
            if not (masker.local or flow.apart or name in masker.names or name in masker.carried):
                continue
            found = [(masker.label_of(each), each) for each in masker.carried.get(name, ())]
            if name not in ("hostvars", "vars", "groups"):
                found += _secrets_in(str(name), compat.raw_variable(read.scope, name), read.path)
            for label, secret in found:
                for block in flow.apart:
                    block.append((label, secret))
                if isinstance(secret, (str, int)) and not isinstance(secret, bool):
                    flow.met.setdefault("".join(str(secret)).strip(), label)

    def value_computed(self, inputs: list[Any], value: Any) -> None:
        flow = run[_Flow]
        flow.met.pop("", None)
        if not (masker.known or masker.nearby or flow.met):
            return
        for line, name in list(_made_from_secrets(inputs, value, flow)):
            if len(line) < _SHORTEST_PIECE:
                flow.pieces.add(line)
            else:
                learning.learn(line, name=name, here=False)
            flow.met.setdefault(line, name)

    def variables_read(self, rendering: Rendering, reads: list[Read]) -> None:
        flow = run[_Flow]
        met = {each: name for each, name in flow.met.items() if each not in flow.pieces}
        flow.met, flow.pieces = {}, set()
        if not met or (looking.active and not flow.apart):
            return
        everything = flow.apart or rendering.answer is NO_ANSWER  # an error may quote any of them
        given = "\n".join([*_texts(rendering.answer), *keys_in(rendering.answer)])
        for secret, name in met.items():
            if everything or secret in given:
                masker.add_nearby(secret, name)

    def waiting(self) -> None:
        masker.nearby = ()  # those in the task's name

    def task_began(self, task: TaskContext) -> None:
        masker.nearby = ()

    def action_made(self, action: Any) -> None:
        """Before anything of the task is printed, such as an attempt of an `until`."""
        self._share()

    def item_ended(self, item: ItemContext) -> None:
        self._share()

    def task_ended(self, task: TaskContext, result: dict[str, Any]) -> None:
        self._share()
        if not masker.nearby:
            return
        results = [
            result,
            *(each for each in result.get("results") or () if isinstance(each, dict)),
        ]
        written = dict.fromkeys(compat.registered(task.queued.task), result)
        for each in results:
            written.update(each.get("ansible_facts") or {})
            written.update((each.get("add_host") or {}).get("host_vars") or {})
        texts = {str(name): "\n".join([*_texts(v), *keys_in(v)]) for name, v in written.items()}
        carried = {
            name: tuple(s for s in masker.nearby if s in text) for name, text in texts.items()
        }
        link.tell(_note_carried, {name: secrets for name, secrets in carried.items() if secrets})

    def _share(self) -> None:
        if run.task and masker.nearby != run[_Flow].shared:
            run[_Flow].shared = masker.nearby
            labelled = {secret: masker.label_of(secret) for secret in masker.nearby}
            link.tell(_note_task, run.task.queued.identity, labelled)

    def around_callback(self, name: str, result: compat.Result, proceed: Proceed) -> Any:
        masker.nearby = run[_Flow].by_task.get(result.identity, ())
        try:
            return proceed()
        finally:
            masker.nearby = ()
