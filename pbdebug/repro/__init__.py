"""Shrinks a recorded failure or divergence to a project of a few tasks."""
