"""The two errors whose text is shown without a traceback."""


class UsageError(Exception):
    """An option, command or recording is wrong (exit status 64). The text is for the user."""


class Failure(Exception):
    """pbdebug itself cannot go on (exit status 70). The text is for the user."""
