"""Connects to pbdebug, applies the patches, and reports what this Ansible is."""

from __future__ import annotations

import atexit
import contextlib
import gc
import os
import platform
import sys
import time

from ansible import context, release

from . import dispatch, features, log, protocol
from .context import run
from .dispatch import tell
from .feature import Feature
from .hooks import catalogue
from .protocol import Settings, SpoolHeader
from .secrets.masking import masker
from .terms import Clear
from .transport import link

#: Without these the play could not be paused, or a secret could leak, so it must not run.
_ESSENTIAL = ("stepping", "masking")
_REFUSED = 70


def start(path: str, side: int) -> None:
    link.open(path)
    _greet(side)
    settings = link.channel.receive()
    if settings is None or settings["t"] != "settings":
        raise SystemExit(_REFUSED)
    _patch(settings)


def start_spooling(folder: str, settings: Settings, version: str, readers: list[str]) -> None:
    """With no parent."""
    from .spool import SUFFIX, Artifact, Spool

    stem = os.path.splitext(os.path.basename(context.CLIARGS["args"][0]))[0]
    os.makedirs(folder, exist_ok=True)
    name = f"{stem}-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(3).hex()}{SUFFIX}"
    header: SpoolHeader = {
        "t": "pbdebug",
        "protocol": protocol.VERSION,
        "version": version,
        "started": time.time(),
        "directory": os.getcwd(),
        "compare": settings["compare"],
        "engine": settings["engine"],
        "grants": [],
    }
    link.open("", spool := Spool(os.path.join(folder, name), header, readers))
    atexit.register(spool.finish)
    in_awx = "JOB_ID" in os.environ and "AWX_ISOLATED_DATA_DIR" in os.environ
    attaches = os.environ.get("PBDEBUG_ARTIFACT", "1" if in_awx else "") == "1"
    _greet(0)
    _patch(
        {**settings, "key": Clear(os.urandom(32).hex())}, *([Artifact(spool)] if attaches else [])
    )


def _greet(side: int) -> None:
    link.send(
        {
            "t": "hello",
            "protocol": protocol.VERSION,
            "side": side,
            "ansible_core": release.__version__,
            "python": platform.python_version(),
            "system": f"{platform.system()} {platform.release()}",
            "executable": sys.argv[0],
        }
    )


def _role() -> str:
    return "worker" if run.in_worker else "ansible" if run.in_main else "multiplexer"


def _patch(settings: Settings, *more: Feature) -> None:
    run.settings, masker.key = settings, bytes.fromhex(settings["key"])
    with contextlib.suppress(OSError):  # a log that cannot be written is no reason to stop a play
        log.start(_role, masker.mask)
    log.logger.info(
        "ansible-core %s, Python %s, %s",
        release.__version__,
        platform.python_version(),
        platform.system(),
    )
    chosen = [*features.chosen(), *more]
    log.logger.info("features: %s", " ".join(type(each).__name__ for each in chosen))
    with log.timed("patching"):
        dispatch.subscribe(chosen)
        tell.started()
        catalogue.apply(of_mitogen=False)
    essential = (*_ESSENTIAL, "tape") if run.replays else _ESSENTIAL
    if any(need in run.missing for need in essential):
        if not settings["passive"]:
            raise SystemExit(_REFUSED)
        link.channel.close()  # what it would record might not be masked
    tell.patched()
    gc.enable()
