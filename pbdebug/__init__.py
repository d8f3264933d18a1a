"""A debugger for Ansible playbooks that shows vanilla Ansible and Mitogen side by side."""

__version__ = "2.0.0"
