"""Turns two sides' observations into findings. A rule does not know which mode made them."""
