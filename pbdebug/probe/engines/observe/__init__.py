"""Takes each value where the engine uses it. The same hooks watch a live task and a prediction."""
