"""Random playbooks that fail, are mended and are resumed, on three hosts whose state is a folder.

    cd tests && python -m lab.resumes 500     # tries that many seeds, and counts the outcomes

Work that nothing undoes is counted, so that doing it twice shows in the state. A resume runs all
of an undone block again, so the work in such a block is either undone or harmless to repeat.
"""

import collections
import json
import os
import random
import re
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ansible.parsing.vault import VaultLib, VaultSecret

from lab.basics import KEY
from lab.projects import Project
from pbdebug.keys import keyring

_PROGRESS = re.compile(r"(?m)^ +\d+ .*\n")
HOSTS = ("a", "b", "c")
#: op TASK HOST VERB KEY [VALUE]. Each call that may change something is logged.
OP = """\
#!/bin/sh
cd @SCRATCH@
case $3 in
  gate) if test -e "broken-$2"; then echo "$1 $2 failed" >> log; exit 1; fi; exit 0;;
  look) cat "state-$4" 2>/dev/null; exit 0;;
esac
echo "$1 $2" >> log
case $3 in
  count) echo x >> "state-$4";;
  undo) rm -f "state-$4";;
  put) test "$(cat "state-$4" 2>/dev/null)" = "$5" || { echo "$5" > "state-$4"; echo changed; };;
  copy) cat "state-$5" > "state-$4" 2>/dev/null || echo nothing > "state-$4";;
esac
"""
HOST = "{{ inventory_hostname }}"
FIRST = "inventory_hostname == ansible_play_hosts[0]"
MENDS = ("host",) * 6 + ("answer", "answer", "rescued", "job", "vault", "handler")


class Playbook:
    def __init__(self, seed):
        self.chance = chance = random.Random(seed)
        self._names = (f"t{n}" for n in range(1000))
        self.mend = chance.choice(MENDS)
        self.broken = chance.sample(HOSTS, chance.choice((1, 1, 1, 2, 3)))
        self.serial = chance.choice((0, 0, 0, 1, 2))
        self.handlers, self._has_password = [], False
        tasks = [self.work() for _ in range(chance.randint(2, 4))]
        tasks.insert(chance.randint(1, len(tasks)), self.around(self.failure()))
        if chance.random() < 0.3:
            tasks.insert(chance.randint(0, len(tasks)), self.around([]))
        first = {
            "hosts": "all",
            "gather_facts": False,
            "vars_files": ["vault.yml"],
            "serial": self.serial,
            "any_errors_fatal": chance.random() < 0.3,
            "force_handlers": chance.random() < 0.15,
            "tasks": [*self.passwords(), *(task for some in tasks for task in some)],
            "handlers": self.handlers,
        }
        if self._has_password:
            first["tasks"].append(self.op("put", f"password-last-{HOST}", "{{ made }}"))
        later = [self.op("count", f"later-{HOST}"), self.op("count", "later", run_once=True)]
        self.plays = [first, {"hosts": "all", "gather_facts": False, "tasks": later}]
        del self.plays[chance.choice((1, 2)) :]

    def op(self, verb, key="", value="", action="raw", **keywords):
        name = next(self._names)
        words = f"@SCRATCH@/op {name} {HOST} {verb} {key.replace('*', name)} {value}"
        return {"name": name, action: words, **keywords}

    def passwords(self):
        if self.chance.random() < 0.6:
            return []
        self._has_password = True
        lookup = self.chance.choice(
            ("'password', '/dev/null chars=ascii_letters'", "'pipe', 'openssl rand -hex 9'")
        )
        made = {"set_fact": {"made": f"{{{{ lookup({lookup}) }}}}"}, "no_log": True}
        return [made, self.op("put", f"password-first-{HOST}", "{{ made }}", no_log=True)]

    def configure(self, value, fails=False):
        """A file, and a handler that loads it."""
        key, handler = f"conf-{next(self._names)}-{HOST}", f"load {len(self.handlers)}"
        gate = [self.op("gate", listen=handler)] if fails else []
        self.handlers += [*gate, self.op("copy", f"loaded-{key}", key, listen=handler)]
        changed = {"register": "put", "changed_when": "'changed' in put.stdout"}
        return [self.op("put", key, value, notify=handler, **changed)]

    def work(self, repeatable=False):
        """Tasks that nothing undoes."""
        verb = ("put", "1") if repeatable else ("count", "")
        shared = "*-{{ batch }}"

        def do(key, **keywords):
            return self.op(verb[0], key, verb[1], **keywords)

        kinds = {
            "own": lambda: [do(f"*-{HOST}")],
            "loop": lambda: [do(f"*-{HOST}-{{{{ item }}}}", loop=[1, 2])],
            "once": lambda: [do(shared, run_once=True)],
            "delegated": lambda: [do(f"*-on-c-{HOST}", delegate_to="c")],
            "first": lambda: [self.op(verb[0], "*", verb[1], when=FIRST)],
            "handler": lambda: self.configure("one"),
            "flush": lambda: [*self.configure("two"), {"meta": "flush_handlers"}],
            "vault": lambda: self.configure("{{ vault_word }}"),
            "hidden": lambda: [
                self.op("look", "given", register="seen", no_log=True),
                self.op("put", f"*-{HOST}", "{{ seen.stdout | trim }}"),
            ],
            "changed": lambda: [
                {**self.configure("three")[0], "notify": []},
                do(f"*-{HOST}", when="put.changed"),
            ],
            "async": lambda: [do(f"*-{HOST}", action="command", poll=1, **{"async": 60})],
        }
        weights = {"async": 0.15, "first": 0 if self.serial else 1}
        kind = self.chance.choices(list(kinds), [weights.get(each, 1) for each in kinds])[0]
        return kinds[kind]()

    def failure(self):
        broken = f"@SCRATCH@/broken-{HOST}"
        if self.mend == "answer":
            look = {"raw": f"ls {broken}", "register": "found", "failed_when": False}
            derived = {"set_fact": {"is_broken": True}, "when": "found.rc == 0"}
            seen = self.op("put", f"*-{HOST}", "{{ found.rc }}")
            return [look, derived, seen, {"assert": {"that": "is_broken is undefined"}}]
        if self.mend == "rescued":
            noted = {"set_fact": {"is_broken": True}}
            return [
                {"block": [self.op("gate"), self.op("count", f"*-{HOST}")], "rescue": [noted]},
                {"fail": {}, "when": "is_broken is defined"},
            ]
        if self.mend == "job":
            job = self.op("gate", action="command", poll=0, register="job", **{"async": 60})
            wait = {"async_status": {"jid": "{{ job.ansible_job_id }}"}, "register": "ended"}
            return [job, {**wait, "until": "ended.finished", "retries": 100, "delay": 0.3}]
        if self.mend == "vault":
            login = {"raw": "test {{ vault_word }} = Right-word-2"}
            return [*self.configure("{{ vault_word }}"), login]
        if self.mend == "handler":
            return [*self.configure("four", fails=True), {"meta": "flush_handlers"}]
        return [self.op("gate", **self.chance.choice(({}, {}, {"delegate_to": "c"})))]

    def around(self, middle):
        """Perhaps in a block."""
        kind = self.chance.choice(("none", "reads", "drain", "lock", "rollback", "migration"))
        undoes = kind not in ("none", "reads")
        body = [*self.work(repeatable=undoes), *middle, *self.work(repeatable=undoes)]
        fail, key = {"fail": {"msg": "rolled back"}}, f"{next(self._names)}-{HOST}"
        shared, once = f"{next(self._names)}-{{{{ batch }}}}", {"run_once": True}
        if kind == "none":
            return body
        if kind == "reads":
            reads = {"raw": "cat @SCRATCH@/state-given"}
            ending = self.chance.choice(({"always": [reads]}, {"rescue": [reads, fail]}))
            return [{"block": body, **ending}]
        if kind in ("drain", "lock"):
            where = self.chance.choice(({}, {"delegate_to": "c"}))
            flag, how = (key, where) if kind == "drain" else (shared, once)
            inside = self.op("copy", f"*-{HOST}", flag)
            block = [self.op("put", flag, "held", **how), *body, inside]
            return [{"block": block, "always": [self.op("undo", flag, **how)]}]
        if kind == "rollback":
            return [
                {"block": [self.op("count", key), *body], "rescue": [self.op("undo", key), fail]}
            ]
        where = self.chance.choice((once, {**once, "delegate_to": "c"}))
        undo = self.op("undo", shared, **self.chance.choice((where, {})))
        return [{"block": [self.op("count", shared, **where), *body], "rescue": [undo, fail]}]


def _vault(project, word):
    vault = VaultLib([("default", VaultSecret(b"open sesame"))])
    project.write("vault.yml", vault.encrypt(f"vault_word: {word}\n").decode())


def _fresh_hosts(project):
    project.reset_hosts()
    project.write("../scratch/op", OP).chmod(0o755)
    project.write("../scratch/state-given", "Given-by-the-host\n")


def _state(project):
    """A generated password counts only by which others it equals."""
    found = {path.name: path.read_text() for path in sorted(project.scratch.glob("state-*"))}
    passwords = [text for name, text in found.items() if "password" in name]
    return {n: passwords.index(text) if "password" in n else text for n, text in found.items()}


def _effects(project):
    log = project.scratch / "log"
    return log.read_text().splitlines() if log.exists() else []


def outcome(project, seed):
    """through, or stopped before any effect. Anything else fails an assertion."""
    playbook = Playbook(seed)
    project.write("site.yml", json.dumps(playbook.plays, indent=1))
    project.write("../password", "open sesame")
    jobs = f"{project.home}/.ansible_async"
    project.local_hosts(*HOSTS, ansible_python_interpreter="@PYTHON@", ansible_async_dir=jobs)
    for number, host in enumerate(HOSTS):
        project.write(f"host_vars/{host}.yml", f"batch: {number // (playbook.serial or 3)}")
    given = ("--vault-password-file", "../password")
    _vault(project, "Right-word-2")
    _fresh_hosts(project)
    assert (clean := project.plain(*given)).code == 0, clean.out[-2000:] + clean.err
    expected = _state(project)

    _fresh_hosts(project)
    flags = [project.scratch / f"broken-{host}" for host in playbook.broken]
    for flag in flags:
        flag.touch()
    if playbook.mend == "vault":
        _vault(project, "Wrong-word-1")
    given += ("--compare", "off") if seed % 5 else ()  # which saves a third of the time
    assert (failed := project.run(*given)).code == 2, failed.err
    for flag in flags:
        flag.unlink()
    _vault(project, "Right-word-2")

    before = _effects(project)
    # Who has edited a file says that the edit is to be applied.
    chosen = ("--on-change", "run") if playbook.mend == "vault" else ()
    done = project.run(*given, "--resume", "last", *chosen)
    since = _effects(project)[len(before) :]
    if done.code == 12:
        assert since == [], done.err
        return "stopped: " + done.err
    assert done.code == 0, done.err
    state = _state(project)
    wrong = {
        n: (expected.get(n), state.get(n))
        for n in {*expected, *state}
        if expected.get(n) != state.get(n)
    }
    assert not wrong, f"{wrong}\n{done.err}"
    unlisted = [each for each in since if each in before and f"'{each.split()[0]}'" not in done.err]
    assert not unlisted, f"{unlisted}\n{done.err}"
    return "through"


def _try(seed):
    with tempfile.TemporaryDirectory(prefix="pbt", ignore_cleanup_errors=True) as folder:
        try:
            found = outcome(Project(Path(folder).resolve()), seed)
        except AssertionError as error:
            found = f"wrong: {error}"
    if found != "through":
        print(f"seed {seed}:", _PROGRESS.sub("", found), flush=True)
    return found.partition(":")[0]


if __name__ == "__main__":
    os.environ["PBDEBUG_KEY"] = str(KEY)
    keyring().lasting_public()
    with ThreadPoolExecutor(2) as pool:
        counts = collections.Counter(pool.map(_try, range(*map(int, sys.argv[1:]))))
    print(dict(counts))
    sys.exit(counts["wrong"] > 0 or counts["through"] < 0.95 * counts.total())
