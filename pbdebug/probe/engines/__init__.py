"""All that concerns the two engines: which one runs, what it does, and what the other would do."""
