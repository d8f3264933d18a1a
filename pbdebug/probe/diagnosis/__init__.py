"""Looks into a failed expression while its variables are at hand, and tries what would cure it."""
