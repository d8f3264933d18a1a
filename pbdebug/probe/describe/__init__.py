"""Turns what Ansible holds into masked, plain data: tasks, files, variables and errors."""
