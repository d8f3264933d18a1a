"""All that changes how Ansible runs only to save time. None of it changes what a task does."""

import os

#: Off, it shows what observing costs by itself, or rules these out as the cause of something.
ENABLED = os.environ.get("PBDEBUG_SPEEDUPS") != "0"
