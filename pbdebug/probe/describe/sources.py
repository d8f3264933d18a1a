"""The playbook's files: their lines, and their masked text for the recording."""

from __future__ import annotations

import functools
import json
import os
import re
from typing import Any

from ..context import run
from ..secrets import no_log, values
from ..secrets.masking import masker
from ..transport import link
from . import outline

_VAULT_HEX = re.compile(r"^([ \t]*)[0-9a-f]{2,80}$")
_BREAK = re.compile("\r\n|[\r\n\x85\u2028\u2029]")  # as YAML counts lines
_DIRECTORY = os.getcwd()
#: Characters of a file of variables.
_LARGEST = 200_000


class Files:
    def __init__(self) -> None:
        #: Every file that Ansible has parsed, in order.
        self.loaded: dict[str, None] = {}
        self.lines: dict[str, list[str]] = {}
        self.no_log_lines: dict[str, set[int]] = {}
        self.revisions: dict[str, int] = {}
        #: How much of each was secret when it was sent.
        self.sent: dict[str, tuple[int, ...]] = {}
        #: Those that a no_log task has read; and how much was known when the others were last sent.
        self.private: set[str] = set()
        self.all_sent = (0, 0)
        #: By the id of each object in a JSON file: that object, the file and the line.
        self.json_places: dict[int, tuple[Any, str, int]] = {}


def note_loaded(path: str, data: Any) -> None:
    run[Files].loaded[path] = None
    if isinstance(data, list) and is_json(path):
        _place_json(path, data)


@functools.cache
def is_json(path: str) -> bool:
    try:
        json.loads("\n".join(lines(path)))
    except (ValueError, RecursionError):
        return False
    return True


def _place_json(path: str, data: Any) -> None:
    """Ansible keeps no line numbers for JSON. Its objects come in the file's order."""
    found = outline_of(path)
    numbers = iter(found.mappings if found else ())
    pending = [data]
    while pending:
        item = pending.pop()
        if isinstance(item, dict):
            # The item is held too, so that its id stays its own.
            run[Files].json_places[id(item)] = (item, path, next(numbers, 1))
            pending += reversed(item.values())
        elif isinstance(item, list):
            pending += reversed(item)


def json_position(data: Any) -> tuple[str, int] | None:
    found = run[Files].json_places.get(id(data))
    return found and found[1:]


def shown(path: str) -> str:
    """Relative to where pbdebug was started, if it lies below."""
    path = os.path.normpath(os.path.join(_DIRECTORY, path))
    prefix = _DIRECTORY.rstrip(os.sep) + os.sep
    return values.name(path[len(prefix) :] if path.startswith(prefix) else path)


def where(position: tuple[str, int] | None) -> str:
    return f"{shown(position[0])}:{position[1]}" if position else ""


def revision(path: str) -> int:
    return run[Files].revisions.get(path, 0)


def lines(path: str) -> list[str]:
    """As they were when first read. Empty for what is encrypted, or cannot be read again."""
    if path not in run[Files].lines:
        run[Files].lines[path] = _read(path)
    return run[Files].lines[path]


def _read(path: str) -> list[str]:
    try:
        if not os.path.isfile(path):
            return []
        with open(path, "rb") as file:
            text = file.read(5_000_000).decode("utf-8-sig", "backslashreplace")
    except OSError:
        return []
    if overlay := run.settings["overlay"]:
        text = overlay.get(os.path.realpath(path), text).removeprefix("\ufeff")
    return [] if text.startswith("$ANSIBLE_VAULT") else _BREAK.split(text)


@functools.cache
def outline_of(path: str) -> outline.Outline | None:
    return outline.read(lines(path))


def last_line(path: str, first: int) -> int:
    """Where the task that starts on line `first` ends."""
    found = outline_of(path)
    return found.ends.get(first, first) if found else first


def hide(path: str, first: int) -> None:
    run[Files].no_log_lines.setdefault(path, set()).update(range(first, last_line(path, first) + 1))


def is_hidden(path: str, number: int) -> bool:
    return number in run[Files].no_log_lines.get(path, ())


def reread(path: str) -> None:
    """Earlier steps keep the text that they ran from; only new ones get this revision."""
    run[Files].revisions[path] = run[Files].revisions.get(path, 0) + 1
    hidden = run[Files].no_log_lines.pop(path, set())
    before = {lines(path)[number - 1] for number in hidden if number <= len(lines(path))}
    run[Files].lines.pop(path, None)
    outline_of.cache_clear()
    run[Files].no_log_lines[path] = {n for n, line in enumerate(lines(path), 1) if line in before}


def edits() -> int:
    """How often files have been read again, for whoever keeps something made from their lines."""
    return sum(run[Files].revisions.values())


def name(path: str) -> str:
    return shown(path) + (f"#{run[Files].revisions[path]}" if path in run[Files].revisions else "")


def masked_line(path: str, number: int) -> str:
    line = lines(path)[number - 1]
    return masker.mask_source(no_log.hide_line(line) if is_hidden(path, number) else line)


def send(path: str) -> str:
    """Put a file in the recording, again if more of it has become secret. Return its name."""
    state = (
        len(run[Files].no_log_lines.get(path, ())),
        len(masker.names),
        run[Files].revisions.get(path, 0),
    )
    if path and run[Files].sent.get(path) != state:
        run[Files].sent[path] = state
        text, in_vault = [], False
        for number, line in enumerate(
            masker.mask("\n".join(lines(path)), nearby=False).split("\n"), 1
        ):
            # Ciphertext would let anyone with the recording guess at the vault password.
            in_vault = "$ANSIBLE_VAULT" in line or (in_vault and bool(_VAULT_HEX.match(line)))
            line = _VAULT_HEX.sub(r"\1<vault>", line) if in_vault else line
            line = re.sub(r"(\$ANSIBLE_VAULT[^\\]*)(?:\\n[0-9a-f]+)+", r"\1 <vault>", line)
            hidden = is_hidden(path, number)
            text.append(masker.mask_source(no_log.hide_line(line) if hidden else line))
        whole = (
            "\n".join(text) if lines(path) else "# This file is encrypted, or cannot be read again."
        )
        link.send({"t": "source", "name": name(path), "text": whole})
    return name(path)


def is_small(path: str) -> bool:
    return sum(map(len, lines(path))) < _LARGEST


def send_loaded(more: list[str]) -> None:
    """Put the files of variables in the recording too, so that a cause can show and quote them."""
    files = run[Files]
    if files.all_sent != (state := (len(files.loaded), len(masker.names))):
        files.all_sent = state
        for path in (*list(files.loaded), *more):
            if path not in files.private and is_small(path):
                send(path)
