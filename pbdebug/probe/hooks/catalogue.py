"""Declares every hook, by importing its module, and applies them."""

from __future__ import annotations

from ..context import run
from ..log import logger
from ..transport import link
from . import (
    action,
    connection,
    display,
    executor,
    files,
    lookups,
    mitogen,
    patching,
    playbook,
    strategy,
    templating,
    variables,
)

#: Importing one declares its hooks.
MODULES = (
    playbook,
    strategy,
    executor,
    action,
    connection,
    files,
    variables,
    templating,
    lookups,
    display,
    mitogen,
)


class _Applied(dict[str, list[str]]):
    """What is needed for, to the hook points."""


def apply(of_mitogen: bool) -> None:
    """Apply either Mitogen's hooks or all the others."""
    templating.offer_reader()
    for each in patching.HOOKS.values():
        if each.kind not in ("guarded", "bare") or each.is_mitogens != of_mitogen:
            continue
        if not each.wanted():
            continue
        if patching.install(each):
            run[_Applied].setdefault(each.need, []).append(each.target)
            logger.debug("patched %s", each.target)
        else:
            logger.info("there is no %s", each.target)
            if not each.optional:
                run.missing.setdefault(each.need, []).append(each.target)
    link.send({"t": "hooks", "applied": run[_Applied], "missing": run.missing})
