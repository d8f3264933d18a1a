"""What each task is recorded to have read is what it did read."""

import json
import random

import lab
import pytest

WAYS = pytest.mark.parametrize(
    ("stack", "engine", "strategy"),
    [
        (lab.OLDEST, "vanilla", "linear"),
        (lab.DEFAULT, "mitogen", "linear"),
        lab.rest(lab.DEFAULT, "vanilla", "free"),
        lab.rest("2.16.9-0.3.8", "mitogen", "free"),
        lab.rest("2.18.19-0.3.54", "vanilla", "linear"),
        lab.rest("2.21.0-0.3.54", "vanilla", "linear"),
        (lab.NEWEST, "vanilla", "linear"),
    ],
)


class Flows:
    def __init__(self, project):
        with project.recorded() as session:
            steps, hosts = session.summary.steps, session.summary.hosts
            self.names = {step.key: step.name for step in steps}
            self.absences = session.recording.flows.absences()
            self.cells = {
                (step.name, name): cell
                for number, step in enumerate(steps)
                for host, name in enumerate(hosts)
                for side in (0, 1)
                if (cell := session.cell(number, host, side)) and cell.status
            }

    def flow(self, task, host="a"):
        return self.cells[task, host].flow

    def reads(self, task, host="a"):
        """As host:name.path, with ? after what is undefined."""
        return {
            (f"{r.host}:" if r.host else "")
            + ".".join(map(str, [r.name, *r.path]))
            + ("" if r.defined else "?")
            for r in (self.flow(task, host) or [[]])[0]
        }

    def places(self, task, subject, whose="", host="a"):
        (found,) = [d for d in self.flow(task, host).definitions if d[:2] == (subject, whose)]
        return [(p.layer, p.where, self.names.get(p.step), p.host) for p in found.places]


FILES = {
    "roles/web/defaults/main.yml": "mirror: {host: m, port: 80}\nport: 1\n",
    "roles/web/tasks/main.yml": """
        - name: Role
          debug: {msg: "{{ mirror.host }} {{ mirror.port | default(0) }} {{ given }}"}
    """,
    "group_vars/all.yml": "chain: '{{ link }}'\nlink: end\nidle: '{{ never }}'\nnever: 1\nport: 2\n",
    "group_vars/web.yml": "flag: true\nmirror: {host: other}\nport: 3\n",
    "host_vars/b.yml": "address: '{{ net }}.2'\nnet: '10'\n",
    "vars/more.yml": "# more\nincluded: 5\n",
    "templates/outer.j2": "a\n{{ chain }}\n{% for user in users %}{% include 'inner.j2' %}{% endfor %}\n",
    "templates/inner.j2": "one\ntwo\n{{ user.name }} {{ flag }}\n",
    "one.yml": "- {name: Inside, ping: }\n",
    "inventory.yml": """
        web:
          hosts: {a: {}, b: {}}
          vars: {ansible_connection: local, ansible_python_interpreter: "@PYTHON@"}
    """,
    "site.yml": """
        - hosts: web
          gather_facts: false
          strategy: STRATEGY
          vars: {users: [{name: x}, {name: y}], key: host, which: one}
          roles: [web]
          tasks:
            - {name: Branch, debug: {msg: "{{ chain if flag else idle }}"}}
            - {name: Number, debug: {msg: "{{ port }}"}}
            - {name: Bare, debug: {var: port}}
            - {name: Skipped, debug: {msg: "{{ chain }}"}, when: not flag}
            - {name: Keys, debug: {msg: "{{ mirror[key] }} {{ users[0].name.upper() }}"}}
            - {name: Computed, debug: {msg: "{{ lookup('vars', 'li' ~ 'nk') }} {{ vars['flag'] }}"}}
            - {name: Other, debug: {msg: "{{ hostvars.b.address }} {{ ['b'] | map('extract', hostvars, 'flag') | list }}"}}
            - name: Loop
              debug: {msg: "{{ item.name }} {{ link if item.name == 'y' else '' }}"}
              loop: "{{ users }}"
            - {name: File, template: {src: outer.j2, dest: "@SCRATCH@/{{ inventory_hostname }}"}}
            - name: Command
              command: cat @SCRATCH@/{{ inventory_hostname }}
              register: shown
              failed_when: shown.rc != 0
            - {name: Set, set_fact: {port: 4}}
            - {name: Load, include_vars: more.yml}
            - {name: Facts, setup: {gather_subset: "!all"}}
            - {name: Written, debug: {msg: "{{ shown.rc }} {{ port }} {{ included }} {{ ansible_facts.system }}"}}
            - {name: Include, include_tasks: "{{ which }}.yml"}
            - {name: Meta, meta: end_host, when: link == 'x'}
            - {name: Group, group_by: {key: "by_{{ link }}"}}
        - hosts: a
          gather_facts: false
          tasks:
            - {name: Add, add_host: {name: c, groups: new, colour: red}}
            - {name: Added, debug: {msg: "{{ hostvars.c.colour }} {{ groups.new }} {{ groups.by_end }}"}}
    """,
}


@WAYS
def test_reads_definitions_and_paths(project, stack, engine, strategy):
    project.stack = stack
    for name, text in FILES.items():
        project.write(name, text.replace("STRATEGY", strategy))
    assert project.run("--engine", engine, "-e", "given=1").recap["a"]["failed"] == 0
    flows = Flows(project)
    assert flows.reads("Role") == {"mirror.host", "mirror.port?", "given"}
    assert flows.reads("Branch") == {"flag", "chain", "link"}
    assert flows.reads("Number") == flows.reads("Bare") == {"port"}
    assert flows.reads("Skipped") == {"flag"}
    assert flows.reads("Keys") == {"mirror.host", "key", "users.0.name"}
    assert flows.reads("Computed") == {"link", "flag"}
    assert flows.reads("Other") == {"b:address", "b:net", "b:flag", "hostvars"}
    assert flows.reads("Include") == {"which"}
    assert flows.reads("Meta") == {"link"}
    assert flows.reads("Group") == {"link"}
    items = {read.name: read.items for read in flows.flow("Loop").reads}
    assert items == {"users": [], "item": [0, 1], "link": [1]}
    assert {read.name: read.where for read in flows.flow("File").reads} == {
        "inventory_hostname": "site.yml:17",
        "chain": "templates/outer.j2:2",
        "link": "group_vars/all.yml:1",
        "users": "templates/outer.j2:3",
        "flag": "templates/inner.j2:3",
    }

    def where(task, subject, whose=""):
        return [place[1:3] for place in flows.places(task, subject, whose)]

    assert flows.places("Role", "mirror") == [
        ("playbook group_vars/web", "group_vars/web.yml:2", None, ""),
        ("role web defaults", "roles/web/defaults/main.yml:1", None, ""),
    ]
    assert flows.places("Role", "given") == [("extra vars (-e)", "", None, "")]
    assert where("Branch", "flag") == [("group_vars/web.yml:1", None)]
    assert where("Other", "net", "b") == [("host_vars/b.yml:2", None)]
    assert where("Written", "port") == [
        ("site.yml:22", "Set"),
        ("group_vars/web.yml:3", None),
        ("group_vars/all.yml:5", None),
        ("roles/web/defaults/main.yml:2", None),
    ]
    assert where("Written", "shown") == [("site.yml:20", "Command")]
    assert where("Written", "included") == [("vars/more.yml:2", "Load")]
    assert where("Written", "ansible_facts.system") == [("site.yml:24", "Facts")]
    assert flows.places("Command", "shown")[0][0] == "its own result"
    assert flows.places("Loop", "item")[0][0] == "loop item"
    assert where("Added", "colour", "c") == [("site.yml:32", "Add")]
    assert where("Added", "groups.new")[-1] == ("site.yml:32", "Add")
    assert where("Added", "groups.by_end")[-1] == ("site.yml:28", "Group")
    path = f"{project.scratch}/a"
    assert [each[:2] for each in flows.flow("File").paths] == [(path, "write")]
    assert [each[:2] for each in flows.flow("Command").paths] == [(path, "command")]


def test_what_a_run_leaves_out(project, any_stack):
    project.local_hosts("a", "b", "c", "d")
    for name in (
        "group_vars/all.yml",
        "group_vars/all.yaml",
        "group_vars/wbe.yml",
        "host_vars/a.txt",
    ):
        project.write(name, "x: 1\n")
    project.write("roles/web/vars/Debian.yml", "x: 1\n")
    project.write("roles/web/handlers/main.yml", "- {name: Restart, debug: {msg: role}}\n")
    project.write(
        "site.yml",
        """
        - hosts: "all:!d"
          gather_facts: false
          roles: [web]
          tasks:
            - {name: Tagged, ping: , tags: slow}
            - {name: Never, ping: , tags: never}
            - {name: Once, debug: , run_once: true, changed_when: true, notify: Restart}
          handlers:
            - {name: Restart, debug: {msg: play}}
        """,
    )
    assert project.run("--skip-tags", "slow", "--limit", "a,b").code == 0
    flows = Flows(project)
    assert flows.cells["Restart", "a"].result["msg"] == "play"
    assert {
        (each.kind, each.subject, each.where, each.by, *each.hosts)
        for each in flows.absences
        if each.kind != "variables"
    } == {
        ("tags", "Tagged", "site.yml:5", "--skip-tags slow"),
        ("tags", "Never", "site.yml:6", "the tag never"),
        ("pattern", "all:!d", "site.yml:1", "hosts: all,!d", "d"),
        ("limit", "all:!d", "site.yml:1", "--limit a,b", "c"),
        ("run_once", "Once", "site.yml:7", "a", "b"),
        ("handler", "Restart", "roles/web/handlers/main.yml:1", "site.yml:9"),
        ("file", "group_vars/all.yaml", "", "Ansible reads only group_vars/all.yml"),
        ("file", "group_vars/wbe.yml", "", "no group has that name"),
        ("file", "host_vars/a.txt", "", "its extension is not YAML's"),
        ("file", "roles/web/vars/Debian.yml", "", "nothing in this run has included it"),
    }


def test_a_retry_keeps_the_reads_of_the_items_that_it_does_not_run_again(project):
    project.local_hosts("a", first="true", second="false")
    project.play("- {name: Loop, command: '{{ lookup(\"vars\", item) }}', loop: [first, second]}")
    assert project.run(script="continue\nset second='true'\nretry\ncontinue").code == 0
    reads = Flows(project).flow("Loop").reads
    assert {(each.name, *each.items) for each in reads} == {
        ("item", 0),
        ("item", 1),
        ("first", 0),
        ("second", 1),
    }


NAMES = [f"v{n}" for n in range(8)]


def expression(chance, names, depth):
    """It gives text whatever the variables hold."""
    name = chance.choice(names)
    if depth == 0:
        return chance.choice(
            [
                f"({name} | string)",
                f"(lookup('vars', 'v' ~ {name[1:]}) | string)",
                f"(hostvars[inventory_hostname].{name} | string)",
                f"([inventory_hostname] | map('extract', hostvars, '{name}') | first | string)",
                f"({name}.k | default('none') | string)",
                f"({name}['k' ~ ''] | default('none') | string)",
                "'constant'",
            ]
        )
    a, b, c = (expression(chance, names, depth - 1) for _ in range(3))
    return chance.choice(
        [
            f"({a} ~ {b})",
            f"({a} if {b} | length is odd else {c})",
            f"({a} or {b})",
            f"({a} | upper)",
        ]
    )


def template(chance, names):
    a, b, c = (expression(chance, names, chance.randint(0, 2)) for _ in range(3))
    name = chance.choice(names)
    return chance.choice(
        [
            f"{{{{ {name} }}}}",
            f"<{{{{ {a} }}}}>",
            f"<{{% if {a} | length is even %}}{{{{ {b} }}}}{{% else %}}{{{{ {c} }}}}{{% endif %}}>",
            f"<{{% for {name} in [{a}] %}}{{{{ {name} }}}}{{% endfor %}}>",
            f"<{{% if {a} | length is odd %}}{{% set {name} = 'set' %}}{{% endif %}}{{{{ {name} }}}}>",
            f"<{{% for n in [1] %}}{{% if {a} == '' %}}{{% set {name} = 1 %}}{{% endif %}}{{{{ {name} }}}}{{% endfor %}}>",
            f"<{{% macro m(x) %}}{{{{ x ~ {a} }}}}{{% endmacro %}}{{{{ m({b}) }}}}>",
        ]
    )


@pytest.mark.parametrize(
    ("stack", "seed"),
    [
        (lab.DEFAULT, 1),
        lab.rest(lab.OLDEST, 2),
        lab.rest("2.18.19-0.3.54", 3),
        lab.rest(lab.NEWEST, 4),
        lab.rest(lab.DEFAULT, 5),
    ],
)
def test_a_variable_that_a_task_has_not_read_cannot_change_it(project, stack, seed):
    """Each host but `a` differs from it in one variable, and is named after that."""
    project.stack, chance = stack, random.Random(seed)
    base = {"v0": "text", "v1": 7, "v2": True, "v3": {"k": "inner"}}
    for number in range(4, 8):
        # What is taken from hostvars cannot use hostvars, and a long chain is slow before 2.19.
        candidates = iter(lambda: template(chance, NAMES[:number]), None)  # noqa: B023
        made = next(each for each in candidates if "hostvars" not in each and len(each) < 130)
        base[f"v{number}"] = {"k": made} if number == 5 else made
    project.local_hosts("a", *NAMES)
    for host in ("a", *NAMES):
        other = {"k": "other value"} if host in ("v3", "v5") else "other value"
        project.write(f"host_vars/{host}.yml", json.dumps({**base, host: other}))
    tasks, texts = [], {}
    for number in range(30):
        texts[f"T{number}"] = text = template(chance, NAMES)
        task = {"name": f"T{number}", "debug": {"msg": text}}
        if number % 3 == 1:
            project.write(f"inner{number}.j2", text)
            project.write(f"outer{number}.j2", f"{{% include 'inner{number}.j2' %}}.")
            task["debug"]["msg"] = f"{{{{ lookup('template', 'outer{number}.j2') }}}}"
        elif number % 6 == 2:
            task["when"] = expression(chance, NAMES, 1) + " | length is odd"
        tasks.append(task)
    project.write("site.yml", json.dumps([{"hosts": "all", "gather_facts": False, "tasks": tasks}]))
    assert project.run("--compare", "off").report["failures"] == []
    flows, changed, spared = Flows(project), 0, 0
    for task, text in texts.items():
        read = {each.name for each in (flows.flow(task) or [[]])[0]}
        outcomes = {
            host: (flows.cells[task, host].status, flows.cells[task, host].result.get("msg"))
            for host in ("a", *NAMES)
        }
        felt = {name for name in NAMES if outcomes[name] != outcomes["a"]}
        assert felt <= read, text
        changed += len(felt)
        spared += sum(name in text and name not in read for name in NAMES)
    assert changed > 30, "the experiment does change what tasks render"
    assert spared > 5, "a name in a branch that was not taken is no read"
