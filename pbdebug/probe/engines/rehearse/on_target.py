"""Sent to the host as text, and run in the process that runs modules. It needs Python 3.6."""

import copy
import grp
import importlib.machinery
import json
import os
import pwd
import resource
import shlex
import stat
import sys
import time
import types

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

_MOST_READ = 1 << 24


def look(text: str) -> str:
    ask = json.loads(text)
    for account in ask["leaving"]:
        _wait_until_gone(account)
    started, env = _started(), _environment(ask)
    cwd = ask["cwd"] or _try(os.getcwd) or "(removed)"
    me = _try(pwd.getpwuid, os.geteuid())
    state = {
        "user": f"{me.pw_name} ({me.pw_uid})" if me else str(os.geteuid()),
        "groups": _group_names([os.getegid(), *os.getgroups()]),
        "groups on record": me and _group_names(os.getgrouplist(me.pw_name, me.pw_gid)),
        "cwd": cwd,
        "umask": _umask(),
        "locale": env.get("LC_ALL") or env.get("LANG") or "C",
        "python": os.path.realpath(sys.prefix if sys.prefix != sys.base_prefix else sys.executable),
        "sys.path": ":".join(filter(None, sys.path)),
        "temp": ask["temp"] and os.path.expanduser(os.path.expandvars(ask["temp"])),
        "host name": _host_name(),
        "limits": f"{resource.getrlimit(resource.RLIMIT_NOFILE)[0]} open files",
        "cpus": _try(lambda: str(len(os.sched_getaffinity(0)))),
        "unparsed file": _unparsed("~/.pam_environment") or _unparsed("/etc/environment"),
        "fetched size": ask["fetch"] and _try(_wrong_size, ask["fetch"]),
    }
    if not ask["module"]:  # Mitogen gives a raw command to the account's login shell
        shell = me.pw_shell if me and ask["mitogen"] else ""
        refuses = shell and (
            shell.endswith(("/nologin", "/false")) or not os.access(shell, os.X_OK)
        )
        state["shell"] = shell if refuses else "one that runs commands"
    # Vanilla makes the folder whenever it needs it.
    state["temp exists"] = "no" if ask["mitogen"] and not os.path.isdir(ask["temp"]) else "yes"
    for name in ask["variables"]:
        state["env." + name] = env.get(name, "(not set)")
    for name in ask["programs"]:
        state["program." + name] = _program(name, env.get("PATH", os.defpath))
    for name in ask["imports"]:
        state["import." + name] = _try(_library, name)
    for name in ask["files"]:
        state["file." + name] = "present" if os.path.lexists(os.path.join(cwd, name)) else "missing"
    _try(_remove_at_exit, ask["made"])
    return json.dumps(
        {
            "state": {key: value for key, value in state.items() if value},
            "paths": {path: _path(os.path.expanduser(path)) for path in ask["paths"]},
            "age": started and round(time.time() - started, 1),
            "account": me and [me.pw_name, me.pw_uid, me.pw_dir],
            "absent": _absent(os.path.expanduser(os.path.expandvars(ask["would_make"]))),
        }
    )


def _try(call: "Callable[..., Any]", *arguments: "Any") -> "Any":
    try:
        return call(*arguments)
    except Exception:
        return None


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read(_MOST_READ)


def _started() -> "float | None":
    try:
        ticks = int(_read("/proc/self/stat").rpartition(b")")[2].split()[19])
        uptime = float(_read("/proc/uptime").split()[0])
    except (OSError, ValueError, IndexError):
        return None
    return time.time() - max(uptime - ticks / os.sysconf("SC_CLK_TCK"), 0)


def _environment(ask: "Any") -> "dict[str, str]":
    """As a module would find it: Mitogen first reads the environment files again."""
    runner, before = sys.modules.get("ansible_mitogen.runner"), dict(os.environ)
    for name in ("_pam_env_watcher", "_etc_env_watcher") if runner and ask["module"] else ():
        watcher = copy.copy(getattr(runner, name))
        watcher._keys = list(watcher._keys)
        _try(watcher.check)
    found = dict(os.environ)
    if found != before:
        os.environ.clear()
        os.environ.update(before)
    found.update(ask["environment"])
    return {name: value for name, value in found.items() if value is not None}


def _group_names(numbers: "list[int]") -> str:
    groups = {number: _try(grp.getgrgid, number) for number in numbers}
    return " ".join(sorted(group.gr_name if group else str(n) for n, group in groups.items()))


def _umask() -> str:
    mask = os.umask(0o077)
    os.umask(mask)
    return f"{mask:04o}"


def _host_name() -> str:
    """`platform` keeps its first answer, and asking it would make that this one."""
    kept = getattr(sys.modules.get("platform"), "_uname_cache", None)
    return str(kept.node) if kept else os.uname()[1]


def _unparsed(path: str) -> "str | None":
    for line in (_try(_read, os.path.expanduser(path)) or b"").splitlines():
        try:
            shlex.split(line.decode("latin-1"), comments=True)
        except ValueError as error:
            return f"{path}: {error}"
    return None


def _wrong_size(path: str) -> "str | None":
    status = os.stat(path)
    if not stat.S_ISREG(status.st_mode) or status.st_size >= _MOST_READ:
        return None
    read = len(_read(path))
    return (
        None
        if read == status.st_size
        else f"stat gives {status.st_size} bytes for {path}, and reading gives {read}"
    )


def _program(name: str, path: str) -> str:
    found = (os.path.join(folder, name) for folder in path.split(":"))
    return next((os.path.realpath(each) for each in found if os.access(each, os.X_OK)), "missing")


def _library(name: str) -> str:
    """A process that has imported it before keeps that copy, whatever is on disk now."""
    spec = importlib.machinery.PathFinder.find_spec(name)
    if spec is None:
        return "missing"
    if not spec.origin or not os.path.exists(spec.origin):
        return "a namespace package"
    written = time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(os.stat(spec.origin).st_mtime))
    seen = vars(sys.modules.setdefault("_pbdebug_seen", types.ModuleType("_pbdebug_seen")))
    return str(seen.setdefault(name, f"{spec.origin}, written {written}"))


def _path(path: str) -> str:
    status = _try(os.lstat, path)
    if status is None:
        return "missing"
    if stat.S_ISDIR(status.st_mode):
        return "a folder"
    return f"a file of {status.st_size} bytes" if stat.S_ISREG(status.st_mode) else "present"


def _absent(folder: str) -> "list[str]":
    """The folder and those above it that do not exist, deepest first."""
    found = []
    while os.path.isabs(folder) and not os.path.lexists(folder):
        found.append(folder)
        folder = os.path.dirname(folder)
    return found


def _remove_at_exit(folders: "list[str]") -> None:
    """Mitogen's broker also shuts down when the controller is killed."""
    if folders:
        broker = sys.modules["ansible_mitogen.target"]._fork_parent.router.broker
        sys.modules["mitogen.core"].listen(
            broker, "shutdown", lambda: [_try(os.rmdir, folder) for folder in folders]
        )


def _wait_until_gone(uid: int) -> None:
    def is_theirs(folder: str) -> bool:
        return os.stat(folder).st_uid == uid and b"(mitogen:" in _read(folder + "/cmdline")

    for _ in range(100):
        names = filter(str.isdigit, _try(os.listdir, "/proc") or ())
        if not any(_try(is_theirs, "/proc/" + name) for name in names):
            return
        time.sleep(0.05)
