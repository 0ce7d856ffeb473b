"""`python -m ptxcore`."""

import sys

from ptxcore.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
