"""What any test may need: where things are, marks, and waiting."""

import os
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PBDEBUG = str(Path(sys.executable).with_name("pbdebug"))
#: For the tests' own process and for each project, so that a test can open what a run has sealed.
KEY = ROOT / ".cache/test-key"


def rest(*values):
    """Parameters that only `make test-all` runs."""
    return pytest.param(*values, marks=pytest.mark.matrix)


def lacking(reason):
    """CI provides everything, so there a skip would hide a test that never ran."""
    if os.environ.get("PBDEBUG_NO_SKIPS"):
        pytest.fail(f"would skip: {reason}")
    pytest.skip(reason)


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.02)
    return found


#: How this machine reaches its package index.
INDEX = {
    k: v
    for k, v in os.environ.items()
    if k.upper().startswith(("UV_", "PIP_", "SSL_")) or "PROXY" in k.upper()
}
