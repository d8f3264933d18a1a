"""Answers a run from an earlier recording: to resume it, or to replay it with no hosts."""
