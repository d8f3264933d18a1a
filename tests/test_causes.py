"""The cause that pbdebug gives, for each kind of everyday failure, and where it shows."""

import json
import re
from xml.etree import ElementTree

import lab
import pytest
from lab.broken import place
from reported_causes import REPORTED
from rule_causes import RULES

#: One of each family runs in CI.
ALWAYS = (
    "a role's vars beat the inventory",
    "a misspelt override",
    "a set_fact that is skipped",
    "one item has a misspelt key",
    "a version loses its zero",
    "an ignored failure",
    "a service refuses",
    "an include without the tag",
    "a block's condition turns false",
    "a template has the time",
    "a misspelt setting",
    "a handler of a role that tags leave out",
    "a variable that is made from a fact",
    "a skipped task is still defined",
)
CASES = {case.name: case for case in (*RULES, *REPORTED)}


@pytest.mark.parametrize("name", [name if name in ALWAYS else lab.rest(name) for name in CASES])
def test_the_origin_is_right(project, name):
    CASES[name].check(project)


@pytest.mark.matrix
@pytest.mark.parametrize("stack", [lab.OLDEST, lab.NEWEST])
@pytest.mark.parametrize("name", ALWAYS)
def test_the_origin_is_right_on_other_versions(project, name, stack):
    project.stack = stack
    CASES[name].check(project)


@pytest.mark.parametrize("stack", [lab.OLDEST, lab.rest(lab.DEFAULT)])
def test_a_misspelling_is_placed_where_ansible_keeps_no_line(project, stack):
    project.stack = stack
    project.write(
        "hosts.ini",
        "a\nb\nc\nd\ne\n[all:vars]\nansible_connection=local\n"
        "greeting=hello\nfarewell=bye\nharbour=x\nwindow=y\nlast='so {{ farewel }}'\n",
    )
    project.write(
        "site.yml",
        """- hosts: all
  gather_facts: false
  tasks:
    - when: inventory_hostname == 'a'
      debug: msg="{{ greting }} {{ window }}"
    - when: inventory_hostname == 'b'
      debug: {msg: "{{ last }}"}
    - when: inventory_hostname == 'c'
      shell: >
        echo {{ greeting | length }}
        {{ harbor }}
    - when: inventory_hostname == 'd'
      debug: {msg: "{{ given }}"}
    - when: inventory_hostname == 'e'
      debug: {msg: "{{ keyed }}"}
""",
    )
    given = ("-i", "hosts.ini", "-e", "given='{{ windw }}'", "--format", "json")
    given += ("-e", "keyed='{{ greeting.length }}'", "--ansible", project.environment)
    causes = json.loads(project.pbdebug("run", "site.yml", *given).out)["causes"]
    assert {cause["hosts"][0]: cause["fix"] for cause in causes} == {
        "a": "Write greeting at site.yml:5.",
        "b": "Write farewell at hosts.ini:12.",
        "c": "Write harbour at site.yml:11.",
        "d": "Write window where it is read.",
        "e": "Give it length at hosts.ini:8, or change what the expression reads.",
    }


def test_every_format_leads_with_the_cause(project):
    cause, _ = CASES["a dictionary is replaced"].cause(project)
    assert (cause["certainty"], cause["hosts"], cause["task"]) == ("shown", ["web1"], "template")
    assert list(map(place, cause["chain"])) == [
        "roles/app/templates/app.j2:3",
        "group_vars/web.yml:2",
        "roles/app/defaults/main.yml:1",
    ]
    for command in ("report", "why"):
        for name in (
            "text",
            "markdown",
            "json",
            *(["html", "junit"] if command == "report" else []),
        ):
            done = project.pbdebug(command, "--format", name)
            assert (done.code, "Ansible does not merge dictionaries" in done.out) == (0, True), name
    text = project.pbdebug("report").out
    assert re.search(r"FAILED  template  \(web1\)  roles/app/templates/app.j2:3\n", text)
    failure = ElementTree.fromstring(project.pbdebug("report", "--format", "junit").out).find(
        ".//failure"
    )
    assert "Fix: Add port at group_vars/web.yml:2" in failure.text
    latest = project.recorded().path
    assert project.pbdebug("diff", latest, latest, "--format", "json").report["causes"] == [cause]
    asked = project.pbdebug(
        "why", "--value", "mirror['host']", "--at", "module:template", "--format", "json"
    )
    assert (asked.report["value"], place(asked.report["causes"][0]["origin"])) == (
        "b",
        "group_vars/web.yml:3",
    )
    for arguments, words in (
        (["--ran", "Nothing"], "no task"),
        (["--value", "mirror"], "go together"),
        (["--ran", "template", "--host", "far"], "no host"),
    ):
        done = project.pbdebug("why", *arguments)
        assert (done.code, words in done.err) == (64, True), done.err


@pytest.mark.parametrize("stack", [None, lab.rest(lab.OLDEST), lab.rest(lab.NEWEST)])
def test_an_error_is_placed_at_the_line_that_failed(project, stack):
    project.stack = stack
    project.local_hosts("a", "b", "c")
    project.write("a.j2", "{{ n | default(0) }}\n{{ 1 }}\n{{ n + 'x' }}\n{{ n }}\n")
    project.play(
        """
        - {template: {src: a.j2, dest: "@SCRATCH@/a"}, when: inventory_hostname == 'a'}
        - command: "true"
          register: done
          when: inventory_hostname == 'b'
          changed_when: done.nothing == 1
        - {debug: {msg: "{{ n }} and {{ gone }}"}, vars: {other: 1}}
        """,
        vars={"n": 1},
    )
    found = [each["explanation"] for each in project.run().report["failures"]]
    assert [(each["where"], each["expression"]) for each in found] == [
        ("a.j2:3", "{{ n + 'x' }}"),
        ("site.yml:9", "done.nothing == 1"),
        ("site.yml:10", "{{ n }} and {{ gone }}"),
    ]


def test_a_cause_quotes_no_secret_and_runs_no_lookup(project):
    project.write(
        "group_vars/all.yml",
        "db_password: Canary-weak\nonce: \"{{ lookup('pipe', 'echo ran >> @SCRATCH@/log; echo 1') }}\"\n",
    )
    project.write("group_vars/unused.yml", "note: |\n  Canary-unloaded\n")
    project.play(
        "- assert: {that: db_password | length > once | int * 20}",
        vars={"db_password": "Canary-short"},
    )
    plain = project.plain()
    expected, _ = project.lines("log"), project.reset_hosts()
    done = project.run()
    assert (done.code, project.lines("log")) == (plain.code, expected)
    assert (
        "db_password" in json.dumps(done.report["causes"]) and "Canary" not in done.out + done.err
    )
    assert lab.leaks(project, "Canary") == []


def test_the_console_says_only_what_is_true(project):
    project.local_hosts("a", "b")
    for role in ("one", "two"):
        project.write(f"roles/{role}/handlers/main.yml", "- {name: Restart, debug: {msg: x}}\n")
    project.write("roles/one/tasks/main.yml", "- {command: 'true', notify: [Restart, Quiet]}\n")
    project.play(
        """
        - set_fact: {url: "http://{{ server }}"}
        - {name: Once, debug: {msg: x}, run_once: true, when: server is defined}
        - {name: Last, debug: {msg: x}}
        - {name: Tagged, debug: {msg: x}, tags: extra}
        """,
        roles=["one", "two"],
        vars={"server": "www"},
        handlers=[{"name": "Quiet", "debug": {"msg": "x"}, "when": False}],
    )
    script = "break Tagged\nbreak Last\ncontinue\nwhy url\nback\nhost b\nexplain\ncontinue\ncontinue\nhandlers\n"
    said = project.run("--skip-tags", "extra", script=script).err
    assert 'server is "www", set by play vars' in said
    assert "did not run on b" in said and "-> true" not in said
    assert re.search(r"shadowed Restart .*in place of roles/one/handlers/main.yml:1", said)
    assert "skipped Quiet" in said and "because --skip-tags extra left it out" in said
