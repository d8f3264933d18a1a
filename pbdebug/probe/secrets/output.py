"""Masks Ansible's own output and log, and passes on its warnings."""

from __future__ import annotations

import contextlib
import json
import os
import re
import socket
import threading
from typing import Any

from ..context import run
from ..events import Message
from ..feature import Feature, Proceed
from ..hooks import stand_ins
from ..protocol import Printed
from ..transport import link
from . import sharing, values
from .masking import masker

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_WARNING = re.compile(r"\s*\[(?:DEPRECATION )?WARNING\]")
_MITOGEN_LOG = re.compile(r"\[(?:mux|task|top|\?)[^\]]*\d\] ")
_LONGEST = 100_000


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


def _print_for_multiplexer(source: socket.socket) -> None:
    from ansible.utils.display import Display

    for data in source.makefile("rb"):
        if run.engine != "mitogen":
            continue  # it is only rehearsing
        with contextlib.suppress(Exception):
            msg, args, kwargs = json.loads(data)
            Display().display(msg, *args, **kwargs)


def _record(msg: str, printed: bool) -> None:
    text, foreign = _COLOUR.sub("", msg), run.settings["foreign"]
    warning = _WARNING.match(text)
    if (warning or text.lstrip().startswith(("ERROR", "[ERROR"))) and not run.settings[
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


class Output(Feature):
    masks = True

    def __init__(self) -> None:
        #: Each multiplexer writes to the socket that was made just before its fork.
        self._relay: socket.socket | None = None
        self._sending = threading.Lock()

    def started(self) -> None:
        if not run.settings["foreign"]:
            stand_ins.streams(_Stream)

    def around_run(self, executor: Any, proceed: Proceed) -> Any:
        # The starter watched stderr for a vault script's prompt. From here on, order matters.
        if not run.settings["foreign"]:
            os.dup2(1, 2)
        return proceed()

    def multiplexer_starting(self) -> None:
        """It forks before most secrets are known, so it prints through the main process."""
        ours, self._relay = socket.socketpair()
        ours.settimeout(None)
        self._relay.settimeout(1)
        threading.Thread(target=_print_for_multiplexer, args=(ours,), daemon=True).start()

    def _send_to_main(self, relay: socket.socket, message: Message) -> None:
        data = json.dumps([message.text, message.args, message.kwargs]).encode()
        if len(data) > _LONGEST:  # not cut, which could leave half a secret
            left_out = f"[a message of {len(message.text):,} characters from Mitogen is left out]"
            data = json.dumps([left_out, [], {}]).encode()
        with self._sending, contextlib.suppress(OSError):
            relay.sendall(data + b"\n")

    def around_display(self, message: Message, proceed: Proceed) -> Any:
        masks = run.settings["masks_output"]
        if self._relay and not run.in_main and message.display._final_q is None:
            return self._send_to_main(self._relay, message)
        if run.in_main and _MITOGEN_LOG.match(message.text) and _no_log_is_running():
            return None if masks else proceed()  # at -vvv it prints whole calls and results
        if run.in_main:
            _record(message.text, not (message.kwargs.get("log_only") or any(message.args[3:4])))
        if masks:
            message.text = masker.mask(message.text)
        return proceed()

    def warning_made(self, message: Message) -> None:
        """Folding its lines could split a secret in two."""
        if run.settings["masks_output"]:
            message.text = masker.mask(message.text)


def _no_log_is_running() -> bool:
    return any(each.original.no_log for each in list(run.running.values()))
