"""What an action would send to a host, and how that differs from what an earlier run sent."""

from __future__ import annotations

import difflib
import hashlib
import hmac
import json
import re
from collections.abc import Iterator
from typing import Any

from ..secrets import no_log, values
from ..secrets.masking import masker
from ..terms import TOKEN, WITH_DIFF, WRITTEN
from . import inputs

Sent = dict[str, Any]
#: In brackets, so that no module's argument can have the name.
CONTENT, ADDRESS, CHECK = "(content)", "(address)", "(check mode)"
#: Characters of a file that are kept. A longer one is known by its digest.
_LONGEST = 100_000
_MOST_LINES = 60
HIDDEN = "<secret:000000>"


def _forbids_diff(task: Any) -> bool:
    """Whether `diff: false` stands on the task, or on the nearest block, role or play that has `diff`."""
    node, above = task, []
    while node is not None:
        above.append(node)
        node = node._parent
    holders = (*above, task._role, getattr(above[-1], "_play", None))
    written = (getattr(each, "_ds", None) for each in holders)
    return not task.diff and any(isinstance(each, dict) and "diff" in each for each in written)


def _content(data: bytes, task: Any) -> str:
    text, private = data.decode("utf-8", "backslashreplace"), _forbids_diff(task)
    if private or len(text) > _LONGEST or "PRIVATE KEY" in text or "\0" in text:
        return "digest " + hashlib.sha256(data).hexdigest()[:16]
    return text


def describe(action: Any, rendered: str | None = None) -> Sent:
    """In clear. For `template`, `rendered` is the file that it has made."""
    task = action._task
    module = str(task.action).rpartition(".")[2]
    found = {
        "cmd" if name == "_raw_params" else name: value
        for name, value in values.plain(task.args, reveal=True).items()
        if value is not None and (name == "_raw_params" or not name.startswith("_"))
    }
    if rendered:
        with open(rendered, "rb") as file:
            found[CONTENT] = _content(file.read(), task)
        found.pop("src", None)
    elif module == "copy" and "content" in found:
        given = found.pop("content")
        text = json.dumps(given) if isinstance(given, (dict, list)) else str(given)
        found[CONTENT] = _content(text.encode("utf-8", "replace"), task)
    for name in WRITTEN.get(module, ()) if _forbids_diff(task) else ():
        if name in found and name != CONTENT:
            found[name] = _content(str(found[name]).encode("utf-8", "replace"), task)
    layers = task.environment if isinstance(task.environment, list) else [task.environment]
    become = getattr(action._connection, "become", None)
    around = {
        "(module)": module,
        "(become user)": become and become.get_option("become_user"),
        "(delegate)": task.delegate_to,
        "(environment)": {
            k: v for each in layers if isinstance(each, dict) for k, v in each.items()
        },
        ADDRESS: action._play_context.remote_addr,
        CHECK: bool(task.check_mode),
        WITH_DIFF: bool(task.diff),
    }
    return {**found, **{k: v for k, v in values.plain(around, reveal=True).items() if v}}


def masked(sent: Sent, action: str, hidden: bool) -> Sent:
    secret = no_log.secret_parameters(action)
    shown: Sent = values.plain({k: v for k, v in sent.items() if k != CONTENT and not hidden})
    if CONTENT in sent and not hidden:
        shown[CONTENT] = masker.mask_source(sent[CONTENT], nearby=True)
    return {
        name: HIDDEN
        if (hidden or name in secret) and name not in (CHECK, WITH_DIFF)
        else shown.get(name, value)
        for name, value in sent.items()
    }


def _as_text(value: Any) -> Any:
    """Versions differ on whether 1 is text."""
    if isinstance(value, dict):
        return {key: _as_text(each) for key, each in value.items()}
    return list(map(_as_text, value)) if isinstance(value, list) else str(value)


def digest(value: Any) -> str:
    """Keyed with the user's key, so that nobody else can test a guess against it."""
    text = json.dumps(_as_text(value), sort_keys=True)
    return hmac.digest(masker.key, b"sent " + text.encode(), "sha256")[:8].hex()


def digests(clear: Sent, shown: Sent) -> dict[str, str] | None:
    found = {name: digest(value) for name, value in clear.items() if shown[name] != value}
    return {"": digest(""), **found} if found else None


def alike(old: Any, new: Any, exact: bool = False) -> bool:
    """A token in `old` stands for any text. Versions differ on whether 1 is text, so that is no change."""
    if isinstance(old, str) and TOKEN.fullmatch(old):
        return new is not None
    if isinstance(old, dict) and isinstance(new, dict):
        pairs = zip(old.items(), new.items())
        if old.keys() == new.keys():
            return all(alike(value, new[key], key == "mode") for key, value in old.items())
        return len(old) == len(new) and all(alike(list(a), list(b)) for a, b in pairs)
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(alike, old, new))
    if isinstance(old, str) and "<secret:" in old:
        return _fits(TOKEN.split(old), str(new))
    return bool(old == new) or (not exact and None not in (old, new) and str(old) == str(new))


def _fits(parts: list[str], text: str) -> bool:
    """Whether the text is these parts with anything between them. A quoted value loses its quotes when masked."""
    if len(parts) == 1:
        return parts[0] == text
    if not text.startswith(parts[0]):
        return False
    at = len(parts[0])
    for part in parts[1:-1]:
        if (at := text.find(part, at + 1)) < 0:
            return False
        at += len(part)
    return text.endswith(parts[-1]) and len(text) - len(parts[-1]) > at


def differing(old: Sent, new: Sent, ignored: tuple[str, ...]) -> list[str]:
    names = [name for name in {**old, **new} if name not in (*ignored, WITH_DIFF)]
    return [name for name in names if not _same(name, old.get(name), new.get(name))]


def _same(name: str, old: Any, new: Any) -> bool:
    if name != CONTENT or not (isinstance(old, str) and isinstance(new, str)):
        return alike(old, new, name == "mode")
    # Line by line where it can be, or a token could stand for lines that were added after it.
    before, after = old.split("\n"), new.split("\n")
    if len(before) == len(after):
        return alike(before, after)
    return TOKEN.sub("", old) == TOKEN.sub("", masker.mask_source(new, nearby=True))


def lines(names: list[str], old: Sent, new: Sent) -> list[str]:
    """Of two that are masked."""

    def every() -> Iterator[str]:
        for name in names:
            before, after = old.get(name), new.get(name)
            if inputs.is_file(name):
                yield f"{name.strip('()')}: it has changed"
            elif name in WRITTEN.get(new.get("(module)", ""), ()) and not new.get(WITH_DIFF):
                yield f"{name.strip('()')}: it has changed, and --diff shows how"
            elif name == CONTENT:
                texts = (
                    re.sub(TOKEN, "<secret>", str(each or "")).splitlines()
                    for each in (before, after)
                )
                yield from difflib.unified_diff(
                    next(texts), next(texts), "recorded", "now", lineterm="", n=1
                )
            else:
                shown = (json.dumps(each, ensure_ascii=False)[:1000] for each in (before, after))
                yield f"{name.strip('()')}: {' -> '.join(shown)}"

    found = list(every())
    return found[:_MOST_LINES] + (
        [f"and {len(found) - _MOST_LINES:,} more lines"] if len(found) > _MOST_LINES else []
    )
