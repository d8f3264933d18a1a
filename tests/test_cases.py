"""Real, reproduced bugs are named, and the stacks that fix them raise no alarm."""

import json
import re

import known_cases
import pytest

#: What `make test` takes: a case of each kind, and a control. test_shadow_truth.py has shadow mode.
QUICK = {
    "templated-host-and-user": "twin",
    "interpreter-with-arguments": "twin",
    "payload-date-in-environment": "twin",
    "async-timeout-message": "twin",
    "result-raw-has-no-tty": "twin",
    "ssh-retries-ignored": "diff",
    "module-import-style": "rehearse",
    "new-group-not-seen": "rehearse",
    "control-templated-settings": "twin",
}


def _trials():
    for name, spec in known_cases.SPECS.items():
        for mode in spec["modes"]:
            for stack in filter(None, (spec["stack"], spec["agrees_on"])):
                marks = [] if QUICK.get(name) == mode else [pytest.mark.matrix]
                yield pytest.param(name, mode, stack, marks=marks, id=f"{name}-{mode}-{stack}")


@pytest.mark.parametrize(("name", "mode", "stack"), list(_trials()))
def test_case(remote, accounts, name, mode, stack):
    spec = known_cases.load(remote, name)
    remote.stack = stack
    done = known_cases.run(remote, spec, mode)
    assert spec.get("secret", "no secret") not in done.out + done.err
    expect = spec["expect"]
    for pattern in spec.get("never_says", ()):
        said = [f"{each['title']} {each['cause']}" for each in done.report["findings"]]
        assert not re.search(pattern, " ".join(said), re.I)
    if expect is None or stack == spec["agrees_on"]:
        assert (done.problems, done.code) == ([], 0)
        assert done.report["steps"]
        return
    severities = expect.get("severities_in", {}).get(mode, expect.get("severities", ["problem"]))
    named = [
        finding
        for finding in done.report["findings"]
        if finding["severity"] in severities
        and finding["kind"] in expect["kinds"]
        and (finding["task"], expect["host"] in finding["hosts"]) == (expect["task"], True)
    ]
    assert named, done.report["findings"]
    text = json.dumps([[each["field"], each["values"], each["evidence"]] for each in named]).lower()
    for word in expect.get("evidence_in", {}).get(mode, expect["evidence"]):
        assert word.lower() in text
    assert all(each["cause"] and each["fix"] for each in named)
    sure = [each for each in named if each["certainty"] != "unknown"]
    said = " ".join(f"{each['title']} {each['cause']} {each['fix']}" for each in sure)
    for pattern in expect.get("says", ()) if mode != "diff" else ():
        assert re.search(pattern, said, re.I), named
    if mode == "rehearse":
        assert (expect["task"], expect["host"], expect["status"]["vanilla"]) in done.statuses(
            "vanilla"
        )
    # One cause, one finding. `also_in` lists the other tasks whose results really differ.
    others = [each["task"] for each in done.problems if each not in named]
    assert others == expect.get("also_in", {}).get(mode, [])
    assert (done.code == 10) == bool(done.problems)
