"""Predicts the other engine by giving the live action's calls to its real code, unconnected."""
