"""Starts and ends what a rehearsal keeps between tasks: Mitogen's processes and ssh's masters."""

from __future__ import annotations

import atexit
import contextlib
import functools
import glob
import hashlib
import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from typing import Any, Callable, NamedTuple

from ...context import run
from ...hooks import stand_ins
from ...transport import link
from .. import choice
from .child import Child, Lost

# It waits for its standard input to close, so it also tidies up after a kill.
_JANITOR = 'cat; for each in "$0"/ssh-*; do ssh -S "$each" -O exit host; done; rm -rf "$0"'
_SERVICE = "ansible_mitogen.services.ContextService"
_SECONDS_TO_END = 40


class Process(NamedTuple):
    """One of the rehearsal's Mitogen interpreters."""

    host: str
    #: Mitogen's description of the hops to it. It holds passwords, and stays in memory.
    stack: Any
    #: The value of ansible_python_interpreter.
    python: str | None
    name: str
    uid: int
    home: str
    cwd: str


class Kept:
    """Later workers inherit it."""

    def __init__(self) -> None:
        #: By address, then by host, account and interpreter.
        self.processes: dict[str, dict[tuple[str, str, str | None], Process]] = {}
        #: How often in a row the other engine could not be used, by host and become user.
        self.setbacks: dict[tuple[str, str], int] = {}


@link.listener
def note_process(address: str, process: Process, alive: bool) -> None:
    known = run[Kept].processes.setdefault(address, {})
    key = (process.host, process.name, process.python)
    if alive:
        known[key] = process
    else:
        known.pop(key, None)


@link.listener
def note_setbacks(who: tuple[str, str], count: int) -> None:
    run[Kept].setbacks[who] = count


def share(listener: Callable[..., None], *arguments: Any) -> None:
    """Make it known in this process, and in the main one."""
    listener(*arguments)
    link.tell(listener, *arguments)


@functools.cache
def folder() -> str:
    """Private, and gone when this ansible-playbook is. The main process makes it."""
    path = tempfile.mkdtemp(prefix="pbd")
    janitor = subprocess.Popen(
        ["/bin/sh", "-c", _JANITOR, path],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )

    def finish() -> None:
        if run.in_main:
            with contextlib.suppress(subprocess.TimeoutExpired):
                janitor.communicate(timeout=5)

    atexit.register(finish)
    return path


@functools.cache
def start() -> None:
    """Start Mitogen's multiplexer, and undo what that does to the process which vanilla runs in."""
    folder()
    if choice.load_mitogen() or run.engine == "mitogen":
        return
    from ansible_mitogen import process

    limit, interval = resource.getrlimit(resource.RLIMIT_NOFILE), sys.getswitchinterval()
    with stand_ins.mitogen_as_a_guest():
        process.get_classic_worker_model()
    resource.setrlimit(resource.RLIMIT_NOFILE, limit)
    sys.setswitchinterval(interval)


def use_mitogen() -> Any:
    """In a child: forget the parent's threads and sockets, and return the way to the multiplexer."""
    import mitogen.fork
    from ansible_mitogen import process

    model = process.get_classic_worker_model()
    model.broker = model.router = model.parent = model.listener_path = None
    mitogen.fork.on_fork()
    process._worker_model = model
    return model


def reset(binding: Any, stack: Any) -> None:
    """End the process at the end of the stack, and all that it has started."""
    import mitogen.service
    from ansible_mitogen.utils.unsafe import cast

    mitogen.service.call(
        call_context=binding.get_service_context(),
        service_name=_SERVICE,
        method_name="reset",
        stack=cast(list(stack)),
    )


def login_of(stack: Any) -> Any:
    return stack[:-1] if len(stack) > 1 and stack[-1].get("enable_lru") else stack


def end(address: str, chosen: Iterable[Process], whole: bool = False) -> None:
    """With `whole`, end the login's process too."""
    chosen = list(chosen)

    def work() -> None:
        model = use_mitogen()
        for each in chosen:
            reset(model.get_binding(each.host), login_of(each.stack) if whole else each.stack)

    if chosen:
        with contextlib.suppress(Lost):
            Child(work, _SECONDS_TO_END).result()
    for each in chosen:
        share(note_process, address, each, False)


def _digest(*parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:8]


def control_path(host: str, *settings: Any) -> str:
    return os.path.join(folder(), f"ssh-{_digest(host)}{_digest(*settings)}")


def reset_connection(host: str, python: str | None) -> None:
    """Do for the other engine what `meta: reset_connection` has done for the live one."""
    for address, known in list(run[Kept].processes.items()):
        end(
            address, [p for p in known.values() if (p.host, p.python) == (host, python)], whole=True
        )
    for path in glob.glob(os.path.join(folder(), f"ssh-{_digest(host)}*")):
        subprocess.run(["ssh", "-S", path, "-O", "exit", "host"], capture_output=True, check=False)


def claim(*cause: Any) -> bool:
    """True for the first worker that asks, so that a cause gets one experiment."""
    try:
        os.close(
            os.open(os.path.join(folder(), "tried-" + _digest(*cause)), os.O_CREAT | os.O_EXCL)
        )
    except FileExistsError:
        return False
    return True
