"""The recording that a run is answered from, with the earlier ones that it needs."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from pbdebug.model import Run, Step, UsageError
from pbdebug.model.runs import Source
from pbdebug.model.text import without_tokens
from pbdebug.probe.rows import RecordedItem
from pbdebug.session.breakpoints import Breakpoints
from pbdebug.session.recorded import RecordedSession
from pbdebug.session.resume.landings import Landing, Landings, still_ahead
from pbdebug.session.resume.matching import Handover, Matched, Matcher
from pbdebug.session.resume.past import Entry, entries_of
from pbdebug.session.resume.scope import scope_of
from pbdebug.store.run_notes import has_expired
from pbdebug.store.tape import MAIN
from pbdebug.store.verdict import why_not_resumable


class Tape:
    def __init__(self, path: Path, start: str = "", offline: bool = False) -> None:
        """Raises UsageError for a recording that cannot serve."""
        #: The newest first.
        self._opened: list[RecordedSession] = []
        self._numbers: dict[str, int] = {}
        self._harmless: set[str] = set()
        self.names: list[str] = []
        #: A run of the playbook that came after this one.
        self.later: Path | None = None
        try:
            self._open(path, offline)
            self.run = self._opened[0].summary.run
            self.source = Source(str(path.absolute()), self.run.started, start, offline)
            self.lay_out()
            keys = (
                e.recording.secrets_key(has_expired(e.summary.run.started)) for e in self._opened
            )
            #: To the secrets that the recordings keep.
            self.keys = list(filter(None, keys))
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        for each in self._opened:
            each.close()

    def number(self, name: str) -> int:
        if (name := without_tokens(name)) not in self._numbers:
            self._numbers[name] = len(self.names)
            self.names.append(name)
        return self._numbers[name]

    def _open(self, path: Path, offline: bool, started: float | None = None) -> None:
        self._opened.append(session := RecordedSession.open(path, thoroughly=True))
        run = session.summary.run
        if started not in (None, run.started):
            raise UsageError(f"{path} is no longer the recording that it was.")
        if (why := why_not_resumable(run)) and not (offline and run.taped and not run.sealed):
            raise UsageError(f"{path} cannot be {'replayed' if offline else 'resumed'}: {why}.")
        if run.source and run.source.behind and not offline:
            try:
                self._open(Path(run.source.path), False, run.source.started)
            except UsageError as error:
                raise UsageError(
                    f"{path} holds only part of the work of an earlier recording, and needs that too. {error}"
                ) from None

    def _entries_of(self, session: RecordedSession) -> list[Entry]:
        names = list(map(without_tokens, session.summary.hosts))
        if len(set(names)) < len(names):
            raise UsageError(
                f"{session.path} cannot tell its hosts apart, as their names hold secrets."
            )
        return list(entries_of(session.summary, session.recording, list(map(self.number, names))))

    def lay_out(self, harmless: str = "") -> None:
        """Work out from the recordings where each host goes live. `harmless` is as for `Landings`."""
        self._harmless.add(harmless)
        self.entries: list[Entry] = []
        self.handovers: list[Handover] = []
        #: Tasks that tags have kept from running.
        self._left_out: set[str] = set()
        starts = [self.source.start, *(_start_of(each.summary.run) for each in self._opened)]
        for session, start in reversed(list(zip(self._opened, starts, strict=False))):
            own = self._entries_of(session)
            self._left_out |= _left_out(session)
            self.entries = Matcher(self.entries).follow(own, _is_narrowed(session))
            self._landings = Landings(own, self.names, self._harmless)
            if not self.source.offline:
                self._landings.work_out()
                first = _start(self.entries, start, session.recording.path)
                self._landings.go_back(self.entries[first:] if first is not None else [])

    @property
    def unsure(self) -> dict[str, Step]:
        return self._landings.unsure

    def landing(self, host: int) -> Landing | None:
        return self._landings.by_host.get(host) or still_ahead(self.entries, host)

    def reopen(self, entry: Entry, host: int) -> None:
        self._landings.reopen(entry, host)

    @property
    def from_main(self) -> list[RecordedItem]:
        """The lookups of the run that made the most, and the late secrets of all."""
        every = [each.recording.tape.recorded_items(MAIN, MAIN) for each in self._opened]
        drawn = max(([item for item in each if item.nondeterminism] for each in every), key=len)
        return drawn + [item for each in every for item in each if not item.nondeterminism]

    def matcher(self) -> Matcher:
        """For one time through the playbook."""
        return Matcher(self.entries, self.handovers)

    def match(self, matcher: Matcher, step: Step, hosts: Sequence[str]) -> dict[str, Matched]:
        found = matcher.plans(step, list(map(self.number, hosts)))
        places = {step.name, step.where, *(frame.where for frame in step.stack)}
        if places & self._left_out and not self.source.offline:  # it has yet to run, and is not new
            found = [each if each.entry else Matched() for each in found]
        return {
            host: self._naming_who_did_it(each, host)
            for host, each in zip(hosts, found, strict=True)
        }

    def _naming_who_did_it(self, matched: Matched, host: str) -> Matched:
        if matched.plan is None or matched.owner in (-1, self.number(host)):
            return matched
        return matched._replace(plan=matched.plan._replace(done_by=self.names[matched.owner]))

    def is_behind(self, session: RecordedSession) -> bool:
        """Whether this holds work that the run which it has answered did not come to."""
        own = self._entries_of(session)
        left = set(Matcher(self.entries).follow(own, _is_narrowed(session))).difference(own)
        return any(e.hosts & (e.called | e.cut | e.failed) & ~e.again for e in left)

    def refusal(self, now: Run) -> str | None:
        """Once Ansible has said what it was given."""
        then = self.run
        if self.source.offline:
            return None
        if not _same_files(then, then.playbooks, now, now.playbooks):
            return f"it is of {' '.join(then.playbooks)} in {then.directory}, which is another playbook"
        if then.inventory and now.inventory:
            if not _same_files(then, then.inventory.sources, now, now.inventory.sources):
                return f"it used another inventory, {', '.join(then.inventory.sources) or 'none'}"
            names = [
                set(map(without_tokens, each.inventory.hosts))
                for each in (then, now)
                if each.inventory
            ]
            if names[0] and names[0].isdisjoint(names[1]):
                return "it used another inventory: this one has none of its hosts"
        return None


def _start_of(run: Run) -> str:
    return run.source.start if run.source else ""


def _left_out(session: RecordedSession) -> set[str]:
    """The names and places of the tasks that its --tags or --skip-tags have kept from running."""
    by_tags = (each for each in session.recording.flows.absences() if each.by.startswith("--"))
    return {
        text for each in by_tags if each.kind == "tags" for text in (each.subject, each.where)
    } - {""}


def _is_narrowed(session: RecordedSession) -> bool:
    run = session.summary.run
    return scope_of(run.arguments, run.directory).leaves_out_tasks or bool(_left_out(session))


def _start(entries: list[Entry], spec: str, path: Path) -> int | None:
    if not spec:
        return None
    wanted = Breakpoints().add(spec)
    first = next((n for n, entry in enumerate(entries) if wanted.matches(entry.step)), None)
    if first is None or wanted.condition:
        raise UsageError(
            f"{spec} is not a task that {path} has reached. Name one as for `break`, with no condition."
        )
    return first


def _same_files(then: Run, before: Sequence[str], now: Run, after: Sequence[str]) -> bool:
    """The same files; or, where the project has moved, the same names within it."""
    real = [
        [os.path.realpath(os.path.join(run.directory, name)) for name in names]
        for run, names in ((then, before), (now, after))
    ]
    within = [
        [os.path.relpath(name, os.path.realpath(run.directory)) for name in names]
        for run, names in zip((then, now), real, strict=True)
    ]
    return real[0] == real[1] or (within[0] == within[1] and not os.path.isdir(then.directory))
