"""A playbook folder to run pbdebug and ansible-playbook in, and what they leave there."""

import contextlib
import functools
import json
import os
import pwd
import re
import shutil
import sqlite3
import subprocess
import sys
import textwrap
import zlib
from dataclasses import dataclass
from pathlib import Path

from lab.basics import KEY, PBDEBUG
from lab.server import SPARE
from lab.stacks import stack
from pbdebug.keys import keyring
from pbdebug.session import spools
from pbdebug.session.recorded import RecordedSession
from pbdebug.store import sealing
from pbdebug.store.codec import Codec


@dataclass
class Done:
    code: int
    out: str
    err: str

    @functools.cached_property
    def report(self):
        assert self.out.startswith("{"), f"exit {self.code}: {self.err}"
        return json.loads(self.out)

    @property
    def problems(self):
        return [each for each in self.report["findings"] if each["severity"] == "problem"]

    @property
    def rules(self):
        return [each["rule"] for each in self.problems]

    @property
    def recap(self):
        return next(run["recap"] for run in self.report["runs"] if run["live"])

    def statuses(self, label):
        return [(s["task"], s["host"], s["status"][label]) for s in self.report["steps"]]


class Project:
    """A playbook folder with its own HOME and TMPDIR. Files may use @NAME@ for `values`."""

    def __init__(self, root):
        self.root = root
        self.dir, self.scratch, self.home, self.tmp = (
            root / n for n in ("project", "scratch", "home", "tmp")
        )
        for folder in (self.dir, self.home, self.tmp):
            folder.mkdir()
        self.reset_hosts()
        self.values = {"DIR": str(self.dir), "SCRATCH": str(self.scratch), "PYTHON": sys.executable}
        self.env = {
            "PATH": "/usr/bin:/bin",
            "HOME": str(self.home),
            "TMPDIR": str(self.tmp),
            "LANG": "C.UTF-8",
            "USER": pwd.getpwuid(os.getuid()).pw_name,
            "PBDEBUG_TRACEBACK": "1",
            "PBDEBUG_KEY": str(KEY),
        }
        #: The stack to run on; None for pbdebug's own Ansible.
        self.stack = None
        self.local_hosts("web1")

    def close(self):
        """End the ssh masters that ControlPersist has left."""
        for master in self.home.glob(".ansible/cp/*"):
            subprocess.run(["ssh", "-S", master, "-O", "exit", "host"], capture_output=True)
        self._remove_spare()

    def _remove_spare(self):
        with contextlib.suppress(KeyError):
            subprocess.run(["userdel", "--force", pwd.getpwnam(SPARE).pw_name], capture_output=True)

    def reset_hosts(self):
        self._remove_spare()
        shutil.rmtree(self.scratch, ignore_errors=True)
        self.scratch.mkdir()
        self.scratch.chmod(0o1777)

    def fill(self, text):
        return re.sub(r"@([A-Z][A-Z_2]+)@", lambda found: self.values[found[1]], text)

    def write(self, name, text):
        path = self.dir / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(self.fill(textwrap.dedent(text).lstrip("\n")))
        return path

    def copy(self, folder):
        for path in folder.rglob("*"):
            if path.is_file() and "__pycache__" not in path.parts:
                self.write(path.relative_to(folder), path.read_text()).chmod(path.stat().st_mode)

    def play(self, tasks, **keywords):
        """Write site.yml with one play over all hosts."""
        head = "".join(
            f"  {k}: {json.dumps(v)}\n" for k, v in {"gather_facts": False, **keywords}.items()
        )
        body = textwrap.indent(textwrap.dedent(tasks).strip("\n"), "    ")
        return self.write("site.yml", f"- hosts: all\n{head}  tasks:\n{body}\n")

    def inventory(self, hosts, variables):
        lines = ["all:", "  hosts:", *(f"    {host}:" for host in hosts), "  vars:"]
        self.write(
            "inventory.yml",
            "\n".join([*lines, *(f"    {k}: {json.dumps(v)}" for k, v in variables.items()), ""]),
        )

    def local_hosts(self, *hosts, **variables):
        self.inventory(
            hosts,
            {"ansible_connection": "local", **variables},
        )

    def ssh_hosts(self, *hosts, **variables):
        settings = {
            "ansible_host": "127.0.0.1",
            "ansible_port": int(self.values["PORT"]),
            "ansible_user": "@USER@",
            "ansible_ssh_private_key_file": "@KEY@",
            **variables,
        }
        self.inventory(
            hosts, {name: value for name, value in settings.items() if value is not None}
        )

    def use(self, server):
        self.values.update(server)
        # ssh reads the account's own ~/.ssh whatever HOME says, and a test must not touch that.
        self.env["ANSIBLE_SSH_COMMON_ARGS"] = f"-F {server['SSH_CONFIG']}"
        self.ssh_hosts("web1")

    def call(self, *command, stdin="", **env):
        done = subprocess.run(
            command,
            cwd=self.dir,
            env={**self.env, **env},
            input=stdin,
            capture_output=True,
            text=True,
            errors="surrogateescape",
            timeout=240,
            start_new_session=True,
        )
        return Done(done.returncode, done.stdout, done.stderr)

    def pbdebug(self, *arguments, **env):
        return self.call(PBDEBUG, *arguments, **env)

    @property
    def environment(self):
        return stack(self.stack) if self.stack else Path(sys.prefix)

    def command(self, *arguments, playbook="site.yml"):
        chosen = ["--ansible", str(self.environment)]
        return [
            PBDEBUG,
            "run",
            playbook,
            "-i",
            "inventory.yml",
            *chosen,
            "--format",
            "json",
            *map(str, arguments),
        ]

    def run(self, *arguments, playbook="site.yml", script=None, **env):
        if script is not None:
            arguments += ("--commands", self.write("../script.txt", script))
        done = self.call(*self.command(*arguments, playbook=playbook), **env)
        assert not re.search(r"(?m)^Traceback|The probe failed|A rule failed", done.err), done.err
        return done

    def recorded(self):
        """The recording of the latest run that was given no --record."""
        kept = (self.home / ".local/state/pbdebug/recordings").glob("*.pbd")
        return opened(max(kept, key=lambda path: path.stat().st_mtime_ns))

    def plain(self, *arguments, engine="vanilla", playbook="site.yml", **env):
        """ansible-playbook alone."""
        env.update(self.mitogen_settings if engine == "mitogen" else {})
        return self.call(
            self.environment / "bin/ansible-playbook",
            playbook,
            "-i",
            "inventory.yml",
            *arguments,
            **env,
        )

    @property
    def mitogen_settings(self):
        plugins = next(
            self.environment.glob("lib/*/site-packages/ansible_mitogen/plugins/strategy")
        )
        return {"ANSIBLE_STRATEGY": "mitogen_linear", "ANSIBLE_STRATEGY_PLUGINS": str(plugins)}

    def encrypt(self, text, name=None):
        """Vault text under vault-pass.txt: a whole file, or with `name`, one inline value."""
        self.write("../vault-pass.txt", "Canary-vault-password\n")
        vault = [self.environment / "bin/ansible-vault"]
        vault += ["encrypt_string", "--stdin-name", name] if name else ["encrypt", "--output", "-"]
        done = self.call(*vault, "--vault-password-file", "../vault-pass.txt", stdin=text)
        assert done.code == 0, done.err
        return done.out.rstrip() + "\n"

    def lines(self, name):
        """What tasks have appended to a file in the scratch folder."""
        path = self.scratch / name
        return path.read_text().split() if path.exists() else []


def opened(path):
    return RecordedSession.open(path)


def contents(path, with_key=True):
    """A file's bytes, and what can be unpacked from them. Without the key, what a stranger gets."""
    data = path.read_bytes()
    if data.startswith(b"SQLite format 3"):
        with contextlib.closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as database:
            tables = [name for (name,) in database.execute("SELECT tbl_name FROM sqlite_master")]
            rows = [
                row for name in set(tables) for row in database.execute(f"SELECT * FROM {name}")
            ]
            grants = sealing.grants(database) if "seal" in tables and with_key else []
            blobs = [value for row in rows for value in row if isinstance(value, bytes)]
        key = keyring().open(grants)
        assert key or not grants, "it is sealed to another key"
        for blob in blobs:
            with contextlib.suppress(ValueError, zlib.error):  # a digest, or sealed
                data += b"\n" + Codec(key).unpack(blob)
    elif data.startswith(b'{"t": "pbdebug"') and with_key:
        data += json.dumps(list(spools.find(path, may_be_cut=True)[0].events())).encode()
    return data


def leaks(project, pattern, with_key=True):
    """Every match in every file that a run can have left, with the text around it."""
    folders = [project.home, project.tmp]
    paths = [
        *project.root.glob("*.pbd*"),
        *(path for folder in folders for path in folder.rglob("*")),
    ]
    around = re.compile(rb"(?s).{0,60}(?:%s).{0,30}" % pattern.encode())
    found = re.compile(pattern.encode())
    files = {path: contents(path, with_key) for path in paths if path.is_file()}
    return [
        (path.name, hit)
        for path, data in files.items()
        if found.search(data)
        for hit in around.findall(data)
    ]
