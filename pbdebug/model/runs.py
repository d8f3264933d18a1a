"""A run as a whole: its two sides, its settings, and what happened between its steps."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from pbdebug.model.kinds import Engine, Mode, RunState
from pbdebug.probe.rows import Inventory


@dataclass(frozen=True, slots=True)
class Side:
    """One of the two columns: vanilla then Mitogen, or in a diff the first then second recording."""

    label: str
    engine: Engine
    live: bool = False
    predicted: bool = False
    ansible_core: str | None = None
    mitogen: str | None = None
    #: Whether Mitogen is pbdebug's copy, because the user's environment has none.
    lent: bool = False
    python: str | None = None
    system: str | None = None
    executable: str | None = None
    rc: int | None = None
    recap: Mapping[str, Mapping[str, int]] | None = None

    @property
    def used(self) -> bool:
        return self.live or self.predicted


class Source(NamedTuple):
    """The recording that a run was answered from."""

    path: str
    #: When that run started, to tell it from another file of the same name.
    started: float
    #: The SPEC of --from, or "".
    start: str = ""
    #: Whether it touched no host.
    offline: bool = False
    #: Whether that recording holds finished work which this one has not come to.
    behind: bool = True


@dataclass(frozen=True, slots=True)
class Run:
    compare: Mode
    sides: tuple[Side, Side]
    started: float = 0.0
    ended: float | None = None
    state: RunState = RunState.RUNNING
    playbooks: tuple[str, ...] = ()
    #: ansible-playbook's arguments, masked.
    arguments: tuple[str, ...] = ()
    directory: str = ""
    #: (name, value, origin) for what ansible.cfg and the environment set.
    settings: tuple[tuple[str, str, str], ...] = ()
    silence: tuple[str, ...] = ()
    #: Pane or feature to the reason why it is unavailable on this stack.
    unavailable: Mapping[str, str] = field(default_factory=dict)
    #: Why the run ended early, if it did: what Ansible diagnosed, or what failed.
    error: str | None = None
    pbdebug: str = ""
    #: Whether it holds what a resume needs.
    taped: bool = False
    #: Whether each task waited until the recording had it, so that a kill can hide none.
    gated: bool = True
    check: bool = False
    inventory: Inventory | None = None
    source: Source | None = None
    #: pbdebug's own command and options, for the command that resumes it.
    options: tuple[str, ...] = ()
    #: Equal for two runs whose masking tokens can be compared. "" for a run with a key of its own.
    tokens: str = ""
    #: Why only the clear part can be read, and what to do about that. "" if all of it can be.
    sealed: str = ""
    #: Python's, which decides the order of what filters such as `difference` give. 0 if it is not known.
    hash_seed: int = 0

    @property
    def has_succeeded(self) -> bool:
        ended_well = not (self.error or any(side.rc for side in self.sides))
        return self.state is RunState.FINISHED and ended_well


class LogEntry(NamedTuple):
    kind: str  # intervention, warning (Ansible's) or notice (pbdebug's)
    step: int  # -1 before the first
    side: int | None
    text: str
