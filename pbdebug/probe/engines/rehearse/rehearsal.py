"""Surrounds the live engine's calls for one task or loop item with the other engine's looks."""

from __future__ import annotations

import contextlib
import os
import re
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

from ansible import constants

from ... import compat
from ...context import no_side_effects, run
from ...describe import check_mode, modules
from ...events import EngineCall
from ...feature import Feature, Proceed
from ...rows import Experiment, Hazard, Trial
from ...secrets import values
from ...secrets.masking import masker
from .. import choice
from ..observe import tracing
from ..observe.tracing import Trace
from ..predict import hazards, predictor
from . import lifetime, loaders, process_dependencies, trials
from .child import Child, Lost, off_the_clock
from .lifetime import Process
from .visit import Call, Seen, trial_of, visit

#: These expect the host to be away.
_WAITING = ("wait_for_connection", "reboot")
_MOST_SETBACKS = 2
#: State whose cause needs no experiment.
_PLAIN = ("cwd", "file", "temp", "shell")


class Rehearsal:
    def __init__(self, live: Trace) -> None:
        self._live, self._task = live, live.executor._task
        self._other = choice.other(live.engine)
        self._host = str(self._task.delegate_to or live.executor._host.name)
        context = live.executor._play_context
        self._address = "" if live.connection.transport == "local" else str(context.remote_addr)
        self._who = (self._host, str(context.become_user) if live.connection.become else "")
        found = process_dependencies.of(self._task, live.variables)
        self._senses = process_dependencies.hidden(found) if self._task.no_log else found
        self._ask = self._question()
        self._seen = {live.engine: Seen(), self._other: Seen()}
        self._trials: list[dict[str, Trial]] = []
        self._experiments: list[Experiment] = []
        self._hazards: list[Hazard] = []
        # The rehearsal's Mitogen is kept from pinning, so that the live engine is left alone.
        counts = "cpus" in self._senses.keys and modules.command_line(self._task)
        if (
            counts
            and not self._address
            and self._other == "mitogen"
            and hasattr(os, "sched_getaffinity")
        ):
            cpus = len(os.sched_getaffinity(0))
            self._hazards += [Hazard("pinned", "cpus", str(cpus))] if cpus > 1 else []
        self._made: list[Any] = []
        self._begun = False
        #: Why the other engine is not used, or not all was seen.
        self._problem = self._gap = ""

    def _question(self) -> dict[str, Any]:
        found, name = self._senses, modules.short_name(self._task)
        fetched = name == "fetch" and not self._task.no_log and self._task.args.get("src")
        options = constants.config.get_plugin_options("shell", "sh")
        return {
            "variables": found.variables,
            "programs": found.programs,
            "imports": found.imports,
            "files": found.files,
            "paths": found.paths if run.compares("twin") else [],
            "environment": {} if name == "raw" else hazards.environment(self._task),
            "module": name not in ("raw", "script"),
            "fetch": str(fetched or ""),
            "would_make": str(options.get("remote_tmp") or ""),
            "leaving": [],
            "made": [],
        }

    @contextlib.contextmanager
    def _aside(self) -> Iterator[None]:
        began = time.time()
        try:
            with off_the_clock(), self._live.watching("target"), no_side_effects():
                yield
        finally:
            self._live.idle += time.time() - began

    def _start(
        self, engine: str, state: bool, call: Call | None = None, change: str = ""
    ) -> Child[Seen]:
        seconds = 20 + 2 * int(self._live.option("timeout") or constants.DEFAULT_TIMEOUT)
        return Child(
            partial(visit, self._live, engine, self._ask if state else None, call, change), seconds
        )

    def _visit(self, engine: str, state: bool, call: Call | None = None, change: str = "") -> Seen:
        return _answer(self._start(engine, state, call, change))

    def look_alone(self) -> None:
        """The live engine's own state."""
        with self._aside():
            if not self._begun and modules.short_name(self._task) not in _WAITING:
                self._begun = True
                self._seen[self._live.engine] = self._visit(self._live.engine, True)

    @contextlib.contextmanager
    def around(
        self, method: str, given: dict[str, Any], task: Any, answer: list[Any]
    ) -> Iterator[None]:
        """`answer` holds what the live call returned, by the end of the block."""
        call = other = None
        with self._aside():
            if method == "_make_tmp_path":
                self._senses.keys.append("temp exists")
            call = self._call(method, given, task)
            other = self._rehearse(call)
            if call and other and trials.failed(other) and call.how != "fetch":
                self._confirm(call, other, None)
                call = None
            elif self._felt() and not self._experiments:
                self._experiment(None, None)
        self._live.phase("executing")
        try:
            yield
        finally:
            if call and other:
                with self._aside():
                    self._conclude(call, other, answer)

    def _call(self, method: str, given: dict[str, Any], task: Any) -> Call | None:
        """What the other engine may do in place of this call, if it has not yet."""
        if method == "fetch_file" and self._other == "mitogen":
            return Call("fetch", str(given["in_path"]), "fetch", {}, task)
        if method != "_execute_module" or given.get("wrap_async") or self._task.async_val:
            return None
        name, arguments = str(given["module_name"]), given["module_args"]
        module = modules.find(name, task)
        if module is None or (name, arguments) in self._made:
            return None
        self._made.append((name, dict(arguments)))
        python = (given.get("task_vars") or {}).get("ansible_python_interpreter")
        level = check_mode.level(module, arguments)
        if level == "check":
            return Call("check", name, module.name, arguments, task, python)
        wanted = level == "load" and not (module.core and self._other == "vanilla")
        path = loaders.loader_for(module, lifetime.folder()) if wanted else None
        if path is None:
            self._trials.append(
                dict.fromkeys(self._seen, Trial(module.name, "load", "skipped", None))
            )
        return Call("load", path, module.name, {}, task, python) if path else None

    def _rehearse(self, call: Call | None) -> Trial | None:
        first, self._begun = not self._begun, True
        if first:
            self._problem = self._why_not()
        if self._problem or not (first or call):
            return None
        self._live.phase("rehearsing")
        seen = self._first_visits(call) if first else self._visit(self._other, False, call)
        if seen.problem:
            self._problem = f"the rehearsal under {self._other} got no further: {seen.problem}"
        counts = not seen.looked and first and self._ask["module"]
        before = run[lifetime.Kept].setbacks.get(self._who, 0)
        now = _MOST_SETBACKS if seen.hung else before + 1 if counts else 0 if first else before
        if now != before:
            lifetime.share(lifetime.note_setbacks, self._who, now)
        return seen.trial

    def _why_not(self) -> str:
        if modules.short_name(self._task) in _WAITING:
            return "a task that waits for the host is not rehearsed"
        if run[lifetime.Kept].setbacks.get(self._who, 0) >= _MOST_SETBACKS:
            return f"the rehearsal under {self._other} failed or hung earlier, and was given up"
        return predictor.why_not(self._live, self._other)

    def _first_visits(self, call: Call | None) -> Seen:
        live, other = self._live.engine, self._other
        known = run[lifetime.Kept].processes.get(self._address, {})
        if other == "mitogen":
            self._make_way(list(known.values()))
        python = interpreter_variable(self._live.variables, self._live.executor._loader)
        met = any(p.host == self._host and self._who[1] in ("", p.name) for p in known.values())
        own = self._start(live, True)
        if other == "mitogen" and (self._ask["leaving"] or not met):
            # Vanilla first: it waits for what was ended, and sees which folders Mitogen will make.
            self._seen[live] = _answer(own)
            self._ask["made"] = (self._seen[live].looked or {}).get("absent", [])
            self._ask["leaving"] = []
            seen = self._visit(other, True, call)
            self._ask["made"] = []
        else:
            seen = self._visit(other, True, call)
            self._seen[live] = _answer(own)
        self._seen[other] = seen
        if other == "mitogen" and seen.looked and seen.looked["account"]:
            name, uid, home = seen.looked["account"]
            cwd = seen.temp_dir or home
            process = Process(self._host, seen.stack, python, name, uid, home, cwd)
            if known.get((self._host, name, python)) != process:
                lifetime.share(lifetime.note_process, self._address, process, True)
        return seen

    def _make_way(self, alive: list[Process]) -> None:
        """End the rehearsal's processes that would be in the task's way."""
        args, name = self._task.args, modules.short_name(self._task)
        accounts = {account for account, _, _ in hazards.removed_accounts(self._task)}
        for each in alive if name == "user" else ():
            now = {"uid": each.uid, "home": each.home}
            moves = any(str(args.get(key, value)) != str(value) for key, value in now.items())
            if (
                moves
                and each.name == (args.get("name") or args.get("user"))
                and each.name not in accounts
            ):
                accounts.add(each.name)
                self._hazards += (
                    [Hazard("account", each.name, "changed")] if not self._task.no_log else []
                )
        unmounts = name == "mount" or re.search(r"\bumount\b", modules.command_line(self._task))
        points = (
            [path.rstrip("/") + "/" for path in process_dependencies.of(self._task, {}).paths]
            if unmounts
            else []
        )
        chosen = [
            each
            for each in alive
            if each.name in accounts
            or any(f"{p}/".startswith(tuple(points)) for p in (each.cwd, each.home))
        ]
        if not self._task.check_mode:
            lifetime.end(self._address, chosen)
            self._ask["leaving"] = sorted({each.uid for each in chosen})

    def _conclude(self, call: Call, other: Trial, answer: list[Any]) -> None:
        """Set the live call's real result against the rehearsed one."""
        if call.how == "fetch":
            self._note(Trial(call.module, "fetch", "ok" if answer else "failed", {}), other)
            return
        real = trial_of(call.module, "real", answer[0] if answer else {"failed": True})
        if trials.failed(real):
            self._confirm(call, other, None)
        elif call.how == "load" or other.status == "skipped":
            self._note(other, other)
        elif real.status == other.status == "changed" and not self._task.check_mode:
            self._note(real._replace(result=None), other._replace(result=None))
        elif real.status == "changed" and not self._task.check_mode:
            # The host has changed, so the live engine's check mode can no longer be asked.
            self._gap = (
                f"check mode under {self._other} reported no change, but the real task made one"
            )
            self._note(real._replace(status="unknown", result=None), other._replace(result=None))
        elif trials.agree(real, other):
            self._note(real, other)
        else:
            self._confirm(call, other, real)

    def _confirm(self, call: Call, first: Trial, real: Trial | None) -> None:
        """Ask both engines the same thing at one moment, and keep only what holds still."""
        before_live = real is None and trials.failed(first) and self._live.engine == "mitogen"
        # A module that ran in the live interpreter first would move its working folder.
        own = self._visit(self._live.engine, False, call, ("fork" if before_live else "")).trial
        if own is None:
            self._gap = "the live engine could not repeat the task in check mode"
            return
        other = first
        if not trials.agree(own, first):
            other = self._visit(self._other, False, call).trial or first
            own, other = trials.steady(own, other, real or own, first)
        if not trials.agree(own, other):
            self._experiment(call, own if self._other == "mitogen" else other)
        self._note(own, other)

    def _note(self, own: Trial, other: Trial) -> None:
        if self._task.no_log or (trials.agree(own, other) and not trials.failed(own)):
            own, other = own._replace(result=None), other._replace(result=None)
        self._trials.append({self._live.engine: own, self._other: other})

    def _felt(self, mitogen: Seen | None = None) -> list[str]:
        both = (self._seen["vanilla"].looked, (mitogen or self._seen["mitogen"]).looked)
        first, second = (dict(each["state"] if each else {}) for each in both)
        keys = (key for key in self._senses.keys if key.partition(".")[0] not in _PLAIN)
        return [key for key in keys if key in first and key in second and first[key] != second[key]]

    def _experiment(self, call: Call | None, vanilla: Trial | None) -> None:
        felt = self._felt()
        if self._seen["mitogen"].fault or not lifetime.claim(felt, call and self._task._uuid):
            return
        self._experiments = []
        self._ask["made"] = (self._seen["mitogen"].looked or {}).get("absent", [])
        for change in ("fresh", "fork", *(["environment"] if hazards.start_up(self._task) else [])):
            seen = self._visit("mitogen", True, call, change)
            same = vanilla is None or (seen.trial and trials.agree(vanilla, seen.trial))
            cured = bool(seen.looked and same and not self._felt(seen))
            self._experiments.append(Experiment(change, cured))  # type: ignore[arg-type]
            if cured:
                return

    def fill(self, trace: Trace) -> None:
        """Put what was seen of one engine in its trace."""
        seen, rehearsing = self._seen[trace.engine], run.compares("rehearse")
        if seen.looked:
            state = {key: _shown(key, value) for key, value in seen.looked["state"].items()}
            trace.target = {
                "state": state,
                "senses": self._senses.keys,
                "paths": seen.looked["paths"],
                "words": self._senses.words if run.compares("twin") else [],
                "age": seen.looked["age"],
                "start_up": {} if self._task.no_log else hazards.start_up(self._task),
            }
        if not rehearsing:
            return
        pairs = [both[trace.engine] for both in self._trials]
        trace.trials = [each._replace(result=values.plain(each.result)) for each in pairs]
        if trace.engine == "mitogen":
            trace.experiments, trace.hazards = self._experiments, [*trace.hazards, *self._hazards]
        if trace.predicted:
            trace.rehearsed = bool(seen.looked or seen.fault)
            trace.fault, trace.temp_dir = trace.fault or seen.fault, seen.temp_dir
            why = self._problem or self._gap
        else:
            why = (
                seen.problem and f"the state under {trace.engine} could not be read: {seen.problem}"
            )
        if why:
            trace.unknown.setdefault("target", why.partition(":")[0] if self._task.no_log else why)


def interpreter_variable(variables: Any, loader: Any) -> str | None:
    with contextlib.suppress(Exception), no_side_effects():
        return str(compat.render(loader, variables, variables["ansible_python_interpreter"]))
    return None


def _shown(key: str, value: str) -> str:
    kind, _, name = key.partition(".")
    private = (
        kind == "env" and name not in process_dependencies.PLAIN_VARIABLES and value != "(not set)"
    )
    return masker.nameless_token(value) if private else value


def _answer(child: Child[Seen]) -> Seen:
    try:
        return child.result()
    except Lost as reason:
        return Seen(problem=str(reason), hung=True)


class Rehearsals(Feature):
    """For `--compare rehearse` and `twin`."""

    def waiting(self) -> None:
        if run.compares("rehearse"):
            lifetime.start()

    def around_engine_call(self, call: EngineCall, proceed: Proceed) -> Any:
        trace = tracing.current()
        if not trace or trace.within or trace.predicted:
            return proceed()
        if trace.rehearsal is None and "all" not in trace.unknown:
            with trace.watching("target"), no_side_effects():
                trace.rehearsal = Rehearsal(trace)
        if trace.rehearsal and run.compares("twin"):
            trace.rehearsal.look_alone()
        elif trace.rehearsal:
            answers: list[Any] = []
            with trace.rehearsal.around(call.method, call.given, call.task, answers):
                answers.append(proceed())
            return answers[0]
        return proceed()

    def mitogen_ssh_built(self, argv: list[str], hostname: str) -> None:
        """With a ControlPath in the user's settings, Mitogen would ride on vanilla's connection."""
        in_multiplexer = not (run.in_worker or run.in_main)
        rehearsing = run.compares("rehearse") and run.engine == "vanilla" and in_multiplexer
        if run.settings["second"] or rehearsing:
            host = len(argv) - 1 - argv[::-1].index(hostname)
            argv[host:host] = ["-S", "none"]


def after_failure(trace: Trace) -> None:
    """In shadow mode with Mitogen live, look at the process in which the task has just failed.

    After a timeout that process is still busy. Waiting for it would change how the next task ends.
    """
    usable = trace.temp_dir and not (trace.fault or trace.unknown or trace.timed_out)
    if trace.engine == "mitogen" and usable:
        with contextlib.suppress(Exception):
            trace.rehearsal = Rehearsal(trace)
            trace.rehearsal.look_alone()
