"""Opens the user's editor, and waits for it."""

import os
import shlex
import subprocess

from pbdebug.model import UsageError

_TAKE_A_LINE = {"vi", "vim", "nvim", "nano", "emacs", "emacsclient", "micro", "joe", "kak", "mg"}


def open_in_editor(path: str, line: int) -> None:
    try:
        command = shlex.split(os.environ.get("EDITOR") or os.environ.get("VISUAL") or "vi")
        at = [f"+{line}"] if os.path.basename(command[0]) in _TAKE_A_LINE else []
        status = subprocess.run([*command, *at, path], check=False).returncode
    except (OSError, ValueError, IndexError) as error:
        raise UsageError(f"Cannot run $EDITOR: {error}.") from None
    if status:
        raise UsageError(f"The editor exited with status {status}, so the task was not reloaded.")
