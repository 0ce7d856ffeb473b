"""The instructions that need more than their operands: memory, other threads or control."""
