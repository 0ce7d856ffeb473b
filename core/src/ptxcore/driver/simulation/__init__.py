"""What every driver without a GPU has in common."""
