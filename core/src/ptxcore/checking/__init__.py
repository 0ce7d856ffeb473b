"""Everything between a path and a report."""
