"""What the reader refuses outright, so that no input can exhaust the machine."""

MAX_INPUT_BYTES = 256 * 2**20
# ptxas itself gives up between 1000 and 2000 nested blocks.
MAX_BLOCK_DEPTH = 1000
# Parentheses and braces within one statement. Compilers write two or three levels.
MAX_EXPRESSION_DEPTH = 100
# A file with this many syntax errors is not PTX, and the rest of it is not read.
MAX_SYNTAX_ERRORS = 1000
