"""Says in a few lines why an ansible-playbook ended before its play did."""

from __future__ import annotations

import re
import signal
from collections.abc import Mapping, Sequence

_ERROR = re.compile(r"ERROR!|\[ERROR\]|ERROR:|Traceback \(most|\S*(?:ansible-)?playbook\S*: error:")
_EFFECTS = {
    "stepping": "pausing",
    "masking": "masking secrets",
    "connection": "the Connection pane",
    "payload": "the Payload types pane",
    "async": "the Async paths pane",
    "shadow": "prediction",
    "prompts": "prompts",
    "variables": "the files of variables",
    "twin": "keeping twin sides apart",
}


def from_output(lines: Sequence[str], rc: int | None) -> str | None:
    if rc is not None and rc < 0:
        return f"ansible-playbook was killed by {signal.Signals(-rc).name}."
    starts = [number for number, line in enumerate(lines) if _ERROR.match(line)]
    if not starts:
        return "\n".join(lines[-15:]).strip() or (
            f"ansible-playbook exited with status {rc}." if rc else None
        )
    first = lines[starts[-1]]
    if "--pbdebug-probe" in first:
        return "pbdebug's probe did not load, so nothing was run. This Ansible's Python ignores PYTHONPATH (-I or -E), or a wrapper resets it."
    if ": error:" in first:  # the whole of --help follows
        return first
    text = "\n".join(lines[starts[-1] :][:30]).partition("\nthe full traceback was")[0]
    return re.sub(r"\n{3,}", "\n\n", text).strip()


def unavailable(missing: Mapping[str, Sequence[str]]) -> dict[str, str]:
    return {
        _EFFECTS.get(feature, feature): "this version has no "
        + ", ".join(target.replace(":", ".") for target in targets[:3])
        for feature, targets in missing.items()
    }


def refusal(missing: Mapping[str, Sequence[str]], core: str | None) -> str | None:
    essential = unavailable(
        {name: missing[name] for name in ("stepping", "masking") if name in missing}
    )
    reasons = "; ".join(f"{effect} cannot work, as {why}" for effect, why in essential.items())
    return f"Nothing was run. On ansible-core {core}, {reasons}." if reasons else None
