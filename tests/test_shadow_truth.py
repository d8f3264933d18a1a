"""A prediction equals what that engine really does."""

import re

import known_cases
import pytest

from pbdebug.session.recorded import RecordedSession

SHADOWED = [name for name, spec in known_cases.SPECS.items() if "shadow-vanilla" in spec["modes"]]
QUICK = ("templated", "become-", "payload-i")


def _traces(path, side):
    with RecordedSession.open(path) as session:
        cells = {n: session.cell(n, 0, side) for n in range(len(session.summary.steps))}
        return {
            (session.summary.steps[n].name, item.label): item.trace
            for n, cell in cells.items()
            if cell
            for item in cell.items
            if item.trace
        }


def _command_line(trace):
    """Each run has its own token for a secret."""
    return [re.sub(r"<secret:\w+>", "<secret>", each) for each in trace.connection.argv or ()]


def _refusals(trace):
    return {
        (call.name, node.path, node.cls)
        for call in trace.calls
        for node in call.nodes
        if node.refused
    }


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(n, marks=([pytest.mark.matrix] if not n.startswith(QUICK) else []))
        for n in SHADOWED
    ],
)
def test_prediction_is_the_truth(remote, accounts, name):
    spec = known_cases.load(remote, name)
    paths = [remote.root / "vanilla.pbd", remote.root / "mitogen.pbd"]
    for path in paths:
        done = known_cases.run(remote, spec, f"shadow-{path.stem}", "--record", path)
        if f"shadow-{path.stem}" in spec["modes"]:
            expected = set(spec["expect"]["kinds"]) if spec["expect"] else set()
            assert {each["kind"] for each in done.problems} <= expected
            assert not expected or expected & {each["kind"] for each in done.report["findings"]}
    checked = 0
    for side in (0, 1):
        real, predicted = _traces(paths[side], side), _traces(paths[1 - side], side)
        for key in real.keys() & predicted.keys():
            truth, guess = real[key], predicted[key]
            assert guess.predicted and not truth.predicted and "all" not in guess.unknown
            assert _command_line(guess) == _command_line(truth)
            assert _refusals(guess) == _refusals(truth)
            if truth.become:
                assert guess.become == truth.become
            if truth.interpreter and guess.interpreter and guess.interpreter.argv:
                assert guess.interpreter == truth.interpreter
            checked += 1
    assert checked >= 2


@pytest.mark.parametrize("engine", ["vanilla", "mitogen"])
def test_command_lines_are_those_that_ssh_and_sudo_get(remote, accounts, any_stack, engine):
    for program in ("ssh", "sudo"):
        log = f'printf "%s\\n" "$@" >> @SCRATCH@/{program}.log'
        remote.write(
            f"../scratch/{program}", f'#!/bin/sh\n{log}\nexec /usr/bin/{program} "$@"\n'
        ).chmod(0o755)
    remote.env["ANSIBLE_SSH_EXECUTABLE"] = f"{remote.scratch}/ssh"
    remote.play("- {ping: , become: true, become_exe: '@SCRATCH@/sudo', become_flags: '-H -E'}")
    remote.run("--engine", engine, "--record", remote.root / "run.pbd")
    (trace,) = _traces(remote.root / "run.pbd", engine == "mitogen").values()
    for program, argv in (("ssh", trace.connection.argv), ("sudo", trace.become.argv)):
        given = (remote.scratch / f"{program}.log").read_text()
        assert given.startswith("\n".join(argv[1:]) + "\n")
        assert "-G" not in given.split(), "a wrapper is never run to resolve options"
