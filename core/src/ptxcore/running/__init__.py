"""What `ptxcore run` does: one launch, from specs to a report."""
