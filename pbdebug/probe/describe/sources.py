"""The playbook's files: their lines, and their masked text for the recording."""

from __future__ import annotations

import functools
import json
import os
import re
from typing import Any

from ..patching import hook
from ..secrets import no_log, values
from ..secrets.masking import masker
from ..transport import link, shielded
from . import outline

_VAULT_HEX = re.compile(r"^([ \t]*)[0-9a-f]{2,80}$")
_BREAK = re.compile("\r\n|[\r\n\x85\u2028\u2029]")  # as YAML counts lines
_directory = os.getcwd()

#: Every file that Ansible has parsed, in order.
loaded: dict[str, None] = {}
#: For `reload`: how each stood when it was first read, and what those that hold a list hold.
stamps: dict[str, Any] = {}
parsed: dict[str, Any] = {}
_lines: dict[str, list[str]] = {}
_no_log_lines: dict[str, set[int]] = {}
_revisions: dict[str, int] = {}
_sent: dict[str, tuple[int, ...]] = {}


@hook("ansible.parsing.dataloader:DataLoader.load_from_file", "variables")
def _note_file(original: Any, loader: Any, file_name: Any, *args: Any, **kwargs: Any) -> Any:
    data = original(loader, file_name, *args, **kwargs)
    with shielded("noting a file"):
        path = os.fsdecode(loader.path_dwim(file_name))
        loaded[path] = None
        if link.queue is None and link.settings["interactive"] and path not in stamps:
            stamps[path] = stamp(path)
        if link.queue is None and link.settings["interactive"] and isinstance(data, list):
            parsed[path] = loader._FILE_CACHE.get(path, data)
            lines(path)  # as it was when Ansible read it
        if isinstance(data, list) and is_json(path):
            _place_json(path, data)
    return data


_json_places: dict[int, tuple[Any, str, int]] = {}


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
            _json_places[id(item)] = (item, path, next(numbers, 1))
            pending += reversed(item.values())
        elif isinstance(item, list):
            pending += reversed(item)


def json_position(data: Any) -> tuple[str, int] | None:
    found = _json_places.get(id(data))
    return found and found[1:]


def shown(path: str) -> str:
    """Relative to where pbdebug was started, if it lies below."""
    path = os.path.normpath(os.path.join(_directory, path))
    prefix = _directory.rstrip(os.sep) + os.sep
    return values.text(path[len(prefix) :] if path.startswith(prefix) else path)


def where(position: tuple[str, int] | None) -> str:
    return f"{shown(position[0])}:{position[1]}" if position else ""


def stamp(path: str) -> Any:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size


def revision(path: str) -> int:
    return _revisions.get(path, 0)


def lines(path: str) -> list[str]:
    """As they were when first read. Empty for what is encrypted, or cannot be read again."""
    if path not in _lines:
        _lines[path] = _read(path)
    return _lines[path]


def _read(path: str) -> list[str]:
    try:
        if not os.path.isfile(path):
            return []
        with open(path, "rb") as file:
            text = file.read(5_000_000).decode("utf-8-sig", "backslashreplace")
    except OSError:
        return []
    return [] if text.startswith("$ANSIBLE_VAULT") else _BREAK.split(text)


@functools.cache
def outline_of(path: str) -> outline.Outline | None:
    return outline.read(lines(path))


def last_line(path: str, first: int) -> int:
    """Where the task that starts on line `first` ends."""
    found = outline_of(path)
    return found.ends.get(first, first) if found else first


def hide(path: str, first: int) -> None:
    _no_log_lines.setdefault(path, set()).update(range(first, last_line(path, first) + 1))


def reread(path: str) -> None:
    """Earlier steps keep the text that they ran from; only new ones get this revision."""
    _revisions[path] = _revisions.get(path, 0) + 1
    hidden = _no_log_lines.pop(path, set())
    before = {lines(path)[number - 1] for number in hidden if number <= len(lines(path))}
    _lines.pop(path, None)
    outline_of.cache_clear()
    _no_log_lines[path] = {n for n, line in enumerate(lines(path), 1) if line in before}


def edits() -> int:
    """How often files have been read again, for whoever keeps something made from their lines."""
    return sum(_revisions.values())


def name(path: str) -> str:
    return shown(path) + (f"#{_revisions[path]}" if path in _revisions else "")


def masked_line(path: str, number: int) -> str:
    line = lines(path)[number - 1]
    return masker.mask_source(
        no_log.hide_line(line) if number in _no_log_lines.get(path, ()) else line
    )


def send(path: str) -> str:
    """Put a file in the recording, again if more of it has become secret. Return its name."""
    state = (len(_no_log_lines.get(path, ())), len(masker.names), _revisions.get(path, 0))
    if path and _sent.get(path) != state:
        _sent[path] = state
        text, in_vault = [], False
        for number, line in enumerate(masker.mask("\n".join(lines(path))).split("\n"), 1):
            # Ciphertext would let anyone with the recording guess at the vault password.
            in_vault = "$ANSIBLE_VAULT" in line or (in_vault and bool(_VAULT_HEX.match(line)))
            line = _VAULT_HEX.sub(r"\1<vault>", line) if in_vault else line
            line = re.sub(r"(\$ANSIBLE_VAULT[^\\]*)(?:\\n[0-9a-f]+)+", r"\1 <vault>", line)
            hidden = number in _no_log_lines.get(path, ())
            text.append(masker.mask_source(no_log.hide_line(line) if hidden else line))
        whole = (
            "\n".join(text) if lines(path) else "# This file is encrypted, or cannot be read again."
        )
        link.send({"t": "source", "name": name(path), "text": whole})
    return name(path)
