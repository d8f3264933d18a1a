"""pbdebug's own exit statuses. Any other is ansible-playbook's."""

PROBLEM_FOUND = 10
NOT_COMPARED = 11
NOT_REPLAYED = 12
USAGE = 64
FAILED = 70
STOPPED = 130
