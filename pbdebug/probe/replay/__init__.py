"""Keeps what each action was given and answered, and gives those answers again in a later run."""
