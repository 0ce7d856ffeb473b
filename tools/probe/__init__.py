"""Asks ptxas which instructions exist, and writes the validity plugin's table of forms."""
