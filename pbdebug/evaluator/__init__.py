"""Evaluates Jinja over a recording's variables, in a sandbox in a process of its own."""
