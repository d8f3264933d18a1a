"""Taps what `command` and `shell` write while they run. Loaded only for --live-output."""

from __future__ import annotations

import base64
import contextlib
import os
import re
import select
import subprocess
import sys
import threading
import types
from collections.abc import Iterator
from typing import Any

from ...patching import hook, replaced
from ...secrets import values
from ...transport import link, shielded
from . import boundary, module_copies, tracing
from .tracing import Trace

_MOST_LINES = 2000
_LONGEST_LINE = 1 << 16
_SHOWN = 1000
_ARGUMENT = "_pbdebug_tap"
_COMMAND = "/ansible/modules/command.py"
#: It goes into the module's source, so it must suit Python 2.7. It changes only that module's own class.
_TAP = b"""
class _Tapped(object):
    def __init__(self, pipe, send):
        self.pipe, self.send, self.left = pipe, send, 1 << 20
    def __getattr__(self, name):
        return getattr(self.pipe, name)
    def read(self, *size):
        data = self.pipe.read(*size)
        if data and self.left > 0:
            self.left -= len(data)
            try:
                self.send(data[:1 << 20])
            except Exception:
                self.left = 0
        return data

def _sender(tap, stream):
    import base64, os, sys
    if len(tap) == 1:
        def send(data):
            for at in range(0, len(data), 1500):
                os.write(1, tap[0].encode() + stream + base64.b64encode(data[at:at + 1500]) + b'\\n')
        return send
    router = [each for each in sys.meta_path if hasattr(each, '_context')][0]._context.router
    sender = sys.modules['mitogen.core'].Sender(router.context_by_id(tap[0]), tap[1])
    return lambda data: sender.send((stream + base64.b64encode(data)).decode())

_Untapped = AnsibleModule
class AnsibleModule(_Untapped):
    def _load_params(self):
        _Untapped._load_params(self)
        self._tap = self.params.pop('_pbdebug_tap', None)
    def run_command(self, *args, **kwargs):
        def tap(process):
            try:
                process.stdout = _Tapped(process.stdout, _sender(self._tap, b'1'))
                process.stderr = _Tapped(process.stderr, _sender(self._tap, b'2'))
            except Exception:
                pass
        return _Untapped.run_command(self, *args, before_communicate_callback=self._tap and tap, **kwargs)

"""
_MAIN = re.compile(rb"^(?=if __name__ ==)", re.M)
_lines: Lines | None = None
_marker = b""
_receivers: list[tuple[Any, threading.Thread]] = []


class Lines:
    """Only whole lines are masked and sent, so that no secret is split between two chunks."""

    def __init__(self) -> None:
        self._rest = {b"1": b"", b"2": b""}
        self._left = _MOST_LINES

    def take(self, frame: bytes) -> None:
        with shielded("reading a command's output"):
            stream = frame[:1]
            *whole, rest = re.split(rb"\r\n?|\n", self._rest[stream] + base64.b64decode(frame[1:]))
            self._rest[stream] = rest[:_LONGEST_LINE]
            self._send(whole)

    def close(self) -> None:
        self._send([rest for rest in self._rest.values() if rest])

    def _send(self, lines: list[bytes]) -> None:
        shown = [values.text(line)[:_SHOWN] for line in lines[: max(self._left, 0)]]
        if 0 <= self._left < len(lines):
            shown.append(f"[no more than {_MOST_LINES:,} lines are shown while it runs]")
        self._left -= len(lines)
        if shown:
            link.send({"t": "live", **tracing.about, "lines": shown})


def _tapped(source: bytes) -> bytes:
    return _MAIN.sub(lambda _: _TAP, source, 1)


@hook("ansible.executor.module_common:_find_module_utils", "live output")
def _for_vanilla(original: Any, *args: Any, **kwargs: Any) -> Any:
    """The built module is cached for the run, so it always has the tap, and an argument turns it on."""
    given = dict(zip(original.__wrapped__.__code__.co_varnames, args), **kwargs)
    if str(given["module_path"]).endswith(_COMMAND):
        given["b_module_data"] = _tapped(given["b_module_data"])
        if _lines:
            given["module_args"] = {**given["module_args"], _ARGUMENT: [_marker.decode()]}
    return original(**given)


def _for_mitogen(path: str, source: bytes, invocation: Any) -> bytes:
    import mitogen.core

    if not (_lines and path.endswith(_COMMAND)):
        return source
    lines, receiver = _lines, mitogen.core.Receiver(invocation.connection.context.router)
    invocation.module_args[_ARGUMENT] = [receiver.router.myself().context_id, receiver.handle]

    def read() -> None:
        with contextlib.suppress(Exception):
            while (frame := receiver.get().unpickle()) is not None:
                lines.take(frame.encode())

    _receivers.append((receiver, threading.Thread(target=read, daemon=True)))
    _receivers[-1][1].start()
    return _tapped(source)


class Frames:
    """Takes our frames out of a stream, and passes on all else at once: a prompt has no newline."""

    def __init__(self, marker: bytes) -> None:
        self._marker, self.held = marker, b""

    def split(self, data: bytes) -> tuple[bytes, list[bytes]]:
        *done, rest = re.split(
            re.escape(self._marker) + rb"([12][A-Za-z0-9+/=]*)\r*\n", self.held + data
        )
        cut = rest.find(self._marker)
        if cut < 0:
            ends = range(max(len(rest) - len(self._marker), 0), len(rest) + 1)
            cut = next(at for at in ends if self._marker.startswith(rest[at:]))
        self.held = rest[cut:]
        return b"".join(done[::2]) + rest[:cut], done[1::2]


class _Filtered(subprocess.Popen):  # type: ignore[type-arg]
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._pump: threading.Thread | None = None
        if self.stdout and _lines:
            reading, writing = os.pipe()
            real, self.stdout = self.stdout, open(reading, "rb")  # noqa: SIM115
            self._pump = threading.Thread(
                target=self._copy, args=(real, writing, _lines), daemon=True
            )
            self._pump.start()

    def _copy(self, real: Any, writing: int, lines: Lines) -> None:
        frames, waiting = Frames(_marker), select.poll()
        waiting.register(real, select.POLLIN)
        with contextlib.suppress(OSError), real, open(writing, "wb") as passed:
            while True:
                ended = super().poll() is not None
                if not waiting.poll(0 if ended else 100):
                    if ended:
                        break
                elif data := os.read(real.fileno(), 1 << 16):
                    rest, found = frames.split(data)
                    passed.write(rest)
                    passed.flush()
                    for frame in found:
                        lines.take(frame)
                else:
                    break
            passed.write(frames.held)

    def poll(self) -> int | None:
        """The ssh plugin stops reading once its process has ended."""
        return None if self._pump and self._pump.is_alive() else super().poll()


@contextlib.contextmanager
def _around(
    trace: Trace, method: str, given: dict[str, Any], task: Any, answer: list[Any]
) -> Iterator[None]:
    global _lines, _marker
    plugin = sys.modules.get(type(trace.connection).__module__)
    vanilla = not hasattr(trace.connection, "get_chain")
    wanted = (
        method == "_execute_module"
        and str(given.get("module_name")).rpartition(".")[2] == "command"
    )
    if (
        not wanted
        or task.no_log
        or task.async_val
        or (vanilla and not hasattr(plugin, "subprocess"))
    ):
        yield
        return
    lines = _lines = Lines()
    _marker = b"\x02tap" + os.urandom(6).hex().encode()
    try:
        proxy = types.SimpleNamespace(**{**vars(subprocess), "Popen": _Filtered})
        with replaced(plugin, "subprocess", proxy) if vanilla else contextlib.nullcontext():
            yield
    finally:
        _lines = None
        with shielded("reading a command's output"):
            while _receivers:
                receiver, reader = _receivers.pop()
                receiver.to_sender().send(None)
                reader.join(5)
            lines.close()


def install() -> None:
    """Innermost, so that no rehearsal is tapped."""
    boundary.surround.append(_around)
    module_copies.rewriters.append(_for_mitogen)
