"""Why a task goes differently under Mitogen. Each cause is named only where its evidence was seen."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pbdebug.compare.history import TIMED_OUT, History
from pbdebug.compare.rules import fixes
from pbdebug.compare.rules.base import LIKELY, SHOWN, Pair
from pbdebug.compare.values import Difference
from pbdebug.model import Certainty, Hazard, Step, Trace, failures

#: Mitogen's interpreter is not the __main__ of an AnsiballZ payload, whose globals these are.
_RESPAWN = re.compile(r"respawn|_module_fqn|_modlib_path")
_ABOUT_A_TERMINAL = re.compile(r"(?i)\btty\b|isatty|terminal|/dev/pts/|\x1b\[|\b(?:test|\[) -t \d")
_CHANGES = {
    "fresh": "on a fresh connection",
    "fork": "in a forked process",
    "environment": "with Python started in the task's environment",
}
#: What a reused interpreter keeps, by the first word of the state's key.
_KEPT = {
    "user": "account",
    "groups": "groups",
    "umask": "umask",
    "env": "environment",
    "program": "PATH",
    "import": "sys.path and the libraries",
    "host name": "host name",
    "limits": "limits",
    "locale": "locale",
}


class Cause(NamedTuple):
    title: str
    cause: str
    fix: str
    certainty: Certainty = LIKELY
    evidence: tuple[str, ...] = ()


@dataclass(frozen=True)
class Scene:
    """All that is known about one difference."""

    step: Step
    mitogen: Trace
    vanilla: Trace
    history: History
    #: What Mitogen said, if it alone failed.
    failure: str = ""
    #: Path, vanilla's value and Mitogen's.
    differences: Sequence[Difference] = ()

    @classmethod
    def of(cls, pair: Pair, failure: str, differences: Sequence[Difference]) -> Scene | None:
        """None unless one side is Mitogen and the other is not."""
        if (side := pair.mitogen) is None:
            return None
        found = [
            (path, one, other) if side else (path, other, one) for path, one, other in differences
        ]
        return cls(
            pair.step, pair.traces[side], pair.traces[1 - side], pair.history, failure, found
        )

    def state(self, key: str) -> str | None:
        return self.mitogen.target.state.get(key) if self.mitogen.target else None

    def hazard(self, kind: str) -> Hazard | None:
        return next((each for each in self.mitogen.hazards if each.kind == kind), None)

    @property
    def missing(self) -> list[str]:
        """The keys of the libraries that the module imports and Mitogen's Python lacks."""
        state = self.mitogen.target.state if self.mitogen.target else {}
        return [k for k, value in state.items() if k.startswith("import.") and value == "missing"]

    @property
    def felt(self) -> dict[str, tuple[str, str]]:
        return felt(self.vanilla, self.mitogen)


def felt(first: Trace, second: Trace) -> dict[str, tuple[str, str]]:
    """The state that differs between two processes, and that the task depends on."""
    if not (first.target and second.target):
        return {}
    one, other = first.target.state, second.target.state
    keys = (key for key in first.target.senses if key in one and key in other)
    return {key: (one[key], other[key]) for key in keys if one[key] != other[key]}


def diagnose(scene: Scene) -> Cause | None:
    """The best explanation, made certain if an experiment bears it out."""
    found = next((cause for explain in _EXPLANATIONS for cause in explain(scene)), None)
    tried = scene.mitogen.experiments
    lines = [
        f"{_CHANGES[e.change]}, the difference {'goes' if e.cured else 'stays'}" for e in tried
    ]
    cured = next((each.change for each in tried if each.cured), None)
    if found and found.certainty is SHOWN:
        return found
    if cured is None:
        if found and tried and found.fix == fixes.reset(scene.step, scene.mitogen):
            found = found._replace(  # it is not something that the process has kept
                title="Mitogen's process differs from vanilla's in a setting that the task depends on",
                cause="It differs from the start, on a fresh connection too. Why is not known.",
                fix=fixes.vanilla(scene.step),
                certainty=Certainty.UNKNOWN,
            )
        return found and found._replace(evidence=(*found.evidence, *lines))
    if cured == "environment" and scene.mitogen.target:
        fix = fixes.start_with(scene.step, scene.mitogen, scene.mitogen.target.start_up)
    else:
        fix = fixes.fork(scene.step) if cured == "fork" else fixes.reset(scene.step, scene.mitogen)
    found = found or Cause(
        "Mitogen's reused interpreter has kept something that changes this task",
        f"The task behaves as it does under vanilla {_CHANGES[cured]}. What the process kept is not known.",
        fix,
    )
    return found._replace(fix=fix, certainty=SHOWN, evidence=(*found.evidence, *lines))


def _respawn(scene: Scene) -> Iterator[Cause]:
    able = [each.subject for each in scene.mitogen.hazards if each.kind == "respawn"]
    lacks = [key for key in scene.missing if key.removeprefix("import.") in scene.failure]
    if _RESPAWN.search(scene.failure) or (able and lacks and not scene.felt):
        yield Cause(
            "The module cannot respawn under Mitogen",
            "It tries to respawn under another Python that has a library which this one lacks. That needs vanilla's payload, which Mitogen does not send.",
            "Set ansible_python_interpreter, for this task, to the system Python that has the library.",
            evidence=(
                *(f"{name} calls respawn_module" for name in able),
                *(f"{key} is missing" for key in lacks),
            ),
        )


def _environment_file(scene: Scene) -> Iterator[Cause]:
    looked = scene.mitogen.target or scene.vanilla.target
    unparsed = looked.state.get("unparsed file", "") if looked else ""
    path, _, error = unparsed.partition(": ")
    seen = bool(unparsed) and error in scene.failure
    if seen or "_env_watcher" in scene.failure:
        path = path if seen else "~/.pam_environment or /etc/environment"
        yield Cause(
            f"Mitogen cannot parse {path}",
            "Mitogen reads ~/.pam_environment and /etc/environment itself, with a shell's rules for quotes. PAM is more lenient.",
            f"Balance the quotes in {path}.",
            SHOWN if seen else LIKELY,
            (unparsed,) if seen else (),
        )


def _fetch(scene: Scene) -> Iterator[Cause]:
    fetched = any(trial.how == "fetch" for trial in scene.mitogen.trials)
    streamed = fetched or scene.step.module == "fetch"
    sizes = scene.state("fetched size")
    if scene.failure and streamed and (sizes or re.search(r"(?i)\bsize\b", scene.failure)):
        yield Cause(
            "Mitogen cannot fetch a file whose size is not what stat says",
            "It streams the file and insists on the size that stat gave. A file in /proc, or one that grows, has another.",
            "Copy the file on the host first and fetch the copy, or read it with `slurp`.",
            SHOWN if sizes else LIKELY,
            (sizes,) if sizes else (),
        )


def _temporary_folder(scene: Scene) -> Iterator[Cause]:
    if (scene.failure or "temp exists" in scene.felt) and scene.state("temp exists") == "no":
        yield Cause(
            "Mitogen's temporary folder has been removed",
            "Mitogen picks its temporary folder once for each connection, and does not make it again.",
            fixes.reset(scene.step, scene.mitogen),
            evidence=(f"mitogen: {scene.state('temp')} does not exist",),
        )
    if both := scene.felt.get("temp"):
        yield Cause(
            "Mitogen ignores ansible_remote_tmp",
            "Mitogen picks its temporary folder from the configuration as it connects, and never reads the variable ansible_remote_tmp.",
            f"Set it in ansible.cfg instead:\n\n[defaults]\nremote_tmp = {both[0]}",
            SHOWN,
            _quoted({"temp": both}),
        )


def _working_folder(scene: Scene) -> Iterator[Cause]:
    temp = scene.mitogen.temp_dir
    seen = {
        key: both for key, both in scene.felt.items() if key.partition(".")[0] in ("cwd", "file")
    }
    # Only as a whole: a file that is staged below that folder says nothing of the working folder.
    whole = re.compile(re.escape(temp or "") + r"(?![\w./-])")
    printed = [
        d for d in scene.differences if whole.search(str(d[2])) and not whole.search(str(d[1]))
    ]
    there = scene.state("cwd") == temp
    if temp and ((seen and there) or (printed and (there or not scene.mitogen.target))):
        home = scene.vanilla.target.state.get("cwd") if scene.vanilla.target else None
        yield Cause(
            "Mitogen runs the task in its temporary folder",
            "Vanilla starts every module in the home folder. Mitogen's reused interpreter stays in its temporary folder after the first module, so relative paths start from there.",
            fixes.chdir(scene.step, home or "~"),
            SHOWN if there else LIKELY,
            _quoted(seen),
        )


def _start_up(scene: Scene) -> Iterator[Cause]:
    target = scene.mitogen.target
    seen = {key: both for key, both in scene.felt.items() if key.startswith("import.")}
    lacks = scene.missing
    alone = scene.failure and not scene.vanilla.target and lacks
    fresh = any(each.cured and each.change == "fresh" for each in scene.mitogen.experiments)
    if target and target.start_up and (seen or alone) and not fresh:
        names = " and ".join(target.start_up)
        yield Cause(
            f"The task's {names} does not reach Mitogen's Python",
            f"Python reads {names} only as it starts. Vanilla starts one for each task; Mitogen sets the task's environment in one that is already running.",
            fixes.start_with(scene.step, scene.mitogen, target.start_up),
            evidence=_quoted(seen) or tuple(f"mitogen: {key} is missing" for key in lacks),
        )


def _kept_state(scene: Scene) -> Iterator[Cause]:
    seen = scene.felt
    groups, recorded = scene.state("groups"), scene.state("groups on record")
    if scene.failure and not scene.vanilla.target and groups and recorded and groups != recorded:
        seen = {"groups": (recorded, groups)}
    if "user" in seen and len({each.partition(" ")[0] for each in seen["user"]}) > 1:
        return  # another account altogether, which no earlier task can have left
    age = scene.mitogen.target.age if scene.mitogen.target else None
    for key in (
        seen if age is None or age >= 0.5 or scene.mitogen.experiments else ()
    ):  # a new one has kept nothing
        if what := _KEPT.get(key.partition(".")[0]):
            yield Cause(
                f"Mitogen's interpreter has kept the {what} that it started with",
                f"Vanilla starts a new process for each task. Mitogen reuses one, which does not see a later change to the {what}.",
                fixes.reset(scene.step, scene.mitogen),
                evidence=_quoted(seen),
            )


def _pinned(scene: Scene) -> Iterator[Cause]:
    both, connection = scene.felt.get("cpus"), scene.mitogen.connection
    is_about_cpus = all(
        "processor" in path for path, _, _ in scene.differences if "ansible_" in path
    )
    if (
        both
        and is_about_cpus
        and int(both[1]) < int(both[0])
        and connection
        and connection.transport == "local"
    ):
        yield Cause(
            "The task is pinned to fewer CPUs under Mitogen",
            "Mitogen pins its processes on the controller to one CPU each, and a local task inherits that.",
            fixes.vanilla(scene.step),
            evidence=_quoted({"cpus": both}),
        )


def _umask(scene: Scene) -> Iterator[Cause]:
    setter = scene.history.umask
    modes = any(path.rpartition(".")[2] == "mode" for path, _, _ in scene.differences)
    looked = scene.mitogen.target and scene.vanilla.target
    if setter and ("umask" in scene.felt if looked else modes):
        yield Cause(
            "A umask from an earlier task is still in force under Mitogen",
            f"'{setter.name}' was given a umask, and Mitogen reuses the interpreter in which it was set.",
            fixes.fork(setter),
            evidence=(
                f"'{setter.name}' ({setter.where}) has a umask argument",
                *_quoted(scene.felt),
            ),
        )


def _terminal(scene: Scene) -> Iterator[Cause]:
    texts = [
        scene.vanilla.command or "",
        *(f"{one} {other}" for _, one, other in scene.differences),
    ]
    own = not scene.vanilla.arguments and scene.vanilla.terminal and not scene.mitogen.terminal
    if own and _ABOUT_A_TERMINAL.search(" ".join([*texts, scene.failure])):
        yield Cause(
            "The command sees a terminal under vanilla only",
            "Vanilla ran it on a pseudo-terminal, and it seems to ask about one. Mitogen uses a pipe, and only imitates a terminal's line endings.",
            "Make the command independent of a terminal, for example by piping it through `cat`.",
        )


def _login_shell(scene: Scene) -> Iterator[Cause]:
    if both := scene.felt.get("shell"):
        yield Cause(
            "Mitogen gives the command to a login shell that refuses it",
            f"Mitogen starts raw and script through the account's login shell, which is {both[1]}. Under vanilla, become starts /bin/sh.",
            "Use the command or shell module, which needs no login shell.",
            SHOWN,
            _quoted({"shell": both}),
        )


def _wrapper(scene: Scene) -> Iterator[Cause]:
    both, argv = scene.felt.get("user"), scene.mitogen.connection and scene.mitogen.connection.argv
    if both and argv and argv[0].rpartition("/")[2] != "ssh":
        yield Cause(
            "Your ssh wrapper logs in as another account under Mitogen",
            f"ssh_executable is {argv[0]}. Vanilla names the account with `-o User=` and Mitogen with `-l`, and the wrapper does not treat them alike.",
            "Make the wrapper read -l, -p and -i as well as the -o options.",
            evidence=_quoted({"user": both}),
        )


def _standard_output(scene: Scene) -> Iterator[Cause]:
    error = "".join(failures.raised(scene.failure)[:1])
    if re.search(r"StringIO|'getvalue'", error):
        yield Cause(
            "The module does not leave sys.stdout as Mitogen needs it",
            "Mitogen collects a module's result from a text buffer that it puts in sys.stdout. This module replaces that, or uses it as a real file.",
            "Have the module print text to sys.stdout as it found it, or call exit_json.",
        )


def _python_temp(scene: Scene) -> Iterator[Cause]:
    hazard = scene.hazard("cached")
    if hazard and any(
        hazard.detail in str(a) and hazard.detail not in str(b) for _, a, b in scene.differences
    ):
        yield Cause(
            "Mitogen's Python ignores the task's TMPDIR",
            "Python picks its temporary folder once, and Mitogen reuses a Python that has picked it.",
            fixes.reset(scene.step, scene.mitogen),
            evidence=(f"the task has TMPDIR={hazard.detail}",),
        )


def _still_busy(scene: Scene) -> Iterator[Cause]:
    if (earlier := scene.history.timed_out) and TIMED_OUT.search(scene.failure):
        yield Cause(
            "The task waits behind one that has timed out",
            f"Mitogen runs one task at a time for each connection. '{earlier.name}' was given up after its timeout, but is still running on the host.",
            fixes.fork(earlier),
            evidence=(f"'{earlier.name}' ({earlier.where}) timed out before it",),
        )


def _quoted(state: dict[str, tuple[str, str]]) -> tuple[str, ...]:
    return tuple(
        f"{key}: {one} under vanilla, {other} under mitogen" for key, (one, other) in state.items()
    )


_EXPLANATIONS: tuple[Callable[[Scene], Iterator[Cause]], ...] = (
    _still_busy,
    _standard_output,
    _login_shell,
    _wrapper,
    _python_temp,
    _respawn,
    _environment_file,
    _fetch,
    _temporary_folder,
    _start_up,
    _umask,
    _pinned,
    _kept_state,
    _working_folder,
    _terminal,
)
