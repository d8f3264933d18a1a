"""Small typed inputs, made without Ansible."""

import dataclasses

from pbdebug.compare.comparison import Comparison
from pbdebug.model import (
    Call,
    Cell,
    Connection,
    Engine,
    Frame,
    Item,
    Mode,
    Node,
    Run,
    Side,
    Step,
    Target,
    Trace,
)
from pbdebug.probe.rows import Flow, Read

PLAY = Frame("play", "Site", "site.yml:1", "play")


def step(number=0, action="command", name=None, stack=(PLAY,), **more):
    line, key = 3 + 2 * number, str(number)
    fields = {"order": (0, number), "notifies": (), **more}
    return Step(
        key, key, name or f"Task {number}", action, "site.yml", line, line + 1, "", stack, **fields
    )


def run(mode=Mode.SHADOW):
    return Run(mode, tuple(Side(engine.value, engine) for engine in Engine))


def ssh(*words, host="web", **more):
    return Connection("ssh", ("ssh", *words, host), **more)


def vanilla(**fields):
    return Trace("vanilla", **{"connection": Connection("local"), **fields})


def mitogen(**fields):
    return Trace("mitogen", **{"connection": Connection("local"), **fields})


def predicted(**fields):
    return mitogen(predicted=True, **fields)


def rehearsed(**fields):
    return mitogen(predicted=True, rehearsed=True, **fields)


def target(*senses, **state):
    return Target({name.replace("_", " "): value for name, value in state.items()}, senses)


def given(*names):
    """A module's arguments, as a trace holds them."""
    return (Call("module", None, tuple(Node(name, "str", 1, False) for name in names)),)


def cell(trace=None, status="ok", **result):
    items = (Item(None, status, None, trace),) if trace else ()
    if trace and trace.predicted:
        return Cell(None, items=(Item(None, None, None, trace),))
    return Cell(status, 0.1, result, items)


def loop(*items, status="ok"):
    return Cell(status, 0.1, {}, items)


class Judge:
    """Compares one host's steps in turn."""

    def __init__(self, mode=Mode.TWIN, labels=("vanilla", "mitogen"), same_core=True):
        self.findings, self.complaints, self.steps = [], [], 0
        self.comparison = Comparison(self.findings, labels, mode, same_core, self.complaints.append)

    def __call__(self, first, second, host=0, reads=(), **fields):
        """Return this step's findings. Either side may be a trace, a cell or None."""
        cells = [cell(each) if isinstance(each, Trace) else each for each in (first, second)]
        flow = Flow([Read(name, [], "", True, "", []) for name in reads], [], [])
        cells = [each and dataclasses.replace(each, flow=flow) for each in cells]
        own = dataclasses.replace(step(self.steps), **fields)
        if None in cells:
            side = cells.index(None) ^ 1
            judged = self.comparison.one_sided(self.steps, own, host, side, cells[side])
        else:
            judged = self.comparison.compare(self.steps, own, host, tuple(cells))
        self.steps, self.coverage = self.steps + 1, judged.coverage
        return [self.findings[number] for number in judged.findings]


def events_of(own, host, status="ok", result=None, engine="vanilla", traces=None, ends=True):
    """What a probe sends for one task on one host."""
    on = {"key": own.key, "host": host}
    yield {"t": "step", "step": dataclasses.asdict(own), "hosts": [host], "engine": engine}
    yield {"t": "start", **on, "variables": {"n": [own.key]}}
    if traces is None:
        traces = {engine: {"engine": engine, "connection": {"transport": "local"}}}
    if ends:
        item = {"label": None, "value": None, "status": status, "result": None, "traces": traces}
        yield {"t": "item", **on, **item}
        times = {"began": 1.0, "ended": 2.0, "idle": 0.0}
        yield {"t": "result", **on, "result": result or {}, "explanation": None, **times}
        yield {"t": "status", **on, "status": status}
