"""Which settings of its process a task depends on, read from its arguments."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from ...describe import modules
from ...secrets.walking import leaves

#: Looked at for every task, and shown in clear. Any other variable's value is masked.
PLAIN_VARIABLES = ("PATH", "HOME", "SHELL", "TMPDIR", "TZ", "LANG", "PYTHONPATH")
#: The shell, the terminal or sudo sets these anew for each command.
_OF_THE_SESSION = re.compile(
    r"SSH_\w+|SUDO_COMMAND|TERM|SHLVL|OLDPWD|PWD|RANDOM|PPID|MAIL|XDG_\w+|_"
)
_PATH_ARGUMENTS = ("path", "paths", "dest", "chdir", "creates", "removes", "virtualenv")
_MAKE_FILES = (
    "copy",
    "template",
    "file",
    "lineinfile",
    "blockinfile",
    "get_url",
    "unarchive",
    "git",
)
_FACTS = ("setup", "gather_facts")
_MOST = 12


class ProcessDependencies(NamedTuple):
    #: Keys of the state.
    keys: list[str]
    variables: list[str]
    programs: list[str]
    imports: list[str]
    #: Relative paths, and absolute ones.
    files: list[str]
    paths: list[str]
    words: list[str]


def _some(found: Any) -> list[str]:
    return list(dict.fromkeys(found))[:_MOST]


def of(task: Any, variables: Any) -> ProcessDependencies:
    name, args = modules.short_name(task), task.args
    module = modules.find(task.action, task)
    imports = _some(modules.libraries(module)) if module else []
    keys = ["user", *(f"import.{each}" for each in imports)]
    command = modules.command_line(task)
    texts = [str(leaf) for _, leaf in leaves(args) if isinstance(leaf, str)]
    words = re.findall(r"[^\s;&|<>()'\"`=]+", command or " ".join(t for t in texts if len(t) < 200))
    named = [str(leaf) for key in _PATH_ARGUMENTS for _, leaf in leaves(args.get(key)) if leaf]
    used = re.findall(r"\$\{?([A-Za-z_]\w*)", " ".join([command, *named]))
    used += re.findall(r"\bprintenv (\w+)", command) + (
        ["TMPDIR"] if name == "tempfile" or "mktemp" in words else []
    )
    used = _some(each for each in used if not _OF_THE_SESSION.fullmatch(each))
    programs = (
        _some(re.findall(r"(?:^|[;&|(\n])\s*([\w.+-]+)(?=\s|$)", command))
        if name != "script"
        else []
    )
    files: list[str] = []
    if command:
        keys += ["groups", "umask", *(["shell"] if name in ("raw", "script") else [])]
        keys += (["limits"] if "ulimit" in words else []) + (
            ["cpus"] if {"nproc", "taskset"} & {*words} else []
        )
        keys += ["locale"] if "locale" in words else []
        keys += ["temp"] if name == "script" and "ansible_remote_tmp" in variables else []
    elif name in _FACTS:
        keys += ["host name", "cpus"]
    elif name in _MAKE_FILES and not args.get("mode") and args.get("state") != "absent":
        keys.append("umask")
    if not (module and module.core):
        keys.append("groups")  # check mode tells nothing of it, as it is not run
    if not (
        _is_anchored(str(args.get("chdir") or "")) or re.search(r"\bcd\s+[\"']?[/~$]", command)
    ):
        own = command if name != "script" else ""  # a script's own path is on the controller
        uses_it = re.search(r"\bpwd\b|\$\{?PWD\b|(?:^|\s)\.\.?/", own)
        written = re.findall(
            r"(?<![-=<])>>?\s*([\w.][\w./-]*)", re.sub(r"'[^']*'|\"[^\"]*\"", "''", own)
        )
        relative = (
            [path for path in named if not _is_anchored(path)] if module and module.core else []
        )
        keys += (
            ["cwd"]
            if uses_it or (name != "command" and written) or (relative and name != "fetch")
            else []
        )
        files = _some(w for w in words[1:] if own and re.fullmatch(r"\.?\w[\w-]*[./][\w./-]+", w))
    keys += [f"env.{each}" for each in used] + [f"program.{each}" for each in programs]
    keys += [f"file.{each}" for each in files]
    paths = _some(word for word in (*named, *words) if word.startswith(("/", "~/")))
    others = _some(word for word in words[bool(command) :] if re.fullmatch(r"\w[\w.@-]+", word))
    return ProcessDependencies(
        keys, [*PLAIN_VARIABLES, *used], programs, imports, files, paths, others
    )


def _is_anchored(path: str) -> bool:
    return path.startswith(("/", "~", "$"))


def hidden(senses: ProcessDependencies) -> ProcessDependencies:
    """For a `no_log` task, whose words must go neither to a command line nor into the recording."""
    keys = [key for key in senses.keys if "." not in key or key.startswith("import.")]
    return ProcessDependencies(keys, list(PLAIN_VARIABLES), [], senses.imports, [], [], [])
