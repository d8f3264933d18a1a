"""What the controller can know that Mitogen will do differently, without connecting."""

from __future__ import annotations

from collections.abc import Iterator
from typing import assert_never

from pbdebug.compare.rules import fixes
from pbdebug.compare.rules.base import FAILURE, LIKELY, SHOWN, Hit, Pair, hit
from pbdebug.compare.values import brief
from pbdebug.model import Hazard, failed

_REHEARSE = "`--compare rehearse` shows whether it matters here."


def check(pair: Pair) -> Iterator[Hit]:
    side = pair.mitogen
    if side is None or (pair.statuses[side] and not failed(pair.statuses[side]) and not pair.felt):
        return  # it ran under Mitogen, and nothing came of it
    looked = all(trace.target for trace in pair.traces)
    for hazard in pair.traces[side].hazards:
        match hazard.kind:
            case "runner" | "module-utils":
                if not pair.statuses[side] or pair.failures[side]:
                    yield _not_sent(pair, side, hazard)
            case "account":
                yield from _account(pair, side, hazard)
            case "start-up" | "remote-tmp":
                if not looked:
                    yield _setting(pair, side, hazard)
            case "override":
                if not pair.statuses[side] or pair.failures[side] or pair.felt:
                    yield _overridden(pair, side, hazard)
            case "cached" | "pinned":
                if not pair.statuses[side]:
                    yield _unseen(pair, side, hazard)
            case "respawn" | "short-name" | "exits":
                pass  # it is evidence for a failure's cause, and alone means nothing
            case _:
                assert_never(hazard.kind)


def _failures(pair: Pair) -> list[str]:
    return [
        f"{label}: {brief(text)}"
        for label, text in zip(pair.labels, pair.failures, strict=True)
        if text
    ]


def _values(side: int, mitogen: str, vanilla: str) -> list[str]:
    return [mitogen if each == side else vanilla for each in (0, 1)]


def _not_sent(pair: Pair, side: int, hazard: Hazard) -> Hit:
    module, connection = hazard.subject, pair.traces[side].connection
    if hazard.kind == "module-utils":
        return hit(
            "module-utils-missed",
            f"Mitogen does not send all the module_utils that {module} needs",
            "module_utils",
            _values(side, f"misses {hazard.detail}", f"packs {hazard.detail}"),
            evidence=[
                f"{module} needs {hazard.detail}, which Mitogen's scan does not list",
                *_failures(pair),
            ],
            cause="Mitogen has a dependency scan of its own for module_utils, which does not follow this import.",
            fix=f"Add `import {hazard.detail.split(', ')[0]}` to the module itself, with a line for each file that is missed.",
            certainty=SHOWN,
            keys=(module,),
            explains=FAILURE,
            defined_at=pair.step.where or None,
        )
    # The controller's own Python has Ansible installed, so there a bare script can import it.
    may_work = (
        connection is not None and connection.transport == "local" and not pair.failures[side]
    )
    return hit(
        "runner-differs",
        f"Mitogen runs {module} as a bare script",
        "runner",
        _values(side, hazard.detail, "a Python module, with its module_utils"),
        evidence=[f"Mitogen's planner picks {hazard.detail} for {module}", *_failures(pair)],
        cause="Mitogen knows a Python module only by a `from ansible.module_utils... import` line. This one imports in another way, so no module_utils are sent with it.",
        fix="Write one of its imports as `from ansible.module_utils.basic import AnsibleModule`.",
        certainty=SHOWN,
        note=may_work,
        keys=(module,),
        explains=FAILURE,
        defined_at=pair.step.where or None,
    )


def _account(pair: Pair, side: int, hazard: Hazard) -> Iterator[Hit]:
    name = hazard.subject
    starter = pair.history.accounts.get(name)
    if starter and not pair.traces[side].delegate:
        yield hit(
            "account-in-use",
            f"Mitogen is still running as {name} when the account is {hazard.detail}",
            "become user",
            _values(side, f"a process of {name} is alive", f"no process of {name}"),
            evidence=[f"'{starter.name}' ({starter.where}) became {name}", *_failures(pair)],
            cause="Mitogen keeps an interpreter for each become user until the play ends, and userdel and usermod refuse an account that has a process.",
            fix=fixes.reset(pair.step),
            certainty=SHOWN if name in pair.failures[side] else LIKELY,
            keys=(pair.step.site,),
            explains=FAILURE,
            defined_at=pair.step.where or None,
        )


def _setting(pair: Pair, side: int, hazard: Hazard) -> Hit:
    name, value = hazard.subject, hazard.detail
    cause = f"Python reads {name} only as it starts, and Mitogen's has started before the task's environment is set."
    if hazard.kind == "remote-tmp":
        cause = "Mitogen picks its temporary folder from the configuration's remote_tmp as it connects, and never reads this variable."
    return hit(
        "start-up-setting",
        f"The task's {name} may have no effect under Mitogen",
        name,
        _values(side, "not read", value),
        evidence=[f"the task has {name}={value}"],
        cause=cause,
        fix=_REHEARSE,
        certainty=LIKELY,
        note=True,
        defined_at=pair.step.where or None,
    )


def _overridden(pair: Pair, side: int, hazard: Hazard) -> Hit:
    return hit(
        "runner-differs",
        f"Mitogen sends {hazard.subject} without what its action plugin adds",
        "runner",
        _values(side, "the module's file as it is", f"as {hazard.detail} has prepared it"),
        evidence=[
            f"the action plugin {hazard.detail} overrides _configure_module",
            *_failures(pair),
        ],
        cause="The action plugin prepares the module in its own _configure_module. Mitogen never calls that method.",
        fix=fixes.vanilla(pair.step),
        certainty=LIKELY,
        keys=(hazard.subject,),
        defined_at=pair.step.where or None,
    )


def _unseen(pair: Pair, side: int, hazard: Hazard) -> Hit:
    """What a rehearsal cannot show, as its Mitogen does not really run the tasks."""
    if hazard.kind == "pinned":
        title = "The task will see one CPU under Mitogen"
        cause = "Mitogen pins its processes on the controller to one CPU each, and a local task inherits that affinity."
        values, fix = _values(side, "1", hazard.detail), fixes.vanilla(pair.step)
    else:
        title = f"The task's {hazard.subject} may have no effect under Mitogen"
        cause = f"Python reads {hazard.subject} once, when it first needs it. If an earlier task has had it do so, Mitogen's Python keeps that answer."
        values, fix = _values(side, "perhaps not read", hazard.detail), fixes.reset(pair.step)
    return hit(
        "start-up-setting",
        title,
        hazard.subject,
        values,
        evidence=[f"under vanilla the task has {hazard.subject}={hazard.detail}"],
        cause=cause,
        fix=fix,
        certainty=LIKELY,
        note=True,
        defined_at=pair.step.where or None,
    )
