"""Breaks working projects at a random place, and knows where."""
