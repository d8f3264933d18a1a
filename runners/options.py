"""What a front end asks of a launch."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pbdebug.model.kinds import Engine, Mode
from pbdebug.probe.rows import RecordedItem


@dataclass(frozen=True)
class Options:
    """What to run, and how."""

    #: For ansible-playbook, unchanged.
    arguments: Sequence[str]
    compare: Mode = Mode.SHADOW
    #: The live engine; None for whichever each play would use.
    engine: Engine | None = None
    #: An ansible-playbook, or the environment that holds one.
    ansible: Path | None = None
    record: Path | None = None
    #: The public keys of those who may read the recording, beside the user.
    seal_to: Sequence[str] = ()
    silence: Sequence[str] = ()
    #: Module patterns, each with how far it may be rehearsed: check, load or state.
    policy: Sequence[tuple[str, str]] = ()
    #: Patterns for more names of secrets, and for names that are none.
    secret_names: Sequence[str] = ()
    exempt_names: Sequence[str] = ()
    breakpoints: Sequence[str] = ()
    #: Whether standard input is a terminal, at which someone can answer prompts.
    terminal: bool = False
    #: Whether there is a terminal behind /dev/tty, wherever standard input comes from.
    tty: bool = False
    #: Whether someone gives commands. Otherwise the play never pauses.
    interactive: bool = False
    #: Whether an interactive run pauses before its first task.
    pause_first: bool = True
    #: Whether another program starts Ansible and reads its output; and whether that output is masked even so.
    foreign: bool = False
    masks_output: bool = False
    #: Whether to report what running hosts wait for. An interactive run always does.
    phases: bool = False
    #: Whether to tap what running commands write.
    live_output: bool = False
    #: Seconds after which a running task is looked at, on its host. 0 for never.
    stuck_after: float = 0.0
    #: For a trial, as in the probe's `Settings`.
    keeps_strategies: bool = False
    overlay: Mapping[str, str] = field(default_factory=dict, repr=False)
    survey: Mapping[str, str] = field(default_factory=dict, repr=False)
    #: Whether breakpoints are kept between runs of this project.
    remember: bool = False
    #: Report the stack and its hooks, and run nothing.
    doctor: bool = False
    #: record, resume, offline, or off for a run that can never be resumed.
    tape: str = "record"
    #: The password of --resume-key, or nothing.
    resume_key: bytes = field(default=b"", repr=False)
    #: Of the recording that the run is answered from: the keys to its secrets, what its main process
    #: recorded, and its hash seed or 0.
    earlier_keys: Sequence[bytes] = field(default=(), repr=False)
    from_main: Sequence[RecordedItem] = ()
    hash_seed: int = 0
    #: pbdebug's own command and options, as a resume must repeat them. Empty if it is no user's run.
    own: Sequence[str] = ()
    cwd: Path | None = None
    env: Mapping[str, str] | None = None
