"""Runs inside the user's ansible-playbook: pauses it, observes it and masks its secrets.

It is loaded by file path under a private name, in whatever Python that Ansible has (3.9 or later),
so it imports only itself, the standard library, Ansible and Mitogen.
"""
