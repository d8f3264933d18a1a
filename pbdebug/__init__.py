"""A debugger for Ansible playbooks that shows vanilla Ansible and Mitogen side by side."""

__version__ = "1.0.0"
