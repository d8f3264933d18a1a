"""Masks Ansible's own output and log, and passes on its warnings."""

from __future__ import annotations

import contextlib
import json
import os
import re
import socket
import sys
import threading
from typing import Any

from ..control import gates
from ..engines import choice
from ..patching import hook
from ..protocol import Printed
from ..transport import link, looking
from . import sharing, values
from .masking import masker

_DISPLAY = "ansible.utils.display:Display"
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_WARNING = re.compile(r"\s*\[(?:DEPRECATION )?WARNING\]")
_MITOGEN_LOG = re.compile(r"\[(?:mux|task|top|\?)[^\]]*\d\] ")
_LONGEST = 100_000
_sending = threading.Lock()
_relay: list[socket.socket] = []


class _Stream:
    """Masks what plugins print directly, and outlives pbdebug so that the running task can end."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        # ansible-runner would read an escape sequence from a host as one of its own events.
        shown = values.text(_COLOUR.sub("", text)).replace("\x1b", "\\x1b")
        sharing.remember(shown)
        with contextlib.suppress(OSError):
            self._stream.write(shown.encode("utf-8", "backslashreplace").decode("utf-8"))
        return len(text)

    def flush(self) -> None:
        with contextlib.suppress(OSError):
            self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def mask_streams() -> None:
    sys.stdout, sys.stderr = _Stream(sys.stdout), _Stream(sys.stderr)


@hook("ansible_mitogen.process:MuxProcess.start", "masking")
def _before_multiplexer(original: Any, *args: Any, **kwargs: Any) -> Any:
    """Mitogen's multiplexer forks before most secrets are known, so it prints through us."""
    ours, theirs = socket.socketpair()
    ours.settimeout(None)
    theirs.settimeout(1)
    _relay.append(theirs)  # each multiplexer writes to the one that was made just before its fork
    threading.Thread(target=_print_for_multiplexer, args=(ours,), daemon=True).start()
    return original(*args, **kwargs)


def _send_to_main(msg: str, args: Any, kwargs: Any) -> None:
    data = json.dumps([msg, args, kwargs]).encode()
    if len(data) > _LONGEST:  # not cut, which could leave half a secret
        data = json.dumps(
            [f"[a message of {len(msg):,} characters from Mitogen is left out]", [], {}]
        ).encode()
    with _sending, contextlib.suppress(OSError):
        _relay[-1].sendall(data + b"\n")


def _print_for_multiplexer(source: socket.socket) -> None:
    from ansible.utils.display import Display

    for data in source.makefile("rb"):
        if choice.live != "mitogen":
            continue  # it is only rehearsing
        with contextlib.suppress(Exception):
            msg, args, kwargs = json.loads(data)
            Display().display(msg, *args, **kwargs)


@hook(_DISPLAY + ".display", "masking")
def _display(original: Any, display: Any, msg: Any, *args: Any, **kwargs: Any) -> Any:
    if looking.active:
        return None
    if isinstance(msg, str):
        in_main = os.getpid() == link.main_pid
        if _relay and not in_main and display._final_q is None:
            return _send_to_main(msg, args, kwargs)
        if in_main and _MITOGEN_LOG.match(msg) and gates.no_log_is_running():
            # At -vvv it prints whole calls and results.
            return (
                None if link.settings["masks_output"] else original(display, msg, *args, **kwargs)
            )
        if in_main:
            _record(msg, printed=not (kwargs.get("log_only") or any(args[3:4])))
        msg = masker.mask(msg) if link.settings["masks_output"] else msg
    return original(display, msg, *args, **kwargs)


def _record(msg: str, printed: bool) -> None:
    text, foreign = _COLOUR.sub("", msg), link.settings["foreign"]
    warning = _WARNING.match(text)
    if (warning or text.lstrip().startswith(("ERROR", "[ERROR"))) and not link.settings[
        "masks_output"
    ]:
        # Ansible has folded it, perhaps in the middle of a secret.
        lines = [line.strip() for line in text.splitlines()]
        text = next(
            (each for each in ("".join(lines), " ".join(lines)) if masker.spans(each)), text
        )
    if warning:
        link.send({"t": "warning", "text": values.text(text.strip())})
    if foreign and printed:
        shown = values.text(text).removesuffix("\n").split("\n")
        link.send(*(Printed(t="output", text=line) for line in shown))


@hook(_DISPLAY + ".warning", "masking")
@hook(_DISPLAY + ".error", "masking")
def _before_wrapping(original: Any, display: Any, msg: Any, *args: Any, **kwargs: Any) -> Any:
    """These fold long lines, which could split a secret in two."""
    if looking.active:
        return None
    masks = isinstance(msg, str) and link.settings["masks_output"]
    return original(display, masker.mask(msg) if masks else msg, *args, **kwargs)
