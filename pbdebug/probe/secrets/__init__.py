"""Finds out what is secret, and masks it before it leaves the Ansible process."""
