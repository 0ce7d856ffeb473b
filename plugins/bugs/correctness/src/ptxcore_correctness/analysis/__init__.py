"""Reasoning about values and paths that several rules share."""
