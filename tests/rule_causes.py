"""One small broken project for each rule of Ansible's that surprises people."""

from lab.broken import Broken, play

OUT = "@SCRATCH@/out"
SHOW = "- {name: Show, debug: {msg: '{{ port }}'}}"
PORT = ("--value", "port", "--at", "Show")
ROLE = "- hosts: web\n  gather_facts: false\n  roles: [app]\n"
TEMPLATE = f"- template: {{src: app.j2, dest: {OUT}}}\n"
TASK = ("--ran", "Wanted")

VARIABLES = [
    Broken(
        "a loop's variable is misspelt",
        play("- debug:\n  with_dict: '{{ settigns }}'  # <-"),
        "settings",
        {"group_vars/web.yml": "settings: {a: 1}\nother: '{{ settings }}'\n"},
    ),
    Broken(
        "a loop has no variable",
        play("- debug:\n  loop: '{{ pakcages }}'  # <-"),
        "packages",
        {"group_vars/web.yml": "packages: [a]\nother: '{{ packages }}'\n"},
    ),
    Broken(
        "changed_when trips over a misspelt argument",
        play(
            "- file:\n    path: /tmp\n    stat: touch  # <-\n  register: made\n  changed_when: made.state != 'file'"
        ),
        "state",
    ),
    Broken(
        "a host's list has a misspelt key",
        play("- debug: {msg: '{{ item.name }}'}\n  with_items: '{{ logs }}'"),
        "nmae",
        {
            "group_vars/web.yml": "logs: [{name: a}]\n",
            "host_vars/web1.yml": "logs: [{nmae: a}]  # <-\n",
        },
    ),
    Broken(
        "a list of options lacks one that its default has",
        ROLE,
        "options",
        {
            "roles/app/tasks/main.yml": "- debug: {msg: '{{ (options | items2dict).log }}'}\n",
            "roles/app/defaults/main.yml": "options: [{key: log, value: a}]\n",
            "group_vars/web.yml": "options: [{key: port, value: 1}]  # <-\n",
        },
    ),
    Broken(
        "one of Ansible's own variables is misspelt, and is no fact",
        play("- debug: {msg: '{{ ansible_chek_mode }}'}  # <-"),
        "ansible_check_mode",
    ),
    Broken(
        "only another play gathers facts",
        "- hosts: db\n  gather_facts: true\n- hosts: web\n  gather_facts: false  # <-\n  tasks: [debug: {msg: '{{ ansible_facts.system }}'}]\n",
        "gather_facts",
        {"hosts": "[web]\nweb1\n[db]\ndb1\n"},
    ),
    Broken(
        "a dictionary is replaced",
        ROLE,
        "does not merge",
        {
            "roles/app/tasks/main.yml": TEMPLATE,
            "roles/app/templates/app.j2": "{% if mirror.port is defined %}{% endif %}\n{{ mirror.host }}\n{{ mirror.port }}\n",
            "roles/app/defaults/main.yml": "mirror: {host: a, port: 80}\n",
            "group_vars/web.yml": "---\nmirror:  # <-\n  host: b\n",
        },
    ),
    Broken(
        "a role's vars beat the inventory",
        ROLE,
        "defaults",
        {
            "roles/app/tasks/main.yml": "- assert: {that: port > 1024}\n",
            "roles/app/vars/main.yml": "port: 80  # <-\n",
            "group_vars/web.yml": "port: 8080\n",
        },
    ),
    Broken(
        "sibling groups",
        play(SHOW),
        "alphabet",
        {
            "hosts": "[web]\nweb1\n[prod]\nweb1\n",
            "group_vars/prod.yml": "port: 443\n",
            "group_vars/web.yml": "port: 80  # <-\n",
        },
        ask=PORT,
    ),
    Broken(
        "extra variables beat set_fact",
        play("- set_fact: {port: 81}\n" + SHOW),
        "set_fact",
        arguments="-e port=80",
        ask=PORT,
        option="-e",
    ),
    Broken(
        "a set_fact lasts",
        play("- set_fact:\n    port: 80  # <-")
        + play("- command: sh -c 'echo bad port {{ port }} >&2; exit 1'", "vars: {port: 8080}"),
        "rest of the run",
    ),
    Broken(
        "a key is written twice",
        play(SHOW),
        "twice",
        {"group_vars/web.yml": "port: 81\nname_: x\nport: 80  # <-\n"},
        ask=PORT,
    ),
    Broken(
        "a misspelt override",
        ROLE,
        "listen_prot",
        {
            "roles/app/tasks/main.yml": "- {name: Show, debug: {var: listen_port}}\n",
            "roles/app/defaults/main.yml": "listen_port: 80\n",
            "group_vars/web.yml": "listen_prot: 8080  # <-\n",
        },
        ask=("--value", "listen_port", "--at", "Show"),
    ),
    Broken(
        "a value through a set_fact",
        play("- set_fact: {port: '{{ web.ports[1] }}'}\n" + SHOW),
        "443",
        {"group_vars/web.yml": "web:\n  ports:\n    - 80\n    - 443  # <-\n"},
        ask=PORT,
    ),
    Broken(
        "the vars of another play",
        play("- debug: {msg: x}", "vars:\n  port: 80  # <-") + play(SHOW),
        "another play",
    ),
    Broken(
        "a variable of another group",
        play(SHOW),
        "not in that group",
        {"group_vars/db.yml": "port: 80  # <-\n"},
    ),
    Broken(
        "host_vars under another name",
        play(SHOW),
        "no host",
        {"host_vars/web1.example.org.yml": "port: 80  # <-\n"},
    ),
    Broken(
        "a file that is not YAML by its name",
        play(SHOW),
        "never loaded",
        {"group_vars/web.conf": "port: 80  # <-\n"},
    ),
    Broken(
        "a role's other vars file",
        ROLE,
        "main.yml",
        {"roles/app/tasks/main.yml": SHOW, "roles/app/vars/Debian.yml": "port: 80  # <-\n"},
    ),
    Broken(
        "a misnamed folder",
        ROLE,
        "defaults",
        {"roles/app/tasks/main.yml": SHOW, "roles/app/default/main.yml": "port: 80  # <-\n"},
    ),
    Broken(
        "an indented variable",
        play(SHOW),
        "indent",
        {"group_vars/web.yml": "server:\n  name: a\n  port: 80  # <-\n"},
    ),
    Broken(
        "include_role is private",
        play("- include_role: {name: app}  # <-\n" + SHOW),
        "public",
        {
            "roles/app/defaults/main.yml": "port: 80\n",
            "roles/app/tasks/main.yml": "- debug: {msg: x}\n",
        },
    ),
    Broken(
        "a set_fact on another host",
        play("- set_fact: {port: 80}").replace("web", "db") + play(SHOW + "  # <-"),
        "hostvars",
    ),
    Broken(
        "a set_fact that comes later", play(SHOW + "\n- set_fact: {port: 80}  # <-"), "comes after"
    ),
    Broken(
        "a set_fact that is skipped",
        play("- set_fact: {port: 80}\n  when: mode == 'plain'\n" + SHOW),
        "mode",
        {"group_vars/web.yml": "mode: tls  # <-\n"},
    ),
    Broken(
        "one entry lacks a key in a template's loop",
        play(TEMPLATE),
        "shell",
        {
            "app.j2": "{% for user in users %}\n{{ user.name }}\n{{ user.shell }}\n{% endfor %}\n",
            "group_vars/web.yml": "users:\n  - {name: a, shell: sh}\n  - {name: b}  # <-\n",
        },
    ),
    Broken(
        "one item has a misspelt key",
        play("- debug: {msg: '{{ item.owner }}'}\n  loop: '{{ files }}'"),
        "onwer",
        {
            "group_vars/web.yml": "files:\n  - path: a\n    owner: x\n  - path: b\n    onwer: y  # <-\n"
        },
    ),
    Broken(
        "a key one level down",
        play("- {stat: {path: /}, register: root}\n- debug: {msg: x}\n  when: root.exists  # <-"),
        "stat.exists",
    ),
    Broken(
        "a renamed loop variable",
        play("- debug:\n    msg: '{{ item }}'  # <-\n  loop: [1]\n  loop_control: {loop_var: n}"),
        "loop_control",
    ),
    Broken(
        "a group that is not there", play("- debug: {msg: '{{ groups.dbs[0] }}'}  # <-"), "no group"
    ),
    Broken(
        "a fact outside the subset",
        play("- debug: {msg: '{{ ansible_memtotal_mb }}'}", "gather_subset: [min]  # <-"),
        "hardware",
    ),
    Broken(
        "a fact of another module",
        play("- debug: {msg: '{{ ansible_facts.packages }}'}  # <-"),
        "package_facts",
    ),
]

TYPES = [
    Broken(
        "a version loses its zero",
        play("- command: ls /opt/python{{ version }}"),
        "float",
        {"group_vars/web.yml": "version: 3.10  # <-\n"},
    ),
    Broken(
        "no is a boolean",
        play("- assert: {that: country == 'no'}"),
        "boolean",
        {"group_vars/web.yml": "country: no  # <-\n"},
    ),
    Broken(
        "a number in quotes",
        play("- assert: {that: workers > 2}"),
        "quotes",
        {"group_vars/web.yml": 'workers: "4"  # <-\n'},
    ),
    Broken(
        "output is text",
        play(
            "- {command: echo 4, register: count}\n- name: Wanted\n  debug: {msg: x}\n  when: count.stdout == 4  # <-"
        ),
        "int",
        ask=TASK,
    ),
    Broken(
        "a list on the command line",
        play("- debug: {var: item}\n  loop: '{{ names }}'"),
        "string",
        arguments="-e names=[a,b]",
        option="-e",
    ),
    Broken(
        "an empty key is null",
        play("- debug: {msg: '{{ extras | length }}'}"),
        "null",
        {"group_vars/web.yml": "extras:  # <-\n"},
    ),
    Broken(
        "a mode in decimal",
        play(
            f"- copy:\n    content: x\n    dest: {OUT}\n    mode: 644  # <-\n- shell: echo bad permissions on {OUT} >&2; exit 1"
        ),
        "decimal",
    ),
]

ON_THE_HOST = [
    Broken(
        "an ignored failure",
        play(
            f"- name: Fetch  # <-\n  command: cp /no/such {OUT}  # <-\n  ignore_errors: true\n- command: cat {OUT}"
        ),
        "ignore_errors",
    ),
    Broken(
        "a folder that a skipped task makes",
        play(
            f"- file: {{path: {OUT}, state: directory}}\n  when: first_time\n- copy: {{content: x, dest: {OUT}/file}}"
        ),
        "first_time",
        {"group_vars/web.yml": "first_time: false  # <-\n"},
    ),
    Broken(
        "a file that is made later",
        play(f"- command: cat {OUT}\n- copy: {{content: x, dest: {OUT}}}  # <-"),
        "later",
    ),
    Broken(
        "a file that a handler makes",
        play(
            f"- {{command: 'true', notify: Build}}\n- command: cat {OUT}",
            f"handlers:\n  - {{name: Build, copy: {{content: x, dest: {OUT}}}}}  # <-",
        ),
        "flush_handlers",
    ),
    Broken(
        "a script that cannot be run",
        play(f"- copy:\n    content: x\n    dest: {OUT}\n    mode: '0644'  # <-\n- command: {OUT}"),
        "0644",
    ),
    Broken(
        "a rescue reports a failure",
        play(
            "- block:\n    - debug: {msg: '{{ prot }}'}  # <-\n  rescue:\n    - fail: {msg: rolled back}",
            "vars: {port: 80}",
        ),
        "port",
    ),
    Broken(
        "an unknown argument", play(f"- file:\n    path: {OUT}\n    stat: directory  # <-"), "state"
    ),
    Broken(
        "a misnamed template",
        play("- template:\n    src: ap.j2  # <-\n    dest: /x"),
        "app.j2",
        {"templates/app.j2": "x"},
    ),
]

INNOCENT = [
    Broken(
        "a service refuses",
        play("- command: sh -c 'echo connection to port {{ port }} refused >&2; exit 7'"),
        "refused",
        {"group_vars/all.yml": "port: 80\n", "host_vars/web1.yml": "port: 8080\n"},
    ),
    Broken(
        "the host is too small",
        play(
            "- {command: echo 3, register: free}\n- assert: {that: free.stdout | int > needed}",
            "vars: {needed: 10}",
        ),
        "host",
    ),
    Broken(
        "a file that nobody makes",
        play("- {command: 'false', ignore_errors: true}\n- command: cat /etc/no-licence"),
        "No such file",
    ),
    Broken(
        "a closed port",
        play(
            "- ping:", "vars: {ansible_connection: ssh, ansible_host: 127.0.0.1, ansible_port: 1}"
        ),
        "refused",
    ),
]

NOT_RUN = [
    Broken(
        "the tag never",
        play("- name: Wanted\n  debug: {msg: x}\n  tags: [never, debug]  # <-\n- debug: {msg: y}"),
        "never",
        ask=TASK,
    ),
    Broken(
        "an include without the tag",
        play("- include_tasks: more.yml  # <-\n- {debug: {msg: y}, tags: web}"),
        "include",
        {"more.yml": "- {name: Wanted, debug: {msg: x}, tags: web}\n"},
        "--tags web",
        TASK,
    ),
    Broken(
        "an include does not pass its tags on",
        play("- include_tasks: more.yml  # <-\n  tags: web"),
        "inherit",
        {"more.yml": "- {name: Wanted, debug: {msg: x}}\n"},
        "--tags web",
        TASK,
    ),
    Broken(
        "a block's condition turns false",
        play(
            "- when: made is undefined  # <-\n  block:\n    - set_fact: {made: 1}\n    - {name: Wanted, debug: {msg: x}}"
        ),
        "each task",
        ask=TASK,
    ),
    Broken(
        "a role's condition",
        "- hosts: web\n  gather_facts: false\n  roles:\n    - role: app\n      when: with_app\n",
        "with_app",
        {
            "roles/app/tasks/main.yml": "- {name: Wanted, debug: {msg: x}}\n",
            "group_vars/all.yml": "with_app: false  # <-\n",
        },
        ask=TASK,
    ),
    Broken(
        "a limit",
        play("- debug: {msg: x}") + play("- {name: Wanted, debug: {msg: x}}").replace("web", "db"),
        "limit",
        arguments="-l web",
        ask=(*TASK, "--host", "db1"),
        option="--limit",
    ),
    Broken(
        "a misspelt pattern",
        play("- debug: {msg: x}") + "- hosts: dbs  # <-\n  tasks: [{name: Wanted, ping: }]\n",
        "no such group",
        ask=TASK,
    ),
    Broken(
        "run_once",
        play("- name: Wanted\n  debug: {msg: x}\n  run_once: true  # <-").replace("web", "all"),
        "run_once",
        ask=(*TASK, "--host", "db1"),
    ),
    Broken(
        "end_host",
        play("- meta: end_host  # <-\n- {name: Wanted, debug: {msg: x}}"),
        "end_host",
        ask=TASK,
    ),
    Broken(
        "an empty loop",
        play("- {name: Wanted, debug: {var: item}, loop: '{{ sites }}'}"),
        "no items",
        {"group_vars/all.yml": "sites: []  # <-\n"},
        ask=TASK,
    ),
    Broken(
        "creates",
        play("- name: Wanted\n  command: echo\n  args:\n    creates: /etc  # <-"),
        "exists",
        ask=TASK,
    ),
    Broken(
        "a notification that an earlier run lost",
        play(
            f"- {{copy: {{content: x, dest: {OUT}}}, notify: Wanted}}\n- shell: test -e {OUT}2 || {{ touch {OUT}2; exit 1; }}  # <-",
            "handlers: [{name: Wanted, debug: {msg: x}}]",
        ),
        "force_handlers",
        ask=TASK,
        runs=2,
    ),
]

CHANGES = [
    Broken(
        "a template has the time",
        play("- name: Write\n  " + TEMPLATE[2:], "gather_subset: [min]"),
        "every run",
        {"app.j2": "a=1\n# {{ ansible_date_time.iso8601 }}  # <-\n"},
        ask=("--changed", "Write"),
    ),
    Broken(
        "a random value with no seed",
        play(f"- {{name: Write, copy: {{content: '{{{{ line }}}}', dest: {OUT}}}}}"),
        "random",
        {"group_vars/all.yml": "line: 'minute {{ 60 | random }}'  # <-\n"},
        ask=("--changed", "Write"),
    ),
    Broken(
        "two modes for one folder",
        play(
            f"- {{name: Write, file: {{path: {OUT}, state: directory, mode: '0755'}}}}\n- {{name: Harden, file: {{path: {OUT}, mode: '0700'}}}}  # <-"
        ),
        "Harden",
        ask=("--changed", "Write"),
        runs=2,
    ),
]

EARLY = [
    Broken(
        "a setting in the wrong section",
        ROLE,
        r"\[defaults\]",
        {"ansible.cfg": "[galaxy]\nroles_path = ours  # <-\n", "ours/app/tasks/main.yml": SHOW},
    ),
    Broken(
        "a misspelt setting",
        ROLE,
        "role_path",
        {"ansible.cfg": "[defaults]\nrole_path = ours  # <-\n", "ours/app/tasks/main.yml": SHOW},
        ask=("--format", "json"),
    ),
    Broken(
        "a misspelt role",
        ROLE.replace("[app]", "[apps]  # <-"),
        "role app",
        {"roles/app/tasks/main.yml": SHOW},
    ),
    Broken("a misspelt module", play("- tempalte: {src: a, dest: b}  # <-"), "template"),
    Broken(
        "a misspelt handler",
        play(
            "- command: 'true'\n  notify: Restart nignx  # <-",
            "handlers: [{name: Restart nginx, debug: {msg: nginx}}]",
        ),
        "nginx",
    ),
    Broken("YAML that does not parse", play("- debug:\n    msg: {{ port }} x  # <-"), "YAML"),
    Broken(
        "no host matches",
        ROLE.replace("web", "webs  # <-"),
        "no such group",
        {"roles/app/tasks/main.yml": SHOW},
    ),
]

RULES = [*VARIABLES, *TYPES, *ON_THE_HOST, *INNOCENT, *NOT_RUN, *CHANGES, *EARLY]
