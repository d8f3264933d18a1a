"""Finds divergences between the engines by running each on reset hosts, and cures them by experiment."""
