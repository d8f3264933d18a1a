"""The cause that pbdebug gives, for each kind of everyday failure, and where it shows."""

import lab
import pytest
from reported_causes import REPORTED


@pytest.mark.parametrize("case", [*map(lab.rest, REPORTED)], ids=lambda case: case.name)
def test_a_reported_failure(project, case):
    case.check(project)
