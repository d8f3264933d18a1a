"""The script that ansible-runner starts. It stands where a shell would, above ansible-playbook.

ansible-runner writes its command line and environment to disk, and edits the environment. So it is
given only this script, which fetches the real ones over the socket. It also keeps the terminal's
hang-up from reaching Ansible, so that a running task can end when pbdebug is killed.

Ansible waits for this script, and importing json, signal and socket would treble its time. So it
uses their C modules, and reads its job with marshal: pbdebug runs it on its own Python.
"""

import _signal as signal  # type: ignore[import-not-found]
import _socket
import fcntl
import marshal
import os
import sys
import termios


def _feed(number: int, data: bytes) -> None:
    """Make descriptor `number` a pipe that holds `data`."""
    read, write = os.pipe()
    if os.fork() == 0:
        try:
            os.close(read)
            while data:
                data = data[os.write(write, data) :]
        finally:
            os._exit(0)
    os.close(write)
    if read != number:
        os.dup2(read, number)
        os.close(read)
    os.set_inheritable(number, True)


def _become_ansible(job: dict) -> None:  # type: ignore[type-arg]
    os.setpgid(0, 0)
    if job["terminal"]:
        os.tcsetpgrp(1, os.getpid())
    else:  # so that ssh cannot wait on a question that nobody sees
        fcntl.ioctl(1, termios.TIOCNOTTY)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for number, data in job["inputs"].items():
        _feed(number, data)
    for each in (signal.SIGHUP, signal.SIGTTOU, signal.SIGPIPE, signal.SIGINT, signal.SIGXFSZ):
        signal.signal(each, signal.SIG_DFL)
    os.chdir(job["cwd"])
    os.execve(job["command"][0], job["command"], job["env"])


def main(path: str, side: int) -> None:
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.signal(signal.SIGTTOU, signal.SIG_IGN)
    link = _socket.socket(_socket.AF_UNIX)
    link.connect(path)
    link.sendall(b'{"t": "starter", "side": %d}\n' % side)
    with open(link.detach(), "rb") as replies:
        job = marshal.load(replies)
    child = os.fork()
    if child == 0:
        try:
            _become_ansible(job)
        except OSError as error:
            print(f"ERROR! Cannot run {job['command'][0]}: {error.strerror}", flush=True)
        os._exit(127)
    os.write(1, f"{job['marker']} started {child}\n".encode())
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    try:
        os.tcsetpgrp(1, os.getpid())  # or our exit would hang up what local tasks left running
        os.write(1, f"{job['marker']} exited {status}\n".encode())
    except OSError:
        pass  # pbdebug has gone


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
