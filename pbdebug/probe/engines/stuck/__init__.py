"""Looks at a task that is stuck, on its host, and gives it up when the user says so."""
