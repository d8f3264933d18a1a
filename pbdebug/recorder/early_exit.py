"""Says in a few lines why an ansible-playbook ended before its play did."""

from __future__ import annotations

import re
import signal
from collections.abc import Iterable, Mapping, Sequence

from pbdebug.runners.messages import PROBE_MARK

NO_PROBE = "pbdebug's probe did not load, so nothing was run. Does a wrapper around ansible-playbook reset the environment? Name the real one with --ansible."
_ERROR = re.compile(r"ERROR!|\[ERROR\]|ERROR:|Traceback \(most|\S*(?:ansible-)?playbook\S*: error:")
_EFFECTS = {
    "stepping": "pausing",
    "masking": "masking secrets",
    "connection": "the Connection pane",
    "payload": "the Payload types pane",
    "async": "the Async paths pane",
    "data flow": "recording what tasks read",
    "prompts": "prompts",
    "variables": "the files of variables",
    "tape": "resume and replay",
    "twin": "keeping twin sides apart",
}


def lacked_probe(lines: Iterable[str]) -> bool:
    # Before 2.19, Ansible wraps its errors, also in the middle of a word.
    return PROBE_MARK in "".join(line.strip() for line in lines)


def from_output(lines: Sequence[str], rc: int) -> str:
    if rc < 0:
        return f"ansible-playbook was killed by {signal.Signals(-rc).name}."
    starts = [number for number, line in enumerate(lines) if _ERROR.match(line)]
    if not starts:
        return "\n".join(lines[-15:]).strip() or f"ansible-playbook exited with status {rc}."
    if ": error:" in lines[starts[-1]]:  # the whole of --help follows
        return lines[starts[-1]]
    text = "\n".join(lines[starts[-1] :][:30]).partition("\nthe full traceback was")[0]
    return re.sub(r"\n{3,}", "\n\n", text).strip()


def unavailable(missing: Mapping[str, Sequence[str]]) -> dict[str, str]:
    return {
        _EFFECTS.get(feature, feature): "this version has no "
        + ", ".join(target.replace(":", ".") for target in targets[:3])
        for feature, targets in missing.items()
    }


def refusal(missing: Mapping[str, Sequence[str]], core: str | None, replays: bool) -> str | None:
    essential = unavailable(
        {
            name: missing[name]
            for name in ("stepping", "masking", *(["tape"] if replays else []))
            if name in missing
        }
    )
    reasons = "; ".join(f"{effect} cannot work, as {why}" for effect, why in essential.items())
    return f"Nothing was run. On ansible-core {core}, {reasons}." if reasons else None
