"""Real, reproduced bugs are named, and the stacks that fix them raise no alarm."""

import json

import known_cases
import pytest


def _trials():
    for name, spec in known_cases.SPECS.items():
        # `make test` takes twin (or diff) here; test_shadow_truth.py takes both shadows.
        first = "twin" if "twin" in spec["modes"] else "diff"
        for mode in spec["modes"]:
            for stack in filter(None, (spec["stack"], spec["agrees_on"])):
                quick = mode == first and (stack == spec["stack"] or name.startswith("templated"))
                marks = [] if quick else [pytest.mark.matrix]
                yield pytest.param(name, mode, stack, marks=marks, id=f"{name}-{mode}-{stack}")


@pytest.mark.parametrize(("name", "mode", "stack"), list(_trials()))
def test_case(remote, accounts, name, mode, stack):
    spec = known_cases.load(remote, name)
    remote.stack = stack
    done = known_cases.run(remote, spec, mode)
    assert spec.get("secret", "no secret") not in done.out + done.err
    expect = spec["expect"]
    if expect is None or stack == spec["agrees_on"]:
        assert (done.problems, done.code) == ([], 0)
        assert done.report["steps"]
        return
    named = [
        finding
        for finding in done.report["findings"]
        if finding["severity"] in expect.get("severities", ["problem"])
        and finding["kind"] in expect["kinds"]
        and (finding["task"], expect["host"] in finding["hosts"]) == (expect["task"], True)
    ]
    assert named, done.report["findings"]
    text = json.dumps([[each["field"], each["values"], each["evidence"]] for each in named]).lower()
    for word in expect.get("evidence_in", {}).get(mode, expect["evidence"]):
        assert word.lower() in text
    assert all(each["cause"] and each["fix"] for each in named)
    assert all(each in named for each in done.problems), "one cause, one finding"
    assert (done.code == 10) == bool(done.problems)
