"""A recording answers as the live play did."""

import json
import random
import re
import shutil

import lab
import pytest

from pbdebug.console import Console, execute
from pbdebug.evaluator import client
from pbdebug.model import Mode, UsageError
from pbdebug.runners.options import Options
from pbdebug.session.api import Resume, Scope, State
from pbdebug.session.live import LiveSession

PLAYS = """
    - hosts: db
      gather_facts: true
      gather_subset: ["!all", "!min", platform]
      vars: {port: 1, of_the_play: "{{ port + 1 }}"}
      tasks:
        - {name: Echo, command: "echo {{ '{{' }} port }}", register: echoed}
        - {name: Last of db, set_fact: {leader: "{{ inventory_hostname }}", count: "{{ 2 + 3 }}"}}
    - hosts: web
      gather_facts: false
      roles: [app]
      tasks:
        - {name: Group, group_by: {key: "odd_{{ port % 2 }}"}}
        - {name: Fail one, fail: {}, when: inventory_hostname == 'web2'}
        - {name: Set, set_fact: {port: "{{ port + 1 }}", names: "{{ users | map(attribute='name') }}"}}
        - {name: Scoped, debug: {msg: x}, vars: {port2: 7}}
        - {name: End, debug: {msg: x}}
"""
VARIABLES = r"""
    port: 8080
    copy: "{{ port }}"
    sum: "{{ port + 1 }}"
    url: "http://{{ inventory_hostname }}:{{ port }}/"
    nothing: null
    of_nothing: "{{ nothing }}"
    truth: "{{ port > 1 }}"
    as_json: "{{ users | to_json }}"
    listed: "[{{ port }}, 2]"
    lines: "{{ port }}\n"
    slashes: '{{ "ab" | regex_replace("(a)", "\1\1") }}'
    broken: "{{ missing }}"
    partly: {fine: 1, bad: "{{ missing }}"}
    day: 2024-02-29
    codes: {404: gone, true: yes}
    literal: !unsafe "{{ port }}"
    users: [{name: ann, uid: "{{ port }}"}, {name: bob, uid: 2, groups: [x]}]
    block: "{% for u in users %}{{ u.name }},{% endfor %}"
"""
ATOMS = """port copy sum url nothing of_nothing truth as_json listed lines slashes broken partly.fine
day.year day codes[404] literal users users[0].uid users[1].groups block missing.deep echoed.stdout
echoed.stdout_lines leader count names port2 role_port of_the_play group_names groups.web groups.odd_0
ansible_play_hosts ansible_facts.system ansible_system hostvars.db1.leader hostvars.db1.port
hostvars.db1.of_the_play hostvars.db1.echoed.stdout hostvars.db1.ansible_facts.system hostvars.web1.url
hostvars.web1.role_port hostvars.web2.port hostvars.idle.url hostvars.nosuch.port""".split()
FORMS = [
    "{} | default('none')",
    "{} is defined",
    "{} is string",
    "[{}, {}] | to_json",
    "{} == {}",
    "{} ~ '-' ~ {}",
    "{} | string | upper | length",
    "dict(a={}) | combine(dict(b={})) | dict2items",
    "({} | default(0) is number) | ternary('n', {})",
    "groups.all | map('extract', hostvars, 'port') | list + [{}]",
    "[{}] | flatten | select('string') | map('regex_replace', '^.', '_') | list",
]


def outcome(session, at, expression):
    try:
        return session.evaluate(at, expression)
    except UsageError as error:
        return str(error) if str(error).startswith("Unknown") else "an error"


def test_a_recording_gives_the_answers_that_the_live_play_gave(project, stack_for_the_past):
    project.write("site.yml", PLAYS)
    project.write("group_vars/all.yml", VARIABLES)
    project.write("host_vars/web2.yml", "port: 8081\n")
    project.write("roles/app/defaults/main.yml", "role_port: '{{ port }}'\n")
    project.write("roles/app/tasks/main.yml", "- {name: In a role, debug: {msg: x}}\n")
    project.write(
        "inventory.ini",
        "idle\n[db]\ndb1\n[web]\nweb1\nweb2\n[all:vars]\nansible_connection=local\nansible_python_interpreter=@PYTHON@\n",
    )
    options = Options(
        ["site.yml", "-i", "inventory.ini"],
        ansible=project.environment,
        interactive=True,
        compare=Mode.OFF,
        cwd=project.dir,
        env=project.env,
        record=project.root / "run.pbd",
    )
    chance, asked = random.Random(28), []
    with LiveSession.start(options) as live:
        while live.wait(lambda status: status.at_rest, 60) and (pause := live.status().held):
            if pause.kind == "before":
                forms = chance.choices(FORMS, k=25)
                made = [form.format(*chance.sample(ATOMS, 2)) for form in forms]
                at = Scope(pause.step, chance.choice(pause.hosts))
                asked += [(at, text, outcome(live, at, text)) for text in (*ATOMS, *made)]
            live.debugger.resume(Resume.NEXT)
            live.wait(lambda status: status.pause is not pause or status.state is State.ENDED, 60)
    shutil.rmtree(project.dir)
    with lab.opened(project.root / "run.pbd") as recorded:
        answers = [(*each, outcome(recorded, *each[:2])) for each in asked]
    assert len({at.step for at, *_ in answers}) == 9
    wrong = [f"{at}: {text}: {then!r} {now!r}" for at, text, then, now in answers if then != now]
    assert not wrong, "\n".join(wrong)


@pytest.fixture(params=[lab.OLDEST, lab.rest("2.18.19-0.3.54"), lab.rest(lab.DEFAULT), lab.NEWEST])
def stack_for_the_past(request, project):
    project.stack = request.param


@pytest.fixture
def console(project):
    project.write(
        "roles/app/templates/app.j2", "{% include 'head.j2' %}\nport={{ port }} {{ item }}\n"
    )
    project.write("roles/app/templates/head.j2", "# {{ ansible_managed }}\n\n")
    project.write(
        "roles/app/tasks/main.yml",
        """
        - name: Write
          template: {src: app.j2, dest: "@SCRATCH@/{{ item }}"}
          loop: [1, 2]
          when: item < 2 and port is defined
        """,
    )
    project.write(
        "group_vars/all.yml",
        """
        port: 80
        db_password: Canary-7391-hidden
        users: [{name: ann, password: Canary-7392-hidden}]
        who: "{{ lookup('pipe', 'touch @SCRATCH@/ran') }}"
        """,
    )
    project.play(
        """
        - {name: First, debug: {msg: x}}
        - {name: Raise, set_fact: {port: "{{ port + 1 }}"}}
        - import_role: {name: app}
        - {name: Again, set_fact: {port: 443}}
        - {name: Check, command: echo no, register: said, failed_when: "said.stdout != 'yes'"}
        """
    )
    assert project.run("--record", "../run.pbd", "--compare", "off").code == 2
    shutil.rmtree(project.dir)
    project.dir.mkdir()
    with lab.opened(project.root / "run.pbd") as session:
        yield Console(session)


def test_a_recording_takes_the_commands_of_a_live_play(console, project):
    def said(line):
        return execute(console, line).text

    assert said("print said.stdout_lines[0] ~ port") == '"no443"'
    assert "failed_when: said.stdout != 'yes'  -> true" in said("explain")
    assert said("history port").splitlines() == [
        "  80  from 'First' (site.yml:4)",
        "  81  set by 'Raise' (site.yml:5)",
        "> 443  set by 'Again' (site.yml:7)",
    ]
    assert console.step.name == "Again"
    said("back")
    assert (
        said("render")
        == "# Ansible managed\nport=81 1"
        == (project.scratch / "1").read_text().strip()
    )
    assert f'-> "{project.scratch}/2"' in said("args")
    explained = said("explain")
    assert "item < 2  -> false" in explained and "port is defined  -> unreached" in explained
    said("watch port")
    assert said("reverse") == "port changes here, to 81." and console.step.name == "Raise"
    said("unwatch all")
    said("break module:command if port == 1")
    said("break module:set_fact if port == 81")
    said("continue")
    assert console.step.name == "Again"

    done = project.pbdebug(
        "why", "../run.pbd", "--value", "port * 2", "--at", "Write", "--format", "json"
    )
    assert done.report["value"] == 162
    assert done.report["causes"][0]["origin"] == {"file": "site.yml", "line": 5}


def test_what_a_recording_cannot_know_is_unknown_and_nothing_is_run(console, project, monkeypatch):
    def said(expression):
        try:
            return json.dumps(console.session.evaluate(console.cursor, expression))
        except UsageError as error:
            return str(error)

    assert said("users | map(attribute='name')") == '["ann"]'
    assert said("db_password is defined") == "true"
    for use in ("db_password | length", "db_password is string", "users | to_json"):
        assert said(use).startswith("Unknown: it uses") and "masked" in said(use)
    assert said("who") == "Unknown: it runs lookup('pipe'), and a recording runs none."
    assert not (project.scratch / "ran").exists()
    for use in ("'/*' | fileglob", "'/' is exists", "1 | community.general.json_query('a')"):
        assert "is not available here" in said(use)
    assert said("9 | random").startswith("Unknown")
    assert "unsafe" in said("port.__class__.__mro__")
    assert "memory" in said("('x' * 2**31) | length")
    monkeypatch.setattr(client, "SECONDS", 1)
    assert "more than 1 seconds" in said("('a' * 60) is match('(a|a)*b')")
    monkeypatch.undo()
    assert said("port") == "443"


def test_a_diff_leads_with_the_edit_and_gives_the_harmless_ones_a_line(project):
    project.write("group_vars/all.yml", "spare: 1\nlevel: info\nlimit: 5\n")
    project.write("app.j2", "level={{ level }}\n")
    play = """
        - {name: Double, set_fact: {most: "{{ limit * 2 }}"}}
        - {name: Write, template: {src: app.j2, dest: "@SCRATCH@/app"}}
        - {name: Check, assert: {that: most | int > 4}}
        """
    project.play(play)
    assert project.run("--record", "../good.pbd", "--compare", "off").code == 0
    project.reset_hosts()
    project.write("group_vars/all.yml", "spare: 2\nlevel: debug\nlimit: 1\n")
    assert project.run("--record", "../bad.pbd", "--compare", "off").code == 2
    compared = project.pbdebug("diff", "../good.pbd", "../bad.pbd", "--format", "json")
    for report in (compared.report, project.run("--replay", "../good.pbd").report):
        assert [(each["task"], each["origin"]["line"]) for each in report["causes"]] == [
            ("Check", 3),
            ("Write", 2),
        ]
        assert "`limit: 5` became `limit: 1`" in report["causes"][0]["summary"]
        assert report["idle_changes"] == ["group_vars/all.yml:1"]
        assert "| string" not in json.dumps(report) and "not known" not in json.dumps(report)


def test_repro_shrinks_a_long_play_and_holds_no_secret_or_name(project):
    project.local_hosts("shop-eu-7")
    project.write("group_vars/all.yml", "base: {port: 80, note: x}\ndb_password: Canary-7391-x\n")
    tasks = [f"- {{name: Task {n}, set_fact: {{v{n}: {n}}}}}" for n in range(43)]
    tasks.insert(20, '- {name: Pick, set_fact: {chosen: {port: "{{ base.port }}"}}}')
    content = "{{ db_password }} {{ inventory_hostname }} {{ chosen.host }}"
    tasks.append(f'- {{name: Write, copy: {{content: "{content}", dest: "@SCRATCH@/app"}}}}')
    project.play("\n".join(tasks))
    assert project.run("--compare", "off").code == 2
    done = project.pbdebug("repro", "--into", "../small", "--anonymize")
    assert done.code == 0 and "It gives the same error" in done.err, done.err
    texts = {path.name: path.read_text() for path in (project.root / "small").iterdir()}
    assert re.findall(r"- name: (.*)", texts["site.yml"]) == ["Pick", "Write"]
    assert not re.search(f"Canary|shop-eu|{project.root}", str(texts))
    assert "ansible-playbook site.yml" in texts["README.md"]
    playbook = project.environment / "bin/ansible-playbook"
    ran = project.call("sh", "-c", f"cd ../small && {playbook} site.yml")
    assert ran.code == 2 and "no attribute 'host'" in ran.out
    again = project.pbdebug("repro", "--into", "../small")
    assert again.code == 64 and "is not empty" in again.err


@pytest.mark.parametrize(
    ("task", "why"),
    [
        ("shell: echo x >> @SCRATCH@/ran; exit 1", "its tasks act on a host"),
        (
            "debug: {msg: \"{{ lookup('pipe', 'echo x >> @SCRATCH@/ran') }}{{ no }}\"}",
            "it runs a lookup",
        ),
    ],
)
def test_repro_runs_nothing_that_has_an_effect(project, task, why):
    project.play(f"- {task}")
    assert project.run("--compare", "off").code == 2
    assert project.pbdebug("repro", "--into", "../small").code == 0
    assert f"It is untested: {why}" in (project.root / "small/README.md").read_text()
    assert project.lines("ran") == ["x"]
