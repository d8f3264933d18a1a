"""The thread that feeds a play with what its processes say, and the lock under which it changes."""

from __future__ import annotations

import contextlib
import os
import queue
import sqlite3
import threading
import time
import traceback
from collections.abc import Callable, Iterator

from pbdebug.model import UsageError
from pbdebug.probe import log
from pbdebug.runners.link import Arrival, Link
from pbdebug.session.api import Change, State, Status
from pbdebug.session.play import Play

_COMMIT_EVERY = 0.5  # seconds
_BATCH = 50
#: Erasing reads the whole recording, so while the play runs it gets one part in this many of the time.
_ERASING_SHARE = 20


class EventLoop:
    def __init__(self, launch: Link, play: Play) -> None:
        self._launch, self._play = launch, play
        #: Guards the play and its recording. Nobody holds it while waiting for Ansible.
        self.lock = threading.RLock()
        self.status = play.status(False)
        self.listeners: list[Callable[[Change], None]] = []
        self._barriers: queue.SimpleQueue[threading.Event] = queue.SimpleQueue()
        self._changed = threading.Condition()
        self._closed = False
        self._thread = threading.Thread(target=self._run, name="session", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        self._closed = True
        self._launch.wake()
        self._thread.join(10)
        with self.changing() as play:
            play.erase()
            play.recorder.journal.flush()

    @contextlib.contextmanager
    def changing(self) -> Iterator[Play]:
        """The only way to change the play. Listeners hear of it afterwards."""
        with self.lock:
            with self._guarded():
                yield self._play
            with self._guarded():
                self._play.settle()
            terminal = self._launch.terminal
            before, self.status = self.status, self._play.status(bool(terminal and terminal.wanted))
            change = _change(before, self.status)
        for listener in list(self.listeners):
            listener(change)
        if change is not Change.PROGRESSED or self.status.state is not State.RUNNING:
            with self._changed:
                self._changed.notify_all()

    @contextlib.contextmanager
    def _guarded(self) -> Iterator[None]:
        fail = self._play.recorder.processes.fail
        try:
            yield
        except UsageError:
            raise
        except (sqlite3.Error, OSError) as error:
            path = self._play.recorder.journal.recording.path
            fail(f"Cannot write the recording {path}: {error}. The play was stopped.")
            self._play.stop()
        except Exception as error:
            log.fault("taking in an event", error)
            if os.environ.get("PBDEBUG_TRACEBACK"):
                traceback.print_exc()
            fail(f"pbdebug failed ({type(error).__name__}: {error}). The play was stopped.")
            self._play.stop()

    def wait(self, until: Callable[[Status], object], timeout: float | None = None) -> bool:
        with self._changed:
            return bool(self._changed.wait_for(lambda: until(self.status), timeout))

    def catch_up(self) -> None:
        """Wait until all that has arrived so far is taken in."""
        done = threading.Event()
        self._barriers.put(done)
        self._launch.wake()
        done.wait(10)

    def _run(self) -> None:
        committed, next_erasing, inbox = 0.0, 0.0, self._launch.inbox
        barriers: list[threading.Event] = []
        while not self._closed:
            batch: list[Arrival] = []
            with contextlib.suppress(queue.Empty):
                batch.append(inbox.get(timeout=_COMMIT_EVERY))
                barriers += [self._barriers.get() for _ in range(self._barriers.qsize())]
                while len(batch) < _BATCH:
                    batch.append(inbox.get_nowait())
            if batch:
                with self.changing() as play:
                    for arrival in batch:
                        with self._guarded():
                            play.take(arrival)
            if self._play.recorder.journal.owes_erasing and time.monotonic() > next_erasing:
                began = time.monotonic()
                with self.changing() as play:
                    play.erase()
                next_erasing = began + (time.monotonic() - began) * _ERASING_SHARE
            if time.monotonic() - committed > _COMMIT_EVERY:
                with self.lock, self._guarded():
                    self._play.recorder.journal.flush()
                committed = time.monotonic()
            while barriers and len(batch) < _BATCH:
                barriers.pop().set()


def _change(before: Status, now: Status) -> Change:
    if now.state is State.ENDED and before.state is not State.ENDED:
        return Change.ENDED
    if (now.prompts, now.terminal_wanted) != (before.prompts, before.terminal_wanted):
        return Change.ASKED
    if now.pause is not before.pause:
        return Change.PAUSED if now.pause else Change.RESUMED
    return Change.PROGRESSED
