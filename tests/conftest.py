import collections
import os
import tempfile
from pathlib import Path

import lab
import pytest
from hypothesis import settings

from pbdebug.keys import keyring

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=200, database=None
)
settings.load_profile("seeded")
os.environ["PBDEBUG_KEY"] = str(lab.KEY)
assert keyring().lasting_public()


def pytest_terminal_summary(terminalreporter):
    skipped = terminalreporter.stats.get("skipped", ())
    reasons = collections.Counter(each.longrepr[2].removeprefix("Skipped: ") for each in skipped)
    if reasons:
        terminalreporter.section("what this machine lacks", yellow=True)
    for reason, count in reasons.most_common():
        terminalreporter.line(f"{count} tests skipped: {reason}")


def _shared_folder():
    """pytest's own folders are closed to the accounts that ssh logs in to."""
    with tempfile.TemporaryDirectory(prefix="pbt", ignore_cleanup_errors=True) as name:
        folder = Path(name).resolve()
        folder.chmod(0o755)
        yield folder


@pytest.fixture
def project():
    """A project with one local host."""
    for folder in _shared_folder():
        project = lab.Project(folder)
        yield project
        project.close()


@pytest.fixture(scope="session")
def server():
    for folder in _shared_folder():
        with lab.sshd(folder) as values:
            yield values


@pytest.fixture
def remote(project, server):
    """A project with one host behind a real sshd."""
    project.use(server)
    return project


@pytest.fixture
def accounts():
    if not lab.has_accounts():
        lab.lacking(
            "needs root, sudo and three accounts: on a throwaway machine, `bash .ci/accounts up`"
        )


@pytest.fixture(params=[lab.rest(lab.OLDEST), lab.rest(lab.DEFAULT), lab.NEWEST])
def any_stack(request, project):
    project.stack = request.param
    return request.param
