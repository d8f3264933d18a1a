"""Canaries are planted wherever a secret can come from, and looked for in every byte left behind."""

import re
import stat
import subprocess

import lab
import pytest

from pbdebug.keys import keyring
from pbdebug.runners.control import Listener
from pbdebug.session.api import Scope
from pbdebug.session.recorded import RecordedSession

CANARY = "Canary-"
MODULE = """
    #!/usr/bin/python
    from ansible.module_utils.basic import AnsibleModule
    module = AnsibleModule({"licence": {"no_log": True}})
    module.exit_json(seen="it is " + module.params["licence"])
"""
SITE = """
    - hosts: all
      gather_facts: false
      vars_files: [vault.yml]
      vars:
        ansible_become_password: "{{ sudo_word }}"
        sudo_word: Canary-indirect
        quiet: Canary-no-log-variable
        for_later: Canary-known-late
        for_module: Canary-module-variable
        longer: "before {{ from_file }} after"
      tasks:
        - debug: {msg: "{{ longer }} {{ inline }} {{ ansible_password }} {{ ansible_become_password }}"}
        - command: echo {{ from_file }} {{ nested.list[0] | quote }} {{ from_file | b64encode }}
          environment: {WORD: "{{ inline }}"}
        - {name: Fails with it, command: "/no/{{ from_file }}", ignore_errors: true}
        - name: Quiet
          command: echo {{ quiet }} Canary-no-log-literal
          no_log: true
          register: hushed
        - name: Made on the host
          shell: echo Canary-$(echo made-here)
          no_log: true
          register: made
        - debug: {var: made.stdout}
        - {debug: {msg: "{{ item }}"}, loop: [Canary-item], no_log: true}
        - licensed: {licence: Canary-module-literal}
        - licensed: {licence: "{{ for_module }}"}
        - include_tasks: later.yml
        - debug: {var: vars.nested}
        - copy: {src: key.pem, dest: "@SCRATCH@/key.pem"}
          diff: true
"""
SCRIPT = """
    vars ansible
    args
    print longer
    print nested
    print hostvars.web1.ansible_password
    why ansible_become_password
    why inline
    why quiet
    set ansible_ssh_pass=Canary-typed
    break Quiet
    continue
    args
    continue
    vars
"""


@pytest.mark.parametrize(
    ("stack", "mode"),
    [
        (lab.OLDEST, "twin"),
        lab.rest(lab.DEFAULT, "shadow"),
        lab.rest(lab.NEWEST, "shadow"),
        lab.rest("2.18.19-0.3.54", "shadow"),
    ],
)
def test_no_canary_is_left_anywhere(project, stack, mode):
    project.stack = stack
    project.local_hosts(
        "web1", ansible_password="Canary-inventory", ansible_python_interpreter="/usr/bin/python3"
    )
    project.write("site.yml", SITE)
    project.write("library/licensed.py", MODULE)
    project.write("later.yml", "- {command: 'echo {{ for_later }}', no_log: true}\n")
    project.write(
        "vault.yml",
        project.encrypt('from_file: Canary-file\nnested: {list: ["Canary-it\'s nested"]}\n'),
    )
    project.write("group_vars/all.yml", project.encrypt("Canary-inline", name="inline"))
    project.write(
        "key.pem", project.encrypt("-----BEGIN-----\nCanary-key-material\n-----END-----\n")
    )
    project.write("../become.txt", "Canary-become-file\n")
    recording = project.root / "run.pbd"
    done = project.run(
        "--compare",
        mode,
        "--record",
        recording,
        "--vault-password-file",
        "../vault-pass.txt",
        "-vvv",
        "--become-password-file",
        "../become.txt",
        "-e",
        "ansible_sudo_pass=Canary-extra",
        script=SCRIPT,
        ANSIBLE_LOG_PATH=str(project.home / "ansible.log"),
    )
    assert done.recap["web1"]["failed"] == 0, done.err
    reports = [
        project.pbdebug("report", recording, "--format", name).out
        for name in ("text", "markdown", "html", "junit")
    ]
    assert re.findall(r".{0,60}Canary-.{0,30}", "\n".join([done.out, done.err, *reports])) == []
    assert lab.leaks(project, CANARY + "|Q2FuYXJ5LWZpbG") == []
    assert b"before <secret:" in lab.contents(recording)
    ciphertext = (project.dir / "group_vars/all.yml").read_text().split()[-2]
    assert ciphertext.encode() not in lab.contents(recording), "it could be guessed at offline"


AS_PEOPLE_WRITE = """
    - hosts: all
      gather_subset: [min]
      vars:
        db_password: "{{ lookup('file', 'pwfile') }}"
        adminPassword: Canary-camel
        aws_secret_access_key: Canary-aws
        mail_passwords: {ann: Canary-ann}
        database: postgres://app:Canary-url@db/app
        door_code: Canary-configured
        early: Canary-late
        password_file: /etc/app/pw
        token_ttl: 3600
        bypass: true
        page_token: shown-on-purpose
      tasks:
        - name: Named {{ early }}
          debug: {msg: "{{ item }}"}
          loop: ["{{ early }}"]
        - shell: echo {{ db_password }} {{ adminPassword }} {{ aws_secret_access_key }} {{ mail_passwords.ann }} {{ door_code }} >&2; false
          ignore_errors: true
        - shell: echo $API_TOKEN $PGPASSWORD $SSHPASS $DATABASE_URL {{ database }}
          environment: {API_TOKEN: "{{ lookup('env', 'X') }}"}
        - command: echo {{ item.password }}
          loop: "{{ lookup('file', 'users.json') | from_json }}"
        - command: "echo -H 'Authorization: Bearer {{ 'Canary' }}-header'"
        - debug: {msg: "{{ password_file }} {{ token_ttl }} {{ bypass }} {{ page_token }}"}
        - {include_tasks: later.yml}
"""


def as_people_supply(project):
    project.write("pwfile", "Canary-from-a-file\n")
    project.write("users.json", '[{"name": "ann", "password": "Canary-item"}]')
    project.write("later.yml", "- {command: 'echo {{ early }}', no_log: true}\n")
    project.write("pbdebug.toml", '[secrets]\nnames = ["*_code"]\nexempt = ["page_token"]\n')
    project.env.update(
        X="Canary-env",
        PGPASSWORD="Canary-pg",
        SSHPASS="Canary-ssh",
        UNNAMED="Canary-unused",
        DATABASE_URL="mysql://app:Canary-dburl@db/app",
    )


@pytest.mark.parametrize(
    ("stack", "mode"),
    [
        lab.rest(lab.OLDEST, "twin"),
        lab.rest(lab.DEFAULT, "rehearse"),
        (lab.NEWEST, "shadow --engine mitogen"),
        *(
            lab.rest(s, m)
            for s in (lab.OLDEST, lab.DEFAULT, lab.NEWEST)
            for m in ("shadow", "off", "rehearse --engine mitogen")
        ),
        lab.rest(lab.NEWEST, "twin"),
    ],
)
def test_secrets_as_people_name_and_supply_them(project, stack, mode):
    project.stack = stack
    project.write("site.yml", AS_PEOPLE_WRITE)
    as_people_supply(project)
    recording = project.root / "run.pbd"
    done = project.run("--compare", *mode.split(), "--record", recording)
    assert (done.code, done.recap["web1"]["ignored"]) == (0, 1), done.problems
    reports = [
        project.pbdebug("report", recording, "--format", f).out for f in ("markdown", "html")
    ]
    # Progress lines that were printed before the secret was one cannot be taken back.
    shown = "\n".join([done.out, re.sub("(Named|web1:) Canary-late", "", done.err), *reports])
    assert re.findall(r".{0,60}Canary-.{0,30}", shown) == []
    assert lab.leaks(project, CANARY) == []
    assert b"/etc/app/pw 3600 True shown-on-purpose" in lab.contents(recording)


def test_a_task_that_began_before_a_secret_was_learned_does_not_leak_it(project):
    (project.scratch / "secret").write_text("Canary-'l\u00e4te'-\U0001f511")
    project.local_hosts("slow", "fast")
    project.play(
        """
        - shell: until [ -e @SCRATCH@/learned ]; do sleep 0.1; done; cat @SCRATCH@/secret
          when: inventory_hostname == 'slow'
        - {command: cat @SCRATCH@/secret, no_log: true, register: r, when: inventory_hostname == 'fast'}
        - {file: {path: "@SCRATCH@/learned", state: touch}}
        """,
        strategy="free",
    )
    assert project.run("--record", "../run.pbd").code == 0
    assert lab.leaks(project, CANARY) == []


def test_a_secret_s_lookup_runs_only_when_ansible_runs_it(project):
    lookup = "{{ lookup('pipe', 'echo x >> @SCRATCH@/ran; echo Canary-$$') }}"
    project.play(
        "- debug: {msg: '{{ used_password }}'}",
        vars={"used_password": lookup, "unused_passwords": {"a": lookup}},
    )
    project.run("--record", "../run.pbd")
    assert (project.lines("ran"), lab.leaks(project, r"Canary-\d")) == (["x"], [])


def test_what_ansible_s_own_registry_holds(project):
    project.stack = lab.NEWEST
    module = MODULE.replace('{"licence": {"no_log": True}}', "{}").replace(
        'module.exit_json(seen="it is " + module.params["licence"])',
        "from ansible.module_utils.secrets import register_secret\n    module.exit_json(seen=register_secret('Canary' + '-registered'))",
    )
    project.write("library/registers.py", module)
    project.play("- {registers: , register: r}\n- command: echo {{ r.seen }}")
    assert project.run("--record", "../run.pbd").code == 0
    assert lab.leaks(project, CANARY) == []


def test_a_token_names_its_variable_and_is_stable_for_one_key(project):
    project.write(
        "group_vars/all.yml", project.encrypt("a: same-secret\nb: same-secret\nc: other-secret\n")
    )
    project.play("- debug:")
    runs = [
        project.run(
            "--vault-password-file",
            "../vault-pass.txt",
            script="print a\nprint b\nprint c\n",
            PBDEBUG_KEY=key,
        )
        for key in ("../one.key", "../one.key", "../other.key")
    ]
    (a, b, c), (again, _, _), (other, _, _) = (
        re.findall(r"<secret:\w+>", done.err) for done in runs
    )
    assert a == b == again != c
    assert a != other and c.startswith("<secret:c_")


def test_a_short_vault_value_blanks_no_unrelated_text(project):
    project.write("group_vars/all.yml", project.encrypt("flag: true\npin: 22\n"))
    project.play("- debug: {msg: 'port 22 is open: true'}\n- debug: {msg: 'the pin is {{ pin }}'}")
    done = project.run(
        "--vault-password-file",
        "../vault-pass.txt",
        "--record",
        "../run.pbd",
        script="print pin\nprint flag\nvars pin\n",
    )
    assert done.err.count("<secret:") == 4
    with RecordedSession.open(project.root / "run.pbd") as session:
        assert session.cell(0, 0, 0).result["msg"] == "port 22 is open: true"
        assert session.cell(1, 0, 0).result["msg"].startswith("the pin is <secret:")
        output = "\n".join(session.output(0, 0, 100))
    assert "port 22 is open" in output
    assert "the pin is 22" not in output


def test_files_and_the_socket_are_private(project):
    project.play("- shell: until test -e @SCRATCH@/go; do touch @SCRATCH@/waiting; sleep 0.1; done")
    arguments = project.command("-e", "ansible_password=Canary-extra")
    with subprocess.Popen(
        arguments, cwd=project.dir, env=project.env, stdout=subprocess.DEVNULL, umask=0
    ) as running:
        try:
            lab.until((project.scratch / "waiting").exists)
            (workspace,) = project.tmp.glob("pbdebug-run-*")
            state = project.home / ".local/state/pbdebug"
            paths = [workspace, workspace / "control", state, *state.rglob("*")]
            modes = {
                stat.S_IMODE(path.stat().st_mode) for path in paths if "journal" not in path.name
            }
            written = [path.read_bytes() for path in workspace.rglob("*") if path.is_file()]
        finally:
            (project.scratch / "go").touch()
    assert modes == {0o600, 0o700}
    assert written and not any(
        b"Canary" in data or b"PBDEBUG_TRACEBACK" in data for data in written
    )
    assert running.returncode == 0
    assert not workspace.exists()


def test_another_user_is_turned_away_even_through_an_open_folder(project, accounts):
    heard = []
    listener = Listener(project.root / "control", lambda peer, message: heard.append(message))
    listener.path.chmod(0o666)
    client = "import socket,sys\ns=socket.socket(socket.AF_UNIX); s.connect(sys.argv[1]); print(s.recv(1))"
    done = subprocess.run(
        ["/usr/bin/python3", "-c", client, listener.path],
        user=lab.BOB,
        cwd="/",
        capture_output=True,
        timeout=30,
    )
    listener.close()
    assert (done.stdout, heard) == (b"b''\n", [])


@pytest.mark.parametrize("stack", [lab.rest(lab.OLDEST), lab.DEFAULT, lab.rest(lab.NEWEST)])
def test_a_short_vault_value_is_masked_however_it_is_reached(project, stack):
    project.stack = stack
    project.local_hosts("a", "b")
    project.write("host_vars/a.yml", project.encrypt('pin: "7391"\n'))
    project.write("pin.j2", "{{ hostvars.a.pin }}")
    ways = (
        "hostvars['a'].pin",
        "lookup('vars', 'pin', default='none')",
        "['a'] | map('extract', hostvars, 'pin') | first",
        "vars['p' ~ 'in'] | default('none')",
        "lookup('template', 'pin.j2')",
        "hostvars.a | dict2items | selectattr('key', 'eq', 'pin') | list",
    )
    project.play("".join(f'- debug: {{msg: "it is {{{{ {way} }}}}"}}\n' for way in ways))
    done = project.run("--vault-password-file", "../vault-pass.txt", "--format", "text", "-v")
    with project.recorded() as session:
        said = [session.cell(step, 0, 0).result["msg"] for step in range(len(ways))]
        printed = "\n".join(session.output(0, 0, 1000))
    assert all("<secret:" in each for each in said), said
    assert not re.search(r"is .*7391", done.out + done.err + printed + str(said))


FLOWS = """
    - hosts: all
      gather_facts: false
      vars_files: [vault.yml]
      vars:
        account: {name: olduser, state: absent, password: Canary-field}
        postgres_password: postgres
        postgres_owner: postgres
        users: [{name: annabel, password: Canary-ann}, {name: roberta, password: Canary-bob}]
        port: 8080
      tasks:
        - {slurp: {src: "@DIR@/fetched"}, register: hushed, no_log: true}
        - {command: "true {{ account.name }} {{ account.state }} {{ postgres_owner }}", no_log: true}
        - {command: echo running, register: status, no_log: true}
        - {command: cat @DIR@/token, register: node_token}
        - {name: Password, command: "true", environment: {DB_PASSWORD: "{{ account.password }}"}}
        - {name: Upper, debug: {msg: "port={{ port }} pw={{ pw | upper }}"}}
        - {name: Hash, debug: {msg: "port={{ port }} pw={{ pw | hash('sha256') }}"}}
        - {name: Method, debug: {msg: "{% set p = pw.swapcase() %}port={{ port }} pw={{ p }}"}}
        - {name: Slice, debug: {msg: "port={{ port }} pw={{ pw[1:10] }}"}}
        - {name: Letters, debug: {msg: "port={{ port }} pw={{ pw | list | join('.') }}"}}
        - {name: Decoded, debug: {msg: "port={{ port }} pw={{ hushed.content | b64decode }}"}}
        - {name: Registered, debug: {msg: "port={{ port }} pw={{ node_token.stdout }}"}}
        - {name: Generated, debug: {msg: "port={{ port }} pw={{ lookup('password', '/dev/null') }}"}}
        - {name: Word, debug: {msg: "port={{ port }} pw={{ stage }}"}}
        - {name: Result, debug: {msg: "port={{ port }} pw={{ status.stdout }}"}}
        - {name: Default, debug: {msg: "port={{ port }} pw={{ postgres_password }}"}}
        - {set_fact: {copied: "pw={{ stage }}"}}
        - {name: Carried, debug: {msg: "port={{ port }} {{ copied }}"}}
        - {name: Folded, debug: {msg: "{{ {'port': port, 'phrase': phrase} | to_nice_yaml(width=30) }}"}}
        - name: Deploy postgres to production
          debug:
            msg: >-
              {{ account.state }} {{ account.name | upper }} {{ postgres_owner }} production running
              {{ users | map(attribute='name') | join(',') | upper }} {{ users | length }}
"""


@pytest.mark.parametrize("stack", [lab.OLDEST, lab.DEFAULT, lab.rest(lab.NEWEST)])
def test_what_is_made_from_a_secret_is_masked_and_nothing_else(project, stack):
    project.stack = stack
    project.write("site.yml", FLOWS)
    project.write("fetched", "Canary-fetched")
    project.write("token", "Canary-token")
    phrase = " ".join(f"Canary{n}" for n in range(12))
    project.write(
        "vault.yml", project.encrypt(f"pw: Canary-vault\nstage: production\nphrase: {phrase}\n")
    )
    assert project.run("--vault-password-file", "../vault-pass.txt").code == 0
    with project.recorded() as session:
        steps = list(enumerate(session.summary.steps))
        said = {
            s.name: session.cell(n, 0, 0).result["msg"] for n, s in steps if s.module == "debug"
        }
        variables = {each.name: each.raw for each in session.variables(Scope(len(steps) - 1, 0))}
    assert said.pop("Deploy postgres to production") == (
        "absent OLDUSER postgres production running ANNABEL,ROBERTA 2"
    )
    assert "port: 8080" in said.pop("Folded")
    assert {
        k: v for k, v in said.items() if not re.fullmatch(r"port=8080 pw=<secret:\w+>", v)
    } == {}
    assert "<secret:pw_" in said["Upper"] and "<secret:stage_" in variables["copied"]
    assert lab.leaks(project, "(?i:canary)") == []


def test_diff_says_that_a_secret_has_changed_and_shows_no_contents(project):
    project.play(
        "- copy: {content: \"cred={{ word }}\\npw={{ db_password }}\", dest: '@SCRATCH@/f'}"
    )
    for name, extra in (("a", "Canary-1"), ("b", "Canary-2"), ("c", "Canary-1 word=Canary-plain")):
        project.reset_hosts()
        project.run("--record", f"../{name}.pbd", "-e", f"word=x db_password={extra}")
    changed = project.pbdebug("diff", "../a.pbd", "../b.pbd", "--format", "json")
    assert "A secret in it has changed: <secret:db_password_" in changed.problems[0]["cause"]
    hidden, shown = (
        project.pbdebug("diff", "../a.pbd", "../c.pbd", *more) for more in ([], ["--diff"])
    )
    assert "Canary-1" not in hidden.out + shown.out
    assert (hidden.code, "cred=" in hidden.out, "+cred=Canary-plain" in shown.out) == (
        10,
        False,
        True,
    )


def test_recordings_under_different_keys_never_differ_by_a_token_alone(project):
    project.play(
        """
        - set_fact: {table: "{{ dict(passwords | zip(passwords)) }}"}
        - {command: "echo {{ item }}", loop: "{{ passwords }}"}
        - {include_tasks: more.yml, loop: "{{ passwords }}"}
        """,
        vars={"passwords": ["Canary-1", "Canary-2"]},
    )
    project.write("more.yml", "- copy: {content: '{{ item }}', dest: '@SCRATCH@/{{ item }}'}")
    own = keyring().public
    for name in "ab":
        project.reset_hosts()
        project.run("--record", f"../{name}.pbd", "--seal-to", own, PBDEBUG_KEY=f"../{name}.key")
    done = project.pbdebug("diff", "../a.pbd", "../b.pbd", "--format", "json")
    assert (done.code, done.report["findings"], done.report["coverage"]["gaps"]) == (0, [], [])


def test_diff_false_on_a_block_keeps_only_a_digest(project):
    project.write("text", "Canary-text")
    project.play(
        """
        - diff: false
          block:
            - copy: {content: "{{ lookup('file', 'text') }}", dest: "@SCRATCH@/file"}
        """
    )
    assert project.run("--diff").code == 0
    assert lab.leaks(project, CANARY) == []


def test_ansibles_own_words_in_a_no_log_result_are_no_secrets(project):
    project.play(
        """
        - {command: "true", no_log: true, register: hidden, when: role == 'replica'}
        - {debug: , no_log: true, register: each, loop: [1]}
        - {name: Open, debug: , when: role == 'replica'}
        - {name: Loop, debug: , loop: [1]}
        # password: # none by default
        """,
        vars={"role": "primary", "hide_passwords": True},
    )
    assert project.run("--compare", "off").code == 0
    with project.recorded() as session:
        shown = str([session.cell(step, 0, 0).result for step in (2, 3)])
        assert "Conditional result was False" in shown
        assert "<secret" not in shown + session.source("site.yml")
