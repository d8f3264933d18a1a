"""The README of a reproduction."""

from __future__ import annotations

from collections.abc import Iterator

from pbdebug.model import Mode, printable
from pbdebug.repro.drafts import REDACTED, redacted
from pbdebug.repro.making import Made
from pbdebug.session.recorded import RecordedSession


def _quoted(text: str) -> str:
    """Indented, so that nothing in it is taken for Markdown."""
    return "\n".join(f"    {line}" for line in printable(redacted(text)).splitlines())


def _host(session: RecordedSession, made: Made) -> Iterator[str]:
    assert made.needs
    facts = session.raw_variables(*made.needs)
    system = " ".join(
        str(facts.get(f"ansible_{k}", "")) for k in ("distribution", "distribution_version")
    ).strip()
    if "hosts: all" not in made.files["site.yml"]:
        yield "It runs on localhost, and changes it. Use a machine that you can throw away."
    else:
        yield "It needs a host that you can throw away, reached over ssh."
    yield from ["The failure was seen on:", _quoted(system)] if system else ()
    yield from ["That host needs sudo."] if "become: true" in made.files["site.yml"] else ()


def text(session: RecordedSession, made: Made) -> str:
    run = session.summary.run
    side = next((each for each in run.sides if each.live), run.sides[0])
    mitogen = run.sides[1].mitogen if made.is_divergence or side.engine == "mitogen" else None
    versions = {"ansible-core": side.ansible_core, "Python": side.python, "Mitogen": mitogen}
    versions.update(session.collections())
    hosts = " -i HOST," if "hosts: all" in made.files["site.yml"] and made.needs else ""
    command = f"ansible-playbook site.yml{hosts}"
    if made.is_divergence:
        command = f"pbdebug run site.yml{hosts} --compare {Mode.TWIN if run.compare == 'off' else run.compare}"
    elif mitogen:
        command = f"pbdebug run site.yml{hosts} --engine mitogen"
    parts = [
        f"# A small project that shows a {'difference between vanilla Ansible and Mitogen' if made.is_divergence else 'failure'}",
        "Run it in this folder:",
        _quoted(command),
        f"It is untested: {made.untested}."
        if made.untested
        else "pbdebug has run it, and got the same error as in the real run. It touches no host.",
        *(_host(session, made) if made.needs else ()),
        *(
            [
                "The recording does not hold these files of the project, so copy them in:",
                _quoted("\n".join(dict.fromkeys(made.lacking))),
            ]
            if made.lacking
            else ()
        ),
        *(
            [f"Each secret has been replaced by the word {REDACTED}."]
            if any(REDACTED in each for each in made.files.values())
            else ()
        ),
        "## Expected",
        "Both engines do the same." if made.is_divergence else "The play succeeds.",
        "## Seen",
        _quoted(made.seen),
        *(
            ["In the real project, pbdebug gave this cause:", _quoted(made.cause.summary)]
            if made.cause
            else ()
        ),
        "## Versions",
        _quoted("\n".join(f"{name} {version}" for name, version in versions.items() if version)),
    ]
    return "\n\n".join(parts) + "\n"
