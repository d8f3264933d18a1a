"""A real sshd on loopback, and the accounts that it serves."""

import contextlib
import os
import pwd
import shutil
import socket
import subprocess
import textwrap
from pathlib import Path

from lab.basics import lacking, until

#: Made by .ci/accounts: with passwordless sudo, with nothing, and with a password for both.
ALICE, BOB, CAROL = "pbdtest_alice", "pbdtest_bob", "pbdtest_carol"
#: An account that does not exist, for a test to make. Each pytest worker has its own.
SPARE = f"pbdtest_spare{os.getpid()}"
CAROLS_PASSWORD = "Canary-carol-7391"


def free_ports():
    with socket.socket() as first, socket.socket() as second:
        first.bind(("127.0.0.1", 0))
        second.bind(("127.0.0.1", 0))
        return first.getsockname()[1], second.getsockname()[1]


def has_accounts():
    names = {account.pw_name for account in pwd.getpwall()}
    return (
        os.geteuid() == 0
        and {ALICE, BOB, CAROL} <= names
        and Path("/etc/sudoers.d/pbdtest").exists()
    )


@contextlib.contextmanager
def sshd(folder):
    """Serves the test accounts where they exist, and otherwise only whoever runs the tests."""
    program = shutil.which("sshd", path=f"/usr/sbin:/usr/local/sbin:{os.environ['PATH']}")
    if not (program and shutil.which("ssh") and Path("/usr/bin/python3").exists()):
        lacking("needs sshd, ssh and /usr/bin/python3: apt install openssh-server python3")
    if os.geteuid() == 0 and not Path("/run/sshd").is_dir():
        lacking("as root, sshd needs a folder: mkdir /run/sshd")
    user = ALICE if has_accounts() else pwd.getpwuid(os.getuid()).pw_name
    for key in ("host", "id"):
        subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", folder / key], check=True)
    port, port2 = free_ports()
    settings = f"""\
        ListenAddress 127.0.0.1:{port}
        ListenAddress 127.0.0.2:{port}
        ListenAddress 127.0.0.1:{port2}
        HostKey {folder}/host
        PidFile {folder}/pid
        AuthorizedKeysFile {folder}/id.pub
        AllowUsers {user} {BOB} {CAROL}
        StrictModes no
        UsePAM no
        MaxStartups 100
        PasswordAuthentication no
        Subsystem sftp internal-sftp
        Match User {CAROL}
            PasswordAuthentication yes
            PubkeyAuthentication no
    """
    (folder / "sshd_config").write_text(textwrap.dedent(settings))
    (folder / "ssh_config").write_text(f"Port {port}\nUserKnownHostsFile {folder}/known_hosts\n")
    (folder / "known_hosts").write_text("* " + (folder / "host.pub").read_text())
    server = subprocess.Popen([program, "-Df", folder / "sshd_config", "-E", folder / "log"])
    try:
        until(lambda: (folder / "pid").exists() or server.poll() is not None)
        assert server.poll() is None, (folder / "log").read_text()
        yield {
            "PORT": str(port),
            "PORT2": str(port2),
            "USER": user,
            "USER2": BOB,
            "SPARE": SPARE,
            "KEY": f"{folder}/id",
            "SSH_CONFIG": f"{folder}/ssh_config",
        }
    finally:
        server.terminate()
        server.wait()
