"""The features that are on, in the order in which they hear of each event."""

from __future__ import annotations

import os
from collections.abc import Iterator

from . import dispatch
from .context import run
from .control.failures import Failures
from .control.gates import Gates
from .control.items import Items
from .control.overrides import Overrides
from .control.prompts import Prompts
from .control.reloading import Reloading
from .control.side_tasks import SideTasks
from .control.survey import Survey
from .dataflow.absences import Absences
from .dataflow.flows import Flows
from .describe.run_report import RunReport
from .describe.surroundings import Surroundings
from .describe.task_report import TaskReport
from .describe.template_errors import TemplateErrors
from .describe.tracebacks import Tracebacks
from .diagnosis.evidence import Diagnosis
from .engines.choice import EngineChoice
from .engines.comparing import Comparing
from .engines.observe.boundary import Boundary, InsideCalls
from .engines.observe.live_output import LiveOutput
from .engines.observe.mitogen_side import MitogenSide
from .engines.observe.vanilla_side import VanillaSide
from .engines.predict.templates import LiveTemplates
from .engines.rehearse.rehearsal import Rehearsals
from .engines.resets import Resets
from .engines.stuck.watch import Stuck
from .feature import Feature
from .replay.actions import Actions
from .replay.nondeterminism import Nondeterminism
from .replay.plan_pass import Planning, PlanPass
from .replay.progress import Replay
from .secrets.flowing import Flowing
from .secrets.learner import Learner
from .secrets.output import Output
from .speedups.collector import Collector
from .speedups.frames import Frames
from .speedups.polling import Polling
from .speedups.preload import Preload


def chosen() -> Iterator[Feature]:
    settings = run.settings
    # First, as the user may change a task before the others see it.
    yield from (Gates(), Failures(), Items(), Overrides(), Prompts(), SideTasks())
    if settings["interactive"]:
        yield Reloading()
    # Before anything that sends, so that a secret is known by then.
    yield from (Learner(), Flowing(), Output())
    yield from (EngineChoice(), RunReport(), TaskReport(), TemplateErrors(), Tracebacks())
    yield from (VanillaSide(), MitogenSide(), Boundary(), Comparing())
    if not run.compares("off"):
        yield LiveTemplates()
    if run.compares("rehearse", "twin"):
        yield Rehearsals()
    if run.compares("shadow", "rehearse"):
        yield Resets()
    if settings["survey"]:
        yield Survey()
    if settings["live_output"]:
        yield LiveOutput()
    if run.may_look:
        yield Stuck()
    yield InsideCalls()
    if settings["tape"] == "resume":
        yield Planning(lambda: dispatch.subscribe(list(chosen())))
    if run.plans:
        yield PlanPass()
    if settings["tape"] != "off":
        yield from (Replay(), Actions(), Nondeterminism())
    yield Flows()
    if not run.plans:
        yield from (Absences(), Diagnosis(), Surroundings())
    if os.environ.get("PBDEBUG_SPEEDUPS") != "0":
        yield from (Polling(), Preload(), Collector(), Frames())
