"""Finds an Ansible, starts it through ansible-runner, talks to its probe, and stops it."""
