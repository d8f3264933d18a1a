"""The files of the project that an action reads for itself, and the variables that they use.

What an action reads is seen while it runs. A later run looks at those same things again.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import shlex
import stat
import sys
from collections.abc import Iterable, Iterator
from typing import Any

from .. import compat
from ..context import READING, no_side_effects, run
from ..events import EVERYTHING, Read
from ..hooks import stand_ins
from ..secrets import values

SOURCE = "(source file)"
_FILE, _VARIABLE = "(file ", "(variable "
#: After the name of a large file, for its time. If only that differs, the file may be the same.
TIME = ", time)"
_SENDS_A_FILE = ("copy", "unarchive", "assemble", "uri", "patch", "synchronize", "win_copy")
#: Bytes. Of more than this only samples are read, as each host would have all of it read once more.
_WHOLE, _SAMPLE = 4 << 20, 1 << 16
_NOT_DATA = {"__pycache__", "ansible_collections", "site-packages", "group_vars", "host_vars"}


class Seen:
    """During one call of an action."""

    def __init__(self) -> None:
        self.found: list[str] = []
        self.opened: dict[str, bool] = {}
        self.reads: list[Read] = []

    def note_open(self, path: str, flags: int) -> None:
        only_read = flags & os.O_ACCMODE == os.O_RDONLY
        self.opened[path] = self.opened.get(path, True) and only_read


class Watching:
    seen: Seen | None = None
    sees_opens = False


def _opened(path: str, flags: int) -> None:
    if seen := run[Watching].seen:
        seen.note_open(path, flags)


@contextlib.contextmanager
def watched(seen: Seen, is_core: bool) -> Iterator[None]:
    watching = run[Watching]
    if not (is_core or watching.sees_opens):
        watching.sees_opens = True
        stand_ins.watch_opens(_opened)
    watching.seen = seen
    try:
        yield
    finally:
        watching.seen = None


def _regular_files(path: str) -> list[tuple[str, os.stat_result | None]]:
    """With None for a pipe or a device, which must not be opened."""
    below = (os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names)
    found: list[tuple[str, os.stat_result | None]] = []
    for file in sorted(below) if os.path.isdir(path) else [path]:
        try:
            status = os.stat(file)
            found.append((file, status if stat.S_ISREG(status.st_mode) else None))
        except OSError:
            found.append((file, None))
    return found


def _described(name: str, path: str, in_full: bool) -> dict[str, str]:
    files = _regular_files(path)
    whole = in_full or sum(status.st_size for _, status in files if status) <= _WHOLE
    content, times, left = hashlib.sha256(), hashlib.sha256(), _WHOLE
    for file, status in files:
        content.update(os.fsencode(os.path.relpath(file, path)) + b"\0")
        if status is None:
            continue
        if not whole:
            content.update(b"%d\0" % status.st_size)
            times.update(b"%d\0" % status.st_mtime_ns)
        if whole or left > 0:
            with contextlib.suppress(OSError), open(file, "rb") as stream:
                while block := stream.read(_SAMPLE):
                    content.update(block)
                    left -= len(block)
                    if not whole:
                        break
    if whole:
        return {name: "digest " + content.hexdigest()[:16]}
    return {name: "sample " + content.hexdigest()[:16], name[:-1] + TIME: times.hexdigest()[:16]}


def _source(action: Any) -> str | None:
    args, module = action._task.args, str(action._task.action).rpartition(".")[2]
    local = str(args.get("remote_src", module == "assemble")).lower() in ("false", "no", "0")
    name = args.get("src") if module in _SENDS_A_FILE and local else None
    with contextlib.suppress(Exception):  # the action will say what is wrong with it
        if module == "script":
            name = shlex.split(args.get("_raw_params") or args["cmd"])[0]
        return str(action._find_needle("files", name)) if name else None
    return None


def _is_data(path: str, roots: list[str]) -> bool:
    """Whether it is a file of the project, and no code or state of Ansible's."""
    if path.endswith((".py", ".pyc")) or not os.path.isfile(path):
        return False
    inside = [os.path.relpath(path, root) for root in roots if path.startswith(root + os.sep)]
    if not inside or (sys.prefix != sys.base_prefix and path.startswith(sys.prefix + os.sep)):
        return False
    parts = min(inside, key=len).split(os.sep)
    return not any(part.startswith(".") or part in _NOT_DATA for part in parts)


def _expression(read: Read) -> str:
    start = f"hostvars[{read.host!r}][{read.name!r}]" if read.host else read.name
    return start + "".join(f"[{key!r}]" for key in read.path if isinstance(key, (str, int)))


def names_of(seen: Seen, action: Any, is_core: bool) -> list[str]:
    """What the action has read, as `current` takes it."""
    sends = str(action._task.action).rpartition(".")[2] in (*_SENDS_A_FILE, "script")
    if is_core or sends:  # synchronize leaves finding its files to rsync
        return [SOURCE] if sends and (seen.found or not is_core) else []
    base = os.path.abspath(action._loader.get_basedir())
    roots = [os.getcwd(), base, *map(os.path.abspath, action._task.get_search_path())]
    read = (os.path.abspath(path) for path, only_read in seen.opened.items() if only_read)
    files = {*map(os.path.abspath, seen.found), *(path for path in read if _is_data(path, roots))}
    used = {_expression(each) for each in seen.reads if each.name != EVERYTHING} if files else set()
    return [
        *(f"{_FILE}{values.name(os.path.relpath(path, base))})" for path in sorted(files)),
        *(f"{_VARIABLE}{values.text(expression)})" for expression in sorted(used)),
    ]


def is_input(name: str) -> bool:
    return name == SOURCE or name.startswith((_FILE, _VARIABLE)) or name.endswith(TIME)


def is_file(name: str) -> bool:
    return is_input(name) and not name.startswith(_VARIABLE)


def current(action: Any, names: Iterable[str], before: dict[str, Any]) -> dict[str, Any]:
    """These inputs as they are now, in clear. A file that was read whole `before` is again."""
    found: dict[str, Any] = {}
    for name in (each for each in names if not each.endswith(TIME)):
        in_full = str(before.get(name)).startswith("digest ")
        if name == SOURCE and (path := _source(action)):
            found.update(_described(name, path, in_full))
        elif name.startswith(_FILE):
            path = os.path.join(action._loader.get_basedir(), name[len(_FILE) : -1])
            found.update(_described(name, path, in_full))
        elif name.startswith(_VARIABLE) and run.task:
            variables = compat.executor_variables(run.task.executor)
            # One that only the action defines is undefined here, in both runs.
            with contextlib.suppress(Exception), no_side_effects(READING):
                value = compat.evaluate(action._loader, variables, name[len(_VARIABLE) : -1])
                found[name] = values.plain(value, reveal=True)
    return found
