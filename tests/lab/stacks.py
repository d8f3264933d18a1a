"""Real environments of other ansible-core and Mitogen releases."""

import functools
import os
import subprocess
import sys
from pathlib import Path

from lab.basics import ROOT, lacking

OLDEST, DEFAULT, NEWEST = "2.14.9-0.3.7", "2.19.15-0.3.54", "2.22.0-0.3.54"


@functools.cache
def stack(name, more=""):
    """The environment for CORE-MITOGEN and `more` requirements, built once and kept in the checkout's .cache."""
    packages = zip(("ansible-core", "mitogen"), name.split("-"), strict=False)
    code = "import sys; from pbdebug.runners import stacks; print(stacks.build(sys.argv[1], len))"
    cache = {"XDG_CACHE_HOME": ROOT / ".cache", "UV_PYTHON_INSTALL_DIR": ROOT / ".cache/python"}
    built = subprocess.run(
        [sys.executable, "-c", code, ",".join([*map("==".join, packages), *filter(None, [more])])],
        env={**os.environ, **cache},
        capture_output=True,
        text=True,
    )
    if built.returncode:
        lacking(f"cannot build the stack {name}: {built.stderr.splitlines()[-1]}")
    return Path(built.stdout.strip())
