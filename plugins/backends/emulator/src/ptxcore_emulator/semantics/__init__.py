"""What each instruction computes from its operands, for all threads at once."""
