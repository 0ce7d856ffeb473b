"""Reads CUDA C++ for the porting targets: see `unit`, `nodes` and `edits`."""
