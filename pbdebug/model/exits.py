"""pbdebug's own exit statuses. Any other is ansible-playbook's."""

PROBLEM_FOUND = 10
NOT_COMPARED = 11
NOT_REPLAYED = 12
USAGE = 64
FAILED = 70
STOPPED = 130

MEANINGS = {
    PROBLEM_FOUND: "At least one finding is a problem.",
    NOT_COMPARED: "`--require` was not met.",
    NOT_REPLAYED: "A resume met a finished task that it could not replay, and did not run it.",
    USAGE: "An option of pbdebug's, a console command or a recording is wrong.",
    FAILED: "pbdebug itself failed, refused a stack on which it could not pause, or lost a worker.",
    STOPPED: "Stopped before the end.",
}
