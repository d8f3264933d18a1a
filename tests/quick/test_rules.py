"""Each rule finds its fault, and does not give its cause to a look-alike."""

import dataclasses
import functools

import made
import pytest
from made import PLAY, Judge, cell, given, loop, mitogen, predicted, rehearsed, ssh, target, vanilla

from pbdebug.compare import comparison
from pbdebug.compare.noise import Noise, without_clocks
from pbdebug.compare.rules import RULES, calls
from pbdebug.model import (
    Become,
    Call,
    Connection,
    Experiment,
    Fault,
    Frame,
    Hazard,
    Interpreter,
    Item,
    Job,
    Mode,
    Node,
    Target,
    Trial,
)
from pbdebug.probe.rows import Mismatch

SHADOW, REHEARSE, TWIN, DIFF = Mode.SHADOW, Mode.REHEARSE, Mode.TWIN, Mode.DIFF
HANDLER = {"name": "Restart", "stack": (PLAY, Frame("handlers", "", "", ""))}
SUDO = Become("sudo", "root", ("sudo", "-H"))
OK, BROKEN = Trial("m", "check", "ok", {}), Trial("m", "check", "failed", {"msg": "boom"})


def resolved(words, options, **more):
    return ssh(*words.split(), resolved={"hostname": "web", **options}, **more)


def python(*argv, source="ansible_python_interpreter"):
    return Interpreter(argv, source)


def fault(stage, text, early=False):
    return Fault(stage, text, early)


def fails(trace, **result):
    return cell(trace, "failed", **result)


def refused(cls, error=None):
    return predicted(
        calls=(Call("run_module", 9, (Node("kwargs.env.DAY", cls, 1, True),), error=error),)
    )


def job(folder, look, async_dir="~/.ansible_async"):
    start = vanilla(started=(Job("1", folder, ""),), async_dir=async_dir)
    return [
        (start, predicted()),
        (vanilla(looked=(Job("1", look, "", "missing"),), async_dir=async_dir), predicted()),
    ]


def delegates(*pythons):
    def items(make, used):
        traces = [
            make(delegate=f"d{n}", interpreter=python(each, source="discovery"))
            for n, each in enumerate(used)
        ]
        return loop(*(Item(str(n), "ok", {}, trace) for n, trace in enumerate(traces)))

    return [(items(vanilla, ("/a/python", "/b/python")), items(mitogen, pythons))]


STRICT = {"stricthostkeychecking": "accept-new"}, {"stricthostkeychecking": "true"}
BECAME = (vanilla(become=Become("sudo", "svc")), predicted(become=Become("sudo", "svc")))
REMOVES = (vanilla(), predicted(hazards=(Hazard("account", "svc", "removed"),)))
RESET = (cell(), cell(), {"action": "meta", "resets": True})
GROUPS = vanilla(target=target("groups", groups="a b")), target("groups", groups="a")
UMASK = (vanilla(arguments=given("umask")), mitogen(arguments=given("umask")))
MODES = (cell(vanilla(), mode="0644"), cell(mitogen(), mode="0600"))
TERMINAL = {"connection": Connection("local"), "terminal": True}

#: Rule, mode, steps, then the severity and certainty, and words of the cause. The last step is judged.
FOUND = [
    (
        "untemplated",
        SHADOW,
        [(vanilla(connection=ssh("-l", "ann")), predicted(connection=ssh("-l", "{{u}}")))],
        "problem shown",
        "raw text",
    ),
    (
        "delegate-differs",
        TWIN,
        [
            (
                vanilla(delegate="a", connection=ssh(host="a")),
                mitogen(delegate="b", connection=ssh(host="b")),
            )
        ],
        "problem unknown",
        "not known",
    ),
    (
        "wrong-delegate",
        SHADOW,
        [
            (
                vanilla(delegate="db", connection=ssh("-l", "a")),
                predicted(delegate="db", connection=ssh("-l", "b")),
            )
        ],
        "problem unknown",
        "not known",
    ),
    (
        "setting-differs",
        DIFF,
        [(vanilla(connection=ssh("-p", "22")), vanilla(connection=ssh("-p", "23")))],
        "problem unknown",
        "not known",
    ),
    (
        "option-overridden",
        SHADOW,
        [
            (
                vanilla(
                    connection=resolved(
                        "",
                        STRICT[0],
                        configured=tuple(STRICT[0]),
                        named={"stricthostkeychecking": "config:3"},
                    )
                ),
                predicted(connection=resolved("-oStrictHostKeyChecking=yes", STRICT[1])),
            )
        ],
        "problem shown",
        "config:3 has",
    ),
    (
        "engine-defaults",
        SHADOW,
        [
            (
                vanilla(connection=resolved("", {"compression": "no"})),
                predicted(connection=resolved("-C", {"compression": "yes"})),
            )
        ],
        "note shown",
        "its own use",
    ),
    (
        "retries-ignored",
        SHADOW,
        [(vanilla(connection=ssh(retries=2), dropped=1), predicted(connection=ssh()))],
        "problem shown",
        "2 ssh retries",
    ),
    (
        "connect-timeout",
        TWIN,
        [(vanilla(), mitogen(fault=fault("connection", "Connection timed out")))],
        "problem likely",
        "starting Python",
    ),
    (
        "connect-failed",
        TWIN,
        [(vanilla(fault=fault("connection", "Connection timed out")), mitogen())],
        "problem unknown",
        "not known",
    ),
    (
        "connect-failed",
        TWIN,
        [(vanilla(), mitogen(fault=fault("connection", "ssh: connect to host web: timed out")))],
        "problem unknown",
        "not known",
    ),
    (
        "become-crashed",
        SHADOW,
        [(vanilla(), predicted(fault=fault("become", "KeyError", True)))],
        "problem likely",
        "only sudo",
    ),
    (
        "interpreter-died",
        TWIN,
        [
            (
                vanilla(),
                mitogen(fault=fault("connection", "disconnected while a call was in-progress")),
            )
        ],
        "problem likely",
        "Mitogen loses the result",
    ),
    (
        "become-crashed",
        TWIN,
        [(vanilla(fault=fault("become", "KeyError", True)), mitogen())],
        "problem unknown",
        "not known",
    ),
    (
        "become-skipped",
        SHADOW,
        [(vanilla(become=SUDO), predicted(become=Become()))],
        "problem unknown",
        "not known",
    ),
    (
        "become-split",
        SHADOW,
        [
            (
                vanilla(become=Become("su", "r", ("sudo", "su"))),
                predicted(become=Become("su", "r", ("sudo su",))),
            )
        ],
        "problem shown",
        "arguments",
    ),
    (
        "become-differs",
        SHADOW,
        [(vanilla(become=SUDO), predicted(become=dataclasses.replace(SUDO, user="{{ u }}")))],
        "problem shown",
        "template",
    ),
    (
        "become-differs",
        SHADOW,
        [(vanilla(become=SUDO), predicted(become=dataclasses.replace(SUDO, user="bob")))],
        "problem unknown",
        "not known",
    ),
    (
        "become-flags",
        SHADOW,
        [(vanilla(become=SUDO), predicted(become=Become("sudo", "root", ("sudo",))))],
        "problem shown",
        "Mitogen builds",
    ),
    (
        "become-flags",
        DIFF,
        [(vanilla(become=SUDO), vanilla(become=Become("sudo", "root", ("sudo",))))],
        "problem unknown",
        "not known",
    ),
    (
        "become-failed",
        TWIN,
        [(vanilla(), mitogen(fault=fault("become", "ann is not allowed to execute python3")))],
        "problem likely",
        "sudoers",
    ),
    (
        "become-failed",
        TWIN,
        [(vanilla(), mitogen(fault=fault("become", "out of memory")))],
        "problem unknown",
        "not known",
    ),
    (
        "interpreter-split",
        SHADOW,
        [
            (
                vanilla(interpreter=python("env python")),
                predicted(interpreter=python("env", "python")),
            )
        ],
        "problem shown",
        "spaces",
    ),
    (
        "interpreter-ignored",
        TWIN,
        [
            (
                vanilla(interpreter=python("/opt/python")),
                mitogen(interpreter=python("/usr/bin/python3", source="discovery")),
            )
        ],
        "problem shown",
        "discovers its own",
    ),
    (
        "interpreter-differs",
        TWIN,
        delegates("/a/python", "/a/python"),
        "problem likely",
        "earlier delegate",
    ),
    (
        "interpreter-differs",
        TWIN,
        delegates("/a/python", "/c/python"),
        "problem shown",
        "chose differently",
    ),
    (
        "interpreter-differs",
        TWIN,
        [
            (
                vanilla(interpreter=python("/usr/bin/python3")),
                mitogen(interpreter=python("/bin/python3.11")),
            )
        ],
        "note likely",
        "two names",
    ),
    (
        "interpreter-needed",
        TWIN,
        [
            (
                vanilla(),
                mitogen(
                    interpreter=python("/x/python"),
                    fault=fault("connection", "sh: /x/python: not found"),
                ),
            )
        ],
        "problem shown",
        "must first start",
    ),
    (
        "connect-failed",
        TWIN,
        [
            (
                vanilla(),
                mitogen(
                    interpreter=python("/x/python"),
                    fault=fault("connection", "ssh /x/python\nPermission denied (publickey)"),
                ),
            )
        ],
        "problem unknown",
        "not known",
    ),
    (
        "refused-type",
        SHADOW,
        [(vanilla(), refused("datetime.date"))],
        "problem shown",
        "may come from",
    ),
    (
        "unsendable-value",
        SHADOW,
        [(vanilla(), refused("x.Vault", "TypeError"))],
        "problem shown",
        "on the controller",
    ),
    (
        "async-mismatch",
        SHADOW,
        job("/ci/.ansible_async", "/root/.ansible_async"),
        "problem likely",
        "$HOME",
    ),
    ("async-mismatch", SHADOW, job("/a/jobs", "/b/jobs", "jobs"), "problem unknown", "not known"),
    (
        "state-differs",
        REHEARSE,
        [(GROUPS[0], rehearsed(target=GROUPS[1]))],
        "problem likely",
        "groups",
    ),
    (
        "state-differs",
        REHEARSE,
        [(GROUPS[0], rehearsed(target=GROUPS[1], experiments=(Experiment("fresh", True),)))],
        "problem shown",
        "groups",
    ),
    (
        "state-differs",
        REHEARSE,
        [(GROUPS[0], rehearsed(target=GROUPS[1], experiments=(Experiment("fresh", False),)))],
        "problem unknown",
        "not known",
    ),
    (
        "state-differs",
        REHEARSE,
        [(vanilla(target=target(groups="a b")), rehearsed(target=target(groups="a")))],
        "note unknown",
        "not known",
    ),
    (
        "module-differs",
        REHEARSE,
        [(vanilla(trials=(OK,)), rehearsed(trials=(BROKEN,)))],
        "problem unknown",
        "with this error",
    ),
    (
        "module-differs",
        REHEARSE,
        [
            (
                vanilla(trials=(OK,)),
                rehearsed(trials=(BROKEN,), target=target(temp="/t", temp_exists="no")),
            )
        ],
        "problem likely",
        "temporary folder",
    ),
    (
        "mitogen-failure",
        SHADOW,
        [
            (
                vanilla(predicted=True),
                fails(mitogen(target=target(groups="a", groups_on_record="a b")), msg="denied"),
            )
        ],
        "problem likely",
        "groups",
    ),
    (
        "engine-crashed",
        SHADOW,
        [(vanilla(), predicted(fault=fault("engine", "TypeError", True)))],
        "problem likely",
        "does not fit",
    ),
    (
        "runner-differs",
        SHADOW,
        [
            (
                vanilla(connection=ssh()),
                predicted(connection=ssh(), hazards=(Hazard("runner", "m", "OldStyleRunner"),)),
            )
        ],
        "problem shown",
        "import",
    ),
    (
        "module-utils-missed",
        SHADOW,
        [(vanilla(), predicted(hazards=(Hazard("module-utils", "m", "a.b"),)))],
        "problem shown",
        "scan",
    ),
    ("account-in-use", SHADOW, [BECAME, REMOVES], "problem likely", "userdel"),
    (
        "start-up-setting",
        SHADOW,
        [(vanilla(), predicted(hazards=(Hazard("start-up", "PYTHONPATH", "/x"),)))],
        "note likely",
        "as it starts",
    ),
    (
        "status-differs",
        TWIN,
        [(vanilla(), fails(mitogen(), msg="boom"))],
        "problem unknown",
        "with this error",
    ),
    (
        "status-differs",
        TWIN,
        [(cell(vanilla(), "changed"), fails(mitogen(), msg="File exists", rc=1))],
        "problem unknown",
        "with this error",
    ),
    ("value-differs", DIFF, [UMASK, MODES], "problem likely", "umask"),
    ("value-differs", DIFF, [MODES], "problem unknown", "not known"),
    ("value-differs", DIFF, [UMASK, RESET, MODES], "problem unknown", "not known"),
    (
        "value-differs",
        TWIN,
        [(cell(vanilla(**TERMINAL, command="test -t 1"), stdout="a"), cell(mitogen(), stdout="b"))],
        "problem likely",
        "terminal",
    ),
    (
        "value-differs",
        TWIN,
        [(cell(vanilla(**TERMINAL, command="uuidgen"), stdout="a"), cell(mitogen(), stdout="b"))],
        "problem unknown",
        "not known",
    ),
    (
        "value-differs",
        DIFF,
        [(cell(vanilla(), stdout="/home"), cell(mitogen(temp_dir="/t"), stdout="/t"))],
        "problem likely",
        "temporary folder",
    ),
    (
        "value-differs",
        DIFF,
        [(cell(vanilla(), stdout="/home"), cell(mitogen(temp_dir="/t"), stdout="/t/file"))],
        "problem unknown",
        "not known",
    ),
    (
        "value-differs",
        TWIN,
        [(cell(vanilla(), data={"attempts": 1}), cell(mitogen(), data={"attempts": 2}))],
        "problem unknown",
        "not known",
    ),
    (
        "failure-differs",
        TWIN,
        [(fails(vanilla(), msg="a"), fails(mitogen(), msg="b"))],
        "note unknown",
        "either way",
    ),
    (
        "warnings-differ",
        TWIN,
        [(cell(vanilla()), cell(mitogen(), warnings=["x"]))],
        "note unknown",
        "not known",
    ),
    (
        "session-environment",
        TWIN,
        [(cell(vanilla(), ansible_env={"TERM": "xterm"}), cell(mitogen(), ansible_env={}))],
        "note likely",
        "login shell",
    ),
    ("applied-first", TWIN, [(cell(vanilla(), "changed"), mitogen())], "note likely", "goes first"),
    (
        "applied-first",
        TWIN,
        [
            (
                cell(vanilla(target=Target({}, paths={"/d": "missing"})), "changed"),
                fails(
                    mitogen(target=Target({}, paths={"/d": "a folder"})),
                    msg="Datei existiert",
                    rc=1,
                ),
            )
        ],
        "note likely",
        "goes first",
    ),
    ("not-the-engine", TWIN, [(cell(msg=1), cell(msg=2))], "note likely", "no connection"),
    (
        "one-sided",
        DIFF,
        [
            (cell(vanilla(), "changed"), cell(mitogen(), "changed"), {"notifies": ("Other",)}),
            (cell(), None, HANDLER),
        ],
        "problem unknown",
        "not known",
    ),
    (
        "one-sided",
        DIFF,
        [(cell(status="changed"), cell(), {"notifies": ("Restart",)}), (cell(), None, HANDLER)],
        "problem shown",
        "notifies it",
    ),
]


def judged(mode, steps, **more):
    judge = Judge(mode, **more)
    for first, second, *fields in steps:
        found = judge(first, second, **(fields[0] if fields else {}))
    assert judge.complaints == []
    return judge, found


@pytest.mark.parametrize(
    ("rule", "mode", "steps", "verdict", "words"), FOUND, ids=[row[0] for row in FOUND]
)
def test_a_rule_claims_what_its_evidence_bears(rule, mode, steps, verdict, words):
    (finding,) = [each for each in judged(mode, steps)[1] if each.rule == rule]
    assert f"{finding.severity} {finding.certainty}" == verdict
    assert words in finding.cause
    assert finding.evidence and finding.fix
    # A fork mends only what an earlier task has left in the interpreter.
    assert ("mitogen_task_isolation" in finding.fix) == (words == "umask")


def test_every_rule_is_tried():
    elsewhere = {
        "result-shape",
        "new-warning",
        "content-differs",
        "call-differs",
        "call-new",
        "left-behind",
    }
    assert {row[0] for row in FOUND} | elsewhere == set(RULES)


def test_written_content_differs_only_by_more_than_its_secrets():
    def found(first, second):
        sent = tuple([{"dest": "/etc/app", "(content)": text}] for text in (first, second))
        same = functools.partial(Noise(same_run=False).same_text, 0)
        return [
            hit.finding
            for hit in calls.written(
                made.step(0, "template"), ("old", "new"), sent, same, show=True
            )
        ]

    assert found("pw <secret:aaaaaa>\n", "pw <secret:bbbbbb>\n") == []
    (finding,) = found('a\nn = "1"\n', "a\nn = 1\n")
    assert (finding.rule, finding.values) == ("content-differs", ('n = "1"', "n = 1"))


def test_a_replayed_call_that_departs():
    changed = calls.departed(made.step(), Mismatch("changed", "why", ['cmd: "a" -> "b"'])).finding
    assert (changed.rule, changed.values) == ("call-differs", ('"a"', '"b"'))
    assert calls.departed(made.step(), Mismatch("new", "why", [])).finding.rule == "call-new"


def test_a_key_that_one_version_lacks_is_a_note_only_across_versions():
    steps = [(cell(vanilla()), cell(vanilla(), added=1))]
    assert [each.rule for each in judged(DIFF, steps, same_core=False)[1]] == ["result-shape"]
    assert [each.rule for each in judged(DIFF, steps)[1]] == ["value-differs"]


def test_a_new_warning():
    judge = Judge(DIFF, ("old", "new"))
    finding = judge.findings[judge.comparison.new_warning(0, 0, "[DEPRECATION WARNING]: x")]
    assert (finding.rule, finding.severity, finding.title) == (
        "new-warning",
        "note",
        "A new deprecation under new",
    )


def stat(**more):
    return {"stat": {"isdir": True, "inode": 1, **more}}


def registered(**more):
    return loop(Item(str(more), "ok", {}, vanilla(), {"changed": False, "item": "a", **more}))


UNCHECKED = {"stricthostkeychecking": "false"}
HEALTHY = {
    "a qualified plugin name": (
        SHADOW,
        [
            (
                vanilla(connection=Connection("community.docker.docker")),
                predicted(connection=Connection("docker")),
            )
        ],
    ),
    "a qualified become name": (
        SHADOW,
        [
            (
                vanilla(become=Become("community.general.doas", "r", ("doas",))),
                predicted(become=Become("doas", "r", ("doas",))),
            )
        ],
    ),
    "an option that follows from another": (
        SHADOW,
        [
            (
                vanilla(connection=resolved("", {**UNCHECKED, "updatehostkeys": "true"})),
                predicted(
                    connection=resolved(
                        "-oUserKnownHostsFile=/dev/null", {**UNCHECKED, "updatehostkeys": "false"}
                    )
                ),
            )
        ],
    ),
    "the link count of a folder": (
        TWIN,
        [(cell(vanilla(), **stat(nlink=8)), cell(mitogen(), **stat(nlink=9)))],
    ),
    "a loop over results": (
        TWIN,
        [(registered(invocation={"a": 1}), registered(invocation={"a": 2}))],
    ),
    "the attempts of until": (TWIN, [(cell(vanilla(), attempts=1), cell(mitogen(), attempts=2))]),
    "a secret in two recordings": (
        DIFF,
        [
            (
                vanilla(connection=ssh(host="<secret:aaaaaa>")),
                vanilla(connection=ssh(host="<secret:bbbbbb>")),
            )
        ],
    ),
    "an account after a reset": (SHADOW, [BECAME, RESET, REMOVES]),
    "an account that Mitogen never became": (SHADOW, [REMOVES]),
    "a hazard that did not fire": (
        TWIN,
        [(vanilla(), mitogen(hazards=(Hazard("runner", "m", "x"),)))],
    ),
    "a failure that both rehearse": (
        REHEARSE,
        [(vanilla(trials=(BROKEN,)), rehearsed(trials=(BROKEN,)))],
    ),
    "a failure with no sign of Mitogen": (
        SHADOW,
        [
            (
                vanilla(predicted=True),
                fails(mitogen(target=target(groups="a", groups_on_record="a")), msg="no"),
            )
        ],
    ),
}


@pytest.mark.parametrize("name", HEALTHY)
def test_no_false_alarm(name):
    judge, _ = judged(*HEALTHY[name])
    assert [each.title for each in judge.findings if each.severity == "problem"] == []


@pytest.mark.parametrize("row", [row for row in FOUND if row[1] is DIFF], ids=lambda row: row[0])
def test_mitogen_is_not_blamed_in_a_diff_of_two_vanilla_runs(row):
    def as_vanilla(side):
        items = tuple(
            dataclasses.replace(i, trace=i.trace and dataclasses.replace(i.trace, engine="vanilla"))
            for i in getattr(side, "items", ())
        )
        return side and dataclasses.replace(
            side, **({"items": items} if hasattr(side, "items") else {"engine": "vanilla"})
        )

    steps = [(as_vanilla(first), as_vanilla(second), *rest) for first, second, *rest in row[2]]
    judge, found = judged(DIFF, steps, labels=("monday", "friday"))
    assert (
        found
        and "mitogen"
        not in " ".join(f"{f.title} {f.cause} {f.fix}" for f in judge.findings).lower()
    )


def test_different_delegates_are_not_counted_as_compared():
    judge, _ = judged(*next(row[1:3] for row in FOUND if row[0] == "delegate-differs"))
    assert judge.coverage == "the sides have different delegates"


CHECKS = [
    ("connection", "check"),
    ("connection", "unexplained_failure"),
    ("connection", "other_delegates"),
    ("become", "check"),
    ("become", "unexplained_failure"),
    ("interpreter", "check"),
    ("payload", "check"),
    ("hazards", "check"),
    ("target", "check"),
    ("target", "crashed"),
    ("target", "did_not_start"),
    ("async_jobs", "mismatch"),
    ("result", "check"),
    ("flow", "one_sided"),
]


@pytest.mark.parametrize(("module", "name"), CHECKS)
def test_a_rule_that_fails_leaves_a_gap_and_stops_nothing(monkeypatch, module, name):
    monkeypatch.setattr(getattr(comparison, module), name, lambda *_: 1 / 0)
    judge = Judge()
    first = cell(vanilla(looked=(Job("1", "/a", ""),)), stdout="a")
    judge(first, None if module == "flow" else cell(mitogen(), stdout="b"))
    assert "ZeroDivisionError" in judge.complaints[0]
    assert judge.coverage not in ("", "compared")


def test_a_key_in_ansibles_own_agent_is_the_same_in_two_runs():
    keys = [f"/tmp/ansible-local-{run}/fingerprint.pub" for run in ("12ab", "34cd")]
    steps = [tuple(vanilla(connection=ssh("-i", key)) for key in keys)]
    assert judged(DIFF, steps)[1] == []


def test_json_without_its_clocks_keeps_every_other_difference():
    ran = '{"rc":%d,"start":"2026-01-01 10:00:0%d.1","end":"2026-01-01 10:00:09.2","delta":"0:00:01.1"}'
    seen = '{"size":1,"inode":%d,"dev":2,"nlink":%d,"atime":1.5,"mtime":2.5,"ctime":3.5}'
    assert without_clocks(ran % (0, 1)) == without_clocks(ran % (0, 2))
    assert without_clocks(ran % (0, 1)) != without_clocks(ran % (1, 1))
    assert without_clocks(seen % (7, 1)) == without_clocks(seen % (8, 1))
    assert without_clocks(seen % (7, 1)) != without_clocks(seen % (7, 2))


def test_the_speed_of_a_download_is_noise_and_its_size_is_not():
    same = Noise(same_run=False).same_text
    assert same(0, "Fetched 648 kB in 0s (9703 kB/s)", "Fetched 648 kB in 1min 2s (10.7 MB/s)")
    assert not same(0, "Fetched 648 kB in 0s (9703 kB/s)", "Fetched 649 kB in 0s (9703 kB/s)")


@pytest.mark.parametrize("key", ["/tmp/ansible-local-12ab/fingerprint.pub", "<ssh-agent>"])
def test_a_key_that_is_given_as_text_is_named_whether_vanilla_is_live_or_predicted(key):
    steps = [(vanilla(connection=ssh("-i", key)), mitogen(connection=ssh("-i", "id_rsa")))]
    assert [each.title for each in judged(DIFF, steps)[1] if each.field == "key"] == [
        "Mitogen ignores the private key that is given as text"
    ]
