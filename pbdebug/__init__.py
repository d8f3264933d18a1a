"""A debugger for Ansible playbooks that shows vanilla Ansible and Mitogen side by side.

`main` is the whole Python interface; the modules below are internal.
"""

from collections.abc import Sequence

__all__ = ["__version__", "main"]
__version__ = "1.0.0"


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    from pbdebug import cli

    return cli.main(argv)
