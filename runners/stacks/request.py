"""What --stack asks for."""

from __future__ import annotations

import re
from typing import NamedTuple

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from pbdebug.model import UsageError

CORE, MITOGEN = "ansible-core", "mitogen"
OLDEST = {CORE: Version("2.14"), MITOGEN: Version("0.3.7")}
_EXAMPLE = "Write it as 'ansible-core==2.16.9,mitogen==0.3.8' or 'ansible==12.*,jmespath'."


class Unfit(UsageError):
    """These releases cannot run together, or not on this machine. Others might."""


class Request(NamedTuple):
    #: Those of ansible-core and Mitogen that are named, each with its versions.
    versions: dict[str, SpecifierSet]
    others: list[str]


def parse(spec: str) -> Request:
    wanted = Request({}, [])
    # A comma before an operator continues a range, and one in brackets a list of extras.
    for part in re.split(r"(?:\s*,\s*|(?<![@;])\s+)(?=[A-Za-z])(?![^\[]*\])", spec.strip()):
        try:
            requirement = Requirement(part)
        except InvalidRequirement:
            raise UsageError(f"--stack cannot read {part!r}. {_EXAMPLE}") from None
        name = canonicalize_name(requirement.name)
        if name not in OLDEST:
            wanted.others.append(str(requirement))
        elif requirement.url or requirement.extras or requirement.marker:
            raise UsageError(
                f"--stack takes {name} by its version alone, not as {part!r}. {_EXAMPLE}"
            )
        elif name in wanted.versions:
            raise UsageError(f"--stack names {name} twice.")
        else:
            wanted.versions[name] = requirement.specifier
            if version := pinned(requirement.specifier):
                check_supported(name, version)
    return wanted


def pinned(versions: SpecifierSet) -> Version | None:
    exact = [each.version for each in versions if each.operator == "==" and "*" not in each.version]
    if len(versions) != 1 or not exact:
        return None
    return Version(exact[0] + ".0" if re.fullmatch(r"\d+\.\d+", exact[0]) else exact[0])


def check_supported(package: str, version: Version) -> None:
    if version < OLDEST[package]:
        raise Unfit(f"pbdebug needs {package} {OLDEST[package]} or newer, not {version}.")
