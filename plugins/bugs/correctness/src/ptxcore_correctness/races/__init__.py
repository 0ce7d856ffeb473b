"""Finds accesses that conflict and that nothing orders."""
