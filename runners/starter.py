"""The script that ansible-runner starts. It stands where a shell would, above ansible-playbook.

ansible-runner writes its command line and environment to disk, edits the environment and closes
every descriptor. So it is given only this script, which fetches the real ones over the socket. It
also keeps a terminal's hang-up from reaching Ansible, so that a running task can end when pbdebug
is killed.

Ansible waits for this script, and importing json, signal and socket would treble its time. So it
uses their C modules, and reads its job with marshal: pbdebug runs it on its own Python.
"""

import _signal as signal  # type: ignore[import-not-found]
import _socket
import fcntl
import marshal
import os
import select
import sys
import termios

#: In `job["descriptors"]`, the two ends of the terminal, which have no number in Ansible.
_OURS, _THEIRS = -1, -2
_MOST_DESCRIPTORS = 250


def _fetch(path: str, side: int) -> tuple[dict, dict[int, int]]:  # type: ignore[type-arg]
    link = _socket.socket(_socket.AF_UNIX)
    link.connect(path)
    link.sendall(b'{"t": "starter", "side": %d}\n' % side)
    extra = link.recvmsg(1, _socket.CMSG_SPACE(4 * _MOST_DESCRIPTORS))[1]
    with open(link.detach(), "rb") as replies:
        job = marshal.load(replies)
    received = memoryview(b"".join(data for _, _, data in extra)).cast("i")
    return job, dict(zip(job["descriptors"], received, strict=True))


def _become_ansible(job: dict, given: dict[int, int]) -> None:  # type: ignore[type-arg]
    os.setpgid(0, 0)
    if _THEIRS in given:
        os.tcsetpgrp(given[_THEIRS], os.getpid())
    # Out of the way first, as one may have arrived under the number that another needs.
    above = max(*given, *given.values(), 2) + 1
    moved = {n: fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, above) for n, fd in given.items() if n >= 0}
    for each in set(given.values()):
        os.close(each)
    for number, each in moved.items():
        os.dup2(each, number)
    for each in (signal.SIGHUP, signal.SIGTTOU, signal.SIGPIPE, signal.SIGINT, signal.SIGXFSZ):
        signal.signal(each, signal.SIG_DFL)
    os.chdir(job["cwd"])
    os.execve(job["command"][0], job["command"], job["env"])


def _copy_errors(errors: int, terminal: int, child: int) -> int:
    """Wait for Ansible. An unfinished line on its stderr is a prompt, and goes on the terminal."""
    rest = b""
    while True:
        if not select.select([errors], [], [], 0.2)[0]:
            os.write(terminal, rest)
            rest = b""
            ended, status = os.waitpid(child, os.WNOHANG)  # an agent may keep the pipe open
            if ended:
                return status
        elif data := os.read(errors, 1 << 16):
            lines, newline, rest = (rest + data).rpartition(b"\n")
            _say(lines + newline)
        else:
            _say(rest)
            return os.waitpid(child, 0)[1]


def _say(data: bytes) -> None:
    try:
        while data:
            data = data[os.write(1, data) :]
    except OSError:
        pass  # pbdebug has gone


def _supervise(job: dict, given: dict[int, int]) -> None:  # type: ignore[type-arg]
    os.setsid()  # leaves ansible-runner's terminal, on which nobody would see a question
    terminal = given.get(_THEIRS)
    if terminal is not None:
        fcntl.ioctl(terminal, termios.TIOCSCTTY, 0)
        errors, given[2] = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            _become_ansible(job, given)
        except OSError as error:
            print(f"ERROR! Cannot run {job['command'][0]}: {error.strerror}", flush=True)
        os._exit(127)
    for number, each in given.items():
        if number >= 0:
            os.close(each)
    _say(f"{job['marker']} started {child}\n".encode())
    if terminal is None:
        status = os.waitpid(child, 0)[1]
    else:
        status = _copy_errors(errors, terminal, child)
        os.tcsetpgrp(terminal, os.getpid())  # or our exit would hang up what tasks left running
    _say(f"{job['marker']} exited {os.waitstatus_to_exitcode(status)}\n".encode())


def main(path: str, side: int) -> None:
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.signal(signal.SIGTTOU, signal.SIG_IGN)
    job, given = _fetch(path, side)
    if os.fork() == 0:  # a session's leader cannot start another
        _supervise(job, given)
        os._exit(0)
    for each in given.values():
        os.close(each)
    os.wait()


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
