"""Taps what `command` and `shell` write while they run. Loaded only for --live-output."""

from __future__ import annotations

import base64
import contextlib
import os
import re
import selectors
import subprocess
import sys
import threading
from typing import Any

from ...context import run
from ...events import EngineCall, ModuleSource
from ...faults import shielded
from ...feature import Feature, Proceed
from ...hooks import stand_ins
from ...secrets import values
from ...secrets.masking import masker
from ...transport import link
from . import tracing

_MOST_LINES = 2000
_LONGEST_LINE = 1 << 16
_SHOWN = 1000
#: Seconds of silence after which an unfinished line is shown.
_PATIENCE = 1.0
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


class Lines:
    """Whole lines are masked and sent, so that no secret is split between two chunks.

    A prompt has no newline. So an unfinished line is sent after a wait, up to where a secret may start.
    """

    def __init__(self) -> None:
        self._rest = {b"1": b"", b"2": b""}
        #: What has been sent of each unfinished line.
        self._early = dict(self._rest)
        self._left = _MOST_LINES
        self._lock = threading.Lock()
        self._timer = threading.Timer(0, list)

    def take(self, frame: bytes) -> None:
        with shielded("reading a command's output"), self._lock:
            stream = frame[:1]
            *whole, rest = re.split(rb"\r\n?|\n", self._rest[stream] + base64.b64decode(frame[1:]))
            self._rest[stream] = rest[:_LONGEST_LINE]
            if whole:
                early, self._early[stream] = self._early[stream], b""
                self._send(whole[1:] if early and whole[0] == early else whole)
            self._timer.cancel()
            if any(self._rest.values()):
                self._timer = threading.Timer(_PATIENCE, self._send_unfinished)
                self._timer.daemon = True
                self._timer.start()

    def _send_unfinished(self) -> None:
        with shielded("reading a command's output"), self._lock:
            for stream, rest in self._rest.items():
                text = rest.decode("utf-8", "ignore")
                safe = text[: len(text) - masker.unfinished(text)].encode()
                if safe.strip() and safe != self._early[stream]:
                    self._early[stream] = safe
                    self._send([safe])

    def close(self) -> None:
        with self._lock:
            self._timer.cancel()
            self._send(
                [rest for n, rest in self._rest.items() if rest not in (b"", self._early[n])]
            )
            self._rest.clear()

    def _send(self, lines: list[bytes]) -> None:
        shown = [values.text(line)[:_SHOWN] for line in lines[: max(self._left, 0)]]
        if 0 <= self._left < len(lines):
            shown.append(f"[no more than {_MOST_LINES:,} lines are shown while it runs]")
        self._left -= len(lines)
        if shown:
            link.send({"t": "live", **tracing.about(), "lines": shown})


def _tapped(source: bytes) -> bytes:
    return _MAIN.sub(lambda _: _TAP, source, 1)


class _Tap:
    """For the `command` that is running."""

    def __init__(self) -> None:
        self.lines: Lines | None = None
        self.marker = b""
        self.receivers: list[tuple[Any, threading.Thread]] = []


def _tap() -> _Tap:
    return run.task[_Tap] if run.task else _Tap()


def _for_vanilla(module: ModuleSource) -> None:
    """The built module is cached for the run, so it always has the tap, and an argument turns it on."""
    module.source = _tapped(module.source)
    if _tap().lines:
        module.arguments = {**module.arguments, _ARGUMENT: [_tap().marker.decode()]}


def _for_mitogen(module: ModuleSource, lines: Lines) -> None:
    import mitogen.core

    receiver = mitogen.core.Receiver(module.connection.context.router)
    module.arguments[_ARGUMENT] = [receiver.router.myself().context_id, receiver.handle]

    def read() -> None:
        with contextlib.suppress(Exception):
            while (frame := receiver.get().unpickle()) is not None:
                lines.take(frame.encode())

    reader = threading.Thread(target=read, daemon=True)
    _tap().receivers.append((receiver, reader))
    reader.start()
    module.source, module.copied = _tapped(module.source), True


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
        self._copier: threading.Thread | None = None
        if self.stdout and (lines := _tap().lines):
            reading, writing = os.pipe()
            real, self.stdout = self.stdout, open(reading, "rb")  # noqa: SIM115
            self._copier = threading.Thread(
                target=self._copy, args=(real, writing, lines), daemon=True
            )
            self._copier.start()

    def _copy(self, real: Any, writing: int, lines: Lines) -> None:
        frames, waiting = Frames(_tap().marker), selectors.DefaultSelector()
        waiting.register(real, selectors.EVENT_READ)
        with contextlib.suppress(OSError), waiting, real, open(writing, "wb") as passed:
            while True:
                ended = super().poll() is not None
                if not waiting.select(0 if ended else 0.1):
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
        return None if self._copier and self._copier.is_alive() else super().poll()


class LiveOutput(Feature):
    """It comes after the rehearsal, so that only the live call is tapped."""

    def around_engine_call(self, call: EngineCall, proceed: Proceed) -> Any:
        trace, name = tracing.current(), str(call.given.get("module_name")).rpartition(".")[2]
        if not trace or trace.within or trace.predicted or name != "command":
            return proceed()
        plugin = sys.modules.get(type(trace.connection).__module__)
        vanilla = not hasattr(trace.connection, "get_chain")
        if (
            call.task.no_log
            or call.task.async_val
            or (vanilla and not hasattr(plugin, "subprocess"))
        ):
            return proceed()
        tap, lines = _tap(), Lines()
        tap.lines, tap.marker = lines, b"\x02tap" + os.urandom(6).hex().encode()
        try:
            with stand_ins.own_popen(plugin, _Filtered) if vanilla else contextlib.nullcontext():
                return proceed()
        finally:
            tap.lines = None
            with shielded("reading a command's output"):
                while tap.receivers:
                    receiver, reader = tap.receivers.pop()
                    receiver.to_sender().send(None)
                    reader.join(5)
                lines.close()

    def module_sending(self, module: ModuleSource) -> None:
        if module.path.endswith(_COMMAND) and module.connection is None:
            _for_vanilla(module)
        elif module.path.endswith(_COMMAND) and (lines := _tap().lines):
            _for_mitogen(module, lines)
