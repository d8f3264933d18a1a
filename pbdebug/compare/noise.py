"""What differs between any two runs and means nothing. Each mask is as narrow as it can be."""

from __future__ import annotations

import datetime
import re
from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

from pbdebug.model import Run
from pbdebug.model.text import without_tokens
from pbdebug.probe.terms import TOKEN

_RANDOM = re.compile(
    r"ansible-tmp-[\d.-]+|ansible_mitogen_(?:action|runner)_\w+|ansible-local-\w+(?:/tmp\w{8})?"
    r"|ansible-moduletmp-[\w.-]+|ansible_[\w.]+_payload_\w{8}|(?<=/ansible\.)\w{8}|(?<=/\.ansible_tmp)\w{8}"
    r"|(?<=\.)\d+(?=\.\d{4}-\d\d-\d\d@)"  # the process id in a backup file's name
    r"|(?<=B in )(?:\d+(?:h|min|s) )+\([\d.,]+ [kMG]?B/s\)"  # how fast apt has fetched
)
_SSH_CHATTER = re.compile(
    r"(?:Shared c|C)onnection to \S+ closed\.\r?\n?|Warning: Permanently added [^\n]*\n?"
)
_TIME = re.compile(
    r"(?:\b[A-Z][a-z]{2},? (?:[A-Z][a-z]{2} +\d+|\d+ [A-Z][a-z]{2} \d{4}) )?(?<![\d:])(\d\d):(\d\d):(\d\d)(?:[.,]\d+)?(?![\d:])"
)
_EPOCH = re.compile(r"(?<![\d.])(\d{10})(?:\d{3}|\d{6}|\d{9})?(?:\.\d+)?(?!\d)")
_DATE = re.compile(r"(?<!\d)(\d{4})-?(\d\d)-?(\d\d)(?:T\d{6,12})?(?!\d)")
_DAY = 86400

#: Noise in a task's result, but not in the user's own data.
_BOOKKEEPING = frozenset(
    {"ansible_job_id", "invocation", "exception", "attempts", "elapsed", "_original_basename"}
)
#: These change with whatever is put in a folder, and each engine puts its own files in /tmp.
_OF_A_FOLDER = ("nlink", "size", "blocks")
#: Key, to a key that must stand beside it for it to be noise.
_BESIDE = {
    **dict.fromkeys(("start", "end"), "delta"),
    "delta": "start",
    "stop": "delta",
    **dict.fromkeys(("atime", "mtime", "ctime", "inode", "version", "birthtime"), "inode"),
    **dict.fromkeys(
        ("size_available", "block_available", "block_used", "inode_available", "inode_used"),
        "mount",
    ),
    "date": "status",  # of an HTTP response
}
_FACTS = re.compile(
    r"(?:^|[._])(?:date_time\.(?!tz)\w+|uptime_seconds|memfree_mb|swapfree_mb|loadavg"
    r"|memory_mb\.(?:nocache|\w+\.(?:free|used|cached))"
    r"|python\.executable"  # one Python has many names, and the interpreter rules compare those
    r"|env\.(?:SSH_CLIENT|SSH_CONNECTION|SSH_TTY|SSH_AUTH_SOCK|_|XDG_SESSION_ID|SUDO_COMMAND|SUDO_TTY))$"
)
_TOUCHED = re.compile(r"diff\.(?:before|after)\.[am]time$")
_UNORDERED = re.compile(
    r"(?:^|[._])(?:interfaces|all_ipv[46]_addresses|ipv[46]|virtualization_tech_\w+|locally_reachable_ips\.\w+)$"
)
_STAGED = re.compile(r"(?=/)\S*/ansible(?:-tmp-[\d.-]+|_mitogen_action_\w+)/\S*")
#: The commonest noise of `_BESIDE`, as `command` and `stat` write it in JSON.
_CLOCKS = re.compile(
    r',"(?:start":"[\d :.-]+","end":"[\d :.-]+","delta":"[\d:.]+"'
    r'|inode":\d+(,"dev":\d+,"nlink":\d+),"atime":[\d.]+,"mtime":[\d.]+,"ctime":[\d.]+)'
)


def without_clocks(document: str) -> list[str | None]:
    """Where this is equal for the JSON of two results, they need not be parsed to compare them."""
    return _CLOCKS.split(document)


class Window(NamedTuple):
    """When a side ran, in seconds since the epoch."""

    start: float
    end: float

    @classmethod
    def of(cls, run: Run) -> Window:
        return cls(run.started, run.ended or run.started + 3600)


class Noise:
    def __init__(self, same_run: bool) -> None:
        self.windows = (Window(0, 0), Window(0, 0))
        self._same_run = same_run
        #: For two runs: whether one user's key has made the masking tokens of both.
        self.same_tokens = False
        #: Keys of a result that mean nothing in this comparison.
        self.ignored: tuple[str, ...] = ()
        #: For each host: the pairs of random text met so far, such as two job ids.
        self._pairs: dict[int, dict[str, str]] = {}

    def learn(self, host: int, module: str, first: Any, second: Any) -> None:
        """Remember random values, so that they are noise where later tasks repeat them."""
        if isinstance(first, dict) and isinstance(second, dict):
            for key in ("ansible_job_id", "path" if module == "tempfile" else ""):
                if isinstance(first.get(key), str) and isinstance(second.get(key), str):
                    own = [value[key].rpartition("/")[2] for value in (first, second)]
                    self._pairs.setdefault(host, {})[own[1]] = own[0]

    def is_key(self, module: str, path: str, key: str, *holders: Mapping[str, Any]) -> bool:
        first, second = holders
        if path in self.ignored:
            return True
        if key in _BESIDE and (_BESIDE[key] in first or _BESIDE[key] in second):
            return True
        if key in _BOOKKEEPING:  # a result is at the top, or has been registered and passed on
            return "changed" in first or "changed" in second if path != key else module != "debug"
        if key in _OF_A_FOLDER:
            return all(h.get("isdir") or h.get("state") == "directory" for h in holders)
        if key == "results_file":  # Mitogen names none
            return not all(key in holder for holder in holders)
        if key == "discovered_interpreter_python":
            return True
        own = path.removeprefix("ansible_facts.") if module == "set_fact" else path
        return bool(("ansible_" in own and _FACTS.search(path)) or _TOUCHED.search(path))

    def is_unordered(self, path: str) -> bool:
        return bool(_UNORDERED.search(path))

    def same_text(self, host: int, first: str, second: str) -> bool:
        if _STAGED.fullmatch(first) and _STAGED.fullmatch(second):
            return True  # a file on its way to the target: each engine stages it elsewhere
        if not all(map(self._same_secret, TOKEN.findall(first), TOKEN.findall(second))):
            return False
        for theirs, ours in self._pairs.get(host, {}).items():
            second = second.replace(theirs, ours)
        first, second = self._scrub(first, self.windows[0]), self._scrub(second, self.windows[1])
        return first == second or (
            _TIME.sub("", first) == _TIME.sub("", second) and self._same_clock(first, second)
        )

    def _same_secret(self, first: str, second: str) -> bool:
        """Between runs, one with no variable's name may hide noise, such as the time in an output."""
        comparable = self._same_run or (self.same_tokens and "_" in first and "_" in second)
        return not comparable or first[-7:] == second[-7:]

    def with_comparable_keys(self, mapping: dict[str, Any]) -> dict[str, Any]:
        """Between runs, keys that are secrets are paired by their order."""
        if not any("<secret:" in key for key in mapping):
            return mapping
        found: dict[str, Any] = {}
        seen: Counter[str] = Counter()
        for key, value in mapping.items():
            digests = TOKEN.sub(lambda token: f"<secret:{token[0][-7:]}", key)
            seen[name := digests if self._same_run else without_tokens(key)] += 1
            found[name if seen[name] == 1 else f"{name} #{seen[name]}"] = value
        return found

    def _scrub(self, text: str, window: Window) -> str:
        def epoch(found: re.Match[str]) -> str:
            return "<now>" if window.start - 60 <= int(found[1]) <= window.end + 60 else found[0]

        def date(found: re.Match[str]) -> str:
            try:
                day = datetime.datetime(*map(int, found.groups()), tzinfo=datetime.UTC).timestamp()  # type: ignore[misc,arg-type]
            except ValueError:
                return found[0]
            return (
                "<today>"
                if window.start - 1.6 * _DAY <= day <= window.end + 0.6 * _DAY
                else found[0]
            )

        text = _DATE.sub(date, _EPOCH.sub(epoch, _RANDOM.sub("*", _SSH_CHATTER.sub("", text))))
        return without_tokens(text)

    def _same_clock(self, first: str, second: str) -> bool:
        """Two times of day are one clock's if they lie as far apart as the runs: zones still show."""
        gap = self.windows[1].start - self.windows[0].start
        slack = max(window.end - window.start for window in self.windows) + 60
        for one, other in zip(_TIME.findall(first), _TIME.findall(second), strict=False):
            apart = sum(
                (int(b) - int(a)) * unit
                for a, b, unit in zip(one, other, (3600, 60, 1), strict=True)
            )
            if one != other and abs((apart - gap + _DAY / 2) % _DAY - _DAY / 2) > slack:
                return False
        return True
